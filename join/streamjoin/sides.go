package streamjoin

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// sides is what a join that stores both inputs has for each.
type sides struct {
	flow.Stateless
	*shape
	ctx     *flow.Context
	inputs  [2]*input
	bags    [2]*bag
	probers [2]*prober // by the incoming side
}

func (s *sides) open(ctx *flow.Context, out flow.Output, join spec.Join, formatOf func(side int) format) (err error) {
	if s.shape, err = newShape(join, false, allButNotIn...); err != nil {
		return err
	}
	s.ctx = ctx
	for side := range s.bags {
		if s.bags[side], err = s.openBag(ctx, side, formatOf(side)); err != nil {
			return err
		}
		s.inputs[side], s.probers[1-side] = s.newInput(ctx, side), &prober{matcher: s.newMatcher(ctx, out, 1-side), other: s.bags[side]}
	}
	return nil
}

// store puts the listed rows of a side's latest batch into its bag. The times and matches, which may be nil, are by physical row.
func (in *input) store(into *bag, keys []*vector.Vector, rows []int32, times, matches []int64) error {
	if len(rows) == 0 {
		return nil
	}
	ids, err := into.heads.Upsert(into.Namespace, keys, rows, in.batch.Len)
	if err != nil {
		return err
	}
	payloads := in.encode(rows)
	for group := range in.groups.Group(vector.Sequence(len(rows)), func(i int32) int64 { return int64(ids[i]) }) {
		items := in.groups.At(group)
		owner := streamop.Owner{Keys: keys, Row: rows[items[0]], ID: ids[items[0]]}
		for _, i := range items {
			row, r := rows[i], record{payload: payloads[i]}
			if into.hasTime {
				r.time = times[row]
			}
			if into.hasMatches && matches != nil {
				r.matches = matches[row]
			}
			if into.hashed() {
				err = into.change(owner, r, streamop.KindOf(&in.batch, row))
			} else {
				err = into.stage(owner, &r)
			}
			if err != nil {
				return err
			}
		}
		if len(into.staged) > 0 {
			if err := into.commit(owner); err != nil {
				return err
			}
		} else if into.words(owner.ID)[wordBytes] == 0 {
			into.heads.Delete(owner.ID)
		}
	}
	return nil
}
