package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/optimizer"
	"github.com/millrace/millrace/metric"
)

// Status is a job at one moment. Its counts are those of the current attempt. Event and processing times are
// milliseconds since 1970: a watermark is math.MinInt64 before the first, and math.MaxInt64 at the end of input.
// Rates and loads are those of the last few seconds, and 0 unless the job is running.
type Status struct {
	ID, Name    string
	Time        time.Time
	State       State
	Transitions []Transition
	Streaming   bool
	// Slots is the greatest parallelism of its operators.
	Slots int
	// Failures are the latest, of FailureCount in all.
	Failures     []Failure
	FailureCount int
	// MemoryUsed is of the whole budget, which other jobs may share.
	MemoryUsed, MemoryLimit int64

	// Operators are those of the optimized plan, each after its inputs.
	Operators   []OperatorStatus
	Chains      []ChainStatus
	Checkpoints CheckpointsStatus
	// Workers are those of the job's cluster, if it has one. The counts of the others are a second or more old.
	Workers []WorkerStatus

	graph *jobGraph
}

// OperatorStatus is one operator's part of a [Status].
type OperatorStatus struct {
	ID     int    // its number in the optimized plan
	Kind   string // such as Source, Map or HashJoin
	Name   string // the user's, if any
	Detail string // as plans show it
	// StateID names its state in checkpoints, if it has any. Keyed is set if some of that is keyed.
	StateID  string
	Keyed    bool
	Inputs   []InputStatus
	Subtasks []SubtaskStatus
	// Splits are a source's that have watermarks and have not ended.
	Splits []SplitStatus
	// HotKey is set if one key has an eighth or more of an input's recent rows, by a sample.
	HotKey *HotKeyStatus
}

// HotKeyStatus is a key, its share of the rows from 0 to 1, and the subtask that gets them.
type HotKeyStatus struct {
	Key     string
	Share   float64
	Subtask int
}

// InputStatus is an edge into an operator.
type InputStatus struct {
	From int    // the id of an operator
	Ship string // how rows are dealt out, as plans show it
}

// SubtaskStatus is one subtask's counts for one operator.
type SubtaskStatus struct {
	RowsIn, RowsOut int64
	// RowsInRate and RowsOutRate are per second.
	RowsInRate, RowsOutRate float64
	// BytesIn and BytesOut are the size of those rows in memory, estimated from a sample where it varies.
	BytesIn, BytesOut int64
	// BytesReceived and BytesSent count what goes through exchanges, from and to other tasks.
	BytesReceived, BytesSent int64
	BadRows, LateRows        int64
	// LastLate is the time of the latest late row.
	LastLate int64
	// Watermark is that of its input. NextFiring is the one that its earliest window or timer waits for, or 0.
	Watermark, NextFiring int64
	// NextClockFiring is the processing time that its earliest window or timer waits for, or 0.
	NextClockFiring int64
	// Lag is how far the watermark is behind the clock, or 0 without one.
	Lag time.Duration
	// Memory is what it holds now, beside its keyed state and any table that all subtasks share.
	Memory int64
	// Time is spent in the operator itself.
	Time                     time.Duration
	PeakMemory, Spilled      int64
	StateEntries             int64
	StateMemory, StateOnDisk int64
	// Trouble is what a connector is retrying, if anything.
	Trouble string
	// Metrics are the program's own.
	Metrics []metric.Reading
}

// SplitStatus is how far a split has come.
type SplitStatus struct {
	Name      string
	Watermark int64
	Idle      bool
	// Silent is how long it has had no rows when asked.
	Silent time.Duration
}

// ChainStatus is a group of operators that share their tasks.
type ChainStatus struct {
	ID        int
	Operators []int        // their ids
	Tasks     []TaskStatus // by subtask
}

