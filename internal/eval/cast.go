package eval

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// The names of casts.
const (
	strictCast = "cast"
	tryCast    = "try_cast"
	// castByName is the strict cast that matches the fields of structs by name, not by position.
	castByName = "cast_by_name"
	// WrappingCast is Flink SQL's CAST: an integer that does not fit keeps its low
	// bits, and a number that does not fit a decimal type becomes NULL.
	WrappingCast = "wrapping_cast"
)

func bindCast(name string, arg *scalar.Expr, to vector.Type) (*scalar.Expr, error) {
	e := newCast(name, arg, to)
	if !castable(name, arg.Type, to) {
		return nil, fmt.Errorf("%s: there is no cast from %s to %s", e, arg.Type, to)
	}
	if arg.Type.Equal(to) && !isLiteral(arg) {
		return arg, nil
	}
	return e, nil
}

func newCast(name string, arg *scalar.Expr, to vector.Type) *scalar.Expr {
	result := castField(name, vector.Field{Type: arg.Type, Nullable: arg.Nullable}, vector.Field{Type: to})
	return &scalar.Expr{Op: scalar.Cast, Name: name, Args: []*scalar.Expr{arg}, Type: result.Type, Nullable: result.Nullable}
}

// castField returns the target of a cast, made nullable at each level at which the result can be NULL.
func castField(name string, from, to vector.Field) vector.Field {
	to.Nullable = to.Nullable || from.Nullable || givesNull(name, from.Type, to.Type)
	if to.Type.Kind.IsNested() && from.Type.Kind == to.Type.Kind {
		fields := slices.Clone(to.Type.Fields)
		for i, f := range fields {
			if source := sourceField(name, from.Type, to.Type, i); source >= 0 {
				fields[i] = castField(name, from.Type.Fields[source], f)
			}
		}
		to.Type.Fields = fields
	}
	return to
}

// givesNull reports whether a cast can fail, and makes the value NULL if it does.
func givesNull(name string, from, to vector.Type) bool {
	tolerant := name == tryCast || name == WrappingCast && to.Kind == vector.Decimal && isNumber(from.Kind)
	return tolerant && !to.Kind.IsNested() && !neverFails(from, to)
}

// sourceField returns the field of from that a cast takes field i of to from, or -1.
func sourceField(name string, from, to vector.Type, i int) int {
	if name == castByName && to.Kind == vector.Struct {
		if source, err := from.Fields.Find(to.Fields[i].Name); err == nil {
			return source
		}
	} else if len(from.Fields) == len(to.Fields) {
		return i
	}
	return -1
}

func everyField(name string, from, to vector.Type, holds func(from, to vector.Type) bool) bool {
	for i, f := range to.Fields {
		if source := sourceField(name, from, to, i); source < 0 || !holds(from.Fields[source].Type, f.Type) {
			return false
		}
	}
	return true
}

func castable(name string, from, to vector.Type) bool {
	a, b := from.Kind, to.Kind
	switch {
	case a == vector.Null || b == vector.String:
		return true
	case a.IsNested() || b.IsNested():
		return a == b && everyField(name, from, to, func(from, to vector.Type) bool { return castable(name, from, to) })
	case a == vector.String:
		return b != vector.Null
	}
	return a == b || (isNumber(a) || a == vector.Bool) && (isNumber(b) || b == vector.Bool) ||
		isDated(a) && isDated(b) || isStamp(a) && b == vector.Time || a == vector.Time && isStamp(b) ||
		a == vector.Duration && b == vector.Int64 || isInteger(a) && b == vector.Duration
}

func castCanFail(name string, from, to vector.Type) bool {
	if from.Kind.IsNested() && to.Kind.IsNested() {
		return !everyField(name, from, to, func(from, to vector.Type) bool { return !castCanFail(name, from, to) })
	}
	return !neverFails(from, to) && !givesNull(name, from, to) && (name != WrappingCast || !isInteger(from.Kind) || !isInteger(to.Kind))
}

func neverFails(from, to vector.Type) bool {
	a, b := from.Kind, to.Kind
	switch {
	case a == vector.Null || b.IsView() || from.Equal(to):
		return true
	case a == vector.String:
		return false
	case b == vector.Decimal:
		if a == vector.Bool {
			return to.Precision > to.Scale
		}
		if a.IsFloat() {
			return false
		}
		whole, scale := digitsOf(from)
		return whole+int(bit(scale > int(to.Scale))) <= int(to.Precision-to.Scale)
	case isInteger(b):
		common, _ := Common(from, to)
		return common.Kind == b || a == vector.Bool || a == vector.Duration
	case isStamp(b):
		return a == vector.Time || isStamp(a) && from.UnitsPerSecond() >= to.UnitsPerSecond()
	}
	return (a != vector.Float64 || b != vector.Float32) && (a != vector.Uint64 || b != vector.Duration)
}

func castKernel(account *memory.Account, e *scalar.Expr) kernel {
	from, to := e.Args[0].Type, e.Type
	var k kernel
	switch {
	case from.Kind == vector.Null:
		k.run = func(f *frame) error {
			nulls := f.build()
			for range f.n {
				nulls.AppendNull()
			}
			f.lend(nulls.Vector())
			return nil
		}
	case from.Kind.IsView() && to.Kind.IsView():
		k = relabel
	case to.Kind == vector.String:
		appendText := convert.CastAppender(from)
		k = toText(func(dst []byte, f *frame, row int32) []byte { return appendText(dst, f.args[0], int(row)) })
	case from.Kind == vector.String:
		k = parseKernel(to)
	case to.Kind.IsNested():
		k = nestedCast(account, e.Name, from, to)
	case isDated(to.Kind) || to.Kind == vector.Time:
		k = temporalCast(from, to)
	case from.Kind == vector.Decimal:
		k = decimalCast(from, to)
	default:
		k = numberCasts.of(from)(to, e.Name == WrappingCast && isInteger(from.Kind))
	}
	k.tolerant = givesNull(e.Name, from, to)
	return k
}

// relabel passes the argument on as the result's type.
var relabel = kernel{run: func(f *frame) error {
	f.out.Data, f.out.Buffers = f.args[0].Data, f.args[0].Buffers
	return nil
}}

func parseKernel(to vector.Type) kernel {
	parse, prepare := convert.Parser(to), bytes.TrimSpace
	switch {
	case to.Kind == vector.Bool:
		prepare = func(text []byte) []byte { return text }
	case isInteger(to.Kind):
		prepare = dropFraction
	case to.Kind == vector.Date:
		prepare = dropTime
	}
	return kernel{run: func(f *frame) error {
		in, out := textsOf(f.args[0]), output[uint8](f)
		for _, row := range f.rows {
			if err := parse(out, int(row), prepare(in.bytes(row))); err != nil && f.fail(row, err) != nil {
				return err
			}
		}
		return nil
	}}
}

func dropFraction(text []byte) []byte {
	text = bytes.TrimSpace(text)
	if whole, fraction, found := bytes.Cut(text, []byte{'.'}); found && len(bytes.TrimLeft(fraction, "0123456789")) == 0 {
		return whole
	}
	return text
}

func dropTime(text []byte) []byte {
	text = bytes.TrimSpace(text)
	if end := bytes.IndexAny(text, " T"); end >= 0 {
		if _, err := convert.ParseTimestamp(text, 0); err == nil {
			return text[:end]
		}
	}
	return text
}
