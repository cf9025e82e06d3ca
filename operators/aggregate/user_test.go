package aggregate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/spec"
)

type wordCount struct {
	Word  string
	Count int64
}

func typeOf[T any](t testing.TB) *rowtype.Type[T] {
	typ, err := rowtype.Of[T]()
	require.NoError(t, err)
	return typ
}

func reduceCounts(t testing.TB) spec.Call {
	add := func(a, b wordCount) wordCount { return wordCount{b.Word, a.Count + b.Count} }
	return spec.Call{Name: "reduce", Args: []int{0, 1}, Custom: Reduce(typeOf[wordCount](t), add)}
}

// countByCollecting counts records by keeping all their words.
func countByCollecting(t testing.TB) spec.Call {
	return spec.Call{Name: "collect", Args: []int{0, 1}, Custom: User(typeOf[wordCount](t), typeOf[[]string](t), typeOf[int64](t),
		func() []string { return nil },
		func(words []string, w wordCount) []string { return append(words, w.Word) },
		func(a, b []string) []string { return append(a, b...) },
		func(words []string) int64 { return int64(len(words)) })}
}

func TestGoFunctionsMatchTheBuiltInOnes(t *testing.T) {
	rng := rand.New(rand.NewPCG(6, 6))
	s := spec.Aggregate{Input: typeOf[wordCount](t).Schema(), Keys: []int{0}, Calls: []spec.Call{reduceCounts(t), countByCollecting(t)}}
	builtIn := spec.Aggregate{Input: s.Input, Keys: s.Keys, Calls: []spec.Call{fn("any", 0), fn("sum", 1), fn("count")}}
	for _, c := range []struct {
		budget                      int64
		batch, rows, distinct, rest int
	}{{0, 1, 200, 20, 0}, {0, 7, 200, 20, 50}, {0, 2048, 5000, 300, 0}, {512 << 10, 100, 12_000, 3000, 0}, {512 << 10, 100, 12_000, 1 << 30, 0}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			rows := flowtest.RandomRows(rng, s.Input, c.rows, c.distinct)
			got, spilled := runBothWays(t, flowtest.NewJob(t, c.budget, c.batch), s, rows, c.rest)
			require.Equal(t, flowtest.SortedTexts(reference(t, builtIn, rows)), got)
			assert.Equal(t, c.budget > 0 || c.rest > 0, spilled > 0)
		})
	}
}

func TestGoFunctionsWithNoKeys(t *testing.T) {
	s := spec.Aggregate{Input: typeOf[wordCount](t).Schema(), Calls: []spec.Call{reduceCounts(t), countByCollecting(t)}}
	got, _ := runBothWays(t, flowtest.NewJob(t, 0, 2), s, nil, 0)
	assert.Equal(t, []string{"NULL|NULL|0"}, got)
	got, _ = runBothWays(t, flowtest.NewJob(t, 0, 2), s, slices.Repeat([]row{{text("a"), integer(2)}}, 5), 0)
	assert.Equal(t, []string{"a|10|5"}, got)
}

func TestStatesThatOutgrowTheirInputAreCharged(t *testing.T) {
	numbers := typeOf[int64](t)
	hoard := User(numbers, typeOf[[]byte](t), numbers,
		func() []byte { return nil },
		func(state []byte, _ int64) []byte { return append(state, make([]byte, 1000)...) },
		func(a, b []byte) []byte { return append(a, b...) },
		func(state []byte) int64 { return int64(len(state)) })
	s := spec.Aggregate{Input: numbers.Schema(), Keys: []int{0}, Calls: []spec.Call{{Args: []int{0}, Custom: hoard}}}
	var rows []row
	for i := range 4000 {
		rows = append(rows, row{integer(int64(i % 100))})
	}
	got, spilled := runBothWays(t, flowtest.NewJob(t, 4<<20, 100), s, rows, 0)
	assert.Len(t, got, 100)
	assert.Equal(t, "0|40000", got[0])
	assert.Positive(t, spilled)
}
