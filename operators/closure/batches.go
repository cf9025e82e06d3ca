package closure

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// NewBatches returns an operator that lends each batch to a function as an
// Arrow record, and emits the columns of its result that the output names.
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
	for from, rows := 0, int(result.NumRows()); from < rows; from += b.ctx.BatchRows {
		imported, err := b.importer.Import(result, from, min(from+b.ctx.BatchRows, rows))
		if err != nil {
			return err
		}
		if b.batch.Columns, err = b.projection.Eval(imported); err != nil {
			return err
		}
		b.batch.Len = imported.Len
		if err := b.out.Push(&b.batch); err != nil {
			return err
		}
	}
	return nil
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
