package sort

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

func TestSortsEveryTypeInEveryDirection(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, typ := range append(flowtest.Types(), vector.Null.Type()) {
		for i, batchRows := range []int{1, 7, 2048, 7} {
			s := randomSort(rng, typ)
			input := flowtest.RandomRows(rng, s.Input, 400, []int{2, 30, 1 << 40}[rng.IntN(3)])
			sortAndCheck(t, flowtest.NewJob(t, 4<<20, batchRows), s, input, []int{1, 2, 7}[rng.IntN(3)], i%2*5)
		}
	}
}

func TestSortsAwkwardDistributions(t *testing.T) {
	const n = 6000
	rng := rand.New(rand.NewPCG(2, 2))
	alphabet := func(length int) string {
		text := make([]byte, length)
		for i := range text {
			text[i] = "\x00\x00\x01\xFF"[rng.IntN(4)]
		}
		return string(text)
	}
	for _, c := range []struct {
		name string
		row  func(i int) (int, string)
	}{
		{"uniform", func(int) (int, string) { return int(rng.Uint64()), fmt.Sprintf("%x", rng.Uint64()) }},
		{"ascending", func(i int) (int, string) { return i, fmt.Sprintf("%015d", i) }},
		{"descending", func(i int) (int, string) { return -i, fmt.Sprintf("%09d", n-i) }},
		{"all equal", func(int) (int, string) { return 5, "the same text in every row" }},
		{"extremes", func(i int) (int, string) { return []int{math.MinInt64, math.MaxInt64}[i%2], alphabet(rng.IntN(20)) }},
		{"skewed", func(int) (int, string) { return rng.Int() >> rng.IntN(64), strings.Repeat("a", rng.IntN(200)) }},
		{"short", func(i int) (int, string) { return i % 3, "id-" + alphabet(rng.IntN(4)) }},
		{"deep ties", func(i int) (int, string) { return i % 2, alphabet(1) + strings.Repeat("x", 130) + alphabet(9) }},
		{"long prefix", func(i int) (int, string) { return i % 50, strings.Repeat("x", 300) + alphabet(rng.IntN(9)) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			input := makeRows(n, func(i int) flowtest.Row {
				k, s := c.row(i)
				return flowtest.Row{intValue(k), textValue(s)}
			})
			for i, columns := range [][]int{{0}, {1}, {0, 1}, {1, 0}} {
				s := by(vector.Schema{intField, textField}, columns...)
				s.Keys[0].Descending = rng.IntN(2) == 0
				sortAndCheck(t, flowtest.NewJob(t, 4<<20, 500), s, input, 1+i%2, 0)
				sortAndCheck(t, flowtest.NewJob(t, 4<<20, 500), s, input, 2-i%2, 2)
			}
		})
	}
}

func TestSortsNoRowsNoKeysAndNoColumns(t *testing.T) {
	schema := vector.Schema{intField}
	for runBatches := range 2 {
		sortAndCheck(t, flowtest.NewJob(t, 0, 7), by(schema, 0), nil, 2, runBatches)
		sortAndCheck(t, flowtest.NewJob(t, 0, 7), by(schema, 0), []flowtest.Row{{intValue(1)}}, 7, runBatches)
		sortAndCheck(t, flowtest.NewJob(t, 0, 7), by(schema), shuffled(50), 2, runBatches)
		sortAndCheck(t, flowtest.NewJob(t, 0, 7), by(nil), make([]flowtest.Row, 50), 2, runBatches)
	}
}

// shuffled returns the numbers below n as rows.
func shuffled(n int) []flowtest.Row {
	order := rand.New(rand.NewPCG(3, 3)).Perm(n)
	return makeRows(n, func(i int) flowtest.Row { return flowtest.Row{intValue(order[i])} })
}

func TestPartitionSortsOnlyItsOwnSubtask(t *testing.T) {
	s, input := by(vector.Schema{intField}, 0), shuffled(100)
	ctx := flowtest.NewContext(t, flowtest.NewJob(t, 0, 7), 3, 7)
	output, err := flowtest.Run(ctx, NewPartition(s), []*vector.Batch{flowtest.Batch(s.Input, input)})
	require.NoError(t, err)
	requireSorted(t, s, input, output)
}

