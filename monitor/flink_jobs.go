package monitor

import (
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/engine"
)

// flinkVersion is the release whose replies these follow.
const flinkVersion = "2.2.0"

var (
	jobStates  = strings.Fields("INITIALIZING CREATED RUNNING FAILING FAILED CANCELLING CANCELED FINISHED RESTARTING SUSPENDED RECONCILING")
	taskStates = strings.Fields("CREATED SCHEDULED DEPLOYING INITIALIZING RUNNING FINISHED CANCELING CANCELED FAILED RECONCILING")
	taskState  = map[engine.State]string{
		engine.Created: "CREATED", engine.Running: "RUNNING", engine.Failing: "CANCELING", engine.Restarting: "CREATED", engine.Cancelling: "CANCELING",
		engine.Failed: "FAILED", engine.Canceled: "CANCELED", engine.Finished: "FINISHED", engine.Suspended: "FINISHED",
	}
)

// flinkState calls a job that was stopped finished, as Flink does. Its own SUSPENDED means a lost leader.
func flinkState(state engine.State) string {
	if state == engine.Suspended {
		return string(engine.Finished)
	}
	return string(state)
}

func revision() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return "millrace " + info.Main.Version
	}
	return "millrace"
}

func (m *Monitor) overview(jobs []engine.Status) object {
	var slots, free, running int
	workers, ended := m.workers(jobs), map[string]int{}
	for _, w := range workers {
		slots, free = slots+w.Slots, free+w.FreeSlots
	}
	for _, job := range jobs {
		if ended[flinkState(job.State)]++; !job.State.Ended() {
			running++
		}
	}
	return object{
		"taskmanagers": len(workers), "slots-total": slots, "slots-available": free, "flink-version": flinkVersion, "flink-commit": revision(),
		"jobs-running": running, "jobs-finished": ended["FINISHED"], "jobs-cancelled": ended["CANCELED"], "jobs-failed": ended["FAILED"],
	}
}

func (m *Monitor) features([]engine.Status) object {
	zone, offset := time.Now().Zone()
	return object{
		"refresh-interval": 1000, "timezone-name": zone, "timezone-offset": offset * 1000, "flink-version": flinkVersion, "flink-revision": revision(),
		"features": object{"web-submit": false, "web-cancel": true, "web-rescale": false, "web-history": false},
	}
}

func (m *Monitor) taskManagers(jobs []engine.Status) object {
	return object{"taskmanagers": each(m.workers(jobs), func(w worker) object {
		resource := func(slots int, memory int64) object {
			return object{"cpuCores": float64(w.CPUs*slots) / float64(max(w.Slots, 1)), "managedMemory": memory >> 20, "networkMemory": 0, "extendedResources": object{}}
		}
		free := max(w.MemoryLimit-w.MemoryUsed, 0)
		return object{
			"id": w.ID, "path": w.Address, "dataPort": -1, "timeSinceLastHeartbeat": time.Now().UnixMilli(), "slotsNumber": w.Slots, "freeSlots": w.FreeSlots,
			"totalResource": resource(w.Slots, w.MemoryLimit), "freeResource": resource(w.FreeSlots, free),
			"hardware":            object{"cpuCores": w.CPUs, "physicalMemory": w.MemoryLimit, "freeMemory": free, "managedMemory": w.MemoryLimit},
			"memoryConfiguration": object{"networkMemory": 0, "managedMemory": w.MemoryLimit, "totalFlinkMemory": w.MemoryLimit, "totalProcessMemory": w.MemoryLimit},
		}
	})}
}

func jobIDs(jobs []engine.Status) object {
	return object{"jobs": each(jobs, func(s engine.Status) object { return object{"id": s.ID, "status": flinkState(s.State)} })}
}

func jobState(s *engine.Status) object { return object{"status": flinkState(s.State)} }

func lastChange(s *engine.Status) time.Time { return s.Transitions[len(s.Transitions)-1].Time }

// timed adds the times of a job's life to a reply.
func timed(s *engine.Status, fields object) object {
	start, end, until := s.Transitions[0].Time.UnixMilli(), int64(-1), s.Time.UnixMilli()
	if s.State.Ended() {
		end, until = lastChange(s).UnixMilli(), lastChange(s).UnixMilli()
	}
	maps.Copy(fields, object{"start-time": start, "end-time": end, "duration": until - start})
	return fields
}

// taskCounts gives n tasks the state that the job's tasks have.
func taskCounts(s *engine.Status, n int, spell func(string) string) object {
	counts := object{}
	for _, state := range taskStates {
		counts[spell(state)] = 0
	}
	counts[spell(taskState[s.State])] = n
	return counts
}

func jobsOverview(jobs []engine.Status) object {
	return object{"jobs": each(jobs, func(s engine.Status) object {
		total := 0
		for _, chain := range s.Chains {
			total += len(chain.Tasks)
		}
		tasks := taskCounts(&s, total, strings.ToLower)
		tasks["total"] = total
		return timed(&s, object{
			"jid": s.ID, "name": s.Name, "state": flinkState(s.State), "last-modification": lastChange(&s).UnixMilli(), "tasks": tasks, "pending-operators": 0,
		})
	})}
}

func jobType(s *engine.Status) string {
	if s.Streaming {
		return "STREAMING"
	}
	return "BATCH"
}

func jobDetails(s *engine.Status) object {
	timestamps := object{}
	for _, state := range jobStates {
		timestamps[state] = 0
	}
	timestamps["INITIALIZING"] = s.Transitions[0].Time.UnixMilli()
	for _, t := range s.Transitions {
		timestamps[flinkState(t.State)] = t.Time.UnixMilli()
	}
	return timed(s, object{
		"jid": s.ID, "name": s.Name, "isStoppable": false, "state": flinkState(s.State), "job-type": jobType(s), "maxParallelism": -1,
		"now": s.Time.UnixMilli(), "timestamps": timestamps, "vertices": each(verticesOf(s), vertex.summary),
		"status-counts": taskCounts(s, len(s.Chains), strings.ToUpper), "plan": jobPlan(s)["plan"], "pending-operators": 0,
	})
}

func jobPlan(s *engine.Status) object {
	return object{"plan": object{"jid": s.ID, "name": s.Name, "type": jobType(s), "nodes": each(verticesOf(s), vertex.node)}}
}

func exceptions(s *engine.Status) object {
	entries := each(s.Failures, func(f engine.Failure) object {
		name, _, _ := strings.Cut(f.Err.Error(), "\n")
		return object{"exceptionName": name, "stacktrace": f.Err.Error(), "timestamp": f.Time.UnixMilli(), "failureLabels": object{}, "concurrentExceptions": []object{}}
	})
	slices.Reverse(entries)
	body := object{"exceptionHistory": object{"entries": entries, "truncated": s.FailureCount > len(entries)}}
	if len(entries) > 0 { // as before Flink 2
		body["root-exception"], body["timestamp"] = entries[0]["stacktrace"], entries[0]["timestamp"]
	}
	return body
}
