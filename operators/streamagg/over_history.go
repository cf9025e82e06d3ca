package streamagg

import (
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/window"
	"github.com/millrace/millrace/operators/over"
	"github.com/millrace/millrace/vector"
)

// history computes the calls over bounded frames. It keeps the rows of each partition that a frame
// may still need, and gives them to the batch operator, followed by the partition's new rows.
// That operator's input is a row's time and arguments, a serial number of its partition, and whether it is new.
type history struct {
	ctx   *flow.Context
	table state.Table
	codec *codec
	batch flow.Operator
	// A row is kept while it is among the last keptRows, or within keptMillis, unless that is -1, of the last.
	keptRows, keptMillis int64
	sweepAt              int64
	stages               int // at least as many as the batch operator has

	serial               int64
	owners, classes      []int32
	order, places, ends  []int32
	rows                 [][]byte
	spans                []partitionSpan
	kept                 []byte
	times, serials, news *vector.Builder
	collected, out       builders
	timed, work          vector.Batch
	results              columns
	selected             []int32
}

// partitionSpan is the rows of a partition in the work at hand. Those from added on are new.
type partitionSpan struct {
	id                int32
	from, added, upTo int
}

// The words of a partition: the time of its last row and, within a batch, its class plus 1.
const (
	lastTimeAt = iota
	classAt
	historyWords
)

func (o *overOperator) addHistory(calls []spec.OverCall, fields vector.Schema) (err error) {
	s, account, integer := o.spec, o.ctx.Memory, vector.Int64.Type()
	h := &history{
		ctx: o.ctx, keptMillis: -1, sweepAt: flow.MinTime, stages: len(calls),
		times: vector.NewBuilder(account, integer), serials: vector.NewBuilder(account, integer), news: vector.NewBuilder(account, vector.Bool.Type()),
		collected: newBuilders(account, fields), out: newBuilders(account, fields),
	}
	units, list := int64(1), []int{len(s.Input)}
	if len(s.Order) == 1 && isTime(s.Input[s.Order[0].Column].Type) {
		units = s.Input[s.Order[0].Column].Type.UnitsPerSecond() / 1000
	}
	move := func(from []int) (to []int) {
		for _, c := range from {
			if !slices.Contains(list, c) {
				list = append(list, c)
			}
			to = append(to, slices.Index(list, c))
		}
		return to
	}
	for i := range calls {
		c := &calls[i]
		c.Args, c.Distinct = move(c.Args), move(c.Distinct)
		if h.adapt(&c.Frame.Start, units); o.byClock() && c.Frame.End.Kind == spec.Peer {
			c.Frame.End = spec.RowsAway(0)
		}
		h.adapt(&c.Frame.End, units)
	}
	timed := append(slices.Clip(s.Input), vector.Field{Name: "time", Type: integer})
	h.codec = newCodec(account, timed, list)
	if h.table, err = o.table("history", historyWords, "rows"+typesOf(timed.Select(list))); err != nil {
		return err
	}
	input := append(timed.Select(list), vector.Field{Name: "serial", Type: integer}, vector.Field{Name: "new", Type: vector.Bool.Type()})
	h.batch, o.history = over.New(spec.Over{Input: input, Partition: []int{len(list)}, Order: []spec.SortKey{{}}, Calls: calls}), h
	o.addStage(h, h.table)
	return h.batch.Open(o.ctx, flow.OutputFunc(h.collect))
}

// adapt makes a bound count milliseconds, and keeps the rows that it reaches.
func (h *history) adapt(b *spec.Bound, units int64) {
	back := int64(window.Limit)
	if b.Offset.IsInt64() {
		back = -max(int64(b.Offset.Lo), -back)
	}
	switch b.Kind {
	case spec.RowOffset:
		h.keptRows = max(h.keptRows, back)
	case spec.ValueOffset:
		b.Offset, h.keptMillis = vector.Widen(-back/units), max(h.keptMillis, back/units)
	default:
		h.keptMillis = max(h.keptMillis, 0)
	}
}

func (h *history) collect(b *vector.Batch) error {
	inputs := len(h.codec.list) + 2
	h.selected = h.selected[:0]
	for _, row := range b.Selected() {
		if v, at := b.Columns[inputs-1].Resolve(int(row)); v.Data[at] != 0 {
			h.selected = append(h.selected, row)
		}
	}
	h.collected.appendRows(b.Columns[inputs:], h.selected)
	return nil
}

