package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"sync"
	"time"

	"github.com/millrace/millrace/checkpoint"
	"github.com/millrace/millrace/internal/bridge"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/optimizer"
	"github.com/millrace/millrace/internal/plan"
)

// State is where a job is in its life, by Flink's names.
type State string

// The states. The last four are final.
const (
	Created    State = "CREATED"
	Running    State = "RUNNING"
	Failing    State = "FAILING"
	Restarting State = "RESTARTING"
	Cancelling State = "CANCELLING"
	Failed     State = "FAILED"
	Canceled   State = "CANCELED"
	Finished   State = "FINISHED"
	Suspended  State = "SUSPENDED" // stopped at a checkpoint, from which it can go on
)

// Ended reports whether the state is final.
func (s State) Ended() bool { return s == Failed || s == Canceled || s == Finished || s == Suspended }

// Transition is a job's entry into a state.
type Transition struct {
	State State
	Time  time.Time
}

// Job is a job that was started. It is safe for concurrent use.
type Job struct {
	settings *settings
	graph    *jobGraph
	sinks    []*plan.Node
	ctx      context.Context
	cancel   context.CancelCauseFunc
	requests chan checkpoint.Request
	done     chan struct{}
	id       string
	result   *Result
	err      error
	recovery
	enrolment *enrolment // nil unless the job is on a cluster
	storage   storageTrouble

	mu          sync.Mutex
	transitions []Transition
	changed     chan struct{} // closed, and replaced, at each transition
	current     *attempt
	history     history
	trend       []bridge.TrendPoint
}

func (r *runner) newJob(ctx context.Context, sinks []*plan.Node) (*Job, error) {
	if ctx == nil {
		return nil, errors.New("the context is nil; pass context.Background if there is no other")
	}
	graph, err := r.compile(sinks)
	if err != nil {
		return nil, err
	}
	var id [16]byte
	_, _ = rand.Read(id[:]) // it never fails
	j := &Job{
		settings: &r.settings, graph: graph, sinks: sinks, id: fmt.Sprintf("%x", id), requests: make(chan checkpoint.Request),
		done: make(chan struct{}), changed: make(chan struct{}), transitions: []Transition{{Created, time.Now()}},
	}
	j.ctx, j.cancel = context.WithCancelCause(j.storage.watch(ctx))
	return j, nil
}

func (r *runner) start(ctx context.Context, sinks []*plan.Node) (*Job, error) {
	j, err := r.newJob(ctx, sinks)
	if err != nil {
		return nil, err
	}
	// The folder comes first, since it holds the job's id.
	open := j.openFolder
	if r.cluster != nil {
		open = j.enrol // each epoch's leader opens it
	}
	if err := flow.Guard(open); err != nil {
		j.cancel(nil)
		return nil, err
	}
	if r.watch != nil {
		r.watch(j.rowsRead)
	}
	for _, observe := range r.onStart {
		observe(j)
	}
	go j.live()
	return j, nil
}

// live takes the job from its creation to a final state.
func (j *Job) live() {
	noted := make(chan struct{})
	stop := context.AfterFunc(j.ctx, func() {
		j.enter(Cancelling)
		close(noted)
	})
	stopSampling := j.startSampling()
	j.err = flow.Guard(j.run)
	stopSampling()
	j.err = errors.Join(j.err, j.closeFolder())
	if !stop() {
		<-noted
	}
	switch {
	case j.err != nil && j.ctx.Err() != nil:
		j.result = nil
		j.enter(Canceled)
	case j.err != nil:
		j.result = nil
		j.noteFailing()
		j.noteFailure(j.err)
		j.enter(Failed)
	case j.result.Stopped:
		j.enter(Suspended)
	default:
		j.enter(Finished)
	}
	j.cancel(errJobEnded)
	close(j.done)
}

var errJobEnded = errors.New("the job has ended")

