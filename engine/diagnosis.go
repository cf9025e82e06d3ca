package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/memory"
)

// Cause is a kind of [Finding]. Later releases may add more.
type Cause string

// The causes.
const (
	NotRunning       Cause = "not-running"       // the job has failed, is restarting or has yet to start
	ConnectorTrouble Cause = "connector-trouble" // a source, a sink or the checkpoint storage is retrying
	HeldWatermark    Cause = "held-watermark"    // one split holds the watermark back
	WaitingWindow    Cause = "waiting-window"    // a window or timer waits for a watermark, or a time of the clock, that has not come
	LateRows         Cause = "late-rows"         // an operator drops rows that are behind the watermark
	BadRows          Cause = "bad-rows"          // a source passes over malformed records
	Bottleneck       Cause = "bottleneck"        // an operator has no time to spare
	HotKey           Cause = "hot-key"           // one key keeps one subtask busy
	GrowingState     Cause = "growing-state"     // state grows, and has never shrunk
	StuckCheckpoint  Cause = "stuck-checkpoint"  // a checkpoint or its commit takes long
	NoOutput         Cause = "no-output"         // rows come, and all end at one operator
)

// Finding is a reason for a job to be silent or slow. Its wording may change between releases.
type Finding struct {
	Cause Cause
	// Operator is the id of the one at fault, or 0.
	Operator int
	// Problem says what is happening, and Remedy what to do, both in sentences.
	Problem, Remedy string
}

// String returns the problem and then the remedy.
func (f Finding) String() string { return f.Problem + " " + f.Remedy }

// How long something must last to be reported.
const (
	slowSpan  = 4 * time.Second
	stallSpan = 10 * time.Second
)

// Diagnose says why the job is silent or slow, from its last minute. A healthy job has no findings: that includes one that
// has no input and nothing pending, and one that reads bounded input as fast as it can. It is cheap, and never waits for the job.
func (j *Job) Diagnose() []Finding {
	s, before := j.observe()
	d := &diagnosis{Status: s, past: before, clock: j.settings.hooks.Clock.Now(), unbounded: unboundedSource(j.graph.Plan) != nil}
	d.checkState()
	d.checkStorage()
	if d.checkRows(); before == nil {
		return d.findings
	}
	d.checkConnectors()
	d.checkCheckpoint()
	d.checkLoad()
	if d.unbounded {
		d.checkTime()
		d.checkOutput()
		d.checkGrowth()
	}
	return d.findings
}

// diagnosis is one examination. The operators of the status, of each sample and of the graph are in one order.
type diagnosis struct {
	Status
	past      *past // nil unless the job is running
	clock     int64
	unbounded bool
	findings  []Finding
}

func (d *diagnosis) report(cause Cause, operator int, remedy, problem string, args ...any) {
	d.findings = append(d.findings, Finding{cause, operator, fmt.Sprintf(problem, args...), remedy})
}

func (d *diagnosis) found(causes ...Cause) bool {
	return slices.ContainsFunc(d.findings, func(f Finding) bool { return slices.Contains(causes, f.Cause) })
}

// ago returns the sample of about that age, and whether the attempt is as old.
func (d *diagnosis) ago(age time.Duration) (sample, bool) {
	s := d.past.atLeast(age, d.Time)
	return s, d.Time.Sub(s.time) >= age
}

func (d *diagnosis) index(id int) int {
	return slices.IndexFunc(d.Operators, func(o OperatorStatus) bool { return o.ID == id })
}

func (d *diagnosis) name(k int) string { return label(d.graph.Steps[k]) }

func (d *diagnosis) checkState() {
	var last Failure
	if n := len(d.Failures); n > 0 {
		last = d.Failures[n-1]
	}
	switch waited := d.Time.Sub(d.Transitions[0].Time); {
	case d.State == Failed:
		d.report(NotRunning, 0, "Remove the cause, and start the job again.", "The job has failed: %v.", last.Err)
	case d.State == Restarting:
		d.report(NotRunning, 0, "It goes on from its last checkpoint, so a row that causes this will cause it again.",
			"The job is restarting after failure number %d: %v.", d.FailureCount, last.Err)
	case d.State == Created && waited >= slowSpan:
		d.report(NotRunning, 0, "Check that its sources and sinks can be reached, and that other jobs leave it memory.",
			"The job has not started in %s: it waits for memory, opens its connectors or loads its state.", rounded(waited))
	}
}

