package monitor

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/millrace/millrace/engine"
)

func checkpoints(s *engine.Status) object {
	c, inProgress := s.Checkpoints, 0
	latest := object{"completed": nil, "savepoint": nil, "failed": nil, "restored": nil}
	history := each(c.History, func(one engine.CheckpointStatus) object { return checkpointView(s, one) })
	var completed []engine.CheckpointStatus
	for i, one := range c.History {
		switch {
		case one.Err != nil:
			latest["failed"] = history[i]
		case !one.Completed:
			inProgress++
		case one.Savepoint:
			latest["savepoint"], completed = history[i], append(completed, one)
		default:
			latest["completed"], completed = history[i], append(completed, one)
		}
	}
	if r := c.Restored; r != nil {
		latest["restored"] = object{"id": r.ID, "restore_timestamp": r.Started.UnixMilli(), "is_savepoint": r.Savepoint, "external_path": r.Address}
	}
	slices.Reverse(history)
	summary := func(of func(engine.CheckpointStatus) int64) object { return summarize(each(completed, of)) }
	return object{
		"counts": object{"restored": c.Restores, "total": c.Completed + c.Failed + inProgress, "in_progress": inProgress, "completed": c.Completed, "failed": c.Failed},
		"latest": latest, "history": history,
		"summary": object{
			"checkpointed_size":   summary(func(c engine.CheckpointStatus) int64 { return c.NewBytes }),
			"state_size":          summary(func(c engine.CheckpointStatus) int64 { return c.Bytes }),
			"end_to_end_duration": summary(func(c engine.CheckpointStatus) int64 { return c.Duration.Milliseconds() }),
			// Barriers are aligned by blocking, so no row is buffered or stored for them.
			"alignment_buffered": summarize(nil), "processed_data": summarize(nil), "persisted_data": summarize(nil),
		},
	}
}

func summarize(values []int64) object {
	if slices.Sort(values); len(values) == 0 {
		values = []int64{0}
	}
	var sum int64
	for _, v := range values {
		sum += v
	}
	summary := object{"min": values[0], "max": values[len(values)-1], "avg": sum / int64(len(values))}
	for name, quantile := range map[string]float64{"p50": 0.5, "p90": 0.9, "p95": 0.95, "p99": 0.99, "p999": 0.999} {
		summary[name] = values[int(math.Ceil(quantile*float64(len(values))))-1]
	}
	return summary
}

func checkpointView(s *engine.Status, c engine.CheckpointStatus) object {
	tasks := 0
	for _, chain := range s.Chains {
		tasks += len(chain.Tasks)
	}
	ended := c.Started.Add(c.Duration).UnixMilli()
	view := object{
		"id": c.ID, "is_savepoint": c.Savepoint, "savepointFormat": nil, "checkpoint_type": "CHECKPOINT", "trigger_timestamp": c.Started.UnixMilli(),
		"latest_ack_timestamp": -1, "checkpointed_size": c.NewBytes, "state_size": c.Bytes, "end_to_end_duration": c.Duration.Milliseconds(),
		"alignment_buffered": 0, "processed_data": 0, "persisted_data": 0, "num_subtasks": tasks, "num_acknowledged_subtasks": 0, "tasks": object{},
		"alignment_duration": c.Alignment.Milliseconds(), "sync_duration": c.Sync.Milliseconds(),
	}
	if c.Savepoint {
		view["savepointFormat"], view["checkpoint_type"] = "NATIVE", "SAVEPOINT"
	}
	switch {
	case c.Completed:
		maps.Copy(view, object{
			"className": "completed", "status": "COMPLETED", "latest_ack_timestamp": ended, "num_acknowledged_subtasks": tasks,
			"external_path": cmp.Or(c.Address, "<checkpoint-not-externally-addressable>"), "discarded": c.Discarded,
		})
	case c.Err != nil:
		maps.Copy(view, object{"className": "failed", "status": "FAILED", "failure_timestamp": ended, "failure_message": c.Err.Error()})
	default:
		maps.Copy(view, object{
			"className": "in_progress", "status": "IN_PROGRESS", "end_to_end_duration": s.Time.Sub(c.Started).Milliseconds(),
			"num_acknowledged_subtasks": tasks - len(s.Checkpoints.Awaited),
		})
	}
	return view
}