func (j *Job) run() error {
	if j.enrolment != nil {
		return j.runOnCluster()
	}
	start := time.Now()
	leave, err := j.settings.budget.admit(j.ctx, j.graph, j.settings)
	if err != nil {
		return err
	}
	defer leave()
	var a *attempt
	if j.graph.Streaming {
		a, err = j.runStream()
	} else {
		a = j.newAttempt(j.ctx, j.graph)
		j.setCurrent(a)
		j.enter(Running)
		err = a.run()
	}
	if err != nil {
		return err
	}
	j.result = newResult(a, describe(j.sinks, j.graph), time.Since(start))
	j.result.Restored, j.result.AlreadyFinished = j.restored, j.alreadyFinished
	j.result.Stopped = a.stream != nil && a.stream.stopped
	return nil
}

func (j *Job) setCurrent(a *attempt) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.current = a
}

func (j *Job) attempt() *attempt {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.current
}

// graphOf returns an attempt's graph, which on a cluster is that of its epoch, or for nil the job's.
func (j *Job) graphOf(a *attempt) *jobGraph {
	if a == nil {
		return j.graph
	}
	return a.jobGraph
}

// enter makes a transition. A job that is being cancelled can only end.
func (j *Job) enter(state State) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if now := j.transitions[len(j.transitions)-1].State; now == state || now == Cancelling && !state.Ended() {
		return
	}
	j.transitions = append(j.transitions, Transition{state, time.Now()})
	if state == Running {
		j.current.past = newPast(j.current)
	}
	close(j.changed)
	j.changed = make(chan struct{})
}

func (j *Job) noteFailing() {
	if j.ctx.Err() == nil {
		j.enter(Failing)
	}
}

func (j *Job) log(level slog.Level, message string, attributes ...slog.Attr) {
	if j.settings.name != "" {
		attributes = append(attributes, slog.String("job", j.settings.name))
	}
	cmp.Or(j.settings.logger, slog.Default()).LogAttrs(j.ctx, level, message, attributes...)
}

// rowsRead counts what the sources have emitted.
func (j *Job) rowsRead() (rows int64) {
	a := j.attempt()
	if a == nil {
		return 0
	}
	for step, stats := range a.stats {
		if _, ok := step.Op.(optimizer.Source); ok {
			for i := range stats.subtasks {
				rows += stats.subtasks[i].RowsOut.Load()
			}
		}
	}
	return rows
}

// ID returns 32 hex digits. A job that resumes from its checkpoint folder keeps its id.
func (j *Job) ID() string { return j.id }

// Streaming reports whether the job is a streaming one.
func (j *Job) Streaming() bool { return j.graph.Streaming }

// Explain returns the job's plans.
func (j *Job) Explain(format PlanFormat) (string, error) {
	return describe(j.sinks, j.graphOf(j.attempt())).render(format)
}

// State returns the job's state.
func (j *Job) State() State {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.transitions[len(j.transitions)-1].State
}

// States yields every state of the job from Created on, as it enters each, until a final one or until ctx is done.
func (j *Job) States(ctx context.Context) iter.Seq[State] {
	return func(yield func(State) bool) {
		for seen := 0; ; {
			j.mu.Lock()
			fresh, changed := j.transitions[seen:], j.changed
			j.mu.Unlock()
			for _, transition := range fresh {
				if seen++; !yield(transition.State) || transition.State.Ended() {
					return
				}
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}
}

// Done is closed when the job has ended, its goroutines have returned and its memory is free.
func (j *Job) Done() <-chan struct{} { return j.done }

// Wait waits for the job's end. A job that was stopped has a result, and one that was cancelled an error.
func (j *Job) Wait() (*Result, error) {
	<-j.done
	return j.result, j.err
}

// Cancel ends the job as soon as it can, with no checkpoint. It does not wait.
// On a cluster it ends the job on all workers, while the end of the job's context takes only this one out.
func (j *Job) Cancel() {
	if j.enrolment != nil {
		j.enrolment.cancelled.Store(true)
	}
	j.cancel(nil)
}
