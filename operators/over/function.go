package over

import (
	"slices"
	"unsafe"

	"github.com/millrace/millrace/internal/moments"
	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/operators/aggregate"
	"github.com/millrace/millrace/vector"
)

func newFunction(account *memory.Account, input vector.Schema, call spec.OverCall) (function, error) {
	if call.Custom == nil && len(call.Distinct) == 0 {
		if f := newAssociative(account, input, call.Call); f != nil {
			return f, nil
		}
	}
	if builtIn(call, "count") && len(call.Args) == 1 {
		return &distinctCount{distinct: newDistinct(account, call.Distinct), column: call.Args[0]}, nil
	}
	group, err := aggregate.NewSingle(account, input, call.Call)
	return &general{distinct: newDistinct(account, call.Distinct), group: group}, err
}

// newAssociative returns a function whose cost for a row does not depend on the frame's size, or nil.
func newAssociative(account *memory.Account, input vector.Schema, call spec.Call) function {
	if s, found := moments.Statistics[call.Name]; found {
		return newQueue(account, statistic(s, call.Args))
	}
	if call.Name == "count" {
		return newQueue(account, counter(call.Args))
	}
	switch t := input[call.Args[0]].Type; call.Name {
	case spec.FrameStart:
		return &frameStart{column: call.Args[0]}
	case "sum", "wrapping_sum":
		if t.Kind.IsFloat() {
			return newQueue(account, floatSum(call.Args[0]))
		}
		return newQueue(account, exactSum(call.Args[0], call.Name != "sum"))
	case "min", "max", "first", "last":
		if t.Kind.IsView() || t.Kind.IsNested() {
			return newQueue(account, encodedChoice(call.Name, call.Args[0]))
		}
		return newQueue(account, numberChoice(call.Name, call.Args[0]))
	}
	return nil
}

type frameStart struct {
	column int
	values *vector.Vector
	row    [1]int32
}

func (s *frameStart) move(rows view, f frame) error {
	if s.values, s.row[0] = rows.Columns[s.column], int32(f.from-rows.base); f.from == f.to {
		s.row[0] = -1
	}
	return nil
}

func (s *frameStart) result(out []*vector.Builder) error {
	out[0].AppendRows(s.values, s.row[:])
	return nil
}

// monoid is an aggregate whose state S is zero for no rows.
type monoid[S any] struct {
	// add returns s with the rows of b from one index up to another.
	add func(s S, b *vector.Batch, from, to int) S
	// combine returns the state of the rows of both. Those of a come first.
	combine func(a, b S) S
	emit    func(s S, out *vector.Builder) error
}

// queue slides a monoid without ever taking a row out of a state, so sums of floats do not drift.
// The frame is split at middle. Entering rows join the state of the back part. The front part has a
// state for each of its suffixes. When it runs out, the whole frame becomes the front. So each row is added twice.
type queue[S any] struct {
	monoid[S]
	account     *memory.Account
	reservation *memory.Reservation
	frame
	middle   int64
	suffixes []S // the one at i has the i+1 rows before middle
	back     S
}

func newQueue[S any](account *memory.Account, m monoid[S]) function {
	return &queue[S]{monoid: m, account: account, reservation: account.Reserve()}
}

func (q *queue[S]) move(rows view, f frame) error {
	var zero S
	from, to := int(f.from-rows.base), int(f.to-rows.base)
	switch {
	case f.from >= q.to:
		q.middle, q.back = f.from, zero
		if from < to {
			q.back = q.add(zero, rows.Batch, from, to)
		}
	case f.from > q.middle:
		if n := to - from; n > cap(q.suffixes) {
			n += n / 4
			if err := demand(q.account, 2*(n-cap(q.suffixes))*int(unsafe.Sizeof(zero))); err != nil {
				return err
			}
			q.reservation.Resize(int64(n) * int64(unsafe.Sizeof(zero)))
			q.suffixes = make([]S, n)
		}
		q.middle, q.back, q.suffixes = f.to, zero, q.suffixes[:0]
		for row, suffix := to-1, zero; row >= from; row-- {
			suffix = q.combine(q.add(zero, rows.Batch, row, row+1), suffix)
			q.suffixes = append(q.suffixes, suffix)
		}
	case f.to > q.to:
		q.back = q.add(q.back, rows.Batch, int(q.to-rows.base), to)
	}
	q.frame = f
	return nil
}

