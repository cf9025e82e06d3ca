// Package flowtest is the harness for testing operators, sources and formats
// against rows of plain values.
package flowtest

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Row is one value per column.
type Row = []vector.Value

// NewJob returns a job with that budget and batch size (0 for 256 MiB and 2,048
// rows). The test fails if it leaves an account open.
func NewJob(t testing.TB, budget int64, batchRows int) *flow.Job {
	budget = cmp.Or(budget, 256<<20)
	job := &flow.Job{
		Budget: memory.NewBudget(budget), Share: budget, SpillDir: t.TempDir(),
		BatchRows: cmp.Or(batchRows, 2048), BatchBytes: int(min(budget/256, 256<<10)),
	}
	t.Cleanup(func() { require.NoError(t, job.Budget.Leaks()) })
	return job
}

// NewContext returns one subtask's context, whose account closes with the test.
func NewContext(t testing.TB, job *flow.Job, subtask, parallelism int) *flow.Context {
	account := job.Budget.NewAccount("test", memory.AnyNode)
	t.Cleanup(account.Close)
	return &flow.Context{
		Context: t.Context(), Job: job, Name: "test", Subtask: subtask, Parallelism: parallelism,
		Memory: account, Metrics: &flow.Metrics{},
	}
}

// NewTask is NewContext for readers and writers.
func NewTask(t testing.TB, job *flow.Job, subtask, parallelism int) *connector.Task {
	ctx := NewContext(t, job, subtask, parallelism)
	return ctx.Task(ctx.Memory)
}

// Collector is an Output that keeps its rows.
type Collector struct{ Rows []Row }

// Push implements flow.Output.
func (c *Collector) Push(batch *vector.Batch) error {
	c.Rows = append(c.Rows, Rows(batch)...)
	return nil
}

// Rows copies the selected rows of a batch.
func Rows(batch *vector.Batch) []Row {
	var rows []Row
	for _, i := range batch.Selected() {
		row := make(Row, len(batch.Columns))
		for c, v := range batch.Columns {
			row[c] = v.Value(int(i))
		}
		rows = append(rows, row)
	}
	return rows
}

// Run takes an operator through its whole life, and returns its output.
func Run(ctx *flow.Context, op flow.Operator, batches []*vector.Batch) (rows []Row, err error) {
	defer func() { err = cmp.Or(err, op.Close()) }()
	var out Collector
	if err := op.Open(ctx, &out); err != nil {
		return nil, err
	}
	for _, batch := range batches {
		if err := op.Push(batch); err != nil {
			return nil, err
		}
	}
	err = op.Flush(flow.End)
	return out.Rows, err
}

// Texts returns each row as text, for comparing. Both zeros read as 0.
func Texts(rows []Row) []string {
	texts := make([]string, len(rows))
	for i, row := range rows {
		cells := make([]string, len(row))
		for c, value := range row {
			cells[c] = withoutNegativeZero(value).String()
		}
		texts[i] = strings.Join(cells, "|")
	}
	return texts
}

func withoutNegativeZero(value vector.Value) vector.Value {
	if value.Float == 0 {
		value.Float = 0
	}
	value.Items = slices.Clone(value.Items)
	for i, item := range value.Items {
		value.Items[i] = withoutNegativeZero(item)
	}
	return value
}

// SortedTexts is Texts for results whose order does not matter.
func SortedTexts(rows []Row) []string { return slices.Sorted(slices.Values(Texts(rows))) }
