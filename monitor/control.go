package monitor

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/flow"
)

// keptTriggers bounds the operations that are remembered, and so those in progress.
const keptTriggers = 256

// trigger is one of Flink's asynchronous operations.
type trigger struct {
	job, id string
	outcome object          // nil while it is in progress; guarded by the monitor's lock
	seen    context.Context // done when a client has been given the outcome
	see     context.CancelFunc
}

func randomHex(bytes int) string {
	id := make([]byte, bytes)
	_, _ = rand.Read(id) // it never fails
	return hex.EncodeToString(id)
}

func checkRunning(job *engine.Job) error {
	if state := job.State(); state.Ended() {
		return failf(http.StatusConflict, "the job has already ended: it is %s", flinkState(state))
	}
	return nil
}

func cancel(r *http.Request, job *engine.Job) (object, error) {
	if mode := r.URL.Query().Get("mode"); mode != "" && !strings.EqualFold(mode, "cancel") {
		return nil, fmt.Errorf("the mode %q is not supported; to stop a job, POST to its /stop", mode)
	}
	if err := checkRunning(job); err != nil && job.State() != engine.Canceled {
		return nil, err
	}
	job.Cancel()
	return object{}, nil
}

// savepointRequest has what Flink's two requests share. Either format gives Millrace's own.
type savepointRequest struct {
	FormatType string `json:"formatType"`
	TriggerID  string `json:"triggerId"`
}

func (m *Monitor) savepoint(r *http.Request, job *engine.Job) (object, error) {
	body, err := decode[struct {
		savepointRequest
		Directory string `json:"target-directory"`
		Cancel    bool   `json:"cancel-job"`
	}](r)
	if err != nil {
		return nil, err
	}
	location, err := m.newLocation(job, body.Directory)
	if err != nil {
		return nil, err
	}
	if location == "" {
		return nil, errors.New("a savepoint needs a folder, and this server has no default one; give target-directory")
	}
	return m.begin(job, body.TriggerID, func(ctx context.Context) (object, error) {
		if body.Cancel { // a stop, unlike a cancel, lets nothing out after the savepoint
			return object{"location": location}, job.Stop(ctx, engine.StopOptions{Savepoint: location})
		}
		return object{"location": location}, job.Savepoint(ctx, location)
	})
}

func (m *Monitor) stop(r *http.Request, job *engine.Job) (object, error) {
	body, err := decode[struct {
		savepointRequest
		Directory string `json:"targetDirectory"`
		Drain     bool   `json:"drain"`
	}](r)
	if err != nil {
		return nil, err
	}
	location, err := m.newLocation(job, body.Directory)
	if err != nil {
		return nil, err
	}
	return m.begin(job, body.TriggerID, func(ctx context.Context) (object, error) {
		return object{"location": location}, job.Stop(ctx, engine.StopOptions{Savepoint: location, Drain: body.Drain})
	})
}

func (m *Monitor) checkpoint(r *http.Request, job *engine.Job) (object, error) {
	body, err := decode[struct {
		Type      string `json:"checkpointType"`
		TriggerID string `json:"triggerId"`
	}](r)
	if err != nil {
		return nil, err
	}
	if body.Type != "" && body.Type != "CONFIGURED" && body.Type != "INCREMENTAL" {
		return nil, fmt.Errorf("the checkpointType %q is not supported; a savepoint is a full copy", body.Type)
	}
	return m.begin(job, body.TriggerID, func(ctx context.Context) (object, error) {
		err, outcome := job.Checkpoint(ctx), object{}
		for _, c := range job.Status().Checkpoints.History {
			if c.Completed {
				outcome["checkpointId"] = c.ID
			}
		}
		return outcome, err
	})
}

// newLocation returns a new folder inside the one that was asked for or the default, or "" if there is neither.
func (m *Monitor) newLocation(job *engine.Job, asked string) (string, error) {
	folder := cmp.Or(asked, m.config.SavepointDir)
	if folder == "" {
		return "", nil
	}
	location := fmt.Sprintf("%s/savepoint-%.6s-%s", strings.TrimRight(folder, "/"), job.ID(), randomHex(6))
	if asked != "" {
		if err := m.config.Files.CheckWrite(location); err != nil {
			return "", statusError{err, http.StatusForbidden}
		}
	}
	return location, nil
}

// begin starts an operation, unless one has that id. It ends with the job at the latest.
func (m *Monitor) begin(job *engine.Job, id string, operation func(context.Context) (object, error)) (object, error) {
	if _, err := hex.DecodeString(id); err != nil || id != "" && len(id) != 32 {
		return nil, errors.New("a triggerId has 32 hex digits")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	t := &trigger{job: job.ID(), id: cmp.Or(id, randomHex(16))}
	t.seen, t.see = context.WithCancel(context.Background())
	if m.findTrigger(t.job, t.id) != nil {
		return object{"request-id": t.id}, nil
	}
	if err := checkRunning(job); err != nil {
		return nil, err
	}
	if len(m.triggers) == keptTriggers {
		oldest := slices.IndexFunc(m.triggers, func(t *trigger) bool { return t.outcome != nil })
		if oldest < 0 {
			return nil, failf(http.StatusTooManyRequests, "%d operations are in progress; wait for them", keptTriggers)
		}
		m.triggers = slices.Delete(m.triggers, oldest, oldest+1)
	}
	m.triggers = append(m.triggers, t)
	go func() {
		var outcome object
		if err := flow.Guard(func() (err error) {
			outcome, err = operation(context.Background())
			return err
		}); err != nil {
			outcome = object{"failure-cause": object{"class": "error", "stack-trace": Mask(err.Error())}}
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		t.outcome = outcome
	}()
	return object{"request-id": t.id}, nil
}

func (m *Monitor) findTrigger(job, id string) *trigger {
	if i := slices.IndexFunc(m.triggers, func(t *trigger) bool { return t.job == job && t.id == id }); i >= 0 {
		return m.triggers[i]
	}
	return nil
}

func (m *Monitor) triggerStatus(r *http.Request) (object, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch t := m.findTrigger(r.PathValue("job"), r.PathValue("trigger")); {
	case t == nil:
		return nil, failf(http.StatusNotFound, "the job has no operation %s", r.PathValue("trigger"))
	case t.outcome == nil:
		return object{"status": object{"id": "IN_PROGRESS"}, "operation": nil}, nil
	default:
		t.see()
		return object{"status": object{"id": "COMPLETED"}, "operation": t.outcome}, nil
	}
}

// Settle waits until clients have fetched the outcomes of the savepoints and stops that they asked for, or
// until ctx is done. A program that ends with its job calls it, with a short timeout, before it stops serving.
func (m *Monitor) Settle(ctx context.Context) {
	m.mu.Lock()
	triggers := slices.Clone(m.triggers)
	m.mu.Unlock()
	for _, t := range triggers {
		select {
		case <-t.seen.Done():
		case <-ctx.Done():
		}
	}
}
