package avro

import (
	"fmt"

	"github.com/millrace/millrace/internal/conform"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// rowDecoder turns records into the columns of a scan.
type rowDecoder struct {
	stored    *header
	decoder   decoder
	fields    []*column // nil for one that is skipped
	rowWidth  int
	builder   *vector.BatchBuilder
	converter *conform.Converter
}

func (r *rowDecoder) prepare(account *memory.Account, h *header, wanted vector.Schema, columns []int) error {
	plan, err := h.match(wanted, columns)
	if err != nil {
		return err
	}
	r.stored, r.decoder.account = h, account
	r.builder = vector.NewBatchBuilder(account, h.columns.Select(plan.Columns))
	r.converter, r.fields = plan.NewConverter(account), make([]*column, len(h.fields))
	for i, c := range plan.Columns {
		r.fields[c] = newColumn(h.fields[c], r.builder.Columns[i])
		r.rowWidth += h.fields[c].width
	}
	return nil
}

// reserve starts a run of n rows.
func (r *rowDecoder) reserve(n int) {
	for _, c := range r.fields {
		if c != nil {
			c.reserve(n)
		}
	}
}

// decodeRow reads a row of the run.
func (r *rowDecoder) decodeRow(row int) error {
	d, schema := &r.decoder, r.stored.fields[:len(r.fields)]
	for i, c := range r.fields {
		if c != nil {
			d.decode(c, row)
		} else {
			d.skip(schema[i], 0)
		}
		if d.err != nil {
			return fmt.Errorf("column %q: %w", r.stored.columns[i].Name, d.err)
		}
	}
	return nil
}

// batch lends the rows that were decoded since the builder was reset.
func (r *rowDecoder) batch(rows int) (*vector.Batch, error) {
	b := r.builder.Batch()
	b.Len = rows
	return r.converter.Convert(b)
}
