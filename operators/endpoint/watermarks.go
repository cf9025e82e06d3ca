package endpoint

import (
	"errors"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

type marker func(batch *vector.Batch, marks []int64) error

// Watermarks returns the maker of operators, in the source's tasks, that keep a watermark for each split.
// It is called while the job is being built.
func (s *StreamSource) Watermarks(w spec.Watermarks) func(subtask int) flow.Operator {
	slot := len(s.timing)
	s.timing = append(s.timing, w)
	return func(subtask int) flow.Operator {
		return &watermarks{Watermarks: w, source: s.subtasks[subtask], slot: slot}
	}
}

// NewWatermarks returns an operator that keeps one watermark for all its input.
func NewWatermarks(w spec.Watermarks) flow.Operator {
	return &watermarks{Watermarks: w, whole: cursor{marks: []int64{flow.MinTime}, markers: make([]marker, 1)}}
}

// watermarks follows the watermark row by row, and yet sends few: before a row that is behind it, which
// decides what is late whatever the batch size, when flushed, and when the exchanges' buffers are likely full.
type watermarks struct {
	flow.Stateless
	spec.Watermarks
	source *streamInput // nil if it knows no splits
	slot   int
	whole  cursor // stands for the input then

	ctx          *flow.Context
	out          flow.Output
	sent         int64
	rows         int // since a watermark was last sent
	times, marks []int64
	batch        vector.Batch
}

func (w *watermarks) Open(ctx *flow.Context, out flow.Output) error {
	w.ctx, w.out, w.sent = ctx, out, flow.MinTime
	if w.Delay == 0 && w.Mark == w.Time && w.NewMarker == nil {
		w.Delay = 1 // so that rows with equal times are never late for each other
	}
	w.watchInput()
	return nil
}

func (w *watermarks) Push(batch *vector.Batch) error {
	split := &w.whole
	if w.source != nil && w.source.current != nil {
		split = w.source.current
	} else if w.source != nil { // rows that an operator before this one held back
		split = &cursor{marks: make([]int64, w.slot+1), markers: make([]marker, w.slot+1)}
		split.marks[w.slot] = flow.MinTime
	} else {
		split.idle = false
		w.watchInput()
	}
	times, marks, err := w.read(batch, split)
	if err != nil {
		return err
	}
	if w.batch = *batch; w.Stamp {
		w.batch.Times = times
	}
	if w.ctx.FinalOnly {
		return w.out.Push(&w.batch)
	}
	if err := w.ctx.Stream.EmitWatermark(w.sent); err != nil { // ends idleness
		return err
	}
	if err := w.follow(split, times, marks); err != nil {
		return err
	}
	if w.rows += batch.Rows(); w.rows >= w.ctx.BatchRows*w.ctx.Parallelism {
		return w.Flush(flow.Idle)
	}
	return nil
}

// follow pushes the batch, cut before each row that is behind a watermark that has not been sent.
func (w *watermarks) follow(split *cursor, times, marks []int64) error {
	others, idle := w.merge(split)
	if idle {
		others = flow.MaxTime
	}
	newest, from, rows := int64(flow.MaxTime), 0, w.batch.Selected()
	if w.MaxAhead > 0 {
		newest = w.ctx.Stream.Now() + w.MaxAhead.Milliseconds()
	}
	mark, delay := split.marks[w.slot], w.Delay
	for i, row := range rows {
		if watermark := min(mark, others); times[row] <= watermark && watermark > w.sent {
			if part := w.batch.Slice(from, i); i > from {
				if err := w.out.Push(&part); err != nil {
					return err
				}
			}
			from = i
			if err := w.send(watermark); err != nil {
				return err
			}
		}
		if m := marks[row]; m <= newest && m > flow.MinTime+delay {
			mark = max(mark, m-delay)
		}
	}
	split.marks[w.slot] = min(mark, flow.MaxTime-1)
	if from > 0 {
		w.batch = w.batch.Slice(from, len(rows))
	}
	return w.out.Push(&w.batch)
}

// merge returns the watermark of the splits but for one, which may be nil.
func (w *watermarks) merge(except *cursor) (watermark int64, idle bool) {
	merged := flow.NewMerge()
	if w.source == nil {
		if except == nil {
			merged.Add(w.whole.marks[0], w.whole.idle)
		}
		return merged.Result()
	}
	if w.source.shared.unannounced.Load() > 0 {
		return w.sent, false
	}
	merged.Add(w.source.retired[w.slot], true)
	for _, c := range w.source.cursors {
		if c != except {
			merged.Add(c.marks[w.slot], c.idle)
		}
	}
	return merged.Result()
}

func (w *watermarks) send(watermark int64) error {
	w.sent, w.rows = max(w.sent, watermark), 0
	return w.ctx.Stream.EmitWatermark(w.sent)
}

func (w *watermarks) Flush(reason flow.FlushReason) error {
	if reason == flow.End || w.ctx.FinalOnly {
		return nil
	}
	watermark, idle := w.merge(nil)
	if watermark > w.sent || !idle {
		if err := w.send(watermark); err != nil {
			return err
		}
	}
	if idler, ok := w.ctx.Stream.(flow.Idler); ok && idle {
		return idler.EmitIdleness(w.silence())
	}
	return nil
}

func (w *watermarks) silence() flow.Silence {
	if w.source != nil && len(w.source.cursors) == 0 && (w.Idle == 0 || w.source.shared.interval == 0) {
		return flow.Vacant
	}
	return flow.TimedOut
}

// Advance passes on only the last of its input's watermarks.
func (w *watermarks) Advance(watermark int64) error {
	if watermark != flow.MaxTime {
		return nil
	}
	// If the other inputs downstream are idle, this is as far as their time goes.
	if last, _ := w.merge(nil); last > w.sent && !w.ctx.FinalOnly {
		if err := w.send(last); err != nil {
			return err
		}
	}
	return w.send(watermark)
}

// watchInput restarts the wait after which an input that has no splits is idle.
func (w *watermarks) watchInput() {
	if w.source == nil && w.Idle > 0 {
		w.whole.since = w.ctx.Stream.Now()
		w.ctx.Stream.WakeAt(w.whole.since + w.Idle.Milliseconds())
	}
}

func (w *watermarks) Wake(now int64) error {
	deadline := w.whole.since + w.Idle.Milliseconds()
	if w.whole.idle = now >= deadline; !w.whole.idle {
		w.ctx.Stream.WakeAt(deadline)
	}
	return nil
}

// read returns the time and the mark of each physical row that is selected.
func (w *watermarks) read(batch *vector.Batch, split *cursor) (times, marks []int64, err error) {
	times, complete := w.millis(batch, w.Time, &w.times)
	switch {
	case !complete && w.Time == spec.FromTimes:
		return nil, nil, errors.New("the source gives its records no timestamps; use WithTimestamps, which takes them from a field")
	case !complete:
		return nil, nil, errors.New("a row has no event time; filter out the rows where it is NULL, or give them one with COALESCE")
	case w.NewMarker != nil:
		if split.markers[w.slot] == nil {
			split.markers[w.slot] = w.NewMarker()
		}
		stamped := *batch
		stamped.Times, marks = times, pages.Resize(w.ctx.Memory, &w.marks, batch.Len)
		return times, marks, split.markers[w.slot](&stamped, marks)
	case w.Mark == w.Time:
		return times, times, nil
	}
	marks, _ = w.millis(batch, w.Mark, &w.marks)
	return times, marks, nil
}

// millis gives flow.MinTime for NULL, and reports whether there is none.
func (w *watermarks) millis(batch *vector.Batch, column int, scratch *[]int64) (millis []int64, complete bool) {
	if column == spec.FromTimes {
		return batch.Times, batch.Times != nil
	}
	v := batch.Columns[column]
	millis, complete = pages.Resize(w.ctx.Memory, scratch, batch.Len), true
	unit := int64(1)
	if v.Type.Kind != vector.Int64 {
		unit = v.Type.UnitsPerSecond() / 1000
	}
	if v.Encoding == vector.Flat && v.Valid == nil {
		switch values := vector.Values[int64](v)[:len(millis)]; unit {
		case 1:
			copy(millis, values)
		case 1e3:
			for i, micros := range values {
				millis[i] = floorDiv(micros, 1e3)
			}
		default:
			for i, nanos := range values {
				millis[i] = floorDiv(nanos, 1e6)
			}
		}
		return millis, true
	}
	for _, row := range batch.Selected() {
		if v.IsNull(int(row)) {
			millis[row], complete = flow.MinTime, false
			continue
		}
		stored, i := v.Resolve(int(row))
		millis[row] = floorDiv(vector.Values[int64](stored)[i], unit)
	}
	return millis, complete
}

func floorDiv(a, b int64) int64 { return a/b + a%b>>63 }
