package rank

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamtest"
	"github.com/millrace/millrace/vector"
)

var (
	triple = streamtest.Longs("key", "score", "id")
	change = streamtest.Change
)

func insert(values ...int64) streamtest.Row { return change(vector.Insert, values...) }

// reference ranks rows, of which those that tie stay in their order.
func reference(s Ranking, rows []flowtest.Row) (result []flowtest.Row) {
	partitions, order := map[string][]flowtest.Row{}, flowtest.Order(s.Order)
	for _, row := range rows {
		key := ""
		for _, column := range s.Partition {
			key += row[column].String() + "|"
		}
		partitions[key] = append(partitions[key], row)
	}
	for _, rows := range partitions {
		slices.SortStableFunc(rows, order)
		var ranks [3]int64
		for i, row := range rows {
			if ranks[RowNumber]++; i == 0 || order(rows[i-1], row) != 0 {
				ranks[Rank], ranks[DenseRank] = ranks[RowNumber], ranks[DenseRank]+1
			}
			if rank := ranks[s.Function]; rank > s.Offset && rank <= s.End {
				if s.Numbered {
					row = append(slices.Clip(row), insert(rank).Values...)
				}
				result = append(result, row)
			}
		}
	}
	return result
}

func randomRanking(rng *rand.Rand) Ranking {
	s := Ranking{Input: triple, Function: Function(rng.IntN(5) % 3), Offset: rng.Int64N(2) * rng.Int64N(4), Numbered: rng.IntN(2) == 0}
	s.End, s.Order = s.Offset+[]int64{1, 1, 3, 10, 150}[rng.IntN(5)], []spec.SortKey{{Column: 1, Descending: rng.IntN(2) == 0}}
	if rng.IntN(3) > 0 {
		s.Partition = []int{0}
	}
	return s
}

func TestTopNEqualsTheReference(t *testing.T) {
	for seed := range 60 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(uint64(seed), 0))
			s, scores := TopN{Ranking: randomRanking(rng), Updates: seed%2 == 0}, []int64{4, 40, 4000}[rng.IntN(3)]
			input := streamtest.Relation{NewRow: func() flowtest.Row { return insert(rng.Int64N(3), rng.Int64N(scores), rng.Int64N(100)).Values }}
			if s.Updates {
				if input.Retractions = 0.2; s.Function == RowNumber {
					s.Order = append(s.Order, spec.SortKey{Column: 2}, spec.SortKey{Column: 0})
				}
			}
			kind := streamtest.Backends[seed/2%3]
			h := streamtest.New(t, flowtest.NewJob(t, 0, 1+rng.IntN(100)), kind, func() flow.Operator { return NewTopN(s) })
			push := func(n int) { h.Push(streamtest.Disguised(rng, triple, input.Change(rng, n)...)) }
			for step := range 16 {
				if push(1 + rng.IntN(1+step*step)); step == 12 && seed < 18 {
					h.Restart(kind)
				}
				if step%5 == 0 {
					h.RequireFolded(reference(s.Ranking, input.Rows))
				}
			}
			if input.Retractions = 1; s.Updates {
				push(len(input.Rows) * 3 / 4)
				h.RequireFolded(reference(s.Ranking, input.Rows))
				push(len(input.Rows))
				h.RequireFolded(nil)
				require.Zero(t, h.Backend.Stats().Entries)
			}
		})
	}
}

func start(t testing.TB, build func() flow.Operator) (h *streamtest.Harness, push func(...streamtest.Row)) {
	h, rng := streamtest.New(t, flowtest.NewJob(t, 0, 0), state.Memory, build), rand.New(rand.NewPCG(1, 2))
	return h, func(rows ...streamtest.Row) { h.Push(streamtest.Disguised(rng, triple, rows...)) }
}

var bestTwo = Ranking{Input: triple, Partition: []int{0}, Order: []spec.SortKey{{Column: 1, Descending: true}}, End: 2, Numbered: true}

