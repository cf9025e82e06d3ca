package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/checkpoint"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/keys"
	"github.com/millrace/millrace/internal/objects"
	"github.com/millrace/millrace/internal/optimizer"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// Checkpoint takes a checkpoint now, and returns when its output is committed. A job
// with no checkpoint folder stores nothing, but its rows so far have then reached the sinks.
func (j *Job) Checkpoint(ctx context.Context) error { return j.request(ctx, checkpoint.Request{}, "") }

// Savepoint writes the job's state to an empty folder or address, as a savepoint that
// depends on nothing else. The job goes on, also if that fails.
func (j *Job) Savepoint(ctx context.Context, folder string) error {
	if folder == "" {
		return errors.New("a savepoint needs a folder")
	}
	return j.request(ctx, checkpoint.Request{}, folder)
}

// StopOptions say how [Job.Stop] ends a job.
type StopOptions struct {
	// Savepoint, if set, is the folder for one.
	Savepoint string
	// Drain ends the input first, so that all windows and event-time timers fire. The job then counts as finished.
	Drain bool
	// Leave, on a cluster and without the other two, stops only this worker: the rest go on from that checkpoint.
	// A job that has no checkpoint folder stops on all.
	Leave bool
}

// Stop ends a streaming job at a last checkpoint, commits its output, and waits for its end.
// Open windows stay open, for a later run that resumes.
func (j *Job) Stop(ctx context.Context, options StopOptions) error {
	if j.enrolment != nil && j.graph.Streaming && !j.settings.batchMode && options == (StopOptions{Leave: true}) {
		return j.leave(ctx)
	}
	err := j.request(ctx, checkpoint.Request{Stop: true, Drain: options.Drain}, options.Savepoint)
	if err != nil && (options.Savepoint != "" || !errors.Is(err, errJobEnded)) {
		return err
	}
	select {
	case <-j.done:
		return j.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (j *Job) request(ctx context.Context, request checkpoint.Request, savepoint string) (err error) {
	if !j.graph.Streaming || j.settings.batchMode {
		return errors.New("a batch job has no checkpoints; wait for it, or cancel it")
	}
	if savepoint != "" {
		if request.Savepoint, err = checkpoint.StorageAt(savepoint); err != nil {
			return err
		}
		// A job must not stop for a savepoint that is bound to fail.
		if err := checkpoint.CheckTarget(objects.WithSettings(ctx, objects.SettingsOf(j.ctx)), request.Savepoint); err != nil {
			return err
		}
	}
	answer := make(chan error, 1)
	request.Answer = answer
	select {
	case j.requests <- request:
	case <-j.done:
		return errJobEnded
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// QueryState reads one key's state in a running job, and reports whether the key has any. The operator
// is named by its id or name. Each value of the key is converted to its column's type, so text will do.
// The state may be ahead of the committed output.
func (j *Job) QueryState(ctx context.Context, operator, state string, key ...vector.Value) (vector.Value, bool, error) {
	step, columns, err := j.keyOf(operator, key)
	if err != nil {
		return vector.Value{}, false, err
	}
	group := keys.Group(keys.NewHasher(nil).Hash(columns, nil, 1)[0])
	if len(columns) == 0 {
		group = 0
	}
	for range j.States(ctx) {
		if j.State() != Running {
			continue
		}
		a := j.attempt()
		running := a.Steps[slices.IndexFunc(a.Steps, func(s *optimizer.Step) bool { return s.StateID == step.StateID })]
		subtask := keys.Owner(group, running.Parallelism)
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(a.stream.over, func() { cancel(errors.New("the job is no longer running")) })()
		return a.stream.group.Load().Query(ctx, step.StateID, subtask, state, columns)
	}
	return vector.Value{}, false, cmp.Or(context.Cause(ctx), errJobEnded)
}

// keyOf finds a keyed operator, and makes a key into its columns.
func (j *Job) keyOf(operator string, key []vector.Value) (step *optimizer.Step, columns []*vector.Vector, err error) {
	var known []string
	for _, s := range j.graph.Steps {
		if !s.Keyed {
			continue
		}
		if known = append(known, cmp.Or(s.Name, s.StateID)); s.StateID == operator || s.Name == operator && step == nil {
			step = s
		}
	}
	if step == nil {
		return nil, nil, fmt.Errorf("the job has no keyed operator %q; it has %q", operator, known)
	}
	fields := step.Inputs[0].From.Schema.Select(step.Op.(plan.Stream).Input(0).Keys)
	if len(key) == 1 && len(fields) != 1 && key[0].Type.Kind == vector.Struct {
		key = key[0].Items
	}
	if len(key) != len(fields) {
		return nil, nil, fmt.Errorf("the key of %s is %s, and %d values were given", label(step), fields, len(key))
	}
	for i, value := range key {
		if !value.Type.Equal(fields[i].Type) {
			converted := eval.Fold(eval.Convert(scalar.LiteralOf(value), fields[i].Type, false))
			if converted.Op != scalar.Literal {
				return nil, nil, fmt.Errorf("the key %q is no %s", value, fields[i].Type)
			}
			value = converted.Value
		}
		flat := vector.NewBuilder(nil, fields[i].Type)
		flat.AppendValue(value)
		columns = append(columns, flat.Vector())
	}
	return step, columns, nil
}