func (d *diagnosis) checkConnectors() {
	for k, o := range d.Operators {
		if i := slices.IndexFunc(o.Subtasks, func(s SubtaskStatus) bool { return s.Trouble != "" }); i >= 0 {
			d.report(ConnectorTrouble, o.ID, "Check the system that it connects to; it goes on trying.", "%s is in trouble: %s.", d.name(k), o.Subtasks[i].Trouble)
		}
	}
}

// checkRows reports the rows that were lost in the last minute or, once the job has ended, at all.
func (d *diagnosis) checkRows() {
	for k := range d.Operators {
		o := &d.Operators[k]
		recent := func(of func(*SubtaskStatus) int64) bool {
			if d.past == nil {
				return total(o, of) > 0
			}
			return total(o, of) > total(&d.past.samples[0].operators[k], of)
		}
		if bad := func(s *SubtaskStatus) int64 { return s.BadRows }; recent(bad) {
			d.report(BadRows, o.ID, "Check the format and the columns' types; without the option to ignore parse errors, the job names the first one.",
				"%s has skipped, or read with NULLs, malformed records: %d so far.", d.name(k), total(o, bad))
		}
		d.checkLate(k, recent(lateCount))
	}
}

func hasFiring(s SubtaskStatus) bool { return s.NextFiring != 0 || s.NextClockFiring != 0 }

// checkGrowth reports state that has never shrunk, and grew through all the last minute without levelling off.
func (d *diagnosis) checkGrowth() {
	first, old := d.ago(pastSpan)
	middle, _ := d.ago(pastSpan / 2)
	for k := range d.Operators {
		o := &d.Operators[k]
		growth := func(of func(*SubtaskStatus) int64) int64 {
			from, half, now := total(&first.operators[k], of), total(&middle.operators[k], of), total(o, of)
			if half <= from || 4*(now-half) < 3*(half-from) {
				return 0
			}
			return now - from
		}
		// What waits for a window or timer is likely to go with it.
		if !old || slices.Contains(d.past.shrank, o.ID) || slices.ContainsFunc(o.Subtasks, hasFiring) {
			continue
		}
		const leastEntries, leastBytes = 100, 16 << 20
		bytes := func(s *SubtaskStatus) int64 { return s.StateMemory + s.StateOnDisk }
		if growth(stateEntries) >= leastEntries || growth(bytes) >= leastBytes {
			d.report(GrowingState, o.ID,
				"If keys do not recur, give the state a time to live ('table.exec.state.ttl' in SQL), or bound it with a window or an interval.",
				"The state of %s only grows: it went from %d to %d entries in the last minute, takes %s, and has never shrunk.",
				d.name(k), total(&first.operators[k], stateEntries), total(o, stateEntries), memory.FormatSize(total(o, bytes)))
		}
	}
}

func (d *diagnosis) checkCheckpoint() {
	history, awaited := d.Checkpoints.History, d.Checkpoints.Awaited
	if len(history) == 0 {
		return
	}
	last, doing := history[len(history)-1], "take its snapshot"
	if last.Completed {
		doing = "commit its output"
	}
	waited := d.Time.Sub(last.Started) - last.Duration
	if last.Err != nil || waited < stallSpan || last.Completed && len(awaited) == 0 {
		return
	}
	if len(awaited) == 0 {
		d.report(StuckCheckpoint, 0, "Check the disk or store of the checkpoint folder.",
			"Checkpoint %d has run for %s: all tasks have answered, and it is still being stored.", last.ID, rounded(waited))
		return
	}
	// Tasks that wait for others are awaited too. The one to blame is working.
	where, operator := awaited[0], 0
	for _, chain := range d.Chains {
		for i, task := range chain.Tasks {
			name := fmt.Sprintf("%s (subtask %d)", d.name(d.index(chain.Operators[0])), i)
			if operator == 0 && task.Operator != 0 && task.BusyLoad > 0.5 && slices.Contains(awaited, name) {
				where, operator = fmt.Sprintf("subtask %d, which is busy in %s,", i, d.name(d.index(task.Operator))), task.Operator
			}
		}
	}
	d.report(StuckCheckpoint, operator, "Output that is committed with checkpoints waits too, and the job fails at the timeout. Unblock that operator, or speed it up.",
		"Checkpoint %d has waited %s for %s to %s.", last.ID, rounded(waited), where, doing)
}

func rounded(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < 2*day:
		return d.Round(time.Second).String()
	}
	return fmt.Sprintf("%d days", d/day)
}