func TestTopNEmitsNetUpsertsByRank(t *testing.T) {
	h, push := start(t, func() flow.Operator { return NewTopN(TopN{Ranking: bestTwo, NoUpdateBefore: true}) })
	push(insert(1, 5, 1))
	push(insert(1, 6, 2), insert(1, 7, 3), insert(1, 1, 4))
	push(insert(1, 6, 5))
	h.RequireChanges(insert(1, 5, 1, 1), change(vector.UpdateAfter, 1, 7, 3, 1), insert(1, 6, 2, 2))
}

func TestExpiredPartitionsAreFreed(t *testing.T) {
	for _, updates := range []bool{false, true} {
		h, push := start(t, func() flow.Operator { return NewTopN(TopN{Ranking: bestTwo, Updates: updates, TTL: 1000}) })
		for i := range int64(1000) {
			push(insert(i%2, i, i))
		}
		h.SetNow(999)
		require.NotZero(t, h.Backend.Stats().Entries)
		h.SetNow(2000)
		require.Zero(t, h.Backend.Stats().Entries)
	}
}

func TestWindowTopNEqualsTheReference(t *testing.T) {
	for seed := range 18 {
		rng := rand.New(rand.NewPCG(uint64(seed), 1))
		s, kind := WindowTopN{Ranking: randomRanking(rng), WindowEnd: 3, LastWins: seed%2 == 0}, streamtest.Backends[seed%3]
		s.Input = streamtest.Longs("key", "score", "id", "end")
		h := streamtest.New(t, flowtest.NewJob(t, 0, 7), kind, func() flow.Operator { return NewWindowTopN(s) })
		var timely []flowtest.Row
		late := int64(0)
		for step := range int64(12) {
			rows := make([]streamtest.Row, 1+rng.IntN(60))
			for i := range rows {
				end := (step/3 + rng.Int64N(3)) * 30
				if rows[i] = insert(rng.Int64N(3), rng.Int64N(9), rng.Int64N(100), end); end-1 > h.Watermark() {
					timely = append(timely, rows[i].Values)
				} else {
					late++
				}
			}
			h.Push(streamtest.Disguised(rng, s.Input, rows...))
			if h.Advance(step*10 + 9); step == 6 {
				h.Restart(kind)
			}
		}
		if h.End(); s.LastWins {
			slices.Reverse(timely)
		}
		byWindow := s.Ranking
		byWindow.Partition = append([]int{3}, s.Partition...)
		h.RequireFolded(reference(byWindow, timely))
		require.Equal(t, late, h.Context.Metrics.LateRows.Load())
		require.Equal(t, int64(flow.MaxTime), h.Emitted)
	}
}

// benchmark pushes bids, of which half are for a few hot auctions.
func benchmark(b *testing.B, build func(bids vector.Schema) flow.Operator) {
	schema := append(streamtest.Longs("auction", "price", "bidder"), vector.Field{Name: "extra", Type: vector.String.Type()})
	h, _ := start(b, func() flow.Operator { return build(schema) })
	h.Receive = func(int, *vector.Batch) error { return nil }
	rng, bids, extra := rand.New(rand.NewPCG(1, 1)), vector.NewBatchBuilder(nil, schema), strings.Repeat("x", 100)
	for sent := int64(0); sent < int64(b.N); h.Push(bids.Batch()) {
		for bids.Reset(); bids.Len() < 2048; sent++ {
			auction := sent / 1500 * 100
			if rng.IntN(2) == 0 {
				auction = sent/15 - rng.Int64N(100)
			}
			vector.Append(bids.Columns[0], auction)
			vector.Append(bids.Columns[1], rng.Int64N(1e8))
			vector.Append(bids.Columns[2], sent/50-rng.Int64N(1000))
			bids.Columns[3].AppendString(extra)
		}
	}
}

func BenchmarkTopTen(b *testing.B) {
	benchmark(b, func(bids vector.Schema) flow.Operator {
		s := bestTwo
		s.Input, s.End = bids, 10
		return NewTopN(TopN{Ranking: s, NoUpdateBefore: true})
	})
}

func BenchmarkKeepLast(b *testing.B) {
	benchmark(b, func(bids vector.Schema) flow.Operator {
		return NewDeduplicate(Deduplicate{Input: bids, Partition: []int{0, 2}, Time: Arrival, KeepLast: true})
	})
}
