package streamagg

import (
	"errors"
	"slices"
	"sort"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/window"
	"github.com/millrace/millrace/vector"
)

// method is how a total gets from one window to the next.
type method uint8

const (
	// rebuilding merges all slices of each window, which suits few slices, and states that hold their rows.
	rebuilding method = iota
	// subtracting adds the slices that enter, and subtracts those that leave.
	subtracting
	// stacking needs no inverse. When a slice leaves, each of its keys is set to what was noted for the
	// slices after it, up to a pivot, merged with those beyond. The notes are made anew when the pivot leaves.
	stacking
	// cumulating moves the slices into a total for each period, whose namespace is its end.
	cumulating
)

// total holds the merged slices of the window that fires next. Unless it is rebuilding, a slice's entry
// is visited a fixed number of times, however many windows it is in.
type total struct {
	acc           *accumulators
	windows       window.Spec
	method        method
	slices, table state.Table
	// For stacking: suffixes has a namespace for each slice up to the pivot, and recent has the slices beyond.
	suffixes, recent state.Table

	current     bool // the table has the slices up to last that the next window holds
	last, pivot int64
	list        []int64
}

func newTotal(acc *accumulators, source state.Table, windows window.Spec, keepsSlices bool) (t *total, err error) {
	t = &total{acc: acc, windows: windows, slices: source}
	switch {
	case windows.Cumulates && !keepsSlices:
		t.method = cumulating
	case windows.Cumulates || acc.keepsRows || windows.Size <= 2*windows.Slide:
	case acc.exact:
		t.method = subtracting
	default:
		t.method = stacking
		if t.suffixes, err = acc.table("suffixes", "slices"); err != nil {
			return nil, err
		}
		if t.recent, err = acc.table("recent", "slices"); err != nil {
			return nil, err
		}
	}
	t.table, err = acc.table("total", "slices")
	return t, err
}

// between lends the namespaces above one time and up to another.
func between(table state.Table, after, upTo int64) []int64 {
	all := table.Namespaces()
	all = all[sort.Search(len(all), func(i int) bool { return all[i] > after }):]
	return all[:sort.Search(len(all), func(i int) bool { return all[i] > upTo })]
}

// each calls f, which may drop them, for the namespaces that between lends.
func (t *total) each(table state.Table, after, upTo int64, f func(namespace int64) error) error {
	t.list = append(t.list[:0], between(table, after, upTo)...)
	for _, namespace := range t.list {
		if err := f(namespace); err != nil {
			return err
		}
	}
	return nil
}

// visit hands f the entries of a namespace, with those of the same keys in the total's.
func (t *total) visit(from state.Table, namespace, into int64, f func(totals groups, keys columns, ids []int32) error) error {
	return from.Scan(namespace, t.acc.groupsAtOnce(), func(ids []int32) error {
		keys := from.Keys(ids)
		totals, err := t.table.Upsert(into, keys, nil, len(ids))
		if err != nil {
			return err
		}
		return errors.Join(f(groupsOf(t.table, totals), keys, ids), t.acc.ctx.Err())
	})
}

// nextEnd returns the first end, from that one on, of a window with rows that are no longer
// in slices, or flow.MaxTime. After rescaling it may be far ahead of what some keys have fired.
func (t *total) nextEnd(from int64) int64 {
	if periods := between(t.table, from-1, flow.MaxTime); t.method == cumulating && len(periods) > 0 {
		return max(from, t.windows.NextEnd(periods[0]-t.windows.Size))
	}
	return flow.MaxTime
}

// assemble makes a namespace of the table the window with that end.
func (t *total) assemble(end int64) (namespace int64, err error) {
	start := t.windows.Start(end)
	switch {
	case t.method == cumulating:
		namespace = start + t.windows.Size
		return namespace, t.each(t.slices, start, end, func(slice int64) error {
			return errors.Join(t.admit(slice, namespace), t.slices.Drop(slice))
		})
	case t.current:
		start = max(start, t.last)
	default:
		if err := t.discard(); err != nil {
			return 0, err
		}
	}
	stacks := t.method == stacking && !t.current
	if t.last, t.current = end, t.method != rebuilding; stacks {
		return 0, t.restack(start)
	}
	return 0, t.each(t.slices, start, end, func(slice int64) error { return t.admit(slice, 0) })
}

