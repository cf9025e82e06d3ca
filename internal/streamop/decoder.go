package streamop

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/vector"
)

// Decoder collects encoded rows, and then turns them into columns.
type Decoder struct {
	ctx      *flow.Context
	codec    *rowcodec.Decoder
	builders []*vector.Builder
	columns  []*vector.Vector
	rows     [][]byte
	copies   []byte
	size     int
}

// NewDecoder returns an empty decoder of rows of the schema.
func NewDecoder(ctx *flow.Context, schema vector.Schema) *Decoder {
	return &Decoder{ctx: ctx, codec: rowcodec.NewDecoder(schema), builders: vector.NewBatchBuilder(ctx.Memory, schema).Columns}
}

// Add copies a row.
func (d *Decoder) Add(row []byte) {
	d.copies = append(d.copies, row...)
	d.Borrow(d.copies[len(d.copies)-len(row):])
}

// Borrow adds a row that will not change until Take.
func (d *Decoder) Borrow(row []byte) { d.rows, d.size = append(d.rows, row), d.size+len(row) }

// Full reports whether the rows fill a batch.
func (d *Decoder) Full() bool { return len(d.rows) >= d.ctx.BatchRows || d.size >= d.ctx.BatchBytes }

// Take empties the decoder, and lends its rows as columns until the next Take.
func (d *Decoder) Take() ([]*vector.Vector, error) {
	for _, builder := range d.builders {
		builder.Reset()
	}
	if err := d.codec.Decode(d.builders, d.rows); err != nil {
		return nil, err
	}
	d.rows, d.copies, d.size, d.columns = d.rows[:0], d.copies[:0], 0, d.columns[:0]
	for _, builder := range d.builders {
		d.columns = append(d.columns, builder.Vector())
	}
	return d.columns, nil
}
