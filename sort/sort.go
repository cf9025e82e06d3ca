// Package sort orders rows, in memory as far as the budget allows and through
// spill files beyond that. Its entry points take the engine's internal types
// and are not for outside use.
//
// Rows are stored once and never move. What is sorted, by radix, is an entry
// for each: one word of its key beside its address. Further words are read only
// for rows that tie, and whole rows are fetched last. When memory is refused,
// the rows become a sorted run on disk, and a loser tree merges the runs.
package sort

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

const noLimit = math.MaxInt64

// Global sorts the input of all subtasks, with no exchange before it. Subtask i
// emits the i-th range of keys, and equal keys are in one range.
type Global struct {
	order   *order
	meeting flow.Rendezvous
	running atomic.Int32 // subtasks that may still read what others hold

	mu       sync.Mutex
	subtasks []*subtask
	// standIns claim the shares of subtasks that have not opened, or an early one would fill them.
	standIns []*memory.Account

	// Set while all subtasks meet, at the end of the input.
	plan     plan
	inMemory *memoryPhase // nil if any subtask spilled
	onDisk   *diskPhase
}

// NewGlobal returns the state that the subtasks of one sort share.
func NewGlobal(s spec.Sort) *Global { return &Global{order: newOrder(s)} }

// Operator returns one subtask's operator, which emits when all have ended.
func (g *Global) Operator() flow.Operator { return &subtask{group: g, limit: noLimit} }

// Close frees memory and files. No subtask may be running.
func (g *Global) Close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	errs := make([]error, len(g.subtasks))
	var closing sync.WaitGroup // the system takes long to drop a large file
	for i, s := range g.subtasks {
		if s != nil {
			closing.Go(func() { errs[i] = s.release() })
		}
	}
	closing.Wait()
	for _, standIn := range g.standIns {
		standIn.Close()
	}
	g.subtasks, g.standIns, g.inMemory, g.onDisk = nil, nil, nil, nil
	return errors.Join(errs...)
}

func (g *Global) join(s *subtask) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.subtasks == nil {
		g.subtasks = make([]*subtask, s.ctx.Parallelism)
		g.running.Store(int32(s.ctx.Parallelism))
		for range s.ctx.Parallelism {
			standIn := s.account.Child(s.ctx.Name)
			standIn.ClaimShare()
			g.standIns = append(g.standIns, standIn)
		}
	}
	g.standIns[s.ctx.Subtask].Close()
	g.subtasks[s.ctx.Subtask] = s
}

// finish emits one subtask's range. The last subtask to succeed frees
// everything, for the operators that follow.
func (g *Global) finish(s *subtask, out sink) error {
	err := g.meeting.Meet(s.ctx, g.choosePhase)
	switch {
	case err != nil:
	case g.inMemory != nil:
		err = g.inMemory.emit(s, out)
	default:
		err = g.onDisk.emit(s, out)
	}
	s.ctx.Metrics.NotePeak(s.account.Peak() + s.ctx.Memory.Peak())
	if (err == nil || errors.Is(err, flow.ErrDone)) && g.running.Add(-1) == 0 {
		if err := g.Close(); err != nil {
			return err
		}
	}
	return err
}

func (g *Global) choosePhase() error {
	all, spilled := newSurvey(g.order), false
	for _, s := range g.subtasks {
		all.merge(s.survey)
		spilled = spilled || len(s.runs) > 0
	}
	if g.plan = all.plan(); spilled {
		g.onDisk = &diskPhase{group: g}
	} else {
		g.inMemory = newMemoryPhase(g)
	}
	return nil
}

// NewPartition returns an operator that sorts the input of one subtask.
func NewPartition(s spec.Sort) flow.Operator { return newLocal(s, noLimit) }

// local is the only subtask of a sort of its own.
type local struct{ subtask }

func newLocal(s spec.Sort, limit int64) *local {
	return &local{subtask{group: NewGlobal(s), limit: limit}}
}

func (l *local) Open(ctx *flow.Context, out flow.Output) error {
	alone := *ctx
	alone.Subtask, alone.Parallelism = 0, 1
	l.blockSize = blockSize(ctx) // the other subtasks still share the budget
	return l.subtask.Open(&alone, out)
}

func (l *local) Close() error { return l.group.Close() }

// emitter returns a sink that pushes rows as batches.
func (s *subtask) emitter() sink {
	layout, batch := s.group.order.layout, &vector.Batch{}
	return func(words []uint64, pages [][]byte) error {
		for len(words) > 0 {
			n, _ := layout.Fit(words[:min(len(words), s.ctx.BatchRows*layout.Stride)], s.ctx.BatchBytes)
			batch.Columns, batch.Len = s.gather(words[:n*layout.Stride], pages), n
			if err := s.out.Push(batch); err != nil {
				return err
			}
			words = words[n*layout.Stride:]
		}
		return nil
	}
}
