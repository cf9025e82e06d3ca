package streamjoin

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// reader turns stored rows of the left side back into a narrowed batch.
type reader struct {
	decoder  *streamop.Decoder
	builders []*vector.Builder
	keyRows  []int32
	batch    vector.Batch
}

func (sh *shape) newReader(ctx *flow.Context) *reader {
	return &reader{decoder: streamop.NewDecoder(ctx, sh.payload(left)), builders: vector.NewBatchBuilder(ctx.Memory, sh.key).Columns}
}

// add copies a row, and returns its index in the batch.
func (r *reader) add(keyRow int32, payload []byte) int32 {
	r.decoder.Add(payload)
	r.keyRows = append(r.keyRows, keyRow)
	return int32(len(r.keyRows) - 1)
}

// take empties the reader, and lends its rows until the next take.
func (r *reader) take(keys []*vector.Vector) (*vector.Batch, error) {
	payload, err := r.decoder.Take()
	r.batch = vector.Batch{Columns: r.batch.Columns[:0], Len: len(r.keyRows)}
	for i, builder := range r.builders {
		r.batch.Columns = append(r.batch.Columns, builder.Take(keys[i], r.keyRows))
	}
	r.batch.Columns, r.keyRows = append(r.batch.Columns, payload...), r.keyRows[:0]
	return &r.batch, err
}
