package spill

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

var (
	numbers = vector.Schema{{Name: "n", Type: vector.Int64.Type(), Nullable: true}}
	texts   = vector.Schema{{Name: "s", Type: vector.String.Type(), Nullable: true}}
)

func setUp(t testing.TB, budget int64, batchRows int) (*flow.Context, *File) {
	ctx := flowtest.NewContext(t, flowtest.NewJob(t, budget, batchRows), 0, 1)
	file := NewFile(ctx)
	t.Cleanup(func() { require.NoError(t, file.Close()) })
	return ctx, file
}

func writeRun(t testing.TB, w *Writer, batches ...*vector.Batch) *Run {
	for _, b := range batches {
		require.NoError(t, w.Append(b, b.Selected()))
	}
	run, err := w.Finish()
	require.NoError(t, err)
	return run
}

// readAll also checks that batches are within the job's limits.
func readAll(t *testing.T, job *flow.Job, r *Reader) []string {
	var out flowtest.Collector
	require.NoError(t, flow.Drain(r, flow.OutputFunc(func(b *vector.Batch) error {
		require.True(t, 0 < b.Len && b.Len <= job.BatchRows, "%d rows", b.Len)
		count, _ := b.Fit(b.Selected(), job.BatchBytes)
		require.Equal(t, b.Len, count)
		return out.Push(b)
	})))
	return flowtest.Texts(out.Rows)
}

func TestRunsKeepRowsOfEveryType(t *testing.T) {
	schemas := map[string]vector.Schema{"no columns": nil, "numbers": numbers, "all": {{Name: "null", Nullable: true}}}
	for i, typ := range flowtest.Types() {
		schemas["all"] = append(schemas["all"], vector.Field{Name: fmt.Sprint(i), Type: typ, Nullable: i%5 != 0})
	}
	for name, schema := range schemas {
		rng := rand.New(rand.NewPCG(1, 2))
		rows := flowtest.RandomRows(rng, schema, 400, 50)
		want := flowtest.Texts(rows)
		for _, c := range []struct{ in, out, blockBytes int }{{1, 7, 256}, {7, 1, 4 << 10}, {7, 7, 4 << 10}, {400, 100, 4 << 10}, {130, 2048, 1 << 20}} {
			t.Run(fmt.Sprint(name, c), func(t *testing.T) {
				ctx, file := setUp(t, 4<<20, c.out)
				run := writeRun(t, NewWriter(file, ctx.Memory, schema, c.blockBytes), flowtest.Batches(rng, schema, rows, c.in)...)
				require.Zero(t, ctx.Memory.Used())
				require.EqualValues(t, len(rows), run.Rows())
				require.Equal(t, run.Bytes(), ctx.Metrics.SpilledBytes.Load())
				for range 2 {
					require.Equal(t, want, readAll(t, ctx.Job, run.Open(ctx.Memory)))
				}
				require.Zero(t, ctx.Memory.Used())
			})
		}
	}
}

func TestInterleavedRunsKeepTheirListedRows(t *testing.T) {
	ctx, file := setUp(t, 0, 7)
	rng := rand.New(rand.NewPCG(3, 4))
	rows := flowtest.RandomRows(rng, texts, 100, 1000)
	batch := flowtest.Batch(texts, rows)
	var want [3][]flowtest.Row
	var writers [3]*Writer
	for i := range writers {
		writers[i] = NewWriter(file, ctx.Memory, texts, 512)
	}
	for range 300 {
		i := rng.IntN(len(writers))
		var list []int32
		for range rng.IntN(10) {
			row := rng.Int32N(100)
			list, want[i] = append(list, row), append(want[i], rows[row])
		}
		require.NoError(t, writers[i].Append(batch, list))
	}
	runs := []*Run{writeRun(t, writers[0]), writeRun(t, writers[1]), writeRun(t, writers[2])}
	for i, run := range runs {
		require.Equal(t, flowtest.Texts(want[i]), readAll(t, ctx.Job, run.Open(ctx.Memory)))
		run.Release()
		run.Release()
		_, err := run.Open(ctx.Memory).Next()
		require.ErrorIs(t, err, errReleased)
	}
}

func TestRunsKeepRowKinds(t *testing.T) {
	ctx, file := setUp(t, 0, 5)
	inserts := &vector.Batch{Len: 2}
	changes := &vector.Batch{Len: 3, Sel: []int32{0, 2}, Kinds: []vector.RowKind{vector.Delete, vector.UpdateBefore, vector.UpdateAfter}}
	r := writeRun(t, NewWriter(file, ctx.Memory, nil, 4096), inserts, changes, inserts).Open(ctx.Memory)
	defer r.Close()
	for _, want := range [][]vector.RowKind{{vector.Insert, vector.Insert, vector.Delete, vector.UpdateAfter, vector.Insert}, nil} {
		b, err := r.Next()
		require.NoError(t, err)
		require.Equal(t, want, b.Kinds)
	}
}

func TestRowsLargerThanABlockPassOneByOne(t *testing.T) {
	long := vector.Value{Type: texts[0].Type, Valid: true, Text: strings.Repeat("x", 300<<10)}
	batch := &vector.Batch{Len: 30, Columns: []*vector.Vector{long.Repeat(30)}}
	ctx, file := setUp(t, 4<<20, 0)
	run := writeRun(t, NewWriter(file, ctx.Memory, texts, 4096), batch)
	require.True(t, slices.Equal(slices.Repeat([]string{long.Text}, 30), readAll(t, ctx.Job, run.Open(ctx.Memory))))
	require.Less(t, ctx.Budget.Peak(), ctx.Budget.Limit())

	ctx, file = setUp(t, 256<<10, 0)
	require.ErrorIs(t, NewWriter(file, ctx.Memory, texts, 4096).Append(batch, batch.Selected()), memory.ErrBudget)
}

func TestOnlyARunWithRowsNeedsTheFolder(t *testing.T) {
	ctx := flowtest.NewContext(t, flowtest.NewJob(t, 0, 0), 0, 1)
	ctx.SpillDir = filepath.Join(ctx.SpillDir, "missing")
	file := NewFile(ctx)
	require.Empty(t, readAll(t, ctx.Job, writeRun(t, NewWriter(file, ctx.Memory, nil, 4096)).Open(ctx.Memory)))

	w := NewWriter(file, ctx.Memory, nil, 4096)
	require.NoError(t, w.Append(&vector.Batch{Len: 1}, []int32{0}))
	_, err := w.Finish()
	require.ErrorContains(t, err, ctx.SpillDir)
	require.Zero(t, ctx.Memory.Used())
}

func BenchmarkRun(b *testing.B) {
	const batches = 256
	schema := slices.Concat(numbers, texts)
	batch := flowtest.Batch(schema, flowtest.RandomRows(rand.New(rand.NewPCG(1, 1)), schema, 2048, 1<<40))
	ctx, file := setUp(b, 0, 0)
	b.ReportAllocs()
	for b.Loop() {
		run := writeRun(b, NewWriter(file, ctx.Memory, schema, 256<<10), slices.Repeat([]*vector.Batch{batch}, batches)...)
		require.NoError(b, flow.Drain(run.Open(ctx.Memory), flow.OutputFunc(func(*vector.Batch) error { return nil })))
		b.SetBytes(run.Bytes())
		run.Release()
	}
}
