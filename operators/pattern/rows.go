package pattern

import (
	"bytes"
	"slices"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// Rows describes MATCH_RECOGNIZE. Its column numbers count the Input's Event columns.
type Rows struct {
	Pattern Pattern
	Input   Input
	// Order sorts the rows of a key that have the same time.
	Order []spec.SortKey
	// Definitions has an element for each step.
	Definitions []Definition
	// Measures read Terms, and are the columns of the output.
	Terms    []Term
	Measures []*scalar.Expr
}

// Definition is a step's condition, in two parts that must both be true.
type Definition struct {
	// Flag is the column that has what the row alone decides, or -1. Flags are the first columns.
	Flag int
	// Rest reads Terms, to which the row being tested counts as the step's. It may be nil.
	Terms []Term
	Rest  *scalar.Expr
}

// NewRows returns one subtask's operator.
func NewRows(r Rows) flow.Operator {
	return &operator{in: r.Input, machine: r.machine(), sorts: len(r.Order) > 0}
}

func (r Rows) machine() *machine {
	r.Pattern.Steps = slices.Clone(r.Pattern.Steps)
	for i, d := range r.Definitions {
		r.Pattern.Steps[i].remember = d.Rest != nil
	}
	return newMachine(&r.Pattern, &rows{Rows: r})
}

// rows is the dialect of SQL.
type rows struct {
	Rows
	ctx   *flow.Context
	out   flow.Output
	key   *matches
	spans []span

	readers    []*termReader // by step
	predicates []*eval.Predicate
	measured   *termReader
	measures   *eval.Projection
	batch      vector.Batch

	decoder  *rowcodec.Decoder
	sorting  *vector.BatchBuilder
	sortKeys *orderkey.Encoder
	ranks    []int32
	unsorted [][]byte
}

func (r *rows) open(ctx *flow.Context, out flow.Output, key *matches) (err error) {
	event := r.Input.Schema.Select(r.Input.Event)
	r.ctx, r.out, r.key = ctx, out, key
	r.decoder, r.sorting, r.sortKeys = rowcodec.NewDecoder(event), vector.NewBatchBuilder(ctx.Memory, event), orderkey.NewEncoder(ctx.Memory, event, r.Order)
	r.readers, r.predicates = make([]*termReader, len(r.Definitions)), make([]*eval.Predicate, len(r.Definitions))
	for i, d := range r.Definitions {
		if d.Rest == nil {
			continue
		}
		if r.readers[i], err = newTermReader(ctx, &r.Pattern, event, d.Terms); err != nil {
			return err
		}
		r.predicates[i] = eval.NewPredicate(ctx.Memory, d.Rest)
	}
	r.measures = eval.NewProjection(ctx.Memory, r.Measures)
	r.measured, err = newTermReader(ctx, &r.Pattern, event, r.Terms)
	return err
}

func (r *rows) holds(c condition, m *match) (bool, error) {
	step, newest := c.step(), int32(len(r.key.events)-1)
	d, e := &r.Definitions[step], &r.key.events[newest]
	if d.Flag >= 0 && !rowcodec.IsTrue(e.row, d.Flag) {
		return false, nil
	}
	if d.Rest == nil {
		return true, nil
	}
	r.spans = append(r.key.appendSpans(r.spans[:0], m), span{none, int32(step), newest, newest})
	reader := r.readers[step]
	reader.reset()
	if err := reader.add(r.key.events, r.spans, e.time); err != nil {
		return false, err
	}
	selected, err := r.predicates[step].Select(reader.batch())
	return len(selected) > 0, err
}

func (r *rows) found(m *match, time int64) error {
	r.spans = r.key.appendSpans(r.spans[:0], m)
	if err := r.measured.add(r.key.events, r.spans, time); err != nil {
		return err
	}
	if r.measured.len >= r.ctx.BatchRows || r.measured.columns.Size() >= r.ctx.BatchBytes {
		return r.flush()
	}
	return nil
}

func (r *rows) flush() error {
	if r.measured.len == 0 {
		return nil
	}
	defer r.measured.reset()
	columns, err := r.measures.Eval(r.measured.batch())
	if err != nil {
		return err
	}
	r.batch = vector.Batch{Columns: columns, Len: r.measured.len}
	return streamop.Send(r.ctx, r.out, &r.batch)
}

func (r *rows) order(rows [][]byte) error {
	r.sorting.Reset()
	if err := r.decoder.Decode(r.sorting.Columns, rows); err != nil {
		return err
	}
	keys := r.sortKeys.Encode(r.sorting.Batch())
	r.ranks, r.unsorted = append(r.ranks[:0], vector.Sequence(len(rows))...), append(r.unsorted[:0], rows...)
	slices.SortStableFunc(r.ranks, func(a, b int32) int { return bytes.Compare(keys.At(int(a)), keys.At(int(b))) })
	for i, from := range r.ranks {
		rows[i] = r.unsorted[from]
	}
	return nil
}

func (*rows) timedOut(*match, int64) error { return nil }
func (*rows) forget(int)                   {}
func (*rows) close() error                 { return nil }
