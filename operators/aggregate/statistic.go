package aggregate

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/millrace/millrace/internal/moments"
	"github.com/millrace/millrace/vector"
)

// momentWords is the length of a moments.Single. A moments.Pairs is twice that.
const momentWords = 3

// statistic keeps a moments.Single, or for two arguments a moments.Pairs. Its state is a column for each word.
type statistic struct {
	moments.Statistic
	at           int
	args, states *flattener
	out          []*vector.Builder
}

func defineStatistic(name string, s moments.Statistic, args vector.Schema) (definition, error) {
	float := vector.Float64.Type()
	if len(args) != s.Args || slices.ContainsFunc(args, func(f vector.Field) bool { return !f.Type.Equal(float) }) {
		return definition{}, fmt.Errorf("%s takes %d arguments of type %s, not (%s)", name, s.Args, float, args)
	}
	state := slices.Repeat(vector.Schema{{Name: name + "_" + args[0].Name, Type: float}}, momentWords*s.Args)
	return definition{state: state, result: asResults(state[:1], false), words: len(state), open: func(r *resources, at int) function {
		return &statistic{s, at, newFlattener(r.account, args), newFlattener(r.account, state), vector.NewBatchBuilder(r.account, state).Columns}
	}}, nil
}

func (f *statistic) add(g groups, args columns) error {
	args = f.args.flatten(args)
	s, x, y := g.slots(f.at), args[0], args[len(args)-1]
	xs, ys := vector.Values[float64](x)[:len(g.ids)], vector.Values[float64](y)[:len(g.ids)]
	dense := x.Valid == nil && y.Valid == nil
	if f.Args == 1 {
		for i, id := range g.ids {
			if dense || x.Valid.Get(i) {
				(*moments.Single)(s.of(id)).Add(xs[i])
			}
		}
		return nil
	}
	for i, id := range g.ids {
		if dense || !x.IsNull(i) && !y.IsNull(i) {
			(*moments.Pairs)(s.of(id)).Add(xs[i], ys[i])
		}
	}
	return nil
}

// words returns the words that the function keeps of the moments at p.
func (f *statistic) words(p unsafe.Pointer) []float64 { return unsafe.Slice((*float64)(p), len(f.out)) }

func (f *statistic) merge(g groups, state columns) error {
	state = f.states.flatten(state)
	s := g.slots(f.at)
	var held, incoming moments.Pairs
	heldWords, incomingWords := f.words(unsafe.Pointer(&held)), f.words(unsafe.Pointer(&incoming))
	for i, id := range g.ids {
		for c, v := range state {
			incomingWords[c] = vector.Values[float64](v)[i]
		}
		copy(heldWords, f.words(s.of(id)))
		held = moments.Merge(held, incoming)
		copy(f.words(s.of(id)), heldWords)
	}
	return nil
}

func (f *statistic) lift(dst, args columns, n int) (columns, error) {
	args = f.args.flatten(args)
	x, y := args[0], args[len(args)-1]
	for _, b := range f.out {
		b.Reset()
	}
	var p moments.Pairs
	words := f.words(unsafe.Pointer(&p))
	for i := range n {
		if p = (moments.Pairs{}); !x.IsNull(i) && !y.IsNull(i) {
			p.Add(vector.Values[float64](x)[i], vector.Values[float64](y)[i])
		}
		for c, word := range words {
			vector.Append(f.out[c], word)
		}
	}
	for _, b := range f.out {
		dst = append(dst, b.Vector())
	}
	return dst, nil
}

func (f *statistic) state(dst columns, g groups) (columns, error) {
	for c, b := range f.out {
		b.Reset()
		gather(vector.Extend[float64](b, len(g.ids)), g, f.at+c)
		dst = append(dst, b.Vector())
	}
	return dst, nil
}

func (f *statistic) result(dst columns, g groups) (columns, error) {
	out, s := f.out[0], g.slots(f.at)
	out.Reset()
	var p moments.Pairs
	for _, id := range g.ids {
		copy(f.words(unsafe.Pointer(&p)), f.words(s.of(id)))
		if value, ok := f.Of(p); ok {
			vector.Append(out, value)
		} else {
			out.AppendNull()
		}
	}
	return append(dst, out.Vector()), nil
}
