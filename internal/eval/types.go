package eval

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

var (
	boolType    = vector.Bool.Type()
	int32Type   = vector.Int32.Type()
	int64Type   = vector.Int64.Type()
	float64Type = vector.Float64.Type()
	stringType  = vector.String.Type()
)

func isInteger(k vector.Kind) bool { return k.IsSigned() || k.IsUnsigned() }
func isExact(k vector.Kind) bool   { return isInteger(k) || k == vector.Decimal }
func isNumber(k vector.Kind) bool  { return isExact(k) || k.IsFloat() }
func isStamp(k vector.Kind) bool   { return k == vector.Timestamp || k == vector.Instant }
func isDated(k vector.Kind) bool   { return k == vector.Date || isStamp(k) }

// digitsOf returns an exact type's digits before and after the point.
func digitsOf(t vector.Type) (whole, scale int) {
	switch t.Kind {
	case vector.Decimal:
		return int(t.Precision - t.Scale), int(t.Scale)
	case vector.Uint64:
		return 20, 0
	}
	return [...]int{1: 3, 2: 5, 4: 10, 8: 19}[t.Width()], 0
}

// Common returns the narrowest type that both types convert to without a Cast.
// A decimal that would need over 38 digits gives up those after the point.
func Common(a, b vector.Type) (vector.Type, bool) {
	if a.Kind.IsNested() && a.Kind == b.Kind {
		return commonNested(a, b)
	}
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind == vector.Null || a.Equal(b) || a.Kind.IsView() && b.Kind.IsView():
		return b, true
	case isDated(a.Kind) && isDated(b.Kind) || a.Kind == vector.Time && b.Kind == vector.Time:
		return vector.Type{Kind: b.Kind, Precision: max(a.Precision, b.Precision)}, true
	case !isNumber(a.Kind) || !isNumber(b.Kind):
		return vector.Type{}, false
	case a.Kind.IsFloat():
		return float64Type, true
	case b.Kind.IsFloat() || b.Kind.IsSigned() || a.Kind.IsUnsigned() && b.Kind.IsUnsigned():
		return b, true
	case b.Kind.IsUnsigned() && b.Kind != vector.Uint64:
		return max(a.Kind, vector.Int16+b.Kind-vector.Uint8).Type(), true
	}
	aWhole, aScale := digitsOf(a)
	bWhole, bScale := digitsOf(b)
	whole := max(aWhole, bWhole)
	scale := min(max(aScale, bScale), vector.MaxPrecision-whole)
	return vector.DecimalOf(whole+scale, scale), true
}

func commonNested(a, b vector.Type) (vector.Type, bool) {
	if len(a.Fields) != len(b.Fields) {
		return vector.Type{}, false
	}
	a.Fields = slices.Clone(a.Fields)
	for i, f := range a.Fields {
		t, ok := Common(f.Type, b.Fields[i].Type)
		if !ok {
			return vector.Type{}, false
		}
		a.Fields[i] = vector.Field{Name: f.Name, Type: t, Nullable: f.Nullable || b.Fields[i].Nullable}
	}
	return a, true
}

// Coerce converts a bound expression for assignment to a field or key of another type.
func Coerce(e *scalar.Expr, to vector.Type) (*scalar.Expr, error) {
	if !assignable(e.Type, to) {
		return nil, fmt.Errorf("%s is %s, which does not convert to %s by itself; use Cast, or change the type that receives it", e, e.Type, to)
	}
	if to.Kind.IsNested() && !e.Type.Equal(to) {
		return foldNode(newCast(castByName, e, to)), nil
	}
	return castTo(e, to), nil
}

func assignable(from, to vector.Type) bool {
	if from.Kind.IsNested() && from.Kind == to.Kind {
		return everyField(castByName, from, to, assignable)
	}
	_, ok := Common(from, to)
	return ok && (to.Kind != vector.Null || from.Kind == vector.Null)
}

// castTo returns e as another type, to which it must be castable.
func castTo(e *scalar.Expr, to vector.Type) *scalar.Expr {
	if e.Type.Equal(to) {
		return e
	}
	return foldNode(newCast(strictCast, e, to))
}

// exactly returns a literal as another type, or nil if that would change its value.
func exactly(literal *scalar.Expr, to vector.Type) *scalar.Expr {
	converted := castTo(literal, to)
	switch {
	case !isLiteral(converted):
		return nil
	case literal.Type.Kind == vector.Float64 && to.Kind == vector.Float32 && literal.Value.String() == converted.Value.String():
		return converted
	}
	if back := castTo(converted, literal.Type); isLiteral(back) && back.Value.Compare(literal.Value) == 0 {
		return converted
	}
	return nil
}