// TaskStatus is how long a task has waited for input, waited for the tasks that it feeds, and worked.
type TaskStatus struct {
	Idle, Backpressured, Busy time.Duration
	// IdleLoad, BackpressuredLoad and BusyLoad are recent shares of its time, from 0 to 1.
	IdleLoad, BackpressuredLoad, BusyLoad float64
	// Operator is the id of the one whose code it runs or last ran, or 0.
	Operator int
}

// CheckpointsStatus is a job's checkpoints.
type CheckpointsStatus struct {
	Completed, Failed, Restores int
	// History has the latest, oldest first.
	History  []CheckpointStatus
	Restored *CheckpointStatus
	// Awaited names the tasks for which a checkpoint in progress is waiting, from upstream to downstream.
	Awaited []string
	// Trouble is what the storage of checkpoints or of a savepoint is retrying, if anything.
	Trouble string
}

// Status returns the job's state and counts. It is cheap, and never waits for the job.
func (j *Job) Status() Status {
	s, _ := j.observe()
	return s
}

// observe returns the status and, if the job is running, what came before it.
func (j *Job) observe() (Status, *past) {
	j.mu.Lock()
	h, a, graph := &j.history, j.current, j.graphOf(j.current)
	var before *past
	if a != nil {
		before = a.past
	}
	s := Status{
		ID: j.id, Name: j.settings.name, Time: time.Now(), Streaming: j.graph.Streaming, Slots: graph.slots, graph: graph,
		State: j.transitions[len(j.transitions)-1].State, Transitions: slices.Clone(j.transitions),
		Failures: slices.Clone(h.failures), FailureCount: h.failureCount,
		MemoryUsed: j.settings.budget.Used(), MemoryLimit: j.settings.budget.Limit(),
		Checkpoints: CheckpointsStatus{Completed: h.completed, Failed: h.failed, Restores: h.restores, History: slices.Clone(h.checkpoints), Restored: h.restored},
	}
	j.mu.Unlock()
	s.Checkpoints.Trouble = j.storage.String()

	for _, step := range graph.Steps {
		s.Operators = append(s.Operators, operatorStatus(a, step))
	}
	for _, v := range graph.chains {
		chain := ChainStatus{ID: v.id, Tasks: make([]TaskStatus, v.head().Parallelism)}
		for _, step := range v.steps {
			chain.Operators = append(chain.Operators, step.ID)
		}
		for i := 0; a != nil && i < len(chain.Tasks); i++ {
			chain.Tasks[i] = taskStatus(a, v, i, s.ranUntil())
		}
		s.Chains = append(s.Chains, chain)
	}
	if a != nil && a.stream != nil && s.State == Running {
		s.Checkpoints.Awaited = a.stream.group.Load().Awaited()
		// A checkpoint may have begun meanwhile, and the one before must not seem to be waiting.
		j.mu.Lock()
		s.Checkpoints.History = slices.Clone(h.checkpoints)
		j.mu.Unlock()
	}
	if j.enrolment != nil {
		s.addWorkers(j.enrolment, a)
	}
	if before == nil {
		return s, nil
	}
	if s.countBusy(before.began); s.State != Running {
		return s, nil
	}
	s.addRates(before.atLeast(rateSpan, s.Time))
	return s, before
}

func taskStatus(a *attempt, v *vertex, subtask int, until time.Time) TaskStatus {
	waits := &a.stats[v.head()].waits[subtask]
	totals := waits.Totals()
	t := TaskStatus{Idle: totals[flow.ForInput], Backpressured: totals[flow.ForCredit]}
	if exited := a.stats[v.head()].exited[subtask].Load(); exited != 0 {
		t.Idle += max(until.Sub(time.Unix(0, exited)), 0)
	}
	if inside := waits.Inside(); inside != nil {
		for _, step := range v.steps {
			if &a.stats[step].subtasks[subtask] == cmp.Or(inside.Sender, inside.Receiver, inside) {
				t.Operator = step.ID
			}
		}
	}
	return t
}