func (q *queue[S]) result(out []*vector.Builder) error {
	if q.from < q.middle {
		return q.emit(q.combine(q.suffixes[q.middle-q.from-1], q.back), out[0])
	}
	return q.emit(q.back, out[0])
}

// distinct counts the rows that have each value of some columns.
type distinct struct {
	account     *memory.Account
	reservation *memory.Reservation
	columns     []int
	counts      map[string]*int
	key         []byte
	size        int64
	reserved    int64
}

func newDistinct(account *memory.Account, columns []int) *distinct {
	return &distinct{account: account, reservation: account.Reserve(), columns: columns, counts: map[string]*int{}}
}

// change counts a row in, with 1, or out, with -1, and reports whether it is the only one of its value.
func (d *distinct) change(b *vector.Batch, row, by int) bool {
	const entrySize = 48
	d.key = d.key[:0]
	for _, c := range d.columns {
		d.key = orderkey.AppendValue(d.key, b.Columns[c], row)
	}
	switch count := d.counts[string(d.key)]; {
	case count == nil:
		d.counts[string(d.key)] = new(1)
	case *count+by == 0:
		delete(d.counts, string(d.key))
	default:
		*count += by
		return false
	}
	d.size += int64(by * (entrySize + len(d.key)))
	return true
}

func (d *distinct) reset() {
	const worthKeeping = 64
	if d.size = 0; len(d.counts) > worthKeeping {
		d.counts = map[string]*int{}
	}
	clear(d.counts)
}

// charge accounts for the counts.
func (d *distinct) charge() error {
	if d.size <= d.reserved {
		return nil
	}
	d.reserved = d.size + d.size/4
	d.reservation.Resize(d.reserved)
	return demand(d.account, 0)
}

// distinctCount counts the different rows in which a column is not NULL.
type distinctCount struct {
	*distinct
	frame
	column int
}

func (c *distinctCount) move(rows view, f frame) error {
	if f.from >= c.to {
		c.reset()
		c.frame = frame{f.from, f.from}
	}
	count := func(from, to int64, by int) {
		for row := int(from - rows.base); row < int(to-rows.base); row++ {
			if !rows.Columns[c.column].IsNull(row) {
				c.change(rows.Batch, row, by)
			}
		}
	}
	count(c.from, f.from, -1)
	count(c.to, f.to, 1)
	c.frame = f
	return c.charge()
}

func (c *distinctCount) result(out []*vector.Builder) error {
	vector.Append(out[0], int64(len(c.counts)))
	return nil
}

// general computes any aggregate. It starts again whenever the start of the frame moves.
type general struct {
	*distinct
	frame
	group   *aggregate.Single
	scratch []int32
	batch   vector.Batch
}

func (g *general) move(rows view, f frame) error {
	if f.from > g.from {
		g.group.Reset()
		g.reset()
		g.to = f.from
	}
	from := int(g.to - rows.base)
	g.frame = f
	return inChunks(g.account, &g.scratch, from, int(f.to-rows.base), func(sel []int32) error {
		if len(g.columns) > 0 {
			sel = slices.DeleteFunc(sel, func(row int32) bool { return !g.change(rows.Batch, int(row), 1) })
		}
		if err := g.charge(); err != nil || len(sel) == 0 {
			return err
		}
		g.batch = vector.Batch{Columns: rows.Columns, Len: rows.Len, Sel: sel}
		return g.group.Add(&g.batch)
	})
}

func (g *general) result(out []*vector.Builder) error {
	results, err := g.group.Result()
	if err != nil {
		return err
	}
	for i, v := range results {
		out[i].AppendRows(v, vector.Sequence(1))
	}
	return nil
}
