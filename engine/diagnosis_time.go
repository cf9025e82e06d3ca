package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
)

// farApart is a distance in event time, in milliseconds, that ordinary disorder does not explain.
const farApart = 60_000

func instant(millis int64) string {
	return time.UnixMilli(millis).UTC().Format("2006-01-02 15:04:05.000 UTC")
}

func standing(watermark int64) string {
	if watermark == flow.MinTime {
		return "has no watermark yet"
	}
	return "has the watermark " + instant(watermark)
}

func lateCount(s *SubtaskStatus) int64 { return s.LateRows }

// origins is where an operator's event time comes from.
type origins struct {
	timed  bool
	delay  int64 // the least, in milliseconds
	splits []sourceSplit
}

type sourceSplit struct {
	SplitStatus
	source int
}

func (d *diagnosis) originsOf(k int) (o origins) {
	seen := map[int]bool{}
	for pending := []int{k}; len(pending) > 0; {
		if k, pending = pending[0], pending[1:]; seen[k] {
			continue
		}
		seen[k] = true
		if w, ok := d.graph.Steps[k].Op.(plan.Watermarks); ok && (!o.timed || w.Delay < o.delay) {
			o.timed, o.delay = true, w.Delay
		}
		for _, split := range d.Operators[k].Splits {
			o.splits = append(o.splits, sourceSplit{split, k})
		}
		for _, input := range d.Operators[k].Inputs {
			pending = append(pending, d.index(input.From))
		}
	}
	slices.SortStableFunc(o.splits, func(a, b sourceSplit) int { return cmp.Compare(a.Watermark, b.Watermark) })
	return o
}

// checkLate reports recent late rows. While the watermark is in the future, older ones count too.
func (d *diagnosis) checkLate(k int, recent bool) {
	o := &d.Operators[k]
	worst := slices.MaxFunc(o.Subtasks, func(a, b SubtaskStatus) int { return cmp.Compare(a.LateRows, b.LateRows) })
	if worst.LateRows == 0 {
		return
	}
	const wait = "If rows can be that far out of order, lengthen the watermark's delay."
	problem := fmt.Sprintf("%s drops rows as late: %d so far, the last for the time %s.", d.name(k), total(o, lateCount), instant(worst.LastLate))
	if !isTime(worst.Watermark) {
		if recent {
			d.report(LateRows, o.ID, wait, "%s", problem)
		}
		return
	}
	from := d.originsOf(k)
	problem += fmt.Sprintf(" A timestamp of %s", instant(worst.Watermark+max(from.delay, 1)))
	if i := slices.IndexFunc(from.splits, func(s sourceSplit) bool { return s.Watermark == worst.Watermark }); i >= 0 {
		problem += " in split " + from.splits[i].Name + " of " + d.name(from.splits[i].source)
	}
	switch {
	case d.leaptAhead(worst):
		d.report(LateRows, o.ID, "Filter such rows out before the watermark is taken, or limit how far it may run ahead of the clock: "+
			"'scan.watermark.max-ahead' in SQL, FutureGuard in Go. Then restart from before that row.",
			"%s moved the watermark %s into the future, so every row with a true time is late.", problem, rounded(-worst.Lag))
	case recent:
		d.report(LateRows, o.ID, wait, "%s has moved the watermark past them.", problem)
	}
}

// leaptAhead reports a watermark in the future that makes rows of about now late. In a zone east of UTC all local
// times are in the future, but so are the late ones.
func (d *diagnosis) leaptAhead(s SubtaskStatus) bool {
	return s.LateRows > 0 && isTime(s.Watermark) && s.Watermark > d.clock+farApart && s.LastLate-d.clock < s.Watermark-s.LastLate
}

// checkTime reports the windows and timers that wait, and why.
func (d *diagnosis) checkTime() {
	if d.found(Bottleneck, HotKey) {
		return // watermarks queue behind the rows
	}
	for k := range d.Operators {
		waiting := -1
		for i, s := range d.Operators[k].Subtasks {
			if s.NextFiring != 0 && s.NextFiring > s.Watermark && (waiting < 0 || s.NextFiring < d.Operators[k].Subtasks[waiting].NextFiring) {
				waiting = i
			}
		}
		if waiting >= 0 && !slices.ContainsFunc(d.Operators[k].Subtasks, d.leaptAhead) {
			d.checkWaiting(k, waiting)
		}
		d.checkClock(k)
	}
}

