package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/sql/session"
	"github.com/millrace/millrace/monitor"
	"github.com/millrace/millrace/table"
)

const (
	// endedScripts is how many keep their results, and keptPerScript how many results and jobs each.
	endedScripts, keptPerScript = 16, 16
	// stopPatience is how long a shutdown waits for a last checkpoint. The one before serves as well.
	stopPatience = 20 * time.Second
)

// The states of a script.
const (
	scriptRunning  = "running"
	scriptFinished = "finished"
	scriptStopped  = "stopped"
	scriptCanceled = "canceled"
	scriptFailed   = "failed"
)

var (
	errClosing = errors.New("the server is stopping")
	errStopped = errors.New("the job was stopped")
)

// scripts runs each submitted script in a session of its own.
type scripts struct {
	*host
	data    *dataFolder
	working sync.WaitGroup

	mu      sync.Mutex // also guards the changing part of each script
	all     []*script
	closing bool
}

type script struct {
	scriptRecord
	resumed bool
	cancel  context.CancelFunc

	state, problem string
	refusal        error
	jobs           []*engine.Job
	results        []*scriptResult
}

func (s *scripts) submit(sql string) (id string, err error) {
	id = time.Now().UTC().Format("20060102-150405.000000-") + strings.ToLower(rand.Text()[:8])
	record := scriptRecord{ID: id, SQL: sql}
	if err := s.data.store(record); err != nil {
		return "", err
	}
	if err := s.start(record, false); err != nil {
		return "", errors.Join(err, s.data.forget(id, false))
	}
	return id, nil
}

func (s *scripts) resume() error {
	records, err := s.data.records()
	for _, record := range records {
		s.log.Info("resuming a script", "script", record.ID)
		err = errors.Join(err, s.start(record, true))
	}
	return err
}

func (s *scripts) start(record scriptRecord, resumed bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing {
		return errClosing
	}
	ended := 0
	for i, old := range slices.Backward(s.all) {
		if old.state != scriptRunning {
			if ended++; ended > endedScripts {
				s.all = slices.Delete(s.all, i, i+1)
			}
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	one := &script{scriptRecord: record, resumed: resumed, cancel: cancel, state: scriptRunning}
	s.all = append(s.all, one)
	s.working.Go(func() {
		defer cancel()
		s.conclude(ctx, one, s.run(ctx, one))
	})
	return nil
}

func keepLast[T any](items []T, item T) []T {
	return append(items[max(len(items)-keptPerScript+1, 0):], item)
}

func (s *scripts) run(ctx context.Context, one *script) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("an internal error: %v", cause)
		}
	}()
	record := one.scriptRecord
	env := s.newSession(func(job *engine.Job, refusal error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if one.refusal = refusal; refusal == nil {
			one.jobs = keepLast(one.jobs, job)
		}
	}, table.OnNotice(func(notice string) { s.addNotice(one, notice) }))
	resumed := &session.Of(env).Host
	resumed.CheckpointDir, resumed.Done = filepath.Join(s.data.checkpoints(), one.ID), record.Done
	statements := 0
	for result, err := range env.Script(ctx, one.SQL) {
		// Nobody waits for the rows of a script from before a restart.
		if statements++; err == nil && !one.resumed {
			err = s.show(ctx, one, result)
		}
		switch {
		case err != nil:
			return err
		case result.Job() != nil && result.Job().Stopped:
			return errStopped
		case result.Job() != nil && result.Kind() != table.Rows && statements > record.Done:
			record.Done = statements
			if err := s.data.store(record); err != nil {
				return err
			}
		}
	}
	return nil
}

// conclude ends a script, and forgets it unless the next start is to resume it.
func (s *scripts) conclude(ctx context.Context, one *script, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var last engine.Status
	if n := len(one.jobs); n > 0 {
		last = one.jobs[n-1].Status()
	}
	switch {
	case err == nil:
		one.state = scriptFinished
	case errors.Is(err, errStopped):
		one.state = scriptStopped
	case one.refusal != nil:
		one.state, one.problem = scriptFailed, one.refusal.Error()
	case ctx.Err() != nil || last.State == engine.Canceled:
		one.state = scriptCanceled
	default:
		one.state, one.problem = scriptFailed, withoutSecrets(err, one.SQL)
	}
	failed, log := one.state == scriptFailed, s.log.With("script", one.ID)
	ran := slices.ContainsFunc(last.Transitions, func(t engine.Transition) bool { return t.State == engine.Running })
	switch {
	case s.closing && err != nil:
		log.Info("the script will resume at the next start")
		return
	case failed && one.resumed && !ran:
		log.Error("the script could not resume, and will be tried again at the next start unless its file is removed", "error", one.problem, "file", s.data.recordPath(one.ID))
		return
	}
	folder := filepath.Join(s.data.checkpoints(), one.ID)
	_, absent := os.Stat(folder)
	keep := failed && absent == nil && last.Checkpoints.Completed+last.Checkpoints.Restores > 0
	if keep {
		one.problem += "\nIts checkpoints are kept below " + folder + ", for 'execution.state-recovery.path'."
	}
	if failed {
		log.Error("the script has failed", "error", one.problem)
	}
	if err := s.data.forget(one.ID, keep); err != nil {
		log.Error("the script has ended, but its files remain", "error", err.Error())
	}
}

// withoutSecrets drops the quoted line of a script that may have any, since a part of a line may hold a secret
// and not its key. The whole script is tried as a key too: one with a mistake need not have the form that Mask knows.
func withoutSecrets(err error, sql string) string {
	text := err.Error()
	if monitor.Mask(sql) != sql || connector.Masked(sql, "") != "" {
		text, _, _ = strings.Cut(text, "\n")
	}
	return monitor.Mask(text)
}

// suspend stops the streaming jobs at a checkpoint, cancels the others, and waits for all.
func (s *scripts) suspend() {
	s.mu.Lock()
	s.closing = true
	for _, one := range s.all {
		jobs := one.jobs
		s.working.Go(func() {
			defer one.cancel()
			ctx, cancel := context.WithTimeout(context.Background(), stopPatience)
			defer cancel()
			if n := len(jobs); n > 0 && jobs[n-1].Streaming() && jobs[n-1].State() == engine.Running {
				if err := jobs[n-1].Stop(ctx, engine.StopOptions{}); err != nil {
					s.log.Warn("the job took no last checkpoint", "script", one.ID, "error", err.Error())
				}
			}
		})
	}
	s.mu.Unlock()
	s.working.Wait()
}
