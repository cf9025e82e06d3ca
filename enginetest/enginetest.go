// Package enginetest tests streaming jobs step by step, with scripted input and a virtual clock.
//
//	h := enginetest.New(t)
//	clicks := enginetest.NewInput[click](h)
//	sessions := enginetest.Capture(h, sessionsOf(clicks.Stream()))
//	clicks.Send(first, second)
//	h.Finish()
//	got := sessions.Take()
//
// Each step returns when all that it causes has reached the sinks, so a test never sleeps.
// A failure of the job fails the test. docs/datastream/testing.md is the manual.
package enginetest

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/plan"
)

// patience bounds a step, so that a job that is stuck fails its test with a reason.
const patience = 2 * time.Minute

// Harness runs one job, which starts at the first step. Only the test's goroutine may use it.
type Harness struct {
	t       testing.TB
	env     *engine.Env
	clock   *clock
	sinks   []*plan.Node
	inputs  []script
	outputs []captured
	job     *engine.Job
	crashes *crashes // nil outside a CrashTest

	token    uint64 // tells what this harness stored from what another did, in a savepoint
	finished bool
}

// New returns a harness whose job is stopped when the test ends. Unless the options
// say otherwise its parallelism is 1, so that the order of its output is fixed, and it logs nothing.
func New(t testing.TB, options ...engine.Option) *Harness {
	defaults := []engine.Option{engine.Parallelism(1), engine.Logger(slog.New(slog.DiscardHandler))}
	h := &Harness{t: t, env: engine.NewEnv(append(defaults, options...)...), clock: newClock(), token: rand.Uint64()}
	t.Cleanup(h.stop)
	return h
}

func (h *Harness) stop() {
	if h.job != nil {
		h.job.Cancel()
		<-h.job.Done()
	}
}

// Env returns the environment in which to declare further sources and sinks, before the first step.
func (h *Harness) Env() *engine.Env { return h.env }

// Job returns the running job, for its status and state.
func (h *Harness) Job() *engine.Job {
	h.t.Helper()
	h.check(h.start())
	return h.job
}

// Now returns the job's processing time, which starts at 2000-01-01 00:00 UTC and moves only by Advance.
func (h *Harness) Now() time.Time { return time.UnixMilli(h.clock.Now()).UTC() }

// Advance moves processing time on by d, stopping at each timer on the way.
func (h *Harness) Advance(d time.Duration) {
	h.t.Helper()
	if d < 0 {
		h.t.Fatalf("enginetest: the clock cannot go back, by %s", -d)
	}
	h.step()
	for target := h.clock.Now() + d.Milliseconds(); h.clock.advance(target); {
		h.step()
	}
}

// Finish ends all scripted inputs, which fires every event-time window and timer, and waits for the job to end.
func (h *Harness) Finish() {
	h.t.Helper()
	h.check(h.finish())
}

// Failure is Finish for a job that is expected to fail, and returns its error. The steps
// that make it fail go in f, which may be nil, and are cut short by the failure.
func (h *Harness) Failure(f func()) (err error) {
	h.t.Helper()
	t := h.t
	h.t = expecting{t}
	defer func() {
		h.t = t
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.err
		default:
			panic(cause)
		}
	}()
	if f != nil {
		f()
	}
	return h.finish()
}

// expecting marks a test that expects its job to fail, and failure unwinds its steps.
type (
	expecting struct{ testing.TB }
	failure   struct{ err error }
)

func (h *Harness) check(err error) {
	h.t.Helper()
	if err == nil {
		return
	}
	if _, expected := h.t.(expecting); expected {
		panic(failure{err})
	}
	h.t.Fatalf("enginetest: %s%v", h.crashes.describe(), err)
}

func (h *Harness) start() (err error) {
	if h.job != nil {
		return nil
	}
	if h.sinks == nil {
		if h.sinks, err = (*plan.Program)(h.env).Sinks(true); err != nil {
			return err
		}
	}
	env, hooks := h.env, plan.Hooks{Clock: h.clock, Unyielding: true}
	if h.crashes != nil {
		env, hooks.Phase = env.With(h.crashes.options(len(h.inputs) > 0)...), h.crashes.reach
	}
	program := (*plan.Program)(env).Runner().Instrument(hooks)
	for _, sink := range h.sinks {
		program.Add(sink, nil)
	}
	for _, input := range h.inputs {
		input.rewind()
	}
	h.job, err = (*engine.Env)(program).Start(context.WithoutCancel(h.t.Context()))
	return err
}

// step waits until the job has done all that it can.
func (h *Harness) step() {
	h.t.Helper()
	if h.finished {
		h.check(errors.New("the job has finished, and takes no more steps"))
	}
	h.crashes.arm()
	h.check(h.resuming(h.settle))
}

func (h *Harness) finish() error {
	h.finished = true
	for _, input := range h.inputs {
		input.end()
	}
	h.crashes.arm()
	return h.resuming(func(ctx context.Context) error {
		select {
		case <-h.job.Done():
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
}

var errStuck = errors.New("the job is stuck: a function waits for something that the test has not done, or a source never ends")

// resuming runs wait, and again in a new job after each crash that was injected.
func (h *Harness) resuming(wait func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(context.Background(), patience, errStuck)
	defer cancel()
	for {
		if err := h.start(); err != nil {
			return err
		}
		err := wait(ctx)
		if errors.Is(err, errStuck) || err == nil && !h.finished {
			return err
		}
		if _, err = h.job.Wait(); !errors.Is(err, errCrash) {
			return err
		}
		h.job = nil
	}
}

// settle passes barriers through the job, each of which follows all that came before it. One may overtake
// a wake-up of the clock on its way to a task, but that has happened by the time of the next.
func (h *Harness) settle(ctx context.Context) error {
	for _, input := range h.inputs {
		if err := input.await(ctx, h.job.Done()); err != nil {
			return err
		}
	}
	for rounds := 1; rounds > 0; rounds-- {
		if err := h.job.Checkpoint(ctx); err != nil {
			return err
		}
		if h.clock.woke.Swap(false) {
			rounds = 3
		}
	}
	return nil
}
