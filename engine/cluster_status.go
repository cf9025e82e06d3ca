package engine

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/spread"
	"github.com/millrace/millrace/metric"
)

// WorkerStatus is a process of a cluster.
type WorkerStatus struct {
	ID, Address string
	Slots       int
	// Active is false for one that waits to be used. Self is set for this process.
	Active, Leader, Self bool
	// MemoryUsed and MemoryLimit are 0 until it has reported them.
	MemoryUsed, MemoryLimit int64
}

// report is one worker's counts: by operator or chain, those of its own subtasks in order.
type report struct {
	Subtasks                [][]SubtaskStatus
	Splits                  [][]SplitStatus
	Tasks                   [][]TaskStatus
	MemoryUsed, MemoryLimit int64
	// Checkpoints is the leader's, with only those that have completed.
	Checkpoints    *CheckpointsStatus
	StorageTrouble string
}

func ownOf[T any](place *spread.Placement, all []T) (here []T) {
	for subtask, item := range all {
		if place.Here(subtask) {
			here = append(here, item)
		}
	}
	return here
}

func (p *part) ownReport(a *attempt) report {
	j := a.job
	r := report{MemoryUsed: j.settings.budget.Used(), MemoryLimit: j.settings.budget.Limit(), StorageTrouble: j.storage.String()}
	for _, step := range a.Steps {
		o := operatorStatus(a, step)
		subtasks := ownOf(a.place, o.Subtasks)
		for i := range subtasks { // JSON has only finite numbers
			subtasks[i].Metrics = slices.DeleteFunc(subtasks[i].Metrics, func(m metric.Reading) bool { return math.IsNaN(m.Value) || math.IsInf(m.Value, 0) })
		}
		r.Subtasks, r.Splits = append(r.Subtasks, subtasks), append(r.Splits, o.Splits)
	}
	for _, v := range a.chains {
		tasks := make([]TaskStatus, v.head().Parallelism)
		for i := range tasks {
			tasks[i] = taskStatus(a, v, i, time.Now())
		}
		r.Tasks = append(r.Tasks, ownOf(a.place, tasks))
	}
	if p.Self == 0 {
		j.mu.Lock()
		defer j.mu.Unlock()
		completed := slices.DeleteFunc(slices.Clone(j.history.checkpoints), func(c CheckpointStatus) bool { return !c.Completed })
		r.Checkpoints = &CheckpointsStatus{Completed: j.history.completed, Failed: j.history.failed, History: completed}
	}
	return r
}

func (p *part) gatherReports(ctx context.Context, a *attempt, name string) error {
	all, err := spread.Gather(ctx, p.Epoch, name, len(p.Workers), p.ownReport(a))
	if err != nil {
		return err
	}
	for _, r := range all {
		if len(r.Subtasks) != len(a.Steps) || len(r.Splits) != len(a.Steps) || len(r.Tasks) != len(a.chains) {
			return spread.Malformed(fmt.Errorf("it reports %d operators of %d", len(r.Subtasks), len(a.Steps)))
		}
	}
	p.reports.Store(&all)
	return nil
}

// shareReports lets each worker show the whole job. A large cluster does it less often.
func (p *part) shareReports(ctx context.Context, a *attempt) (err error) {
	every := max(time.Second, time.Duration(len(p.Workers))*100*time.Millisecond)
	for round := 0; err == nil && pause(ctx, every); round++ {
		err = p.gatherReports(ctx, a, fmt.Sprint("reports/", round))
	}
	return err
}

// fillIn sets the items of other workers' subtasks from their reports.
func fillIn[T any](a *attempt, items []T, of func(*report) []T) {
	reports := a.part.reports.Load()
	if reports == nil {
		return
	}
	taken := make([]int, len(*reports))
	for subtask := range items {
		worker := a.place.Owner(subtask)
		if reported := of(&(*reports)[worker]); worker != a.part.Self && taken[worker] < len(reported) {
			items[subtask] = reported[taken[worker]]
		}
		taken[worker]++
	}
}

// adoptCounts gives the job's result those of other workers' subtasks, once they have ended.
func (p *part) adoptCounts(a *attempt) {
	for k, step := range a.Steps {
		all := make([]SubtaskStatus, step.Parallelism)
		fillIn(a, all, func(r *report) []SubtaskStatus { return r.Subtasks[k] })
		for i, s := range all {
			if m := &a.stats[step].subtasks[i]; !a.place.Here(i) {
				m.RowsIn.Store(s.RowsIn)
				m.RowsOut.Store(s.RowsOut)
				m.BadRows.Store(s.BadRows)
				m.LateRows.Store(s.LateRows)
				m.BusyNanos.Store(int64(s.Time))
				m.PeakBytes.Store(s.PeakMemory)
				m.SpilledBytes.Store(s.Spilled)
			}
		}
	}
}

// addWorkers completes the status of a job on a cluster. The attempt may be nil.
func (s *Status) addWorkers(e *enrolment, a *attempt) {
	var reports []report
	if a != nil && a.part.reports.Load() != nil {
		reports = *a.part.reports.Load()
		s.addReports(a, reports)
	}
	member := e.member.Load()
	if member == nil {
		return
	}
	for _, w := range (*member).Workers() {
		status := WorkerStatus{ID: w.ID, Address: w.Address, Slots: w.Slots, Active: w.Active, Leader: w.Leader, Self: w.Self}
		for k, r := range reports {
			if a.part.Workers[k].ID == w.ID {
				status.MemoryUsed, status.MemoryLimit = r.MemoryUsed, r.MemoryLimit
			}
		}
		if w.Self {
			status.MemoryUsed, status.MemoryLimit = s.MemoryUsed, s.MemoryLimit
		}
		s.Workers = append(s.Workers, status)
	}
}

func (s *Status) addReports(a *attempt, reports []report) {
	for k := range s.Operators {
		o := &s.Operators[k]
		fillIn(a, o.Subtasks, func(r *report) []SubtaskStatus { return r.Subtasks[k] })
		for worker, r := range reports {
			if worker != a.part.Self {
				o.Splits = append(o.Splits, r.Splits[k]...)
			}
		}
	}
	for k := range s.Chains {
		fillIn(a, s.Chains[k].Tasks, func(r *report) []TaskStatus { return r.Tasks[k] })
	}
	for worker, r := range reports {
		if worker != a.part.Self && s.Checkpoints.Trouble == "" {
			s.Checkpoints.Trouble = r.StorageTrouble
		}
	}
	if c := reports[0].Checkpoints; c != nil && a.part.Self > 0 {
		s.Checkpoints.Completed, s.Checkpoints.Failed, s.Checkpoints.History = c.Completed, c.Failed, slices.Clone(c.History)
	}
}
