package chain

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/millrace/millrace/vector"
)

// texts has the lengths in turn.
func texts(rows int, lengths ...int) *vector.Batch {
	b := vector.NewBuilder(nil, vector.String.Type())
	for i := range rows {
		b.AppendValue(vector.Value{Type: vector.String.Type(), Valid: true, Text: strings.Repeat("x", lengths[i%len(lengths)])})
	}
	return &vector.Batch{Columns: []*vector.Vector{b.Vector()}, Len: rows}
}

func TestSmallBatchesAreMeasuredExactly(t *testing.T) {
	var s byteSampler
	batch := texts(3, 5, 100, 20)
	assert.EqualValues(t, 3*16+120, s.estimate(batch, nil))
	batch.Sel = []int32{0, 2}
	assert.EqualValues(t, 2*16+20, s.estimate(batch, nil))
	assert.EqualValues(t, 1+2+3, s.estimate(&vector.Batch{Len: 3}, func(_ *vector.Batch, row int) int { return row + 1 }))
}

func TestTheEstimateFollowsTheDataWithoutAllocating(t *testing.T) {
	var s byteSampler
	for _, long := range []int{100, 1000} {
		const rows, batches = 2048, 200 * sampleEvery
		batch, total := texts(rows, 0, long), int64(0)
		assert.Zero(t, testing.AllocsPerRun(batches-1, func() { total += s.estimate(batch, nil) }))
		assert.InEpsilon(t, batches*rows*(16+long/2), total, 0.1)
	}
}
