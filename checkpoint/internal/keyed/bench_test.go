package keyed

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/vector"
)

const benchBatch = 2048

var wordCounts = state.Spec{Name: "words", Key: vector.Schema{{Name: "word", Type: vector.String.Type()}}, Partition: 1, Words: 1}

// wordBatches returns about a million words, drawn from a number of distinct ones.
func wordBatches(distinct int) (batches [][]*vector.Vector) {
	order := rand.New(rand.NewPCG(1, 1)).Perm(1 << 20)
	for ; len(order) > 0; order = order[benchBatch:] {
		b := vector.NewBuilder(nil, vector.String.Type())
		for _, n := range order[:benchBatch] {
			b.AppendString(fmt.Sprint("word", n%distinct))
		}
		batches = append(batches, []*vector.Vector{b.Vector()})
	}
	return batches
}

func (s *subject) countWords(batches [][]*vector.Vector) {
	for _, batch := range batches {
		ids, err := s.tables[0].Upsert(0, batch, nil, benchBatch)
		require.NoError(s.t, err)
		words, stride := s.tables[0].Words()
		for _, id := range ids {
			words[int(id)*stride]++
		}
		require.NoError(s.t, s.Settle())
	}
}

func BenchmarkUpsert(b *testing.B) {
	for _, distinct := range []int{1 << 10, 1 << 20} {
		b.Run(fmt.Sprint(distinct), func(b *testing.B) {
			s, batches := open(b, state.Config{}, 1<<30, wordCounts), wordBatches(distinct)
			s.countWords(batches)
			b.ReportAllocs()
			for b.Loop() {
				s.countWords(batches)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N<<20), "ns/row")
		})
	}
}

// BenchmarkSnapshot times the synchronous step when a million entries have all changed.
func BenchmarkSnapshot(b *testing.B) {
	s, batches, files := open(b, state.Config{}, 1<<30, wordCounts), wordBatches(1<<20), newFiles(b)
	s.countWords(batches)
	for b.Loop() {
		upload, err := s.Snapshot()
		b.StopTimer()
		require.NoError(b, err)
		handle, err := upload(b.Context(), files)
		require.NoError(b, err)
		files.keepOnly(handle)
		s.countWords(batches)
		b.StartTimer()
	}
}
