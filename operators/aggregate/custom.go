package aggregate

import (
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// custom is a function whose state is in an accumulator, not in the groups' rows.
type custom struct {
	accumulator    spec.Accumulator
	args, incoming *flattener
}

// selfStating marks an accumulator for which a row is its own state.
type selfStating interface{ rowIsState() bool }

func defineCustom(c *spec.Custom, args vector.Schema, keyed bool) definition {
	return definition{state: c.State, result: asResults(c.Result, keyed), open: func(r *resources, _ int) function {
		f := &custom{c.New(r.account), newFlattener(r.account, args), newFlattener(r.account, c.State)}
		r.accumulators = append(r.accumulators, f.accumulator)
		return f
	}}
}

func (f *custom) add(g groups, args columns) error {
	return f.accumulator.Add(g.ids, f.args.flatten(args))
}

func (f *custom) merge(g groups, state columns) error {
	return f.accumulator.Merge(g.ids, f.incoming.flatten(state))
}

func (f *custom) lift(dst, args columns, n int) (columns, error) {
	if a, ok := f.accumulator.(selfStating); ok && a.rowIsState() {
		return append(dst, args...), nil
	}
	g := groups{ids: vector.Sequence(n)}
	if err := f.add(g, args); err != nil {
		return nil, err
	}
	return f.state(dst, g)
}

func (f *custom) state(dst columns, g groups) (columns, error) {
	state, err := f.accumulator.State(g.ids)
	return append(dst, state...), err
}

func (f *custom) result(dst columns, g groups) (columns, error) {
	result, err := f.accumulator.Result(g.ids)
	return append(dst, result...), err
}
