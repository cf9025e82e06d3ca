package streamagg

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/state/timers"
	"github.com/millrace/millrace/operators/over"
	"github.com/millrace/millrace/vector"
)

// Schema validates s, and returns its output and which of those columns each call gives.
func (s Over) Schema() (schema vector.Schema, results [][]int, err error) {
	if err := checkColumns(s.Input, s.Partition...); err != nil {
		return nil, nil, err
	}
	if len(s.Order) > 1 || len(s.Order) == 0 && !s.ProcessingTime || len(s.Order) == 1 && s.Order[0].Descending {
		return nil, nil, errors.New("OVER on a stream must be ordered by one time attribute, ascending")
	}
	if !s.ProcessingTime {
		if err := errors.Join(checkColumns(s.Input, s.Order[0].Column), checkTime(s.Input, s.Order[0].Column)); err != nil {
			return nil, nil, err
		}
	}
	for _, c := range s.Calls {
		if err := checkFrame(c); err != nil {
			return nil, nil, err
		}
	}
	s.Order = []spec.SortKey{{}} // processing time needs no column
	return over.Schema(s.Over)
}

func checkFrame(c spec.OverCall) error {
	start, end := c.Frame.Start, c.Frame.End
	switch {
	case c.IsRank():
	case end.Kind == spec.Unbounded || end.Offset.Compare(vector.Int128{}) > 0 || start.Offset.Compare(vector.Int128{}) > 0:
		return fmt.Errorf("on a stream, the frame of %s cannot include following rows; end it at CURRENT ROW", c.Name)
	case start.Kind == spec.Unbounded && !slices.Contains(growingEnds, end):
		return fmt.Errorf("on a stream, an unbounded frame of %s must end at CURRENT ROW", c.Name)
	}
	return nil
}

// New returns one subtask's operator.
func (s Over) New() flow.Operator { return &overOperator{spec: s} }

// overStage computes some of the calls. It is given rows in order of time, with no selection.
type overStage interface {
	// compute appends the results to dst, and lends them until its next call.
	compute(dst columns, b *vector.Batch, keys columns, times []int64) (columns, error)
}

// overOperator holds rows, by partition and time, until the watermark reaches them.
type overOperator struct {
	flow.Stateless // all is in keyed state
	timeline
	spec    Over
	stages  []overStage
	history *history // nil if no frame is bounded
	sources []int    // of each output column, among the input's and then the stages'
	expiry  expiry

	waiting state.Table
	timers  *timers.Queue
	rows    *codec

	key, timedKey, all, output columns
	taken                      builders
	timeColumn                 *vector.Builder
	dense, onTime              vector.Batch
	split                      [][]byte
	rowTimes                   []int64
}

func (o *overOperator) Open(ctx *flow.Context, out flow.Output) error {
	s := o.spec
	schema, results, err := s.Schema()
	if err != nil {
		return err
	}
	key, column := s.Input.Select(s.Partition), ProcessingTime
	if !s.ProcessingTime {
		column = s.Order[0].Column
	}
	o.open(ctx, out, s.Input, column)
	o.taken, o.timeColumn = newBuilders(ctx.Memory, s.Input), vector.NewBuilder(ctx.Memory, vector.Int64.Type())
	o.expiry = expiry{ctx: ctx, ttl: millisOf(s.TTL), keys: len(key)}
	o.fire, o.next = o.fireDue, func() int64 { return flow.MaxTime }
	if err := o.openStages(schema, results); err != nil {
		return err
	}
	if s.TTL > 0 {
		if o.expiry.table, err = o.table("uses", 1, "time"); err != nil {
			return err
		}
	}
	if s.ProcessingTime {
		return nil
	}
	o.rows = newCodec(ctx.Memory, s.Input, span(0, len(s.Input)))
	o.waiting, err = ctx.State.Table(state.Spec{
		Name: "waiting", Key: append(slices.Clip(key), vector.Field{Name: "time", Type: vector.Int64.Type()}), Partition: len(key),
		Layout: "v1 rows", Rows: s.Input,
	})
	if err != nil {
		return err
	}
	if o.timers, err = timers.Open(ctx, "timers", key, len(key)); err == nil {
		o.next = o.timers.Next
	}
	return err
}

// table opens a table that is keyed by partition.
func (o *overOperator) table(name string, words int, layout string) (state.Table, error) {
	key := o.spec.Input.Select(o.spec.Partition)
	return o.ctx.State.Table(state.Spec{Name: name, Key: key, Partition: len(key), Words: words, Layout: "v1 " + layout})
}

