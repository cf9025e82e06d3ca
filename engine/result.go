package engine

import (
	"time"

	"github.com/millrace/millrace/internal/flow"
)

// Result describes a job that succeeded.
type Result struct {
	Duration time.Duration
	// Operators are those of the optimized plan, each after its inputs.
	Operators []OperatorStats

	description  *description
	accumulators *flow.Accumulators
}

// OperatorStats are one operator's counts, summed over its subtasks and supersteps.
type OperatorStats struct {
	ID          int    `json:"-"` // its number in the optimized plan
	Kind        string `json:"-"` // such as Source, Map or HashJoin
	Name        string `json:"-"` // the user's, if any
	Parallelism int    `json:"-"`

	RowsIn  int64 `json:"rowsIn"`
	RowsOut int64 `json:"rowsOut"`
	// BadRows counts malformed records that a source skipped or kept with NULLs.
	BadRows int64 `json:"badRows"`
	// Time is spent in the operator itself, which includes waiting for a second input.
	Time time.Duration `json:"nanoseconds"`
	// PeakMemory adds up each subtask's peak, in bytes.
	PeakMemory int64 `json:"peakMemory"`
	// Spilled is the bytes written to spill files, before compression.
	Spilled int64 `json:"spilled"`

	// Supersteps is how often an iteration ran. Converged is false if it was stopped by its limit.
	Supersteps int  `json:"supersteps,omitempty"`
	Converged  bool `json:"converged,omitempty"`
}

func newResult(j *job, d *description, duration time.Duration) *Result {
	r := &Result{Duration: duration, description: d, accumulators: &j.shared.Accumulators}
	for i, step := range j.Steps {
		stats := j.stats[step]
		total := OperatorStats{
			ID: step.ID, Kind: d.Optimized[i].Kind, Name: step.Name, Parallelism: step.Parallelism,
			Supersteps: stats.supersteps, Converged: stats.converged,
		}
		for i := range stats.subtasks {
			m := &stats.subtasks[i]
			total.RowsIn += m.RowsIn.Load()
			total.RowsOut += m.RowsOut.Load()
			total.BadRows += m.BadRows.Load()
			total.Time += time.Duration(m.BusyNanos.Load())
			total.PeakMemory += m.PeakBytes.Load()
			total.Spilled += m.SpilledBytes.Load()
		}
		r.Operators = append(r.Operators, total)
		d.Optimized[i].Stats = &total
	}
	return r
}

// Explain is [Env.Explain] with each operator's rows, time, memory and spill.
func (r *Result) Explain(format Format) (string, error) { return r.description.render(format) }

// Accumulated returns the total of the accumulator with that name, and whether
// any subtask added to one of that name and type.
func Accumulated[T any](r *Result, name string) (T, bool) { return flow.Total[T](r.accumulators, name) }