// adaptToCompare gives a literal the type of the other operand if it fits, so that no column is cast.
func adaptToCompare(e *scalar.Expr, other vector.Type) *scalar.Expr {
	kind := e.Type.Kind
	if kind == vector.String && (isDated(other.Kind) || other.Kind == vector.Time) {
		return adaptToCompare(castTo(e, timeTextType(e, other)), other)
	}
	if isLiteral(e) && (isNumber(kind) && isNumber(other.Kind) || isDated(kind) && isDated(other.Kind)) {
		if adapted := exactly(e, other); adapted != nil {
			return adapted
		}
	}
	return adaptToCompute(e, other)
}

// timeTextType is the type as which text is compared with a time: one that keeps a literal's digits.
func timeTextType(text *scalar.Expr, other vector.Type) vector.Type {
	if _, fraction, found := strings.Cut(text.Value.Text, "."); found && other.Kind != vector.Date {
		digits := len(fraction) - len(strings.TrimLeft(fraction, "0123456789"))
		other.Precision = max(other.Precision, uint8(min(digits, 9)))
	}
	return other
}

// adaptToCompute is adaptToCompare where the type decides a result. As in SQL,
// an integer is at least 32 bits wide, and a fraction never becomes an integer.
func adaptToCompute(e *scalar.Expr, other vector.Type) *scalar.Expr {
	to := other
	switch kind := e.Type.Kind; {
	case !isLiteral(e) || !e.Value.Valid:
		return e
	case isInteger(kind) && (other.Kind == vector.Decimal || isInteger(other.Kind) && other.Width() < 4):
		to = int32Type
	case isInteger(kind) && isNumber(other.Kind), kind.IsFloat() && other.Kind.IsFloat():
	case kind.IsFloat() && other.Kind == vector.Decimal:
		text := strconv.FormatFloat(e.Value.Float, 'f', -1, 8*e.Type.Width())
		whole, fraction, _ := strings.Cut(strings.TrimLeft(text, "-0"), ".")
		if len(whole)+len(fraction) > laneDigits {
			return e
		}
		to = vector.DecimalOf(max(len(whole)+len(fraction), 1), len(fraction))
	default:
		return e
	}
	if adapted := exactly(e, to); adapted != nil {
		return adapted
	}
	return e
}

// adaptAll adapts expressions to the common type of those that are not literals,
// or to the first decimal if all are, and returns the common type of the results.
func adaptAll(args []*scalar.Expr, adapt func(*scalar.Expr, vector.Type) *scalar.Expr) (common vector.Type, ok bool) {
	var anchor vector.Type
	for _, arg := range args {
		kind := arg.Type.Kind
		if !kind.IsView() && (!isLiteral(arg) || !isInteger(kind) && !kind.IsFloat() && !slices.ContainsFunc(args, isTypedValue)) {
			anchor, _ = Common(anchor, arg.Type)
		}
	}
	for i, arg := range args {
		args[i] = adapt(arg, anchor)
		if common, ok = Common(common, args[i].Type); !ok {
			break
		}
	}
	return common, ok
}

func isTypedValue(e *scalar.Expr) bool { return !isLiteral(e) && !e.Type.Kind.IsView() }

func castAll(args []*scalar.Expr, to vector.Type) {
	for i, arg := range args {
		args[i] = castTo(arg, to)
	}
}

// asDecimal returns an exact number as a decimal with at least that scale, which must fit.
func asDecimal(e *scalar.Expr, scale int) *scalar.Expr {
	whole, own := digitsOf(e.Type)
	scale = max(scale, own)
	return castTo(e, vector.DecimalOf(whole+scale, scale))
}

// alignDecimals casts exact numbers to decimals and, unless one would need over
// 38 digits, to one scale. It reports whether the scales are then the same.
func alignDecimals(args []*scalar.Expr) bool {
	whole, scale := 0, 0
	for _, arg := range args {
		w, s := digitsOf(arg.Type)
		whole, scale = max(whole, w), max(scale, s)
	}
	aligned := whole+scale <= vector.MaxPrecision
	for i, arg := range args {
		args[i] = asDecimal(arg, scale*int(bit(aligned)))
	}
	return aligned
}

// laneDigits is the precision of the type that a decimal has while it is held in 64 bits.
const laneDigits = 18

func isWide(t vector.Type) bool { return t.Kind == vector.Decimal && t.Precision > laneDigits }

// resized returns the type of decimals of t's scale that are stored in width bytes. Other types stay.
func resized(t vector.Type, width int) vector.Type {
	switch {
	case t.Kind != vector.Decimal || t.Width() == width:
	case width == 8:
		t.Precision = laneDigits
	default:
		t.Precision = vector.MaxPrecision
	}
	return t
}

func pow10(n int) int64 { return convert.Pow10Int64(n) }
