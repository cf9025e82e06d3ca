package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/chain"
	"github.com/millrace/millrace/checkpoint"
	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/optimizer"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/operators/endpoint"
)

// streamAttempt is what an attempt of a streaming job has beyond a batch job's.
type streamAttempt struct {
	origin
	trial bool // the operators only open and restore
	pacer endpoint.Pacer
	group atomic.Pointer[chain.Group]
	over  context.Context // done when the tasks no longer answer
	end   context.CancelFunc

	began, stopping, stopped bool

	mu       sync.Mutex
	sources  map[*optimizer.Step]*endpoint.StreamSource
	backends map[subtaskOf]state.Backend
}

type subtaskOf struct {
	step    *optimizer.Step
	subtask int
}

func (j *Job) newStreamAttempt(from origin) *attempt {
	a := j.newAttempt(j.ctx, j.graph)
	a.beginStream(from)
	return a
}

func (a *attempt) beginStream(from origin) {
	a.stream = &streamAttempt{origin: from, sources: map[*optimizer.Step]*endpoint.StreamSource{}, backends: map[subtaskOf]state.Backend{}}
	a.stream.over, a.stream.end = context.WithCancel(a.ctx)
}

// instantiate returns nil for a step that is the same in a batch job.
func (s *streamAttempt) instantiate(a *attempt, step *optimizer.Step) *instance {
	switch op := step.Op.(type) {
	case optimizer.Source:
		source := endpoint.NewStreamSource(op.Source.Source, connector.Scan{
			Columns: op.Columns, Parallelism: step.Parallelism, Ranges: func() []connector.Range { return op.Ranges },
			Streaming: true, Ordered: op.Ordered, Checkpointed: a.shared.Checkpointed,
		}, &s.pacer, a.place.Here)
		if peers := a.peersOf(step); peers != nil {
			source.ShareWith(peers)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.sources[step] = source
		return &instance{input: source.Input, shared: []io.Closer{source}}
	case optimizer.Sink:
		return each((&endpoint.StreamSink{Committer: a.committers[step], Unbounded: a.write(step, op).Unbounded, Recovered: a.recovered(step, op)}).Operator)
	case plan.Watermarks:
		if source := s.sources[sourceOf(step)]; source != nil {
			return &instance{operator: source.Watermarks(op.Watermarks)}
		}
		return each(func() flow.Operator { return endpoint.NewWatermarks(op.Watermarks) })
	case plan.Stream:
		return &instance{operator: func(int) flow.Operator { return op.New() }, input: func(int) flow.Input { return op.NewInput() }}
	}
	return nil
}

// sourceOf returns the head of a step's chain, unless an operator with state, which may hold rows back, lies between.
func sourceOf(step *optimizer.Step) *optimizer.Step {
	for step.Chained() && step.StateID == "" {
		step = step.Inputs[0].From
	}
	return step
}

// restoredOf returns what the origin holds of a step.
func (s *streamAttempt) restoredOf(step *optimizer.Step) []checkpoint.Subtask {
	if s.manifest != nil {
		if i := slices.IndexFunc(s.manifest.Operators, func(o checkpoint.Operator) bool { return o.ID == step.StateID }); i >= 0 {
			return s.reopened(s.manifest.Operators[i].Subtasks)
		}
	}
	return nil
}

// reopened forgets the last watermark of a job that had finished, after which every new row would be late.
func (s *streamAttempt) reopened(subtasks []checkpoint.Subtask) []checkpoint.Subtask {
	if s.manifest.Finished && !s.own {
		subtasks = slices.Clone(subtasks)
		for i := range subtasks {
			subtasks[i].Watermark = flow.MinTime
		}
	}
	return subtasks
}

func (s *streamAttempt) stateOf(a *attempt, step *optimizer.Step, subtask int) *chain.State {
	st := &chain.State{ID: step.StateID, Restored: s.restoredOf(step)}
	if !step.Keyed {
		return st
	}
	config := state.Config{
		Kind: a.job.settings.backend, Share: a.stateShare(), Subtask: subtask, Parallelism: step.Parallelism,
		Dir: filepath.Join(a.job.workDir(), fmt.Sprintf("state-%d-%d", step.ID, subtask)), Files: s.files, Continues: s.own,
	}
	for _, restored := range st.Restored {
		if restored.Keyed != nil {
			config.Restored = append(config.Restored, *restored.Keyed)
		}
	}
	st.NewBackend = func(account *memory.Account) (state.Backend, error) {
		config.Memory = account
		backend, err := checkpoint.NewBackend(s.over, config)
		if err == nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.backends[subtaskOf{step, subtask}] = backend
		}
		return backend, err
	}
	return st
}

// stateShare divides what batches and channels leave of the budget among the backends.
func (g *jobGraph) stateShare() int64 {
	var backends int64
	for _, step := range g.Steps {
		if step.Keyed {
			backends += int64(g.place.Count(step.Parallelism))
		}
	}
	return g.share * 2 / 3 / backends
}

// coordinate takes checkpoints while the tasks run, and then lets them exit.
func (s *streamAttempt) coordinate(a *attempt) {
	j, group := a.job, s.group.Load()
	if s.trial {
		s.began = group.Opened(a.ctx) == nil
		a.fail(errors.New("the trial is over"))
		return
	}
	if a.part != nil {
		a.part.coordinate(a, group)
		return
	}
	coordinator := s.newCoordinator(a)
	err := flow.Guard(func() error {
		if err := group.Opened(a.ctx); err != nil {
			return err
		}
		s.began = true
		j.enter(Running)
		finished, err := coordinator.Run(a.ctx, group)
		s.stopped = !finished
		return err
	})
	if err != nil {
		j.abandonCheckpoint(err)
		a.fail(err)
		return
	}
	group.Exit()
}

func (s *streamAttempt) newCoordinator(a *attempt) *checkpoint.Coordinator {
	j := a.job
	c := cmp.Or(j.settings.checkpoints, &checkpointSettings{timeout: defaultCheckpoints.timeout})
	return &checkpoint.Coordinator{
		JobID: j.id, JobName: j.settings.name, Folder: j.folderFor, Requests: j.requests,
		Interval: c.interval, MinPause: c.minPause, Timeout: c.timeout,
		Observe: func(progress checkpoint.Progress) error {
			s.stopping = progress.Stopping
			j.noteCheckpoint(progress)
			if hook := j.settings.hooks.Phase; hook != nil {
				return hook(progress.ID, string(progress.Phase))
			}
			return nil
		},
	}
}

// close follows the return of all tasks. It does nothing for a batch job.
func (s *streamAttempt) close(a *attempt) {
	if s == nil {
		return
	}
	defer s.end()
	if group := s.group.Load(); group != nil {
		if err := group.Close(); err != nil {
			a.fail(err)
		}
	}
}

// republish publishes what a job that had finished may have been killed before publishing.
func (a *attempt) republish() error {
	a.forEachSink(func(step *optimizer.Step, sink optimizer.Sink) error {
		var parts [][]byte
		for _, subtask := range a.stream.restoredOf(step) {
			parts = append(parts, subtask.Own)
		}
		return endpoint.Republish(a.ctx, sink.Sink.Sink, a.write(step, sink), parts)
	})
	return a.err
}
