// Package engine runs Millrace programs.
//
// An [Env] holds the options and the sinks that a program has declared with
// package dataset or datastream. Nothing runs until [Env.Execute], which walks back from the
// sinks to a logical plan, optimizes it, fuses its operators into the chains of
// a job graph, and runs each chain as parallel tasks.
//
// [Env.Start] gives a [Job] in place of waiting. A job shows its [Status], says why it is silent or slow
// ([Job.Diagnose]) and answers queries of its state. A streaming one resumes from its [Checkpoints], and is
// upgraded through [Job.Stop] with a savepoint, and [RestoreFrom].
//
// The engine is a guest in its process: it handles no signal, opens no port,
// leaves the garbage collector's settings alone, and turns panics in jobs into errors.
package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/millrace/millrace/internal/plan"
)

// Env is an execution environment. Its jobs may run concurrently, and share its memory budget.
type Env plan.Program

// NewEnv returns an environment. A wrong option is reported by whatever runs or explains a job.
func NewEnv(options ...Option) *Env {
	return (*Env)(plan.NewProgram(&runner{settings: newSettings(options)}))
}

// Execute runs the sinks declared since the last call, as one job. If it fails
// or ctx is cancelled, no file sink's output appears. Either way, all its
// goroutines have ended and its memory is free when it returns.
//
// It takes the sinks of all goroutines, so each that declares some needs its own environment, from [Env.With].
func (e *Env) Execute(ctx context.Context) (*Result, error) {
	job, err := e.Start(ctx)
	if err != nil {
		return nil, err
	}
	return job.Wait()
}

// Start is [Env.Execute] without the wait. It returns the errors of planning, and [Job.Wait] the others.
func (e *Env) Start(ctx context.Context) (*Job, error) {
	r, sinks, err := e.declared(true)
	if err != nil {
		return nil, err
	}
	return r.start(ctx, sinks)
}

// With returns an empty environment with further options. Unless one of them is [Memory], the two share their budget.
func (e *Env) With(options ...Option) *Env {
	r, err := e.runner()
	if err != nil {
		return &Env{}
	}
	return (*Env)(plan.NewProgram(&runner{r.with(options), r.watch}))
}

// CheckRestore reports whether the job that Execute would run can start from its savepoint or newest
// checkpoint. It opens the operators and loads their state, but reads no row, writes nothing and takes no lock.
func (e *Env) CheckRestore(ctx context.Context) error {
	r, sinks, err := e.declared(false)
	if err != nil {
		return err
	}
	job, err := r.newJob(ctx, sinks)
	if err != nil {
		return err
	}
	defer job.cancel(nil)
	return job.tryRestore()
}

// Explain returns the logical plan, the optimized plan and the job graph of what Execute would run.
func (e *Env) Explain(format PlanFormat) (string, error) {
	r, sinks, err := e.declared(false)
	if err != nil {
		return "", err
	}
	return r.Explain(sinks, uint8(format))
}

func (e *Env) runner() (*runner, error) {
	r, ok := (*plan.Program)(e).Runner().(*runner)
	if !ok {
		return nil, errors.New("an engine.Env must come from engine.NewEnv")
	}
	return r, nil
}

func (e *Env) declared(take bool) (*runner, []*plan.Node, error) {
	r, err := e.runner()
	if err != nil {
		return nil, nil, err
	}
	sinks, err := (*plan.Program)(e).Sinks(take)
	if err == nil && len(sinks) == 0 {
		err = errors.New("the job has no sink, so it would do nothing; call Print, Write, WriteAsText or WriteAsCSV on a data set or stream before each Execute, " +
			"and give each goroutine that does so its own environment, from Env.With")
	}
	return r, sinks, err
}

// runner implements plan.Runner.
type runner struct {
	settings
	watch func(rowsRead func() int64) // may be nil
}

func (r *runner) Fork(parallelism int, watch func(rowsRead func() int64)) *plan.Program {
	fork := &runner{r.settings, watch}
	if r.cluster != nil {
		fork.totalParallelism = cmp.Or(parallelism, r.totalParallelism)
	} else {
		fork.parallelism = cmp.Or(parallelism, r.parallelism)
	}
	return plan.NewProgram(fork)
}

// Run logs late rows, since its caller gets no Result to count them in.
func (r *runner) Run(ctx context.Context, sinks []*plan.Node) error {
	job, err := r.start(ctx, sinks)
	if err != nil {
		return err
	}
	result, err := job.Wait()
	if err != nil {
		return err
	}
	for _, o := range result.Operators {
		if o.LateRows > 0 {
			job.log(slog.LevelWarn, "rows came too late to be in the result; a watermark that allows more disorder would wait for them",
				slog.String("operator", cmp.Or(o.Name, o.Kind)), slog.Int64("rows", o.LateRows))
		}
	}
	return nil
}

func (r *runner) Instrument(hooks plan.Hooks) *plan.Program {
	fork := *r
	fork.hooks = plan.Hooks{Clock: cmp.Or(hooks.Clock, r.hooks.Clock), Phase: hooks.Phase, Unyielding: hooks.Unyielding}
	return plan.NewProgram(&fork)
}

func (r *runner) Explain(sinks []*plan.Node, format uint8) (string, error) {
	graph, err := r.compile(sinks)
	if err != nil {
		return "", err
	}
	return describe(sinks, graph).render(PlanFormat(format))
}
