package aggregate

import (
	"fmt"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/vector"
)

const minAvgScale = 6

// avg keeps a sum and a count. Integers add up in 128 bits, so their average never overflows.
type avg struct {
	sum   *sum
	count count
	out   *vector.Builder
}

func defineAvg(arg vector.Field, keyed bool) (definition, error) {
	total, mean := vector.Float64.Type(), vector.Float64.Type()
	switch kind, scale := arg.Type.Kind, int(arg.Type.Scale); {
	case kind == vector.Decimal:
		total, mean = vector.DecimalOf(vector.MaxPrecision, scale), vector.DecimalOf(vector.MaxPrecision, max(scale, minAvgScale))
	case kind.IsSigned() || kind.IsUnsigned():
		total = vector.Decimal.Type()
	case !kind.IsFloat():
		return definition{}, fmt.Errorf("cannot average a %s (field %q); cast it to a number", arg.Type, arg.Name)
	}
	return definition{
		state:  append(derived("sum", arg, total), defineCount(vector.Schema{arg}).state...),
		result: asResults(derived("avg", arg, mean), keyed),
		words:  total.Width()/8 + 1,
		open: func(r *resources, at int) function {
			return &avg{newSum(r, at, arg.Name, total, false), newCount(r, at+total.Width()/8), vector.NewBuilder(r.account, mean)}
		},
	}, nil
}

func (f *avg) add(g groups, args columns) error { return f.sum.accumulate(g, args[0], true) }

func (f *avg) merge(g groups, state columns) error {
	if err := f.sum.merge(g, state[:1]); err != nil {
		return err
	}
	return f.count.merge(g, state[1:])
}

func (f *avg) lift(dst, args columns, n int) (columns, error) {
	dst, err := f.sum.lift(dst, args, n)
	if err != nil {
		return nil, err
	}
	return f.count.lift(dst, args, n)
}

func (f *avg) state(dst columns, g groups) (columns, error) {
	dst, err := f.sum.state(dst, g)
	if err != nil {
		return nil, err
	}
	return f.count.state(dst, g)
}

func (f *avg) result(dst columns, g groups) (columns, error) {
	f.out.Reset()
	totals, counts, t := g.slots(f.sum.at), g.slots(f.count.at), f.out.Type()
	for _, id := range g.ids {
		switch total, n := totals.of(id), *(*int64)(counts.of(id)); {
		case n == 0:
			f.out.AppendNull()
		case f.sum.typ.Kind == vector.Float64:
			vector.Append(f.out, *(*float64)(total)/float64(n))
		case t.Kind == vector.Float64:
			vector.Append(f.out, convert.DecimalToFloat(*(*vector.Int128)(total), 0)/float64(n))
		default:
			mean, ok := convert.Div(*(*vector.Int128)(total), vector.Widen(n), int(t.Scale-f.sum.typ.Scale))
			if !ok || !convert.Fits(mean, vector.MaxPrecision) {
				return nil, fmt.Errorf("the average of %q overflows %s; cast it to FLOAT64", f.sum.name, t)
			}
			vector.Append(f.out, mean)
		}
	}
	return append(dst, f.out.Vector()), nil
}