// discard empties the total, which the next window rebuilds.
func (t *total) discard() error {
	if t.current = false; t.method != stacking {
		return t.table.Drop(0)
	}
	return errors.Join(t.table.Drop(0), t.recent.Drop(0), t.each(t.suffixes, flow.MinTime, flow.MaxTime, t.suffixes.Drop))
}

func (t *total) admit(slice, namespace int64) error {
	return t.visit(t.slices, slice, namespace, func(totals groups, keys columns, ids []int32) error {
		if err := t.acc.merge(totals, t.slices, ids); err != nil || t.method != stacking {
			return err
		}
		recent, err := t.recent.Upsert(0, keys, nil, len(ids))
		if err != nil {
			return err
		}
		return t.acc.merge(groupsOf(t.recent, recent), t.slices, ids)
	})
}

// restack fills the empty table with the slices after start, from the last, which becomes the pivot, to the first.
func (t *total) restack(start int64) error {
	t.pivot, t.list = t.last, append(t.list[:0], between(t.slices, start, t.last)...)
	for _, slice := range slices.Backward(t.list) {
		err := t.visit(t.slices, slice, 0, func(totals groups, keys columns, ids []int32) error {
			suffixes, err := t.suffixes.Upsert(slice, keys, nil, len(ids))
			if err != nil {
				return err
			}
			if err := t.acc.merge(groupsOf(t.suffixes, suffixes), t.table, totals.IDs); err != nil {
				return err
			}
			return t.replace(totals, t.slices, ids, t.suffixes, suffixes)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// replace sets the totals to the merger of two entries each.
func (t *total) replace(totals groups, first state.Table, firstIDs []int32, second state.Table, secondIDs []int32) error {
	for _, id := range totals.IDs {
		t.acc.reset(&totals, id)
	}
	err := errors.Join(t.acc.merge(totals, first, firstIDs), t.acc.merge(totals, second, secondIDs))
	t.deleteEmpty(totals)
	return err
}

func (t *total) deleteEmpty(totals groups) {
	for _, id := range totals.IDs {
		if *totals.word(id, rowsAt) == 0 {
			t.table.Delete(id)
		}
	}
}

// retire removes the slices that are in no window after the one that has fired.
func (t *total) retire(end int64) error {
	start, next := t.windows.Start(end), t.windows.Start(end+t.windows.Slide)
	if t.method == cumulating {
		return t.each(t.table, flow.MinTime, end, t.table.Drop)
	}
	leaving := between(t.slices, start, next)
	if t.method == rebuilding || len(between(t.slices, next, end)) == 0 || t.method == stacking && len(leaving) > 0 && leaving[len(leaving)-1] > t.pivot {
		return t.discard()
	}
	return t.each(t.slices, start, next, t.evict)
}

func (t *total) evict(slice int64) error {
	if t.method == subtracting {
		return t.visit(t.slices, slice, 0, func(totals groups, _ columns, ids []int32) error {
			defer t.deleteEmpty(totals)
			return t.acc.combine(totals, t.slices, ids, true)
		})
	}
	err := t.visit(t.suffixes, slice, 0, func(totals groups, keys columns, ids []int32) error {
		recent, err := t.recent.Find(0, keys, nil, len(ids))
		if err != nil {
			return err
		}
		return t.replace(totals, t.suffixes, ids, t.recent, recent)
	})
	return errors.Join(err, t.suffixes.Drop(slice))
}

// amend learns of rows that have joined a slice after one of its windows fired. The next one ends at end.
func (t *total) amend(slice, end int64, keys columns, b *vector.Batch) error {
	if !t.current || slice > t.last || slice <= t.windows.Start(end) {
		return nil
	}
	if t.method != subtracting || t.acc.Retracts {
		t.current = false
		return nil
	}
	ids, err := t.table.Upsert(0, keys, b.Sel, b.Len)
	if err != nil {
		return err
	}
	return t.acc.update(0, groupsOf(t.table, ids), b)
}
