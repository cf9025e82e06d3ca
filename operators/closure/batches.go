package closure

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// NewBatches returns an operator that lends each batch to a function as an
// Arrow record, and emits the columns of its result that the output names. A result with as many rows
// as the batch keeps their event times, and the rows of any other get the latest of them.
func NewBatches(input, output vector.Schema, f func(arrow.RecordBatch) (arrow.RecordBatch, error)) flow.Operator {
	return &batches{input: input, output: output, f: f}
}

type batches struct {
	flow.Stateless
	input, output vector.Schema
	f             func(arrow.RecordBatch) (arrow.RecordBatch, error)
	ctx           *flow.Context
	out           flow.Output
	exporter      *vector.Exporter

	// Made for the schema of the first result.
	importer   *vector.Importer
	projection *eval.Projection
	batch      vector.Batch
	times      []int64
}

func (b *batches) Open(ctx *flow.Context, out flow.Output) error {
	b.ctx, b.out, b.exporter = ctx, out, vector.NewExporter(ctx.Memory, b.input)
	return nil
}

func (b *batches) Push(batch *vector.Batch) error {
	lent := b.exporter.Lend(batch)
	result, err := b.f(lent)
	if result == nil || err != nil {
		return err
	}
	if result != lent {
		defer result.Release()
	}
	if b.importer == nil {
		if err := b.match(result.Schema()); err != nil {
			return fmt.Errorf("the function's result: %w", err)
		}
	}
	b.takeTimes(batch, int(result.NumRows()))
	for from, rows := 0, int(result.NumRows()); from < rows; from += b.ctx.BatchRows {
		imported, err := b.importer.Import(result, from, min(from+b.ctx.BatchRows, rows))
		if err != nil {
			return err
		}
		if b.batch.Columns, err = b.projection.Eval(imported); err != nil {
			return err
		}
		if b.batch.Len, b.batch.Times = imported.Len, nil; batch.Times != nil {
			b.batch.Times = b.times[from:][:imported.Len]
		}
		if err := b.out.Push(&b.batch); err != nil {
			return err
		}
	}
	return nil
}

func (b *batches) takeTimes(batch *vector.Batch, results int) {
	if batch.Times == nil {
		return
	}
	b.times = b.times[:0]
	for _, row := range batch.Selected() {
		b.times = append(b.times, batch.Times[row])
	}
	if results != len(b.times) {
		latest := slices.Max(b.times)
		for b.times = b.times[:0]; len(b.times) < results; {
			b.times = append(b.times, latest)
		}
	}
}

func (b *batches) match(result *arrow.Schema) error {
	schema, err := vector.FromArrowSchema(result)
	if err != nil {
		return err
	}
	for i := range schema {
		schema[i].Nullable = true
	}
	exprs := make([]*scalar.Expr, len(b.output))
	for i, f := range b.output {
		column, err := schema.Find(f.Name)
		if err != nil {
			return err
		}
		if exprs[i], err = eval.Coerce(scalar.ColumnOf(schema, column), f.Type); err != nil {
			return err
		}
	}
	b.importer, b.projection = vector.NewImporter(b.ctx.Memory, schema), eval.NewProjection(b.ctx.Memory, exprs)
	return nil
}
