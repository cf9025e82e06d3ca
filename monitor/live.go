package monitor

import (
	"math"
	"net/http"
	"slices"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/bridge"
	"github.com/millrace/millrace/metric"
)

// The replies in this file, but for the diagnosis, serve the dashboard and the command, and may change with them.

func findingsOf(job *engine.Job) []object {
	return each(job.Diagnose(), func(f engine.Finding) object {
		return object{"cause": f.Cause, "operator": f.Operator, "problem": Mask(f.Problem), "remedy": f.Remedy}
	})
}

func diagnosis(_ *http.Request, job *engine.Job) (object, error) {
	return object{"state": job.State(), "findings": findingsOf(job)}, nil
}

func hasWatermark(s engine.SubtaskStatus) bool {
	return s.Watermark != math.MinInt64 && s.Watermark != math.MaxInt64
}

// totals are the sums of a job's sources and sinks.
type totals struct {
	read, written, late int64
	readRate, writeRate float64
}

func totalsOf(s *engine.Status) (t totals) {
	for _, o := range s.Operators {
		for _, subtask := range o.Subtasks {
			if t.late += subtask.LateRows; len(o.Inputs) == 0 || o.Kind == "Source" {
				t.read, t.readRate = t.read+subtask.RowsOut, t.readRate+subtask.RowsOutRate
			} else if o.Kind == "Sink" {
				t.written, t.writeRate = t.written+subtask.RowsIn, t.writeRate+subtask.RowsInRate
			}
		}
	}
	return t
}

func headline(job *engine.Job, s *engine.Status) object {
	t := totalsOf(s)
	return timed(s, object{
		"id": s.ID, "name": s.Name, "state": s.State, "streaming": s.Streaming, "slots": s.Slots, "failures": s.FailureCount, "findings": findingsOf(job),
		"read": t.read, "written": t.written, "late": t.late, "readRate": t.readRate, "writeRate": t.writeRate,
	})
}

func (m *Monitor) liveJobs(*http.Request) (object, error) {
	var statuses []engine.Status
	jobs, ended := []object{}, []object{}
	for _, job := range slices.Backward(m.watched()) {
		s := statusOf(job)
		if statuses = append(statuses, s); s.State.Ended() {
			ended = append(ended, headline(job, &s))
		} else {
			jobs = append(jobs, headline(job, &s))
		}
	}
	return object{
		"jobs": append(jobs, ended...), "sql": m.config.SQL != nil, "savepointDir": Mask(m.config.SavepointDir),
		"workers": each(m.workers(statuses), func(w worker) object {
			return object{"id": w.ID, "address": w.Address, "slots": w.Slots, "freeSlots": w.FreeSlots, "cpus": w.CPUs, "memoryLimit": w.MemoryLimit, "memoryUsed": w.MemoryUsed}
		}),
	}, nil
}

func liveJob(_ *http.Request, job *engine.Job) (object, error) {
	s := statusOf(job)
	view := headline(job, &s)
	view["chains"], view["checkpoints"], view["errors"] = each(verticesOf(&s), vertex.live), checkpoints(&s), exceptions(&s)["exceptionHistory"]
	view["trend"] = each(bridge.Trend(job), func(p bridge.TrendPoint) object {
		return object{"time": p.Time.UnixMilli(), "read": p.ReadRate, "written": p.WriteRate, "lag": p.Lag.Milliseconds(), "memory": p.Memory, "disk": p.StateOnDisk}
	})
	return view, nil
}

func (v vertex) live() object {
	return object{
		"id": v.ID, "operators": each(v.operators, liveOperator),
		"inputs": each(v.edges(), func(e edge) object { return object{"chain": e.chain, "operator": e.From, "ship": e.Ship} }),
		"tasks": each(v.Tasks, func(t engine.TaskStatus) object {
			return object{"busy": t.BusyLoad, "backpressured": t.BackpressuredLoad, "idle": t.IdleLoad}
		}),
	}
}

func liveOperator(o engine.OperatorStatus) object {
	view := object{"id": o.ID, "kind": o.Kind, "name": o.Name, "detail": o.Detail, "hotKey": nil, "subtasks": each(o.Subtasks, func(s engine.SubtaskStatus) object {
		view := object{
			"rowsIn": s.RowsIn, "rowsOut": s.RowsOut, "bytesIn": s.BytesIn, "bytesOut": s.BytesOut,
			"inRate": s.RowsInRate, "outRate": s.RowsOutRate, "late": s.LateRows, "watermark": nil,
			"memory": s.Memory + s.StateMemory, "spilled": s.Spilled + s.StateOnDisk, "entries": s.StateEntries,
			"metrics": each(s.Metrics, func(r metric.Reading) object {
				return object{"name": r.Name, "kind": r.Kind, "count": r.Count, "value": finite(r.Value)}
			}),
		}
		if hasWatermark(s) {
			view["watermark"] = s.Watermark
		}
		return view
	})}
	if hot := o.HotKey; hot != nil {
		view["hotKey"] = object{"key": Mask(hot.Key), "share": hot.Share, "subtask": hot.Subtask}
	}
	return view
}
