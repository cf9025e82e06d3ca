package vector_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// forEachColumnType runs a test on a schema of one nullable column of every type.
func forEachColumnType(t *testing.T, test func(t *testing.T, rng *rand.Rand, account *memory.Account, schema vector.Schema)) {
	for i, typ := range append(flowtest.Types(), vector.Null.Type()) {
		t.Run(typ.String(), func(t *testing.T) {
			account := memory.NewBudget(1<<30).NewAccount("test", memory.AnyNode)
			defer account.Close()
			test(t, rand.New(rand.NewPCG(uint64(i), 0)), account, vector.Schema{{Name: "c", Type: typ, Nullable: true}})
		})
	}
}

func requireColumn(t *testing.T, want []flowtest.Row, v *vector.Vector) {
	t.Helper()
	require.Equal(t, flowtest.Texts(want), flowtest.Texts(flowtest.Rows(&vector.Batch{Len: v.Len, Columns: []*vector.Vector{v}})))
}

func TestGatherCopiesAnyRowsOfAnyEncoding(t *testing.T) {
	forEachColumnType(t, func(t *testing.T, rng *rand.Rand, account *memory.Account, schema vector.Schema) {
		appender, taker := vector.NewBuilder(account, schema[0].Type), vector.NewBuilder(account, schema[0].Type)
		for _, size := range []int{1, 7, 300} {
			schema[0].Nullable = size != 7 || schema[0].Type.Kind == vector.Null
			rows := flowtest.RandomRows(rng, schema, max(6*size, 50), 40)
			appender.Reset()
			var all []flowtest.Row
			for i, batch := range flowtest.Batches(rng, schema, rows, size) {
				v, chunk := batch.Columns[0], rows[i*size:][:batch.Rows()]
				requireColumn(t, chunk, taker.Flatten(v, batch.Sel))
				var list []int32
				var want []flowtest.Row
				for range rng.IntN(2*size + 1) {
					if pick := rng.IntN(len(chunk)+i%2) - i%2; pick < 0 {
						list, want = append(list, -1), append(want, flowtest.Row{{}})
					} else {
						list, want = append(list, batch.Selected()[pick]), append(want, chunk[pick])
					}
				}
				requireColumn(t, want, taker.Take(v, list))
				appender.AppendRows(v, list)
				appender.AppendRows(v, batch.Selected()[len(chunk)/2:])
				all = slices.Concat(all, want, chunk[len(chunk)/2:])
				for _, buffer := range v.Buffers {
					clear(buffer) // the loan is over
				}
			}
			requireColumn(t, all, appender.Vector())
		}
	})
}

func TestBuilderMatchesASliceThroughTruncateResetAndFree(t *testing.T) {
	forEachColumnType(t, func(t *testing.T, rng *rand.Rand, account *memory.Account, schema vector.Schema) {
		b := vector.NewBuilder(account, schema[0].Type)
		var want []flowtest.Row
		for range 60 {
			switch rng.IntN(8) {
			case 0:
				b.Reset()
				want = nil
			case 1:
				b.Free()
				require.Zero(t, account.Used())
				want = nil
			case 2, 3:
				want = want[:rng.IntN(len(want)+1)]
				b.Truncate(len(want))
			default:
				for _, row := range flowtest.RandomRows(rng, schema, rng.IntN(100), 1000) {
					b.AppendValue(row[0])
					want = append(want, row)
				}
			}
			require.Equal(t, len(want), b.Len())
			requireColumn(t, want, b.Vector())
		}
	})
}

func TestWarmBuilderAllocatesNothing(t *testing.T) {
	forEachColumnType(t, func(t *testing.T, rng *rand.Rand, account *memory.Account, schema vector.Schema) {
		batches := flowtest.Batches(rng, schema, flowtest.RandomRows(rng, schema, 3000, 1000), 500)
		b := vector.NewBatchBuilder(account, schema)
		fill := func() {
			b.Reset()
			for _, batch := range batches {
				b.AppendRows(batch, batch.Selected())
			}
			b.Batch()
		}
		fill()
		fill()
		require.Zero(t, testing.AllocsPerRun(5, fill))
	})
}

func TestFitPredictsTheSizeOfACopy(t *testing.T) {
	forEachColumnType(t, func(t *testing.T, rng *rand.Rand, account *memory.Account, schema vector.Schema) {
		b := vector.NewBatchBuilder(account, schema)
		for _, batch := range flowtest.Batches(rng, schema, flowtest.RandomRows(rng, schema, 1000, 100), 200) {
			for _, limit := range []int{0, 500, 1 << 20} {
				count, size := batch.Fit(batch.Selected(), limit)
				require.True(t, count == 1 || count > 1 && size <= limit, "%d rows, %d bytes", count, size)
				require.True(t, limit < 1<<20 || count == batch.Rows())
				b.Reset()
				b.AppendRows(batch, batch.Selected()[:count])
				const leadingOffsets = 8
				require.InDelta(t, b.Size(), size, leadingOffsets)
			}
		}
	})
}

func TestLongStringsSpanChunks(t *testing.T) {
	account := memory.NewBudget(1<<30).NewAccount("test", memory.AnyNode)
	defer account.Close()
	b := vector.NewBuilder(account, vector.String.Type())
	for _, lengths := range [][]int{{13, 1020, 13, 3 << 20, 5, 1 << 20}, {2000, 2000}, {13}, {5000}} {
		b.Reset()
		for i, n := range lengths {
			b.AppendString(strings.Repeat(fmt.Sprint(i), n))
		}
		for i, n := range lengths {
			require.True(t, strings.Repeat(fmt.Sprint(i), n) == string(b.Vector().Bytes(i)))
		}
	}
	require.Less(t, account.Used(), int64(16<<10), "an outsized batch does not keep its memory")
}

func TestBatchBuilderCountsRowsWithoutColumns(t *testing.T) {
	b := vector.NewBatchBuilder(nil, nil)
	b.AppendRows(&vector.Batch{Len: 5}, []int32{1, 4})
	require.Equal(t, 2, b.Batch().Rows())
	b.Reset()
	require.Zero(t, b.Len())
}
