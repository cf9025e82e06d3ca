package table

import (
	"context"
	"fmt"
	"sync"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/direct"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/sql/session"
	"github.com/millrace/millrace/vector"
)

// fork returns an engine environment that holds one job.
func (e *Env) fork(config session.Config, sinks []*plan.Node, watch func(rowsRead func() int64)) (*engine.Env, error) {
	runner := (*plan.Program)(e.engine).Runner()
	if runner == nil {
		return nil, errNoEngine
	}
	if err := config.CheckBatch(sinks); err != nil {
		return nil, err
	}
	program := runner.Fork(config.Parallelism, watch)
	for _, sink := range sinks {
		program.Add(sink, nil)
	}
	return (*engine.Env)(program), nil
}

// execute runs sinks as one job.
func (e *Env) execute(ctx context.Context, config session.Config, sinks ...*plan.Node) (*engine.Result, error) {
	var job runningJob
	defer e.running.remove(&job)
	env, err := e.fork(config, sinks, func(rowsRead func() int64) {
		job.rowsRead = rowsRead
		e.running.add(&job)
	})
	if err != nil {
		return nil, err
	}
	result, err := env.Execute(ctx)
	if err != nil && config.JobName != "" {
		err = fmt.Errorf("job %q: %w", config.JobName, err)
	}
	return result, err
}

// explain returns the plans of the job that execute would run.
func (e *Env) explain(config session.Config, format engine.Format, sinks ...*plan.Node) (string, error) {
	env, err := e.fork(config, sinks, nil)
	if err != nil {
		return "", err
	}
	return env.Explain(format)
}

type runningJob struct{ rowsRead func() int64 }

type runningJobs struct {
	mu   sync.Mutex
	jobs map[*runningJob]bool
}

func (r *runningJobs) add(job *runningJob) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.jobs == nil {
		r.jobs = map[*runningJob]bool{}
	}
	r.jobs[job] = true
}

func (r *runningJobs) remove(job *runningJob) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.jobs, job)
}

func (r *runningJobs) rowsRead() (rows int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for job := range r.jobs {
		rows += job.rowsRead()
	}
	return rows
}

// lendBatches runs a job, and calls yield on the caller's goroutine with each batch
// that the job writes to its sink, until that returns false. It returns when the job has ended.
func lendBatches(ctx context.Context, run func(context.Context, connector.Sink) error, yield func(*vector.Batch) bool) error {
	batches, returned := make(chan *vector.Batch), make(chan struct{})
	var turn sync.Mutex // keeps a writer from taking another's return
	sink := direct.Sink{Name: "result", Open: func(task *connector.Task) func(*vector.Batch) error {
		return func(batch *vector.Batch) error {
			turn.Lock()
			defer turn.Unlock()
			if batch.Rows() > 0 {
				batches <- batch
				<-returned
			}
			return task.Context.Err()
		}
	}}
	ctx, cancel := context.WithCancel(ctx)
	var failed error
	go func() {
		defer close(batches)
		failed = run(ctx, sink)
	}()
	lent := false
	defer func() { // also when yield panics
		cancel()
		for ; lent; _, lent = <-batches {
			returned <- struct{}{}
		}
	}()
	for batch := range batches {
		if lent = true; !yield(batch) {
			return nil
		}
		lent = false
		returned <- struct{}{}
	}
	return failed
}
