package aggregate

import (
	"fmt"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/vector"
)

// sum keeps a total of type typ and then, if its result is nullable, a word that says it has seen a value.
type sum struct {
	*resources
	name     string // for errors
	typ      vector.Type
	at       int
	nullable bool
	wraps    bool // an Int64 total that overflows is no error
	out      *vector.Builder
	lifted   vector.Vector
	widened  []uint64
}

func newSum(r *resources, at int, name string, t vector.Type, nullable bool) *sum {
	return &sum{resources: r, name: name, typ: t, at: at, nullable: nullable, out: vector.NewBuilder(r.account, t)}
}

func defineSum(arg vector.Field, keyed, wraps bool) (definition, error) {
	var t vector.Type
	switch kind := arg.Type.Kind; {
	case kind.IsSigned():
		t.Kind = vector.Int64
	case kind.IsUnsigned():
		t.Kind = vector.Uint64
	case kind.IsFloat():
		t.Kind = vector.Float64
	case kind == vector.Decimal:
		t = vector.DecimalOf(vector.MaxPrecision, int(arg.Type.Scale))
	case kind == vector.Duration:
		t = arg.Type
	default:
		return definition{}, fmt.Errorf("cannot sum a %s (field %q); cast it to a number", arg.Type, arg.Name)
	}
	d := definition{state: derived("sum", arg, t)}
	d.result = asResults(d.state, keyed)
	nullable := d.result[0].Nullable
	d.words = t.Width()/8 + bit(nullable)
	d.open = func(r *resources, at int) function {
		f := newSum(r, at, arg.Name, t, nullable)
		f.wraps = wraps && t.Kind == vector.Int64
		return f
	}
	return d, nil
}

func (f *sum) overflow() error {
	return fmt.Errorf("the sum of %q overflows %s; cast it to a type with more room, such as FLOAT64", f.name, f.typ)
}

func (f *sum) merge(g groups, state columns) error { return f.add(g, state) }

func (f *sum) add(g groups, args columns) error { return f.accumulate(g, args[0], f.nullable) }

// accumulate adds to the totals and, if counts is set, the number of values to the word after each.
func (f *sum) accumulate(g groups, v *vector.Vector, counts bool) error {
	ok := true
	if v.Encoding == vector.Constant && f.typ.Kind == vector.Int64 && !v.IsNull(0) && !g.same && !f.wraps {
		ok = addConstant(g.slots(f.at), g.ids, int64(widen(f.account, &f.wide, v, 1)[0]))
	} else {
		var words []uint64
		if g, words = f.values(g, v); len(words) == 0 {
			return nil
		}
		switch s, kind := g.slots(f.at), f.typ.Kind; {
		case kind == vector.Float64 && counts && !g.same:
			addAndCountFloats(s, g.ids, vector.Cast[float64](words))
			return nil
		case kind == vector.Int64 && counts && !g.same:
			ok, counts = addAndCountInts(s, g.ids, vector.Cast[int64](words)), false
		case kind == vector.Float64:
			addFloats(s, g, vector.Cast[float64](words))
		case kind == vector.Uint64:
			ok = addUints(s, g.ids, words)
		case kind == vector.Decimal:
			ok = addToWide(s, g, words, v.Type)
		default:
			ok = addInts(s, g, vector.Cast[int64](words))
		}
	}
	if !ok && !f.wraps {
		return f.overflow()
	}
	if counts {
		markSeen(g, f.at+f.typ.Width()/8)
	}
	return nil
}

func (f *sum) lift(dst, args columns, n int) (columns, error) {
	v := args[0]
	if v.Encoding == vector.Constant {
		n = 1
	}
	words := widen(f.account, &f.widened, v, n)
	if f.typ.Width() == 16 && v.Type.Width() < 16 {
		f.out.Reset()
		wide, sign := vector.Extend[vector.Int128](f.out, n), signMask(v.Type)
		for i, word := range words {
			wide[i] = vector.Int128{Lo: word, Hi: int64(word) >> 63 & sign}
		}
		words = vector.Cast[uint64](wide)
	}
	f.lifted = vector.Vector{Type: f.typ, Encoding: v.Encoding, Len: v.Len, Valid: v.Valid, Data: vector.Cast[byte](words)}
	return append(dst, &f.lifted), nil
}

func (f *sum) state(dst columns, g groups) (columns, error) {
	f.out.Reset()
	if f.typ.Width() == 16 {
		gather(vector.Extend[vector.Int128](f.out, len(g.ids)), g, f.at)
	} else {
		gather(vector.Extend[uint64](f.out, len(g.ids)), g, f.at)
	}
	if f.nullable {
		nullUnseen(f.out, g, f.at+f.typ.Width()/8)
	}
	return append(dst, f.out.Vector()), nil
}

func (f *sum) result(dst columns, g groups) (columns, error) {
	dst, err := f.state(dst, g)
	if f.typ.Kind == vector.Decimal {
		for _, total := range vector.Values[vector.Int128](f.out.Vector()) {
			if !convert.Fits(total, vector.MaxPrecision) {
				return nil, f.overflow()
			}
		}
	}
	return dst, err
}

// count is a sum of ones, for every row or for those whose argument is not NULL.
type count struct{ *sum }

func newCount(r *resources, at int) count {
	return count{newSum(r, at, "count", vector.Int64.Type(), false)}
}

func defineCount(args vector.Schema) definition {
	fields := vector.Schema{{Name: "count", Type: vector.Int64.Type()}}
	if len(args) > 0 {
		fields[0].Name += "_" + args[0].Name
	}
	return definition{state: fields, result: fields, words: 1, open: func(r *resources, at int) function { return newCount(r, at) }}
}

// counted returns which rows count or, if that is nil, what each row adds.
func counted(args columns) (valid vector.Bitmap, each uint64) {
	switch {
	case len(args) == 0:
		return nil, 1
	case args[0].Encoding == vector.Constant:
		return nil, uint64(bit(!args[0].IsNull(0)))
	}
	return args[0].Valid, 1
}

func (f count) add(g groups, args columns) error {
	s := g.slots(f.at)
	switch valid, each := counted(args); {
	case valid != nil:
		for i, id := range g.ids {
			*(*int64)(s.of(id)) += int64(validBit(valid, i))
		}
	case g.same:
		*(*uint64)(s.of(g.ids[0])) += each * uint64(len(g.ids))
	default:
		for _, id := range g.ids {
			*(*uint64)(s.of(id)) += each
		}
	}
	return nil
}

func (f count) lift(dst, args columns, n int) (columns, error) {
	valid, each := counted(args)
	f.lifted = vector.Vector{Type: f.typ, Len: n}
	if valid == nil {
		f.lifted.Encoding = vector.Constant
		pages.Resize(f.account, &f.widened, 1)[0] = each
	} else {
		for i := range pages.Resize(f.account, &f.widened, n) {
			f.widened[i] = uint64(validBit(valid, i))
		}
	}
	f.lifted.Data = vector.Cast[byte](f.widened)
	return append(dst, &f.lifted), nil
}