// openStages makes a stage for the ranks, one for each unbounded frame, and one for all other frames.
func (o *overOperator) openStages(schema vector.Schema, results [][]int) error {
	const ranked, bounded = -1, -2
	classOf := func(c spec.OverCall) int {
		if c.IsRank() {
			return ranked
		} else if c.Frame.Start.Kind != spec.Unbounded {
			return bounded
		}
		return slices.Index(growingEnds, c.Frame.End)
	}
	o.sources = span(0, len(schema))
	next := len(o.spec.Input)
	for class := bounded; class < len(growingEnds); class++ {
		var calls []spec.OverCall
		var fields vector.Schema
		for i, c := range o.spec.Calls {
			if classOf(c) != class {
				continue
			}
			calls, fields = append(calls, c), append(fields, schema.Select(results[i])...)
			for _, column := range results[i] {
				o.sources[column] = next
				next++
			}
		}
		var err error
		switch {
		case len(calls) == 0:
		case class == ranked:
			err = o.addRanks(calls, fields)
		case class == bounded:
			err = o.addHistory(calls, fields)
		default:
			err = o.addGrowing(class, calls, fields)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (o *overOperator) addStage(stage overStage, tables ...state.Table) {
	o.stages, o.expiry.dependents = append(o.stages, stage), append(o.expiry.dependents, tables...)
}

func (o *overOperator) Restore([][]byte) error {
	o.expiry.start()
	o.announce()
	return nil
}

// Wake implements flow.Waker.
func (o *overOperator) Wake(now int64) error { return o.expiry.Wake(now) }

func (o *overOperator) Close() error {
	if o.history != nil {
		return errors.Join(o.timers.Close(), o.history.batch.Close())
	}
	return o.timers.Close()
}

// Push takes a row at the watermark itself, which a watermark with no delay would otherwise drop for a tie.
func (o *overOperator) Push(b *vector.Batch) error {
	times, err := o.times(b)
	if err != nil {
		return err
	}
	if o.byClock() {
		o.dense = vector.Batch{Columns: o.taken.take(o.dense.Columns[:0], b.Columns, b.Selected()), Len: b.Rows()}
		if err := o.compute(&o.dense, times); err != nil {
			return err
		}
		o.now = times[0] - 1
		return o.history.forget(o.now)
	}
	o.timeColumn.Reset()
	physical := vector.Extend[int64](o.timeColumn, b.Len)
	o.onTime, o.rowTimes = vector.Batch{Columns: b.Columns, Len: b.Len, Sel: o.onTime.Sel[:0]}, o.rowTimes[:0]
	for i, row := range b.Selected() {
		if physical[row] = times[i]; times[i] < o.now {
			o.ctx.Metrics.CountLate(1, times[i])
		} else {
			o.onTime.Sel, o.rowTimes = append(o.onTime.Sel, row), append(o.rowTimes, times[i])
		}
	}
	if len(o.rowTimes) == 0 {
		return nil
	}
	o.timedKey = append(pick(&o.timedKey, b.Columns, o.spec.Partition), o.timeColumn.Vector())
	ids, err := o.waiting.Upsert(0, o.timedKey, o.onTime.Sel, b.Len)
	if err != nil {
		return err
	}
	for i, row := range o.rows.encode(&o.onTime) {
		o.waiting.AppendBytes(ids[i], row)
	}
	defer o.announce()
	return o.timers.Set(o.timedKey[:len(o.spec.Partition)], o.onTime.Sel, o.rowTimes)
}

func (o *overOperator) fireDue() (complete bool, err error) {
	for !o.byClock() {
		due, err := o.timers.Due(o.now, o.ctx.BatchRows)
		if err != nil {
			return false, err
		}
		if len(due.Times) == 0 {
			break
		}
		if err := cmp.Or(o.release(due), o.ctx.Err()); err != nil || o.ctx.Stream.Yield() {
			return false, err
		}
	}
	return true, o.history.forget(o.now)
}

// release computes and emits the rows that wait for some timers. Peers stay together.
func (o *overOperator) release(due timers.Due) error {
	o.timeColumn.Reset()
	copy(vector.Extend[int64](o.timeColumn, len(due.Times)), due.Times)
	o.timedKey = append(append(o.timedKey[:0], due.Keys...), o.timeColumn.Vector())
	ids, err := o.waiting.Find(0, o.timedKey, nil, len(due.Times))
	if err != nil {
		return err
	}
	o.split, o.rowTimes = o.split[:0], o.rowTimes[:0]
	size := 0
	for i, id := range ids {
		data := o.waiting.Bytes(id)
		if o.split, err = o.rows.decoder.Split(o.split, data); err != nil {
			return err
		}
		for len(o.rowTimes) < len(o.split) {
			o.rowTimes = append(o.rowTimes, due.Times[i])
		}
		if size += len(data); size < o.ctx.BatchBytes && len(o.split) < o.ctx.BatchRows && i < len(ids)-1 {
			continue
		}
		b, err := o.rows.decode(o.split)
		if err == nil {
			err = o.compute(b, o.rowTimes)
		}
		if err != nil {
			return err
		}
		o.split, o.rowTimes, size = o.split[:0], o.rowTimes[:0], 0
	}
	for _, id := range ids {
		o.waiting.Delete(id)
	}
	return nil
}

func (o *overOperator) compute(b *vector.Batch, times []int64) (err error) {
	keys := pick(&o.key, b.Columns, o.spec.Partition)
	if o.expiry.ttl > 0 {
		ids, err := o.expiry.table.Upsert(0, keys, nil, b.Len)
		if err != nil {
			return err
		}
		o.expiry.use(groupsOf(o.expiry.table, ids))
	}
	o.all = append(o.all[:0], b.Columns...)
	for _, stage := range o.stages {
		if o.all, err = stage.compute(o.all, b, keys, times); err != nil {
			return err
		}
	}
	return o.emit(vector.Batch{Columns: pick(&o.output, o.all, o.sources), Len: b.Len})
}
