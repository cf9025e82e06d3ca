package optimizer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
)

// addRuntimeFilters lets the build side of a join thin out the sources of its
// probe side's keys. Those feed nothing but the probe, so no build waits for a source that waits for it.
func (p *planner) addRuntimeFilters() (changed bool) {
	steps := p.steps()
	t := tracer{consumers: consumers(steps)}
	for _, step := range steps {
		join, ok := step.Op.(Join)
		if ok && join.Algorithm == SharedTable && step.Loop == nil && !needsUnmatched(join.Kind, 0) {
			t.join = step
			t.trace(step, join.LeftKeys, false)
		}
	}
	for _, f := range t.filters {
		f.insert(p)
	}
	return t.found
}

// tracer follows the keys of a join to the sources that they come from.
type tracer struct {
	consumers map[*Step][]*Step
	join      *Step
	filters   []*filterSite
	found     bool
}

// filterSite is an edge near a source, and the joins that filter there.
type filterSite struct {
	edge    *Edge
	filters []keyFilter
}

type keyFilter struct {
	join *Step
	keys []int
}

// trace follows columns of a step's inputs. With costly, their rows meet more work before the join than a filter is.
func (t *tracer) trace(step *Step, columns []int, costly bool) {
	for i := range step.Inputs {
		t.traceEdge(&step.Inputs[i], columns, costly || !step.Chained())
	}
}

func (t *tracer) traceEdge(e *Edge, columns []int, costly bool) {
	from := e.From
	if len(t.consumers[from]) != 1 || slices.Contains(columns, -1) {
		return
	}
	switch op := from.Op.(type) {
	case Source:
		t.filterAt(e, from, columns, costly)
	case plan.Filter:
		// A Bloom filter costs more than comparisons, and less than most functions.
		cheap := isCheap(op.Condition)
		if source := from.Inputs[0].From; cheap && from.Chained() && is[Source](source.Op) && len(t.consumers[source]) == 1 {
			t.filterAt(e, source, columns, costly)
		} else {
			t.trace(from, columns, costly || !cheap)
		}
	case plan.Partition, plan.Union:
		t.trace(from, columns, costly)
	case plan.Sort:
		t.trace(from, columns, true)
	case plan.Project:
		t.trace(from, mapSlice(pick(op.Exprs, columns), func(e *scalar.Expr) int {
			if e.Op != scalar.Column {
				return -1
			}
			return e.Index
		}), costly || !onlyColumns(op.Exprs))
	case plan.Aggregate:
		if slices.Max(columns) >= len(op.Keys) {
			return
		}
		if op.Phase != spec.Final {
			columns = pick(op.Keys, columns)
		}
		t.trace(from, columns, true)
	case Join:
		t.traceJoin(from, op, pick(op.Output, columns))
	}
}

// traceJoin goes on to each side that has the columns, or keys equal to them,
// unless a row dropped there could leave one of the other side to be emitted as unmatched.
func (t *tracer) traceJoin(step *Step, op Join, columns []int) {
	keys := [][]int{op.LeftKeys, op.RightKeys}
	for side := range 2 {
		first, end := sideColumns(op.Join, side)
		otherFirst, _ := sideColumns(op.Join, 1-side)
		own := mapSlice(columns, func(c int) int {
			if first <= c && c < end {
				return c - first
			}
			if key := slices.Index(keys[1-side], c-otherFirst); key >= 0 {
				return keys[side][key]
			}
			return -1
		})
		switch {
		case needsUnmatched(op.Kind, 1-side) && (side == 1 || op.Kind != spec.LeftNotIn):
		case side == 0:
			t.trace(step, own, true)
		case op.Algorithm <= PartitionedTable && step.Sides[0].Rows > t.join.Sides[0].Rows:
			t.trace(step.Sides[0], own, true)
		}
	}
}

// filterAt bounds what a source reads and, if it pays, asks for a filter on an edge that has the source's columns.
func (t *tracer) filterAt(e *Edge, source *Step, keys []int, costly bool) {
	build, op := t.join.Sides[0], source.Op.(Source)
	for key, c := range keys {
		op.Bounds = append(op.Bounds, Bound{Build: build, Key: key, Column: op.Columns[c]})
	}
	source.Op, t.found = op, true
	source.addSide(build)
	if !costly || t.join.Op.(Join).covered {
		return
	}
	i := slices.IndexFunc(t.filters, func(site *filterSite) bool { return site.edge == e })
	if i < 0 {
		i, t.filters = len(t.filters), append(t.filters, &filterSite{edge: e})
	}
	t.filters[i].filters = append(t.filters[i].filters, keyFilter{t.join, keys})
}

// insert adds the site's filters, with the one that keeps the fewest rows first.
func (site *filterSite) insert(p *planner) {
	slices.SortStableFunc(site.filters, func(a, b keyFilter) int {
		return cmp.Compare(a.join.Op.(Join).matched, b.join.Op.(Join).matched)
	})
	for _, f := range site.filters {
		from := site.edge.From
		site.edge.From = p.after(Edge{From: from}, RuntimeFilter{Keys: f.keys}, from.Parallelism)
		site.edge.From.addSide(f.join.Sides[0])
	}
}

var cheapFunctions = strings.Fields("and or not in is_null is_not_null = <> < <= > >=")

func isCheap(condition *scalar.Expr) bool {
	return !condition.Any(func(e *scalar.Expr) bool {
		return e.Op == scalar.User || e.Op == scalar.Call && !slices.Contains(cheapFunctions, e.Name)
	})
}
