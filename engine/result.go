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

	// Stopped is set if [Job.Stop] ended the job before its input did.
	Stopped bool
	// Restored is the number of the checkpoint or savepoint that the job started from, or 0.
	Restored int64
	// AlreadyFinished is set if that checkpoint was of a job that had finished, so that nothing was run.
	AlreadyFinished bool

	description  *description
	accumulators *flow.Accumulators
}

// OperatorStats are one operator's counts, summed over its subtasks and supersteps.
type OperatorStats struct {
	ID          int    // its number in the optimized plan
	Kind        string // such as Source, Map or HashJoin
	Name        string // the user's, if any
	Parallelism int

	RowsIn  int64
	RowsOut int64
	// BadRows counts malformed records that a source skipped or kept with NULLs.
	BadRows int64
	// LateRows counts rows that came behind the watermark, and were dropped or sent to a side output.
	LateRows int64
	// Time is spent in the operator itself, which includes waiting for a second input.
	Time time.Duration
	// PeakMemory adds up each subtask's peak, in bytes.
	PeakMemory int64
	// Spilled is the bytes written to spill files, before compression.
	Spilled int64

	// Supersteps is how often an iteration ran. Converged is false if it was stopped by its limit.
	Supersteps int
	Converged  bool
}

func newResult(a *attempt, d *description, duration time.Duration) *Result {
	r := &Result{Duration: duration, description: d, accumulators: &a.shared.Accumulators}
	for i, step := range a.Steps {
		stats := a.stats[step]
		total := OperatorStats{
			ID: step.ID, Kind: d.Optimized[i].Kind, Name: step.Name, Parallelism: step.Parallelism,
			Supersteps: stats.supersteps, Converged: stats.converged,
		}
		for i := range stats.subtasks {
			m := &stats.subtasks[i]
			total.RowsIn += m.RowsIn.Load()
			total.RowsOut += m.RowsOut.Load()
			total.BadRows += m.BadRows.Load()
			total.LateRows += m.LateRows.Load()
			total.Time += time.Duration(m.BusyNanos.Load())
			total.PeakMemory += m.PeakBytes.Load()
			total.Spilled += m.SpilledBytes.Load()
		}
		r.Operators = append(r.Operators, total)
		d.Optimized[i].Stats = (*statsView)(&total)
	}
	return r
}

// Explain is [Env.Explain] with each operator's rows, time, memory and spill.
func (r *Result) Explain(format PlanFormat) (string, error) { return r.description.render(format) }

// Accumulated returns the total of the accumulator with that name, and whether
// any subtask added to one of that name and type.
func Accumulated[T any](r *Result, name string) (T, bool) { return flow.Total[T](r.accumulators, name) }