func (h *history) compute(dst columns, b *vector.Batch, keys columns, times []int64) (columns, error) {
	ids, err := h.table.Upsert(0, keys, nil, b.Len)
	if err != nil {
		return nil, err
	}
	g, classes := groupsOf(h.table, ids), sized(&h.classes, len(ids))
	h.owners = h.owners[:0]
	for i, id := range ids {
		class := g.word(id, classAt)
		if *class == 0 {
			h.owners = append(h.owners, id)
			*class = uint64(len(h.owners))
		}
		classes[i], *g.word(id, lastTimeAt) = int32(*class-1), uint64(times[i])
	}
	sortByClass(classes, &h.order, &h.places, &h.ends)
	h.times.Reset()
	copy(vector.Extend[int64](h.times, len(times)), times)
	h.timed = vector.Batch{Columns: append(append(h.timed.Columns[:0], b.Columns...), h.times.Vector()), Len: b.Len}
	encoded, from := h.codec.encode(&h.timed), int32(0)
	h.collected.reset()
	for class, id := range h.owners {
		*g.word(id, classAt) = 0
		s := partitionSpan{id: id, from: len(h.rows)}
		if h.rows, err = h.codec.decoder.Split(h.rows, h.table.Bytes(id)); err != nil {
			return nil, err
		}
		s.added = len(h.rows)
		for _, row := range h.order[from:h.ends[class]] {
			h.rows = append(h.rows, encoded[row])
		}
		s.upTo, from = len(h.rows), h.ends[class]
		if h.spans = append(h.spans, s); len(h.rows) >= h.ctx.BatchRows || class == len(h.owners)-1 {
			if err := h.run(); err != nil {
				return nil, err
			}
		}
	}
	h.results = h.collected.lend(h.results[:0])
	return h.out.take(dst, h.results, h.places), nil
}

// run pushes the spans to the batch operator, and stores the rows that stay.
func (h *history) run() error {
	// Each of its stages may wait for the next partition, so some of one row each follow.
	for range h.stages {
		n := len(h.rows)
		h.rows, h.spans = append(h.rows, h.rows[n-1]), append(h.spans, partitionSpan{-1, n, n + 1, n + 1})
	}
	b, err := h.codec.decode(h.rows)
	if err != nil {
		return err
	}
	h.serials.Reset()
	h.news.Reset()
	serials, news, times := vector.Extend[int64](h.serials, b.Len), vector.Extend[uint8](h.news, b.Len), vector.Values[int64](b.Columns[0])
	for _, s := range h.spans {
		h.serial++
		fill(serials[s.from:s.upTo], h.serial)
		clear(news[s.from:s.added])
		if fill(news[s.added:s.upTo], 1); s.id >= 0 {
			h.store(s, times)
		}
	}
	h.rows, h.spans = h.rows[:0], h.spans[:0]
	h.work = vector.Batch{Columns: append(append(h.work.Columns[:0], b.Columns...), h.serials.Vector(), h.news.Vector()), Len: b.Len}
	return h.batch.Push(&h.work)
}

func (h *history) store(s partitionSpan, times []int64) {
	first := s.from
	for int64(s.upTo-first) > h.keptRows && times[s.upTo-1]-times[first] > h.keptMillis {
		first++
	}
	h.kept = h.kept[:0]
	for _, row := range h.rows[first:s.upTo] {
		h.kept = append(h.kept, row...)
	}
	h.table.SetBytes(s.id, h.kept)
}

// forget deletes the partitions that no later frame can reach, about once for each length of a frame. h may be nil.
func (h *history) forget(now int64) error {
	if h == nil || h.keptRows > 0 || now < h.sweepAt {
		return nil
	}
	h.sweepAt = min(now, window.Limit) + h.keptMillis + 1
	return h.table.Scan(0, h.ctx.BatchRows, func(ids []int32) error {
		g := groupsOf(h.table, ids)
		for _, id := range ids {
			if int64(*g.word(id, lastTimeAt))+h.keptMillis < now {
				h.table.Delete(id)
			}
		}
		return h.ctx.Err()
	})
}
