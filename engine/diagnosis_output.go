package engine

import "slices"

func rowsIn(s *SubtaskStatus) int64  { return s.RowsIn }
func rowsOut(s *SubtaskStatus) int64 { return s.RowsOut }

// checkOutput says where the rows end, if none has reached a sink after a minute and nothing else explains that.
func (d *diagnosis) checkOutput() {
	first, old := d.ago(pastSpan)
	written := slices.ContainsFunc(d.Operators, func(o OperatorStatus) bool { return o.Kind == "Sink" && total(&o, rowsIn) > 0 })
	if !old || written || d.found(HeldWatermark, WaitingWindow, LateRows, Bottleneck, HotKey) {
		return
	}
	for k := range d.Operators {
		o := &d.Operators[k]
		if total(o, rowsIn) > total(&first.operators[k], rowsIn) && total(o, rowsOut) == 0 && !d.awaitsFiring(k) {
			d.reportNoOutput(k)
			return
		}
	}
}

// awaitsFiring reports a window or timer that has been the next for some time, and so may be the operator's first.
func (d *diagnosis) awaitsFiring(k int) bool {
	before, _ := d.ago(pastSpan / 2)
	for i, now := range d.Operators[k].Subtasks {
		if then := before.operators[k].Subtasks[i].NextFiring; now.NextFiring != 0 && (then == 0 || then == now.NextFiring) {
			return true
		}
	}
	return false
}

func (d *diagnosis) reportNoOutput(k int) {
	const problem = "The job has written nothing: %s has taken %d rows and emitted none."
	o := &d.Operators[k]
	for _, input := range o.Inputs {
		if empty := d.index(input.From); total(&d.Operators[empty], rowsOut) == 0 {
			for len(d.Operators[empty].Inputs) > 0 && total(&d.Operators[empty], rowsIn) == 0 {
				empty = d.index(d.Operators[empty].Inputs[0].From)
			}
			d.report(NoOutput, o.ID, "Check that this input has data, and where it starts to read.",
				problem+" One of its inputs is empty, since no row has come from %s.", d.name(k), total(o, rowsIn), d.name(empty))
			return
		}
	}
	var waits string
	if firing := clockFiring(o); firing > d.clock {
		waits = " Its next window or timer " + d.awaitedClock(firing) + "."
	}
	d.report(NoOutput, o.ID, "Check its condition, keys or pattern against the data, unless matches are rare. A session ends only after a gap in its rows.",
		problem+"%s", d.name(k), total(o, rowsIn), waits)
}
