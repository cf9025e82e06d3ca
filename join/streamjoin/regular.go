package streamjoin

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

type regular struct {
	sides
	join    spec.Join
	updates [2]bool
	ttls    [2]int64
	written []int64
}

// NewRegular returns one subtask's operator.
func NewRegular(s Regular) flow.Operator {
	updates, ttls := [2]bool{s.LeftUpdates, s.RightUpdates}, [2]int64{s.LeftTTL, s.RightTTL}
	if s.Kind > spec.FullOuter && s.Condition == nil || s.Kind == spec.LeftNotIn {
		return &existence{join: s.Join, updates: updates, ttls: ttls}
	}
	return &regular{join: s.Join, updates: updates, ttls: ttls}
}

func (o *regular) Open(ctx *flow.Context, out flow.Output) error {
	err := o.open(ctx, out, o.join, func(side int) format {
		return format{hasCopies: o.updates[side], hasMatches: o.fates[side] != neither, hasTime: o.ttls[side] > 0}
	})
	if err != nil {
		return err
	}
	for _, p := range o.probers {
		p.eager, p.plain = true, o.pairs && o.join.Kind != spec.Inner
	}
	return nil
}

func (o *regular) Push(batch *vector.Batch) error       { return o.push(left, batch) }
func (o *regular) PushSecond(batch *vector.Batch) error { return o.push(right, batch) }

func (o *regular) push(side int, batch *vector.Batch) error {
	if !o.updates[side] {
		if err := streamop.OnlyInserts(batch); err != nil {
			return err
		}
	}
	in, p, now := o.inputs[side], o.probers[side], o.ctx.Stream.Now()
	p.begin(in.narrow(batch), nil)
	rows := in.withKeys(batch.Selected())
	var alive span
	if ttl := o.ttls[1-side]; ttl > 0 {
		alive = func(int32) (first, last int64) { return now - ttl + 1, flow.MaxTime }
	}
	if err := p.probe(rows, alive); err != nil {
		return err
	}
	var times []int64
	if o.ttls[side] > 0 {
		o.written = repeat(o.written, now, batch.Len)
		times = o.written
	}
	return in.store(o.bags[side], in.keys, rows, times, p.matches)
}

// repeat reuses s for n copies of a time.
func repeat(s []int64, time int64, n int) []int64 {
	s = streamop.Resize(s, n)
	for i := range s {
		s[i] = time
	}
	return s
}

func (o *regular) Restore([][]byte) error {
	for _, ttl := range o.ttls {
		streamop.ArmSweep(o.ctx, ttl)
	}
	return nil
}

func (o *regular) Wake(now int64) error {
	for side, ttl := range o.ttls {
		if streamop.ArmSweep(o.ctx, ttl); ttl > 0 {
			if err := o.bags[side].expire(o.ctx, now-ttl, o.bags[side].heads.Delete); err != nil {
				return err
			}
		}
	}
	return nil
}