func TestZerosAreOneKeyAndNaNsAnotherAndKeepTheirBits(t *testing.T) {
	bits := []uint64{0x7FF8_0000_0000_0001, 0, 0xFFF8_0000_0000_0002, 1 << 63, math.Float64bits(math.Inf(1))}
	schema := vector.Schema{{Name: "f", Type: vector.Float64.Type()}, intField}
	input := makeRows(len(bits), func(i int) flowtest.Row {
		return flowtest.Row{{Type: schema[0].Type, Valid: true, Float: math.Float64frombits(bits[i])}, intValue(i)}
	})
	for runBatches := range 2 {
		parts, _ := sortAndCheck(t, flowtest.NewJob(t, 0, 1), by(schema, 0, 1), input, 2, runBatches)
		for i, row := range slices.Concat(parts...) {
			require.Equal(t, bits[[]int{1, 3, 4, 0, 2}[i]], math.Float64bits(row[0].Float))
		}
	}
}

func TestRangesOfSubtasksAreBalanced(t *testing.T) {
	const n = 20_000
	for _, c := range []struct{ distinct, parallelism, runBatches int }{{n, 7, 0}, {n, 4, 10}, {2, 2, 0}, {7, 7, 0}} {
		input := shuffled(n)
		for _, row := range input {
			row[0].Int.Lo %= uint64(c.distinct)
		}
		parts, _ := sortAndCheck(t, flowtest.NewJob(t, 4<<20, 500), by(vector.Schema{intField}, 0), input, c.parallelism, c.runBatches)
		for _, part := range parts {
			require.InEpsilon(t, n/c.parallelism, len(part), 0.25, "%+v: %d", c, len(part))
		}
	}
}

func TestSpillsWithinATinyBudget(t *testing.T) {
	const budget, n = 4 << 20, 300_000
	input := benchInput(n, 256)
	for _, parallelism := range []int{1, 2, 7} {
		job := flowtest.NewJob(t, budget, 0)
		outs, total := make([]flow.Output, parallelism), make([]checksum, parallelism)
		for i := range outs {
			outs[i] = &total[i]
		}
		spilled, err := runGlobal(t, job, by(benchSchema, 0), outs, deal(input, parallelism, 0))
		require.NoError(t, err)
		require.Positive(t, spilled)
		require.LessOrEqual(t, job.Budget.Peak(), int64(budget))
		requireChecksums(t, input, total)
	}
}

func TestSpillsWhenWorkingMemoryGrows(t *testing.T) {
	job, input := flowtest.NewJob(t, 4<<20, 0), benchInput(30_000, 256)
	total := make([]checksum, 1)
	spilled, err := runGlobal(t, job, by(benchSchema, 0), []flow.Output{&total[0]}, func(_ int, op *subtask) error {
		if err := deal(input[:100], 1, 0)(0, op); err != nil {
			return err
		}
		op.ctx.Memory.Reserve().Resize(1500 << 10)
		err := deal(input[100:], 1, 0)(0, op)
		if op.account.Pressed() {
			t.Error("the budget is still overdrawn")
		}
		return err
	})
	require.NoError(t, err)
	require.Positive(t, spilled)
	requireChecksums(t, input, total)
}

