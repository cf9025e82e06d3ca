package sort

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	intField  = vector.Field{Name: "k", Type: vector.Int64.Type()}
	textField = vector.Field{Name: "s", Type: vector.String.Type()}
)

func by(schema vector.Schema, columns ...int) spec.Sort {
	s := spec.Sort{Input: schema}
	for _, column := range columns {
		s.Keys = append(s.Keys, spec.SortKey{Column: column})
	}
	return s
}

func intValue(n int) vector.Value {
	return vector.Value{Type: intField.Type, Valid: true, Int: vector.Widen(int64(n))}
}

func textValue(s string) vector.Value {
	return vector.Value{Type: textField.Type, Valid: true, Text: s}
}

func makeRows(n int, row func(i int) flowtest.Row) []flowtest.Row {
	all := make([]flowtest.Row, n)
	for i := range all {
		all[i] = row(i)
	}
	return all
}

// runGlobal runs a global sort as the engine does: a failure cancels the other
// subtasks. feed pushes one subtask's input.
func runGlobal(t testing.TB, job *flow.Job, s spec.Sort, outs []flow.Output, feed func(i int, op *subtask) error) (spilled int64, err error) {
	return runGlobalAfter(t, job, s, outs, func(int) {}, feed)
}

// runGlobalAfter opens each subtask when await returns.
func runGlobalAfter(t testing.TB, job *flow.Job, s spec.Sort, outs []flow.Output, await func(i int), feed func(i int, op *subtask) error) (spilled int64, err error) {
	g := NewGlobal(s)
	cancellable, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	var tasks sync.WaitGroup
	metrics := &flow.Metrics{}
	for i, out := range outs {
		ctx := flowtest.NewContext(t, job, i, len(outs))
		ctx.Context, ctx.Metrics = cancellable, metrics
		tasks.Go(func() {
			defer ctx.Memory.Close()
			await(i)
			op := g.Operator()
			err := op.Open(ctx, out)
			if err == nil {
				err = feed(i, op.(*subtask))
			}
			if err == nil {
				err = op.Flush(flow.End)
			}
			if err = errors.Join(err, op.Close()); err != nil && !errors.Is(err, flow.ErrDone) {
				cancel(err)
			}
		})
	}
	tasks.Wait()
	require.NoError(t, g.Close())
	require.NoError(t, job.Budget.Leaks())
	return metrics.SpilledBytes.Load(), context.Cause(cancellable)
}

// deal returns a feed that hands batches to n subtasks in turn, and makes a run of every runBatches, if not 0.
func deal(batches []*vector.Batch, n, runBatches int) func(int, *subtask) error {
	return func(i int, op *subtask) error {
		for ; i < len(batches); i += n {
			if err := op.Push(batches[i]); err != nil {
				return err
			}
			if runBatches > 0 && (i/n+1)%runBatches == 0 {
				if err := op.spill(); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// checkedCollector collects batches that keep to the job's limits.
type checkedCollector struct {
	flowtest.Collector
	job *flow.Job
}

func (c *checkedCollector) Push(b *vector.Batch) error {
	if n, _ := b.Fit(b.Selected(), c.job.BatchBytes+c.job.BatchBytes/4); n < b.Rows() || b.Rows() > c.job.BatchRows || b.Rows() == 0 {
		return errors.New("a batch breaks the limits")
	}
	return c.Collector.Push(b)
}

// sortAndCheck sorts rows globally, checks the result, and returns each subtask's part.
func sortAndCheck(t *testing.T, job *flow.Job, s spec.Sort, input []flowtest.Row, parallelism, runBatches int) (parts [][]flowtest.Row, spilled int64) {
	t.Helper()
	batches := flowtest.Batches(rand.New(rand.NewPCG(9, 9)), s.Input, input, job.BatchRows)
	outs := make([]flow.Output, parallelism)
	for i := range outs {
		outs[i] = &checkedCollector{job: job}
	}
	spilled, err := runGlobal(t, job, s, outs, deal(batches, parallelism, runBatches))
	require.NoError(t, err)
	for _, out := range outs {
		parts = append(parts, out.(*checkedCollector).Rows)
	}
	requireRanges(t, s, parts)
	requireSorted(t, s, input, slices.Concat(parts...))
	return parts, spilled
}

func requireSorted(t *testing.T, s spec.Sort, input, output []flowtest.Row) {
	t.Helper()
	require.True(t, slices.IsSortedFunc(output, flowtest.Order(s.Keys)), "out of order: %s by %+v", s.Input, s.Keys)
	require.True(t, slices.Equal(flowtest.SortedTexts(input), flowtest.SortedTexts(output)), "%d rows became %d others: %s", len(input), len(output), s.Input)
}

// requireRanges checks that all keys of a part are above those of the parts before it.
func requireRanges(t *testing.T, s spec.Sort, parts [][]flowtest.Row) {
	t.Helper()
	var highest flowtest.Row
	compare := flowtest.Order(s.Keys)
	for _, part := range parts {
		if len(part) > 0 {
			require.True(t, highest == nil || compare(highest, slices.MinFunc(part, compare)) < 0, "ranges overlap: %s by %+v", s.Input, s.Keys)
			highest = slices.MaxFunc(part, compare)
		}
	}
}

// randomSort returns a sort led by a key of the given type, with a payload of that type too.
func randomSort(rng *rand.Rand, lead vector.Type) spec.Sort {
	types := flowtest.Types()
	var s spec.Sort
	for i, t := range []vector.Type{lead, types[rng.IntN(len(types))], types[rng.IntN(len(types))], lead} {
		s.Input = append(s.Input, vector.Field{Name: "c", Type: t, Nullable: rng.IntN(3) > 0})
		s.Keys = append(s.Keys, spec.SortKey{Column: i, Descending: rng.IntN(2) == 0, NullsFirst: rng.IntN(2) == 0})
	}
	s.Keys = s.Keys[:1+rng.IntN(3)]
	return s
}
