package rows_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/rows"
	"github.com/millrace/millrace/vector"
)

func allTypes(nullable bool) (schema vector.Schema) {
	for _, t := range append(flowtest.Types(), vector.Null.Type()) {
		schema = append(schema, vector.Field{Name: t.String(), Type: t, Nullable: nullable})
	}
	return schema
}

// texts tells the two zeros apart, unlike flowtest.Texts.
func texts(all []flowtest.Row) (out []string) {
	for _, row := range all {
		out = append(out, vector.Value{Type: vector.StructOf(), Valid: true, Items: row}.String())
	}
	return out
}

func gathered(l *rows.Layout, words []uint64, pages [][]byte, ids []int32) []string {
	return texts(flowtest.Rows(&vector.Batch{Columns: rows.NewGatherer(nil, l).Gather(words, pages, ids), Len: len(ids)}))
}

// fill appends random rows to b and returns them as text.
func fill(t *testing.T, rng *rand.Rand, b *rows.Buffer, l *rows.Layout, schema vector.Schema, batchRows int) (want []string) {
	for _, batch := range flowtest.Batches(rng, schema, flowtest.RandomRows(rng, schema, 300, 50), batchRows) {
		heapBytes := l.HeapBytes(batch.Columns, batch.Selected())
		require.True(t, b.Reserve(batch.Rows(), heapBytes))
		require.Equal(t, heapBytes, l.StoredBytes(b.Append(batch.Columns, batch.Selected())))
		want = append(want, texts(flowtest.Rows(batch))...)
	}
	return want
}

func TestGatherReturnsWhatWasAppended(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, nullable := range []bool{false, true} {
		schema := allTypes(nullable)
		l := rows.NewLayout(schema, 2)
		b := rows.NewBuffer(flowtest.NewContext(t, flowtest.NewJob(t, 0, 0), 0, 1).Memory, l)
		nulls := texts([]flowtest.Row{make(flowtest.Row, len(schema))})
		require.Equal(t, nulls, gathered(l, b.Words(), b.Pages(), []int32{-1}))
		for _, batchRows := range []int{1, 7, 2048} {
			b.Reset()
			all := slices.Concat(nulls, fill(t, rng, b, l, schema, batchRows))
			var ids []int32
			var want []string
			for _, i := range rng.Perm(len(all)) {
				ids, want = append(ids, int32(i-1)), append(want, all[i])
			}
			require.Equal(t, want, gathered(l, b.Words(), b.Pages(), ids))
			require.Equal(t, []uint64{0, 0}, b.Words()[l.Stride:][:2], "reserved words")
		}
	}
}

func TestRowsOfSeveralBuffersMix(t *testing.T) {
	rng, schema := rand.New(rand.NewPCG(3, 4)), allTypes(true)
	l := rows.NewLayout(schema, 0)
	var members []*rows.Buffer
	var mixed, rebased []uint64
	var pages [][]byte
	var want []string
	copied := rows.NewBuffer(nil, l)
	for i := range 3 {
		b := rows.NewMember(nil, l, i, 3)
		want = append(want, fill(t, rng, b, l, schema, 7)...)
		members, mixed, rebased = append(members, b), append(mixed, b.Words()...), append(rebased, b.Words()...)
		l.Rebase(rebased[len(rebased)-len(b.Words()):], len(pages))
		pages = append(pages, b.Pages()...)
		copied.AppendRows(b.Words(), b.Pages())
	}
	ids := vector.Sequence(len(want))
	require.Equal(t, want, gathered(l, mixed, rows.MemberPages(members), ids))
	require.Equal(t, want, gathered(l, rebased, pages, ids))
	require.Equal(t, want, gathered(l, copied.Words(), copied.Pages(), ids))
}

func TestRefusalKeepsTheRows(t *testing.T) {
	schema := allTypes(true)
	l, account := rows.NewLayout(schema, 0), flowtest.NewContext(t, flowtest.NewJob(t, 4<<20, 0), 0, 1).Memory
	b := rows.NewBuffer(account, l)
	want := fill(t, rand.New(rand.NewPCG(5, 6)), b, l, schema, 7)
	require.False(t, b.Reserve(1<<20, 0))
	require.False(t, b.Reserve(1, 8<<20))
	require.Equal(t, want, gathered(l, b.Words(), b.Pages(), vector.Sequence(b.Len())))
	b.Free()
	require.Zero(t, account.Used())
}

func TestFitTakesAsManyRowsAsTheLimitAllows(t *testing.T) {
	schema := allTypes(true)
	l := rows.NewLayout(schema, 0)
	b := rows.NewBuffer(nil, l)
	fill(t, rand.New(rand.NewPCG(7, 8)), b, l, schema, 7)
	size := func(n int) int { return 8*n*l.Stride + l.StoredBytes(b.Words()[:n*l.Stride]) }
	for limit, want := range map[int]int{0: 1, size(9) - 1: 8, size(9): 9, b.Size(): b.Len()} {
		count, heapBytes := l.Fit(b.Words(), limit)
		require.Equal(t, want, count)
		require.Equal(t, size(count), 8*count*l.Stride+heapBytes)
	}
}