func TestAThousandRunsTakeFewPassesAndFewFiles(t *testing.T) {
	const runs, runRows = 1000, 200
	job, input := flowtest.NewJob(t, 4<<20, 0), benchInput(runs*runRows, runRows)
	openFiles := func() int {
		files, _ := os.ReadDir("/proc/self/fd") // none where the system does not list them
		return len(files)
	}
	before, during := openFiles(), 0
	total := make([]checksum, 2)
	first := flow.OutputFunc(func(b *vector.Batch) error {
		if during == 0 {
			during = openFiles()
		}
		return total[0].Push(b)
	})
	spilled, err := runGlobal(t, job, by(benchSchema, 0), []flow.Output{first, &total[1]}, deal(input, 2, 1))
	require.NoError(t, err)
	requireChecksums(t, input, total)
	require.InDelta(t, 2, float64(spilled)/(runs*runRows*benchRowSize), 0.2, "times that each row was written")
	require.LessOrEqual(t, job.Budget.Peak(), job.Budget.Limit())
	require.LessOrEqual(t, during, before+len(total)+2, "a file per subtask, and the runtime's poller")
	require.LessOrEqual(t, openFiles(), max(before, during-len(total)))
	left, err := os.ReadDir(job.SpillDir)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestSortsMebibyteStrings(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	input := makeRows(24, func(i int) flowtest.Row { return flowtest.Row{intValue(i % 5), textValue(long + fmt.Sprint(i*7%13))} })
	for column := range 2 {
		job := flowtest.NewJob(t, 24<<20, 7)
		_, spilled := sortAndCheck(t, job, by(vector.Schema{intField, textField}, column), input, 2, 0)
		require.Positive(t, spilled)
		require.LessOrEqual(t, job.Budget.Peak(), job.Budget.Limit())
	}
}

func TestALateSubtaskStaysWithinTheBudget(t *testing.T) {
	texts := by(vector.Schema{textField}, 0)
	long := flowtest.Batch(texts.Input, []flowtest.Row{{textValue(strings.Repeat("x", 1<<20+1))}})
	for name, c := range map[string]struct {
		sort        spec.Sort
		input       []*vector.Batch
		budget      int64
		parallelism int
	}{
		"short rows": {by(benchSchema, 0), benchInput(300_000, 256), 4 << 20, 7},
		"long rows":  {texts, slices.Repeat([]*vector.Batch{long}, 40), 24 << 20, 2},
	} {
		job, turns := flowtest.NewJob(t, c.budget, 0), make([]chan struct{}, c.parallelism+1)
		for i := range turns {
			turns[i] = make(chan struct{})
		}
		close(turns[0])
		outs := slices.Repeat([]flow.Output{flow.OutputFunc(func(*vector.Batch) error { return nil })}, c.parallelism)
		spilled, err := runGlobalAfter(t, job, c.sort, outs, func(i int) { <-turns[i] }, func(i int, op *subtask) error {
			defer close(turns[i+1])
			return deal(c.input, c.parallelism, 0)(i, op)
		})
		require.NoError(t, err, name)
		require.Positive(t, spilled, name)
		require.LessOrEqual(t, job.Budget.Peak(), c.budget, name)
	}
}

func TestARowLargerThanTheBudgetIsAnError(t *testing.T) {
	s := by(vector.Schema{textField}, 0)
	batch := flowtest.Batch(s.Input, []flowtest.Row{{textValue(strings.Repeat("x", 2<<20))}})
	_, err := flowtest.Run(flowtest.NewContext(t, flowtest.NewJob(t, 1<<20, 0), 0, 1), NewPartition(s), []*vector.Batch{batch})
	require.ErrorIs(t, err, memory.ErrBudget)
}

func TestAnUnusableSpillFolderIsAnError(t *testing.T) {
	job := flowtest.NewJob(t, 1<<20, 0)
	job.SpillDir = filepath.Join(job.SpillDir, "file")
	require.NoError(t, os.WriteFile(job.SpillDir, nil, 0o600))
	_, err := runGlobal(t, job, by(benchSchema, 0), []flow.Output{&checksum{}, &checksum{}}, deal(benchInput(50_000, 256), 2, 0))
	require.ErrorContains(t, err, "cannot spill to the folder "+job.SpillDir)
}

func TestStopsWhenTheOutputIsDone(t *testing.T) {
	for _, runBatches := range []int{0, 10} {
		pushes := 0
		done := flow.OutputFunc(func(*vector.Batch) error { pushes++; return flow.ErrDone })
		rest := &checksum{}
		_, err := runGlobal(t, flowtest.NewJob(t, 0, 7), by(benchSchema, 0), []flow.Output{done, rest}, deal(benchInput(5000, 100), 2, runBatches))
		require.NoError(t, err)
		require.Equal(t, 1, pushes)
		require.Positive(t, rest.rows)
	}
}

func TestStopsWhenCancelled(t *testing.T) {
	for _, runBatches := range []int{0, 10} {
		ctx, op, rows := flowtest.NewContext(t, flowtest.NewJob(t, 0, 256), 0, 1), newLocal(by(benchSchema, 0), noLimit), 0
		var cancel context.CancelFunc
		ctx.Context, cancel = context.WithCancel(ctx.Context)
		require.NoError(t, op.Open(ctx, flow.OutputFunc(func(b *vector.Batch) error { rows += b.Len; cancel(); return nil })))
		require.NoError(t, deal(benchInput(5000, 100), 1, runBatches)(0, &op.subtask))
		require.ErrorIs(t, op.Flush(flow.End), context.Canceled)
		require.LessOrEqual(t, rows, 256)
		require.NoError(t, op.Close())
	}
}
