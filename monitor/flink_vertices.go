package monitor

import (
	"crypto/sha256"
	"fmt"
	"html"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/plan"
)

// vertex is Flink's word for a chain.
type vertex struct {
	engine.ChainStatus
	job       *engine.Status
	operators []engine.OperatorStatus
}

func verticesOf(s *engine.Status) []vertex {
	return each(s.Chains, func(chain engine.ChainStatus) vertex {
		return vertex{chain, s, each(chain.Operators, func(id int) engine.OperatorStatus { return operatorOf(s, id) })}
	})
}

func vertexID(chain int) string {
	sum := sha256.Sum256([]byte(strconv.Itoa(chain)))
	return fmt.Sprintf("%x", sum[:16])
}

func chainOf(s *engine.Status, operator int) int {
	return s.Chains[slices.IndexFunc(s.Chains, func(c engine.ChainStatus) bool { return slices.Contains(c.Operators, operator) })].ID
}

func (m *Monitor) findVertex(r *http.Request) (vertex, error) {
	job, err := m.findJob(r)
	if err != nil {
		return vertex{}, err
	}
	for _, v := range verticesOf(new(statusOf(job))) {
		if vertexID(v.ID) == r.PathValue("vertex") {
			return v, nil
		}
	}
	return vertex{}, failf(http.StatusNotFound, "the job has no vertex %s", r.PathValue("vertex"))
}

func (v vertex) name() string { return strings.Join(each(v.operators, titleOf), " -> ") }

// edge is an input that comes from another chain.
type edge struct {
	engine.InputStatus
	chain int
}

func (v vertex) edges() (edges []edge) {
	for _, o := range v.operators {
		for _, input := range o.Inputs {
			if from := chainOf(v.job, input.From); from != v.ID {
				edges = append(edges, edge{input, from})
			}
		}
	}
	return edges
}

// metrics adds up some subtasks. As in Flink, they count only what crosses an exchange.
func (v vertex) metrics(from, to int) object {
	var readBytes, readRows, writeBytes, writeRows, backpressured, idle, busy int64
	for i := from; i < to; i++ {
		task, head := v.Tasks[i], v.operators[0].Subtasks[i]
		readBytes, readRows = readBytes+head.BytesReceived, readRows+head.RowsIn
		backpressured, idle, busy = backpressured+task.Backpressured.Milliseconds(), idle+task.Idle.Milliseconds(), busy+task.Busy.Milliseconds()
		for _, o := range v.operators {
			if s := o.Subtasks[i]; s.BytesSent > 0 {
				writeBytes, writeRows = writeBytes+s.BytesSent, writeRows+s.RowsOut
			}
		}
	}
	return object{
		"read-bytes": readBytes, "read-records": readRows, "write-bytes": writeBytes, "write-records": writeRows,
		"read-bytes-complete": true, "read-records-complete": true, "write-bytes-complete": true, "write-records-complete": true,
		"accumulated-backpressured-time": backpressured, "accumulated-idle-time": idle, "accumulated-busy-time": busy,
	}
}

func (v vertex) summary() object {
	return timed(v.job, object{
		"id": vertexID(v.ID), "slotSharingGroupId": vertexID(0), "name": v.name(), "maxParallelism": plan.MaxParallelism, "parallelism": len(v.Tasks),
		"status": taskState[v.job.State], "tasks": taskCounts(v.job, len(v.Tasks), strings.ToUpper), "metrics": v.metrics(0, len(v.Tasks)),
	})
}

func (v vertex) details() object {
	subtasks := make([]object, len(v.Tasks))
	for i := range subtasks {
		subtasks[i] = timed(v.job, object{
			"subtask": i, "status": taskState[v.job.State], "attempt": v.job.FailureCount, "metrics": v.metrics(i, i+1),
			"operators": each(v.operators, func(o engine.OperatorStatus) object {
				s := o.Subtasks[i]
				return object{"id": o.ID, "name": titleOf(o), "rows-in": s.RowsIn, "rows-out": s.RowsOut, "bytes-in": s.BytesIn, "bytes-out": s.BytesOut}
			}),
		})
	}
	return object{
		"id": vertexID(v.ID), "name": v.name(), "parallelism": len(v.Tasks), "maxParallelism": plan.MaxParallelism, "now": v.job.Time.UnixMilli(), "subtasks": subtasks,
	}
}

// node has a description in HTML, as Flink's has.
func (v vertex) node() object {
	var description strings.Builder
	for i, o := range v.operators {
		if i > 0 {
			description.WriteString("+- ")
		}
		fmt.Fprintf(&description, "[%d]:%s<br/>", o.ID, html.EscapeString(titleOf(o)+"("+o.Detail+")"))
	}
	node := object{
		"id": vertexID(v.ID), "operator": "", "parallelism": len(v.Tasks), "operator_strategy": "", "description": description.String(), "optimizer_properties": object{},
	}
	var inputs []object
	for i, e := range v.edges() {
		ship := strings.ToUpper(e.Ship)
		if strings.HasPrefix(ship, "KEY") {
			ship = "HASH"
		}
		inputs = append(inputs, object{"id": vertexID(e.chain), "num": i, "exchange": "pipelined_bounded", "ship_strategy": ship})
	}
	if inputs != nil {
		node["inputs"] = inputs
	}
	return node
}

func (v vertex) backpressure() object {
	leveled := func(ratio float64, fields object) object {
		level := "ok"
		if ratio > 0.5 {
			level = "high"
		} else if ratio > 0.1 {
			level = "low"
		}
		fields["backpressureLevel"], fields["backpressure-level"] = level, level
		return fields
	}
	subtasks, worst := make([]object, len(v.Tasks)), 0.0
	for i, t := range v.Tasks {
		worst = max(worst, t.BackpressuredLoad)
		subtasks[i] = leveled(t.BackpressuredLoad, object{"subtask": i, "ratio": t.BackpressuredLoad, "idleRatio": t.IdleLoad, "busyRatio": t.BusyLoad})
	}
	return leveled(worst, object{"status": "ok", "end-timestamp": v.job.Time.UnixMilli(), "subtasks": subtasks})
}

func (v vertex) watermarks() (marks []object) {
	for i, s := range v.operators[0].Subtasks {
		marks = append(marks, object{"id": fmt.Sprintf("%d.currentInputWatermark", i), "value": strconv.FormatInt(s.Watermark, 10)})
	}
	return marks
}
