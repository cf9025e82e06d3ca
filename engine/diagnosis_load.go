package engine

import (
	"cmp"
	"slices"
	"time"
)

// saturated is the load of a task that has no time to spare.
const saturated = 0.9

// checkLoad reports each chain whose tasks cannot keep up.
func (d *diagnosis) checkLoad() {
	before, old := d.ago(slowSpan)
	if !old {
		return
	}
	for _, chain := range d.Chains {
		if d.checkSkew(chain) || !d.unbounded {
			continue
		}
		busiest := slices.MaxFunc(chain.Tasks, func(a, b TaskStatus) int { return cmp.Compare(a.BusyLoad, b.BusyLoad) })
		if busiest.BusyLoad >= saturated {
			d.reportBottleneck(chain, slices.Index(chain.Tasks, busiest), before)
		}
	}
}

// checkSkew reports a key that keeps one task busy while another has time.
func (d *diagnosis) checkSkew(chain ChainStatus) bool {
	k := d.index(chain.Operators[0])
	hot := d.Operators[k].HotKey
	if hot == nil || hot.Share < min(0.6, 1.5/float64(len(chain.Tasks))) {
		return false
	}
	load, least := chain.Tasks[hot.Subtask].BusyLoad, 1.0
	for _, task := range chain.Tasks {
		least = min(least, task.BusyLoad)
	}
	if load < 0.5 || least > 0.7*load {
		return false
	}
	d.report(HotKey, d.Operators[k].ID,
		"More parallelism will not help. Filter that key out if it stands for a missing value, or add a salt to the key and combine the results in a second step.",
		"The key %s has about %.0f%% of the rows of %s, so subtask %d is busy %.0f%% of the time and another only %.0f%%.",
		hot.Key, 100*hot.Share, d.name(k), hot.Subtask, 100*load, 100*least)
	return true
}

func (d *diagnosis) reportBottleneck(chain ChainStatus, subtask int, before sample) {
	task, span := chain.Tasks[subtask], d.Time.Sub(before.time)
	// An operator's time is counted when it returns, so what is missing belongs to the one that has not.
	var counted, most time.Duration
	slowest, moved := 0, false
	for _, id := range chain.Operators {
		k := d.index(id)
		now, then := d.Operators[k].Subtasks[subtask], before.operators[k].Subtasks[subtask]
		spent := now.Time - then.Time
		if counted, moved = counted+spent, moved || now.RowsIn > then.RowsIn || now.RowsOut > then.RowsOut; spent >= most {
			slowest, most = k, spent
		}
	}
	if task.Operator != 0 && span-counted > most {
		slowest = d.index(task.Operator)
	}
	o := &d.Operators[slowest]
	switch {
	case len(o.Inputs) == 0: // a source that is busy is catching up, and holds nothing back
	case !moved:
		d.report(Bottleneck, o.ID, "Check what its function or connector waits for.",
			"%s is stuck: subtask %d has been in it for %s or more without passing a row, and holds back all before it.", d.name(slowest), subtask, rounded(span))
	default:
		d.report(Bottleneck, o.ID, "Make it faster, or raise the parallelism.",
			"%s is the bottleneck: subtask %d is busy %.0f%% of the time, most of it there, and takes %.0f rows a second while the input waits.",
			d.name(slowest), subtask, 100*task.BusyLoad, o.Subtasks[subtask].RowsInRate)
	}
}
