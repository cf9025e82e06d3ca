package aggregate

import (
	"fmt"
	"math/bits"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/simd"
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

func (f *sum) add(g groups, args columns) error {
	v, ok := args[0], true
	if v.Encoding == vector.Constant && f.typ.Kind == vector.Int64 && !v.IsNull(0) && !g.same && !f.wraps {
		ok = addConstant(g.slots(f.at), g.ids, int64(widen(f.account, &f.wide, v, 1)[0]))
	} else {
		var words []uint64
		if g, words = f.values(g, v); len(words) == 0 {
			return nil
		}
		switch s := g.slots(f.at); f.typ.Kind {
		case vector.Float64:
			addFloats(s, g, vector.Cast[float64](words))
		case vector.Uint64:
			ok = addUints(s, g.ids, words)
		case vector.Decimal:
			ok = addToWide(s, g, words, v.Type)
		default:
			ok = addInts(s, g, vector.Cast[int64](words))
		}
	}
	if !ok && !f.wraps {
		return f.overflow()
	}
	if f.nullable {
		markSeen(g, f.at+f.typ.Width()/8)
	}
	return nil
}

// addConstant, like the other loops, returns false on overflow.
func addConstant(s slots, ids []int32, c int64) bool {
	negative := c < 0
	for _, id := range ids {
		total := (*int64)(s.of(id))
		old := *total
		if *total = old + c; old+c < old != negative {
			return false
		}
	}
	return true
}

func addInts(s slots, g groups, values []int64) bool {
	if g.same {
		lo, hi := simd.SumInt64(values)
		total := (*int64)(s.of(g.ids[0]))
		exact := vector.Widen(*total).Add(vector.Int128{Lo: lo, Hi: hi})
		*total = int64(exact.Lo)
		return exact.IsInt64()
	}
	var wrapped int64
	values = values[:len(g.ids)]
	for i, id := range g.ids {
		total, value := (*int64)(s.of(id)), values[i]
		next := *total + value
		wrapped |= (next ^ *total) & (next ^ value)
		*total = next
	}
	return wrapped >= 0
}

func addUints(s slots, ids []int32, values []uint64) bool {
	values = values[:len(ids)]
	for i, id := range ids {
		total := (*uint64)(s.of(id))
		if *total += values[i]; *total < values[i] {
			return false
		}
	}
	return true
}

func addFloats(s slots, g groups, values []float64) {
	if g.same {
		*(*float64)(s.of(g.ids[0])) += simd.SumFloat64(values)
		return
	}
	values = values[:len(g.ids)]
	for i, id := range g.ids {
		*(*float64)(s.of(id)) += values[i]
	}
}

// addToWide adds widened values of type t to 128-bit totals. No number of rows
// that a job can read makes 64-bit values overflow those.
func addToWide(s slots, g groups, words []uint64, t vector.Type) bool {
	switch {
	case t.Width() == 16:
		var wrapped int64
		values := vector.Cast[vector.Int128](words)[:len(g.ids)]
		for i, id := range g.ids {
			total, value := (*vector.Int128)(s.of(id)), values[i]
			next := total.Add(value)
			wrapped |= (next.Hi ^ total.Hi) & (next.Hi ^ value.Hi)
			*total = next
		}
		return wrapped >= 0
	case g.same && !t.Kind.IsUnsigned():
		lo, hi := simd.SumInt64(vector.Cast[int64](words))
		total := (*vector.Int128)(s.of(g.ids[0]))
		*total = total.Add(vector.Int128{Lo: lo, Hi: hi})
	default:
		sign := signMask(t)
		words = words[:len(g.ids)]
		for i, id := range g.ids {
			total := (*[2]uint64)(s.of(id))
			lo, carry := bits.Add64(total[0], words[i], 0)
			total[0], total[1] = lo, total[1]+carry+uint64(int64(words[i])>>63&sign)
		}
	}
	return true
}

// signMask is all ones if the top bit of a widened value of type t is a sign.
func signMask(t vector.Type) int64 { return int64(bit(t.Kind.IsUnsigned())) - 1 }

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
