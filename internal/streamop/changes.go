package streamop

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/vector"
)

// Changes emits encoded rows with their kinds. Its first error ends all output, and comes from each Flush.
type Changes struct {
	// NoUpdateBefore drops that kind.
	NoUpdateBefore bool

	ctx     *flow.Context
	out     flow.Output
	decoder *Decoder
	kinds   []vector.RowKind
	updates bool
	times   []int64
	ranks   *vector.Builder
	batch   vector.Batch
	err     error
}

// NewChanges returns an emitter of rows of the schema.
func NewChanges(ctx *flow.Context, out flow.Output, schema vector.Schema) *Changes {
	return &Changes{ctx: ctx, out: out, decoder: NewDecoder(ctx, schema), ranks: vector.NewBuilder(ctx.Memory, vector.Int64.Type())}
}

// Add copies a row.
func (c *Changes) Add(kind vector.RowKind, row []byte) {
	if c.err != nil || kind == vector.UpdateBefore && c.NoUpdateBefore {
		return
	}
	c.kinds, c.updates = append(c.kinds, kind), c.updates || kind != vector.Insert
	if c.decoder.Add(row); c.decoder.Full() {
		c.err = c.Flush()
	}
}

// AddRanked is Add with a further Int64 column, which all rows or none must have.
func (c *Changes) AddRanked(kind vector.RowKind, row []byte, rank int64) {
	if c.err == nil && (kind != vector.UpdateBefore || !c.NoUpdateBefore) {
		vector.Append(c.ranks, rank)
		c.Add(kind, row)
	}
}

// AddTimed is Add with an event time, which all rows or none must have.
func (c *Changes) AddTimed(kind vector.RowKind, row []byte, time int64) {
	if c.err == nil && (kind != vector.UpdateBefore || !c.NoUpdateBefore) {
		c.times = append(c.times, time)
		c.Add(kind, row)
	}
}

// Flush pushes the rows that wait.
func (c *Changes) Flush() error {
	if c.err != nil || len(c.kinds) == 0 {
		return c.err
	}
	var columns []*vector.Vector
	if columns, c.err = c.decoder.Take(); c.err != nil {
		return c.err
	}
	c.batch = vector.Batch{Columns: append(c.batch.Columns[:0], columns...), Len: len(c.kinds)}
	if c.ranks.Len() > 0 {
		c.batch.Columns = append(c.batch.Columns, c.ranks.Vector())
	}
	if c.updates {
		c.batch.Kinds = c.kinds
	}
	if len(c.times) > 0 {
		c.batch.Times = c.times
	}
	c.err = Send(c.ctx, c.out, &c.batch)
	c.ranks.Reset()
	c.kinds, c.times, c.updates = c.kinds[:0], c.times[:0], false
	return c.err
}
