package over

import (
	"bytes"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/spill"
	"github.com/millrace/millrace/vector"
)

type columns = []*vector.Vector

// A row's mark says how it differs from the row before.
const (
	tied uint8 = iota
	newPeers
	newPartition
)

// New returns one subtask's operator for s. Its Open fails where Schema does.
func New(s spec.Over) flow.Operator { return &operator{spec: s} }

// operator adds a column of marks to its input, and sends that through one stage for the
// ranks and one for each frame. Each stage adds the results of its calls.
type operator struct {
	flow.Bounded
	spec spec.Over
	out  flow.Output
	file *spill.File

	partition, peers *changes // nil if they do not matter
	started          bool
	flat             []*vector.Builder
	marks            *vector.Builder
	stages           []stage
	sources          []int // the last stage's column for each of the output
	marked, result   vector.Batch
}

// stage takes and emits flat columns with no selection.
type stage interface {
	flow.Output
	finish() error
}

// site is what a stage is built from.
type site struct {
	ctx     *flow.Context
	spec    spec.Over
	input   vector.Schema
	results vector.Schema
	calls   []spec.OverCall
	next    flow.Output
}

func (s site) marksOf(b *vector.Batch) []uint8 { return b.Columns[len(s.spec.Input)].Data[:b.Len] }

func (o *operator) Open(ctx *flow.Context, out flow.Output) error {
	s := o.spec
	schema, results, err := Schema(s)
	if err != nil {
		return err
	}
	o.out, o.file = out, spill.NewFile(ctx)
	o.flat, o.marks = vector.NewBatchBuilder(ctx.Memory, s.Input).Columns, vector.NewBuilder(ctx.Memory, vector.Uint8.Type())
	var partition []spec.SortKey
	for _, c := range s.Partition {
		partition = append(partition, spec.SortKey{Column: c})
	}
	o.partition = newChanges(ctx, s.Input, partition)
	if slices.ContainsFunc(s.Calls, needsPeers) {
		o.peers = newChanges(ctx, s.Input, s.Order)
	}

	o.sources = make([]int, len(schema))
	for c := range s.Input {
		o.sources[c] = c
	}
	input := append(slices.Clone(s.Input), vector.Field{Name: "mark", Type: vector.Uint8.Type()})
	for i, first := range s.Calls {
		shares := func(c spec.OverCall) bool {
			return c.IsRank() == first.IsRank() && (c.IsRank() || c.Frame == first.Frame)
		}
		if slices.ContainsFunc(s.Calls[:i], shares) {
			continue
		}
		at := site{ctx: ctx, spec: s, input: input, next: o.after(len(o.stages) + 1)}
		for j, call := range s.Calls {
			if shares(call) {
				at.calls = append(at.calls, call)
				for _, c := range results[j] {
					o.sources[c], at.results = len(input)+len(at.results), append(at.results, schema[c])
				}
			}
		}
		st, err := o.newStage(at)
		if err != nil {
			return err
		}
		o.stages, input = append(o.stages, st), slices.Concat(input, at.results)
	}
	return nil
}

func needsPeers(c spec.OverCall) bool {
	if c.IsRank() {
		return c.Name != spec.RowNumber
	}
	return c.Frame.Start.Kind == spec.Peer || c.Frame.End.Kind == spec.Peer
}

func (o *operator) newStage(at site) (stage, error) {
	if at.calls[0].IsRank() {
		return newRanks(at), nil
	}
	e, err := newEvaluation(at)
	if err != nil {
		return nil, err
	}
	start, end := at.calls[0].Frame.Start, at.calls[0].Frame.End
	if start.Kind == spec.Unbounded && (end.Kind == spec.Unbounded || end.Kind == spec.Peer || end == spec.RowsAway(0)) {
		return newGrowing(e, end.Kind, o.file), nil
	}
	return newSliding(e), nil
}

// after returns what receives the rows that have been through n stages.
func (o *operator) after(n int) flow.Output {
	return flow.OutputFunc(func(b *vector.Batch) error { return o.forward(n, b) })
}

func (o *operator) forward(n int, b *vector.Batch) error {
	if n < len(o.stages) {
		return o.stages[n].Push(b)
	}
	o.result = vector.Batch{Columns: o.result.Columns[:0], Len: b.Len}
	for _, c := range o.sources {
		o.result.Columns = append(o.result.Columns, b.Columns[c])
	}
	return o.out.Push(&o.result)
}

func (o *operator) Push(b *vector.Batch) error {
	if b.Rows() == 0 {
		return nil
	}
	o.marked = vector.Batch{Columns: o.marked.Columns[:0], Len: b.Rows()}
	for c, v := range b.Columns {
		o.marked.Columns = append(o.marked.Columns, o.flat[c].Flatten(v, b.Sel))
	}
	o.marks.Reset()
	marks := vector.Extend[uint8](o.marks, b.Rows())
	clear(marks)
	o.peers.mark(&o.marked, marks, newPeers)
	o.partition.mark(&o.marked, marks, newPartition)
	if !o.started {
		marks[0], o.started = newPartition, true
	}
	o.marked.Columns = append(o.marked.Columns, o.marks.Vector())
	return o.forward(0, &o.marked)
}

func (o *operator) Flush(reason flow.FlushReason) error {
	if reason != flow.End {
		return nil
	}
	for _, s := range o.stages {
		if err := s.finish(); err != nil {
			return err
		}
	}
	return nil
}

func (o *operator) Close() error {
	if o.file == nil {
		return nil
	}
	return o.file.Close()
}

// changes finds the rows whose key differs from that of the row before.
type changes struct {
	encoder *orderkey.Encoder
	last    []byte
}

func newChanges(ctx *flow.Context, schema vector.Schema, keys []spec.SortKey) *changes {
	if len(keys) == 0 {
		return nil
	}
	return &changes{encoder: orderkey.NewEncoder(ctx.Memory, schema, keys)}
}

func (c *changes) mark(b *vector.Batch, marks []uint8, mark uint8) {
	if c == nil {
		return
	}
	keys, last := c.encoder.Encode(b), c.last
	for i := range marks {
		key := keys.At(i)
		if !bytes.Equal(key, last) {
			marks[i] = mark
		}
		last = key
	}
	c.last = append(c.last[:0], last...)
}

// ranks is the stage that numbers rows. It holds none.
type ranks struct {
	site
	row, rank, dense int64
	out              []*vector.Builder
	batch            vector.Batch
}

func newRanks(at site) *ranks {
	return &ranks{site: at, out: vector.NewBatchBuilder(at.ctx.Memory, at.results).Columns}
}

func (r *ranks) Push(b *vector.Batch) error {
	r.batch = vector.Batch{Columns: append(r.batch.Columns[:0], b.Columns...), Len: b.Len}
	var row, rank, dense int64
	for c, call := range r.calls {
		row, rank, dense = r.row, r.rank, r.dense
		r.out[c].Reset()
		out, isRow, isDense := vector.Extend[int64](r.out[c], b.Len), call.Name == spec.RowNumber, call.Name == spec.DenseRank
		for i, mark := range r.marksOf(b) {
			if mark == newPartition {
				row, dense = 0, 0
			}
			if row++; mark != tied {
				rank, dense = row, dense+1
			}
			if out[i] = rank; isRow {
				out[i] = row
			} else if isDense {
				out[i] = dense
			}
		}
		r.batch.Columns = append(r.batch.Columns, r.out[c].Vector())
	}
	r.row, r.rank, r.dense = row, rank, dense
	return r.next.Push(&r.batch)
}

func (*ranks) finish() error { return nil }