// hottest returns the key with the greatest share of any input.
func hottest(inputs [][]flow.HotKey) (hot *HotKeyStatus) {
	for _, producers := range inputs {
		var total float64
		rows, targets := map[string]float64{}, map[string]int{}
		for i := range producers {
			found := producers[i].Load()
			if total += float64(found.Rows); found.Share > 0 {
				rows[found.Key] += found.Share * float64(found.Rows)
				targets[found.Key] = found.Target
			}
		}
		for key, n := range rows {
			if share := n / total; share >= 1.0/8 && (hot == nil || share > hot.Share) {
				hot = &HotKeyStatus{key, share, targets[key]}
			}
		}
	}
	return hot
}

// operatorStatus takes a nil attempt for a job that has not begun.
func operatorStatus(a *attempt, step *optimizer.Step) OperatorStatus {
	view := describeStep(step)
	o := OperatorStatus{
		ID: step.ID, Kind: view.Kind, Name: step.Name, Detail: view.Detail, StateID: step.StateID, Keyed: step.Keyed,
		Subtasks: unstarted(step.Parallelism),
	}
	for _, e := range view.Inputs {
		o.Inputs = append(o.Inputs, InputStatus{e.From, e.Ship})
	}
	if a == nil {
		return o
	}
	for i := range o.Subtasks {
		o.Subtasks[i] = subtaskStatus(&a.stats[step].subtasks[i], a.shared.Clock.Now())
	}
	o.HotKey = hottest(a.stats[step].hot)
	if a.stream != nil {
		a.stream.complete(&o, step, a.shared.Clock.Now())
	}
	return o
}

func unstarted(subtasks int) []SubtaskStatus {
	return slices.Repeat([]SubtaskStatus{{Watermark: flow.MinTime}}, subtasks)
}

func isTime(watermark int64) bool { return watermark != flow.MinTime && watermark != flow.MaxTime }

func subtaskStatus(m *flow.Metrics, now int64) SubtaskStatus {
	s := SubtaskStatus{
		RowsIn: m.RowsIn.Load(), RowsOut: m.RowsOut.Load(), BytesIn: m.BytesIn.Load(), BytesOut: m.BytesOut.Load(),
		BytesReceived: m.BytesReceived.Load(), BytesSent: m.BytesSent.Load(), BadRows: m.BadRows.Load(),
		LateRows: m.LateRows.Load(), LastLate: m.LastLate.Load(),
		Watermark: m.Watermark.Load(), NextFiring: m.NextFiring.Load(), NextClockFiring: m.NextClockFiring.Load(),
		Time: time.Duration(m.BusyNanos.Load()), PeakMemory: m.PeakBytes.Load(), Spilled: m.SpilledBytes.Load(),
		Memory: m.Memory.Load().UsedWithChildren(), Metrics: m.User.Read(),
	}
	if isTime(s.Watermark) {
		s.Lag = time.UnixMilli(now).Sub(time.UnixMilli(s.Watermark))
	}
	if trouble := m.Trouble.Load(); trouble != nil {
		s.Trouble = *trouble
	}
	return s
}

// complete adds what sources and backends know.
func (s *streamAttempt) complete(o *OperatorStatus, step *optimizer.Step, now int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range o.Subtasks {
		if backend := s.backends[subtaskOf{step, i}]; backend != nil {
			stats, subtask := backend.Stats(), &o.Subtasks[i]
			subtask.StateEntries, subtask.StateMemory, subtask.StateOnDisk = stats.Entries, stats.MemoryBytes, stats.DiskBytes
		}
	}
	if source := s.sources[step]; source != nil {
		for _, split := range source.Splits() {
			status := SplitStatus{Name: split.Name, Watermark: split.Watermark, Idle: split.Idle}
			if split.Waiting != 0 {
				status.Silent = time.Duration(now-split.Waiting) * time.Millisecond
			}
			o.Splits = append(o.Splits, status)
		}
	}
}
