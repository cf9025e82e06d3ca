package monitor

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/metric"
)

// measure is one value of one series, for any reporter. A name that ends in _total is a counter's.
type measure struct {
	name, help string
	labels     []label
	value      float64
	histogram  *metric.Reading
}

type label struct{ name, value string }

func (m measure) isCounter() bool { return strings.HasSuffix(m.name, "_total") }

// scope collects the measures that share some labels.
type scope struct {
	labels   []label
	measures *[]measure
}

func (s scope) with(name, value string) scope {
	return scope{append(slices.Clip(s.labels), label{name, strings.ToValidUTF8(value, "?")}), s.measures}
}

func add[T int | int64 | float64](s scope, name string, value T, help string) {
	*s.measures = append(*s.measures, measure{name: name, help: help, labels: s.labels, value: float64(value)})
}

func (m *Monitor) measures() iter.Seq[measure] {
	return func(yield func(measure) bool) {
		for _, job := range m.watched() {
			for _, one := range measuresOf(job) {
				if !yield(one) {
					return
				}
			}
		}
	}
}

// measuresOf gives only the job's own measures once it has ended.
func measuresOf(job *engine.Job) (measures []measure) {
	s := statusOf(job)
	in := scope{measures: &measures}.with("job_id", s.ID).with("job_name", s.Name)
	add(in.with("state", string(s.State)), "job_state", 1, "1 for the state that the job is in.")
	add(in, "job_start_time_seconds", float64(s.Transitions[0].Time.UnixMilli())/1e3, "When the job was created.")
	add(in, "job_failures_total", s.FailureCount, "Failures that ended an attempt of the job.")
	if measureCheckpoints(in, s.Checkpoints); s.State.Ended() {
		return measures
	}
	add(in, "budget_used_bytes", s.MemoryUsed, "Memory in use of the job's budget, which other jobs may share.")
	add(in, "budget_limit_bytes", s.MemoryLimit, "The job's memory budget.")
	causes := map[engine.Cause]int{}
	for _, finding := range job.Diagnose() {
		causes[finding.Cause]++
	}
	for cause, n := range causes {
		add(in.with("cause", string(cause)), "job_findings", n, "Findings of the diagnosis.")
	}
	for _, v := range verticesOf(&s) {
		for i, t := range v.Tasks {
			task := in.with("chain", strconv.Itoa(v.ID)).with("subtask", strconv.Itoa(i))
			add(task, "task_busy_seconds_total", t.Busy.Seconds(), "Time that the task has worked.")
			add(task, "task_idle_seconds_total", t.Idle.Seconds(), "Time that the task has waited for input.")
			add(task, "task_backpressured_seconds_total", t.Backpressured.Seconds(), "Time that the task has waited for those that it feeds.")
			for _, o := range v.operators {
				measureSubtask(task.with("operator_id", strconv.Itoa(o.ID)).with("operator", titleOf(o)), o.Subtasks[i], o.Keyed)
			}
		}
	}
	return measures
}

func measureCheckpoints(in scope, c engine.CheckpointsStatus) {
	add(in, "checkpoints_completed_total", c.Completed, "Checkpoints and savepoints that were stored.")
	add(in, "checkpoints_failed_total", c.Failed, "Checkpoints and savepoints that failed.")
	for _, last := range slices.Backward(c.History) {
		if last.Completed {
			add(in, "last_checkpoint_time_seconds", float64(last.Started.UnixMilli())/1e3, "When the last completed checkpoint began.")
			add(in, "last_checkpoint_duration_seconds", last.Duration.Seconds(), "Its time until it was stored.")
			add(in, "last_checkpoint_alignment_seconds", last.Alignment.Seconds(), "The longest that a task waited for its barriers.")
			add(in, "last_checkpoint_sync_seconds", last.Sync.Seconds(), "The longest that a task paused for its snapshot.")
			add(in, "last_checkpoint_size_bytes", last.Bytes, "Its whole size.")
			add(in, "last_checkpoint_new_bytes", last.NewBytes, "What it does not share with the one before.")
			return
		}
	}
}

func measureSubtask(in scope, s engine.SubtaskStatus, keyed bool) {
	add(in, "rows_in_total", s.RowsIn, "Rows that the operator was given.")
	add(in, "rows_out_total", s.RowsOut, "Rows that the operator emitted.")
	add(in, "in_bytes_total", s.BytesIn, "Estimated size in memory of the rows that the operator was given.")
	add(in, "out_bytes_total", s.BytesOut, "Estimated size in memory of the rows that the operator emitted.")
	add(in, "exchange_received_bytes_total", s.BytesReceived, "Bytes received from other tasks.")
	add(in, "exchange_sent_bytes_total", s.BytesSent, "Bytes sent to other tasks.")
	add(in, "late_rows_total", s.LateRows, "Rows that came behind the watermark.")
	add(in, "bad_rows_total", s.BadRows, "Malformed records that were skipped or read with NULLs.")
	add(in, "operator_seconds_total", s.Time.Seconds(), "Time spent in the operator.")
	add(in, "memory_bytes", s.Memory, "Memory that the operator holds, beside its keyed state.")
	add(in, "spilled_bytes_total", s.Spilled, "Bytes written to spill files.")
	if hasWatermark(s) {
		add(in, "watermark_seconds", float64(s.Watermark)/1e3, "The operator's watermark, since 1970.")
		add(in, "watermark_lag_seconds", s.Lag.Seconds(), "How far the watermark is behind the clock.")
	}
	if keyed {
		add(in, "state_entries", s.StateEntries, "Entries of keyed state.")
		add(in, "state_memory_bytes", s.StateMemory, "Keyed state in memory.")
		add(in, "state_disk_bytes", s.StateOnDisk, "Keyed state on disk.")
	}
	for _, r := range s.Metrics {
		switch named := in.with("name", r.Name); r.Kind {
		case metric.KindCounter:
			add(named, "user_total", r.Count, "A counter of the program's own.")
		case metric.KindGauge:
			add(named, "user_value", r.Value, "A gauge of the program's own.")
		case metric.KindMeter:
			add(named, "user_events_total", r.Count, "The events of a meter of the program's own.")
			add(named, "user_event_rate", r.Value, "Its events per second, over the last minute.")
		case metric.KindHistogram:
			*in.measures = append(*in.measures, measure{name: "user_observations", help: "A histogram of the program's own.", labels: named.labels, histogram: &r})
		}
	}
}