// clockFiring returns the processing time that an operator's earliest window or timer waits for, or 0.
func clockFiring(o *OperatorStatus) (earliest int64) {
	for _, s := range o.Subtasks {
		if s.NextClockFiring != 0 && (earliest == 0 || s.NextClockFiring < earliest) {
			earliest = s.NextClockFiring
		}
	}
	return earliest
}

func (d *diagnosis) awaitedClock(firing int64) string {
	return fmt.Sprintf("waits for the clock to reach %s, which is %s from now", instant(firing), rounded(time.UnixMilli(firing).Sub(time.UnixMilli(d.clock))))
}

// checkClock reports an operator that has emitted nothing, and has long waited for its first window or timer in processing time.
func (d *diagnosis) checkClock(k int) {
	o := &d.Operators[k]
	firing := clockFiring(o)
	before, old := d.ago(stallSpan)
	fired := slices.ContainsFunc(d.past.samples, func(s sample) bool {
		then := clockFiring(&s.operators[k])
		return then != 0 && then < firing
	})
	if firing > d.clock && old && !fired && clockFiring(&before.operators[k]) != 0 && total(o, rowsOut) == 0 {
		d.report(WaitingWindow, o.ID, "Wait, or use a shorter window or a cumulating one.",
			"The next window or timer of %s %s. It has taken %d rows, and has emitted nothing so far.", d.name(k), d.awaitedClock(firing), total(o, rowsIn))
	}
}

func (d *diagnosis) checkWaiting(k, subtask int) {
	o, from := &d.Operators[k], d.originsOf(k)
	now := o.Subtasks[subtask]
	if !from.timed && now.Watermark == flow.MinTime {
		return // it goes by the clock
	}
	waits := fmt.Sprintf("The next window or timer of %s waits for the watermark to reach %s", d.name(k), instant(now.NextFiring))
	if d.checkHeld(from, now.NextFiring, waits) {
		return
	}
	before, old := d.ago(stallSpan)
	then, span := &before.operators[k], rounded(d.Time.Sub(before.time))
	switch stalled := old && then.Subtasks[subtask].Watermark == now.Watermark; {
	case stalled && total(o, rowsIn) == total(then, rowsIn):
		d.report(WaitingWindow, o.ID, "Only a later row moves event time. Send one, stop the job with drain, or use processing time.",
			"%s. It %s, and no row has come for %s or more.", waits, standing(now.Watermark), span)
	case stalled:
		d.report(WaitingWindow, o.ID, "Check that the rows' timestamps grow and are in the right unit, and that every input has rows or is marked idle.",
			"%s. It %s, and rows have come for %s without moving it.", waits, standing(now.Watermark), span)
	case d.Time.Sub(d.past.began) >= pastSpan && now.NextFiring > now.Watermark+farApart && total(o, rowsOut) == 0:
		d.report(WaitingWindow, o.ID, "Wait, or use a shorter window or a cumulating one.",
			"%s. It %s, which is moving, and has emitted nothing so far.", waits, standing(now.Watermark))
	}
}

// checkHeld reports a split without which time would move on.
func (d *diagnosis) checkHeld(from origins, firing int64, waits string) bool {
	i := slices.IndexFunc(from.splits, func(s sourceSplit) bool { return !s.Idle })
	if i < 0 {
		return false
	}
	slowest, fastest := from.splits[i], from.splits[len(from.splits)-1]
	silent := slowest.Silent >= slowSpan && (slowest.Watermark == flow.MinTime || fastest.Watermark >= firing || fastest.Silent < slowSpan)
	// A split that is behind and has rows at hand is only catching up.
	behind := slowest.Silent >= 100*time.Millisecond && slowest.Watermark != flow.MinTime && fastest.Watermark > slowest.Watermark+farApart
	if fastest.Watermark == slowest.Watermark || !silent && !behind {
		return false
	}
	source := d.Operators[slowest.source].ID
	if slices.ContainsFunc(d.findings, func(f Finding) bool { return f.Cause == HeldWatermark && f.Operator == source }) {
		return true
	}
	remedy := "Check the clock of what writes to that split."
	if silent {
		remedy = "If a split can be quiet, let it go idle: SET 'table.exec.source.idle-timeout' in SQL, or set the watermarks' idleness in Go."
	}
	ahead := fastest.Name
	if fastest.source != slowest.source {
		ahead += " of " + d.name(fastest.source)
	}
	d.report(HeldWatermark, source, remedy, "Split %s of %s holds the watermark back: it %s and has had no row for %s, while split %s is at %s. %s.",
		slowest.Name, d.name(slowest.source), standing(slowest.Watermark), rounded(slowest.Silent), ahead, instant(fastest.Watermark), waits)
	return true
}
