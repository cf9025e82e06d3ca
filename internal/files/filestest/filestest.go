// Package filestest runs sources and sinks in tests, as the engine does.
package filestest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Job is the settings of a run, all of which have defaults, and what it counted.
type Job struct {
	Context     context.Context
	Parallelism int
	BatchRows   int
	Budget      int64
	Columns     []int // nil means all
	Ranges      func() []connector.Range

	Bad  atomic.Int64
	Peak int64
}

// subtasks runs work in parallel, and cancels all at the first error.
func (j *Job) subtasks(work func(task *connector.Task) error) error {
	ctx, cancel := context.WithCancelCause(cmp.Or(j.Context, context.Background()))
	defer cancel(nil)
	budget, parallelism := memory.NewBudget(cmp.Or(j.Budget, 256<<20)), max(j.Parallelism, 1)
	var running sync.WaitGroup
	for subtask := range parallelism {
		running.Go(func() {
			account := budget.NewAccount("test", memory.AnyNode)
			defer account.Close()
			if err := work(&connector.Task{
				Context: ctx, Subtask: subtask, Parallelism: parallelism, Memory: account,
				BatchRows: cmp.Or(j.BatchRows, 2048), BatchBytes: int(min(budget.Limit()/256, 256<<10)),
				CountBad: func(n int) { j.Bad.Add(int64(n)) },
			}); err != nil {
				cancel(err)
			}
		})
	}
	running.Wait()
	j.Peak = budget.Peak()
	return cmp.Or(context.Cause(ctx), budget.Leaks())
}

// Scan lends each batch of the source to visit, from several goroutines.
func (j *Job) Scan(source connector.Source, visit func(*vector.Batch)) error {
	schema, err := source.Schema()
	if err != nil {
		return err
	}
	scan := connector.Scan{Columns: j.Columns, Parallelism: max(j.Parallelism, 1), Ranges: j.Ranges}
	for i := 0; j.Columns == nil && i < len(schema); i++ {
		scan.Columns = append(scan.Columns, i)
	}
	splits, err := source.Splits(cmp.Or(j.Context, context.Background()), scan)
	if err != nil {
		return err
	}
	var taken atomic.Int64
	return j.subtasks(func(task *connector.Task) error {
		for i := taken.Add(1); i <= int64(len(splits)); i = taken.Add(1) {
			if err := readSplit(splits[i-1], *task, visit); err != nil {
				return err
			}
		}
		return nil
	})
}

func readSplit(split connector.Split, task connector.Task, visit func(*vector.Batch)) error {
	task.Memory = task.Memory.Child("split")
	defer task.Memory.Close()
	reader, err := split.Open(&task)
	if err != nil {
		return err
	}
	for {
		batch, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return reader.Close()
		} else if err != nil {
			return cmp.Or(err, reader.Close())
		}
		visit(batch)
	}
}

// Read returns the rows of a source, which are in order at a parallelism of one.
func (j *Job) Read(source connector.Source) (rows []flowtest.Row, err error) {
	var mu sync.Mutex
	err = j.Scan(source, func(batch *vector.Batch) {
		mu.Lock()
		defer mu.Unlock()
		rows = append(rows, flowtest.Rows(batch)...)
	})
	return rows, err
}

// Stage begins a sink and deals the batches out to its writers. It aborts after an error.
func (j *Job) Stage(sink connector.Sink, schema vector.Schema, batches ...*vector.Batch) (connector.Committer, error) {
	committer, err := sink.Begin(cmp.Or(j.Context, context.Background()), connector.Write{Schema: schema, Parallelism: max(j.Parallelism, 1)})
	if err != nil {
		return nil, err
	}
	err = j.subtasks(func(task *connector.Task) error {
		writer, err := committer.NewWriter(task)
		if err != nil {
			return err
		}
		for i := task.Subtask; i < len(batches) && err == nil; i += task.Parallelism {
			err = writer.Write(batches[i])
		}
		return cmp.Or(err, writer.Close())
	})
	if err != nil {
		return nil, errors.Join(err, committer.Abort())
	}
	return committer, nil
}

// Write is Stage, and then a commit.
func (j *Job) Write(sink connector.Sink, schema vector.Schema, batches ...*vector.Batch) error {
	committer, err := j.Stage(sink, schema, batches...)
	if err != nil {
		return err
	}
	if err := committer.Prepare(); err != nil {
		return errors.Join(err, committer.Abort())
	}
	return committer.Commit()
}
