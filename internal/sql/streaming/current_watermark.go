package streaming

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/vector"
)

var watermarkType = vector.Type{Kind: vector.Timestamp, Precision: 3}

// currentWatermark adds a column with the watermark, which is NULL before the first.
type currentWatermark struct {
	flow.Stateless
	stream  flow.Stream
	out     flow.Output
	batch   vector.Batch
	columns []*vector.Vector
}

func (w *currentWatermark) Open(ctx *flow.Context, out flow.Output) error {
	w.stream, w.out = ctx.Stream, out
	return nil
}

func (w *currentWatermark) Push(batch *vector.Batch) error {
	const lastMillis = 253402300799999 // of the year 9999, which stands for the end of input
	mark := vector.Value{Type: watermarkType}
	if millis := w.stream.Watermark(); millis != flow.MinTime {
		mark.Valid, mark.Int = true, vector.Widen(min(millis, lastMillis)*1e3)
	}
	w.columns = append(append(w.columns[:0], batch.Columns...), mark.Repeat(batch.Len))
	w.batch = *batch
	w.batch.Columns = w.columns
	return w.out.Push(&w.batch)
}
