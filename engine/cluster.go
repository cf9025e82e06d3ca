package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/internal/optimizer"
	"github.com/millrace/millrace/internal/spread"
)

// farewell bounds what a worker does for the others' sake once its own part is over.
const farewell = 3 * time.Second

// Now implements spread.Clock, also with no cluster.
func (r *runner) Now() (time.Time, error) {
	if r.cluster == nil || r.err != nil { // the job reports a wrong option
		return time.Now(), nil
	}
	now, err := r.cluster.Now()
	if err == nil && time.Since(now).Abs() > time.Minute {
		cmp.Or(r.logger, slog.Default()).Info("a batch statement keeps the time at which a worker first began it; for another, give the cluster a new name", "began", now)
	}
	return now, err
}

// enrolment is what a job on a cluster keeps across its epochs.
type enrolment struct {
	member    atomic.Pointer[spread.Member]
	staying   context.Context // done once this worker is asked to leave
	leave     context.CancelFunc
	cancelled atomic.Bool // for all workers

	// The job's goroutine's own.
	seat      string
	committed *attempt // the latest that ran through its commit
	hasRun    bool
}

func (j *Job) enrol() error {
	j.enrolment = &enrolment{}
	j.enrolment.staying, j.enrolment.leave = context.WithCancel(j.ctx)
	if step := j.findSink(func(t spread.Traits) bool { return t.Volatile }); step != nil && j.settings.checkpoints != nil {
		return fmt.Errorf("%s keeps its rows in this process, so on a cluster it cannot resume from checkpoints; write them to a connector", label(step))
	}
	return nil
}

func (j *Job) findSink(has func(spread.Traits) bool) *optimizer.Step {
	for _, step := range j.graph.Steps {
		if sink, ok := step.Op.(optimizer.Sink); ok && has(spread.TraitsOf(sink.Sink.Sink)) {
			return step
		}
	}
	return nil
}

// runOnCluster is Job.run for a worker: it takes part in epochs until the job has an outcome.
func (j *Job) runOnCluster() error {
	s, e, start := j.settings, j.enrolment, time.Now()
	member, err := s.cluster.Join(j.ctx, spread.Job{
		Fingerprint: j.fingerprint(), Streaming: j.graph.Streaming, Slots: cmp.Or(s.parallelism, runtime.GOMAXPROCS(0)),
		Credit: s.budget.Limit() / channelShare / max(j.graph.channels, 1), Retry: s.restarts.delay, Log: j.log,
	})
	if err != nil {
		return err
	}
	defer member.Close()
	e.member.Store(&member)
	e.seat = member.Seat()
	if err := os.RemoveAll(j.workDir()); err != nil {
		return err
	}
	for own := error(nil); ; {
		epoch, outcome, err := member.Next(e.staying)
		switch {
		case err != nil && j.ctx.Err() != nil:
			return fmt.Errorf("the job was stopped: %w", j.ctx.Err())
		case outcome == spread.Failed && own != nil && err.Error() == own.Error():
			return own // which the program can unwrap
		case err != nil && e.staying.Err() != nil && outcome != spread.Failed:
			return j.conclude(spread.Stopped, start)
		case err != nil:
			return err
		case outcome != spread.Unsettled:
			return j.conclude(outcome, start)
		}
		if j.attempt() != nil {
			j.enter(Restarting)
		}
		outcome, own = j.runEpoch(epoch)
		if err := j.endEpoch(epoch, outcome, own); err != nil {
			return err
		}
		if own == nil && outcome != spread.Unsettled {
			return j.conclude(outcome, start)
		}
	}
}

// endEpoch tells the cluster how this worker's part of an epoch ended.
func (j *Job) endEpoch(epoch *spread.Epoch, outcome spread.Outcome, cause error) error {
	e, ctx := j.enrolment, j.ctx
	if ctx.Err() != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
		defer cancel()
		if e.cancelled.Load() && cause != nil {
			outcome, cause = spread.Failed, fmt.Errorf("the job was cancelled on the worker at %s", epoch.Workers[epoch.Self].Address)
		}
		if outcome != spread.Unsettled {
			_ = epoch.End(ctx, outcome, cause) // or else the others see that this worker has gone
		}
		return nil
	}
	if cause != nil && !errors.Is(cause, spread.ErrLost) && (!j.graph.Streaming || !e.hasRun || j.settings.restarts.delay == nil) {
		outcome = spread.Failed
	}
	if outcome != spread.Unsettled {
		return epoch.End(ctx, outcome, cause)
	}
	if cause != nil {
		j.noteFailure(cause)
		j.enter(Restarting)
	}
	_ = epoch.End(e.staying, outcome, cause) // it fails only when this worker is leaving, which Next reports
	return nil
}

// conclude makes the result of a job that has finished or stopped, perhaps without this worker.
func (j *Job) conclude(outcome spread.Outcome, start time.Time) error {
	a := j.enrolment.committed
	absent := outcome == spread.Finished && (a == nil || a.stream != nil && a.stream.stopped)
	if absent {
		if step := j.findSink(func(t spread.Traits) bool { return t.Returns }); step != nil && !j.settings.cluster.ReturnsOnce() {
			return fmt.Errorf("the job finished without this worker, which so has no rows for %s; to run it again, give the cluster a new name", label(step))
		}
		j.log(slog.LevelInfo, "the job has finished without this worker, so nothing is run; to run it again, give the cluster a new name")
	}
	if a == nil {
		a = j.newAttempt(j.ctx, j.graph)
		a.cancel()
	}
	j.result = newResult(a, describe(j.sinks, a.jobGraph), time.Since(start))
	j.result.Restored, j.result.AlreadyFinished, j.result.Stopped = j.restored, absent, outcome == spread.Stopped
	return nil
}

// fingerprint covers what the program asks for, and the settings that change its results.
func (j *Job) fingerprint() string {
	s, storage := j.settings, ""
	if s.checkpoints != nil {
		storage = s.checkpoints.storage.String()
	}
	var schemas []string
	for _, sink := range j.sinks {
		schemas = append(schemas, fmt.Sprint(sink.InputSchemas()))
	}
	return digest(describe(j.sinks, j.graph).Logical, fmt.Sprint(schemas, s.parameters, storage, s.totalParallelism, s.batchMode, s.unchained, s.cluster.ReturnsOnce()))
}

// digest leaves out what may differ between workers that will run the same steps.
func digest(operators []operatorView, rest string) string {
	operators = slices.Clone(operators)
	for i := range operators {
		operators[i].Site, operators[i].Rows = "", 0
	}
	text, _ := json.Marshal(operators) // they are plain data
	return fmt.Sprintf("%x", sha256.Sum256(append(text, rest...)))
}
