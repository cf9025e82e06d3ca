package chain

import (
	"math"
	"math/rand/v2"

	"github.com/millrace/millrace/vector"
)

const (
	sampledRows = 64 // of a batch
	// The first batches are all sampled, so that a small job's figures are close. Later, one in sampleEvery is.
	firstBatches = 64
	sampleEvery  = 256
)

// byteSampler estimates the sizes of batches from some of their rows. It is exact for rows of one size.
type byteSampler struct {
	batches  uint64
	rowBytes float64
	chosen   [sampledRows]int32
}

// estimate returns the bytes of a batch that is not empty. recordSize is nil unless it may hold Go values.
func (s *byteSampler) estimate(batch *vector.Batch, recordSize func(*vector.Batch, int) int) int64 {
	if s.batches++; s.batches <= firstBatches || s.batches%sampleEvery == 0 {
		s.sample(batch, recordSize)
	}
	return int64(s.rowBytes*float64(batch.Rows()) + 0.5)
}

// sample takes a random row from each of some equal stretches, since a fixed stride may fall in step with the data.
func (s *byteSampler) sample(batch *vector.Batch, recordSize func(*vector.Batch, int) int) {
	rows := batch.Selected()
	if n := len(rows); n > sampledRows {
		for i := range sampledRows {
			s.chosen[i] = rows[(i*n+rand.IntN(n))/sampledRows]
		}
		rows = s.chosen[:]
	}
	size := 0
	if recordSize == nil {
		_, size = batch.Fit(rows, math.MaxInt)
	} else {
		for _, row := range rows {
			size += recordSize(batch, int(row))
		}
	}
	s.rowBytes = float64(size) / float64(len(rows))
}

// bytesOf estimates the size of a batch that the step emits. The rows of a side output have the type of the step that takes them.
func (l *link) bytesOf(batch *vector.Batch, port int) int64 {
	if port == 0 {
		return l.sizes.estimate(batch, l.RecordSize)
	}
	for _, next := range l.next {
		if next.Port == port {
			return next.sideSizes.estimate(batch, next.RecordSize)
		}
	}
	return 0
}
