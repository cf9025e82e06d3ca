package table

import (
	"context"
	"fmt"
	"sync"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/direct"
	"github.com/millrace/millrace/internal/objects"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spread"
	"github.com/millrace/millrace/internal/sql/session"
	"github.com/millrace/millrace/vector"
)

// job is what a statement runs.
type job struct {
	config session.Config
	sinks  []*plan.Node
	// name is that of its checkpoints' folder. With none, the session's checkpoints are not for it.
	name string
	// resumed, unless nil, is told the checkpoint that the job starts from, if there is one.
	resumed func(checkpoint int64)
}

func (j job) run(ctx context.Context, env *engine.Env) (*engine.Result, error) {
	started, err := env.Start(ctx)
	if err != nil {
		return nil, err
	}
	if j.resumed != nil && started.Streaming() {
		for state := range started.States(ctx) {
			if state != engine.Running {
				continue
			}
			if from := started.Status().Checkpoints.Restored; from != nil {
				j.resumed(from.ID)
			}
			break
		}
	}
	return started.Wait()
}

// fork returns an engine environment that holds one job.
func (e *Env) fork(j job, watch func(rowsRead func() int64)) (*engine.Env, error) {
	runner := (*plan.Program)(e.engine).Runner()
	if runner == nil {
		return nil, errNoEngine
	}
	sinks, err := j.config.Plan(j.sinks)
	if err != nil {
		return nil, err
	}
	env := (*engine.Env)(runner.Fork(j.config.Parallelism, watch)).With(e.optionsOf(j)...)
	for _, sink := range sinks {
		(*plan.Program)(env).Add(sink, nil)
	}
	return env, nil
}

// execute runs a job to its end.
func (e *Env) execute(ctx context.Context, j job) (*engine.Result, error) {
	var running runningJob
	defer e.running.remove(&running)
	env, err := e.fork(j, func(rowsRead func() int64) { e.running.add(&running, rowsRead) })
	if err != nil {
		return nil, err
	}
	result, err := j.run(objects.WithSettings(ctx, j.config.S3), env)
	if err != nil && j.config.JobName != "" {
		err = fmt.Errorf("job %q: %w", j.config.JobName, err)
	}
	if err == nil && !result.Stopped && j.config.Streams(j.sinks...) {
		e.folders.retire(j)
	}
	return result, err
}

// explain returns the plans of the job that execute would run.
func (e *Env) explain(config session.Config, format engine.PlanFormat, sinks ...*plan.Node) (string, error) {
	env, err := e.fork(job{config: config, sinks: sinks}, nil)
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

func (r *runningJobs) add(job *runningJob, rowsRead func() int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.jobs == nil {
		r.jobs = map[*runningJob]bool{}
	}
	job.rowsRead, r.jobs[job] = rowsRead, true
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
	sink := direct.Sink{Name: "result", Accepts: connector.Retract, Traits: spread.Traits{Returns: true}, Open: func(task *connector.Task) func(*vector.Batch) error {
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
