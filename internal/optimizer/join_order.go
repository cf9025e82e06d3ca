package optimizer

import (
	"math/bits"
	"slices"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
)

// exhaustiveTables is the most tables for which every order is weighed.
const exhaustiveTables = 12

// orderJoins gives each region of three tables or more its cheapest order.
func orderJoins(g *graph) (changed bool) {
	x := g.estimator()
	var roots []*plan.Node
	inside := map[*plan.Node]bool{}
	regions := map[*plan.Node]*region{}
	for _, n := range slices.Backward(g.nodes()) {
		if inside[n] || !reorderable(n) {
			continue
		}
		r, absorbed := g.regionAt(n)
		for _, node := range absorbed {
			inside[node] = true
		}
		if len(r.tables) > 2 {
			roots, regions[n] = append(roots, n), r
		}
	}
	for _, root := range slices.Backward(roots) {
		r := regions[root]
		top, columns := r.build(newSearch(r, x).best(), root.Site)
		top = plan.NewFilter(top, mapSlice(r.last, func(e *scalar.Expr) *scalar.Expr { return e.Remap(positionIn(columns)) })...)
		root.Op = plan.Project{Exprs: plan.ColumnsOf(top.Schema, mapSlice(r.output, positionIn(columns)))}
		root.Inputs = []*plan.Node{top}
	}
	return len(roots) > 0
}

// part is a way to join some tables of a region.
type part struct {
	tables      tableSet
	left, right *part // nil for one table
	table       int
	test        *spec.Join // that of the one table
	rows, width float64
	cost        float64
}

func (p *part) bytes() float64 { return p.rows * p.width }

// search finds a region's order.
type search struct {
	*region
	columns     []column
	leaves      []*part
	kept        []float64  // by table, the share of rows that pass its test
	passing     []float64  // by condition
	classTables []tableSet // by class
	readers     []tableSet // by column, the tables that it is joined with, or all if it outlives the region
}

func newSearch(r *region, x *estimator) *search {
	s := &search{region: r, kept: make([]float64, len(r.tables)), readers: make([]tableSet, len(r.schema))}
	for _, t := range r.tables {
		s.columns = append(s.columns, x.of(t.node).columns...)
	}
	all := estimate{mostRows, s.columns}
	read := func(columns []int, by tableSet) {
		for _, c := range columns {
			s.readers[c] |= by
		}
	}
	read(union(r.output, scalar.Columns(r.last...)), ^tableSet(0))
	for _, class := range r.classes {
		s.classTables = append(s.classTables, r.tablesOf(class))
		read(class, r.tablesOf(class))
	}
	for _, c := range r.conditions {
		s.passing = append(s.passing, all.selectivity(c.expr))
		read(scalar.Columns(c.expr), c.tables)
	}
	for i, t := range r.tables {
		if t.test != nil {
			matched := matchedShare(pick(s.columns, t.test.LeftKeys), estimate{x.of(t.node).rows, s.columns}, t.test.RightKeys)
			s.kept[i] = keptShare(t.test.Kind, matched*all.selectivity(t.test.Condition))
			read(testedColumns(t.test), t.needs|1<<i)
		}
	}
	for i, t := range r.tables {
		s.leaves = append(s.leaves, &part{tables: 1 << i, table: i, test: t.test, rows: x.of(t.node).rows, width: s.widthOf(1 << i)})
	}
	return s
}

// widthOf returns the width of the columns that a part must pass on.
func (s *search) widthOf(tables tableSet) float64 {
	var columns []int
	for c, readers := range s.readers {
		if tables.contains(s.owner[c]) && !tables.contains(readers) {
			columns = append(columns, c)
		}
	}
	return rowWidth(s.schema.Select(columns))
}

// link says how two parts can be joined.
type link uint8

const (
	impossible link = iota
	crossed         // every pair is kept
	compared        // every pair is tested
	keyed
)

func (s *search) linkOf(left, right *part) link {
	if left.test != nil || right.test != nil && !left.tables.contains(s.tables[right.table].needs) {
		return impossible
	}
	if right.test != nil {
		if len(right.test.LeftKeys) == 0 {
			return compared
		}
		return keyed
	}
	for _, tables := range s.classTables {
		if tables&left.tables != 0 && tables&right.tables != 0 {
			return keyed
		}
	}
	best := crossed
	for _, c := range s.conditions {
		if !c.spans(left.tables, right.tables) {
			continue
		}
		a, b := c.halves[0], c.halves[1]
		if a != 0 && (left.tables.contains(a) && right.tables.contains(b) || left.tables.contains(b) && right.tables.contains(a)) {
			return keyed
		}
		best = compared
	}
	return best
}

// join returns the part that joins two others, with no cost yet.
func (s *search) join(left, right *part) *part {
	p := &part{tables: left.tables | right.tables, left: left, right: right}
	if right.test != nil {
		p.rows = left.rows * s.kept[right.table]
	} else {
		leftKeys, rightKeys := s.keysBetween(left.tables, right.tables)
		p.rows = left.rows * right.rows / keyDomain(pick(s.columns, leftKeys), pick(s.columns, rightKeys))
		for i, c := range s.conditions {
			if c.spans(left.tables, right.tables) {
				p.rows *= s.passing[i]
			}
		}
	}
	p.rows, p.width = min(max(p.rows, 1), mostRows), s.widthOf(p.tables)
	return p
}

// Costs of a row, in the unit of the costs per byte.
const (
	probeCost = 16 // whatever its width: columns are not copied until it matches
	pairCost  = 8
)

// costOf returns the cost of two parts and of their join, which gives output.
func costOf(left, right, output *part, l link) float64 {
	hashed := func(probe, build *part) float64 {
		return probeCost*probe.rows + (buildCost+shareCost)*build.rows*(build.width+indexWidth)
	}
	own := hashed(left, right)
	switch {
	case l != keyed:
		own = pairCost * left.rows * right.rows
	case right.test == nil || right.test.Kind != spec.LeftNotIn:
		own = min(own, hashed(right, left))
	}
	return left.cost + right.cost + own + output.bytes()
}

func (s *search) best() *part {
	if len(s.leaves) > exhaustiveTables {
		return s.greedy()
	}
	if connected := s.exhaustive(compared); connected != nil {
		return connected
	}
	return s.exhaustive(crossed)
}

// exhaustive finds the cheapest part for each set of tables from those of its
// subsets. It returns nil if the tables cannot be joined by links as strong as the weakest.
func (s *search) exhaustive(weakest link) *part {
	best := make([]*part, 1<<len(s.leaves))
	for set := tableSet(1); int(set) < len(best); set++ {
		if set&(set-1) == 0 {
			best[set] = s.leaves[bits.TrailingZeros64(uint64(set))]
			continue
		}
		for subset := (set - 1) & set; subset > 0; subset = (subset - 1) & set {
			left, right := best[set&^subset], best[subset]
			if left == nil || right == nil || right.test == nil && right.tables < left.tables {
				continue
			}
			l := s.linkOf(left, right)
			if l < weakest {
				continue
			}
			p, first := best[set], best[set] == nil
			if first {
				p = s.join(left, right)
			}
			if cost := costOf(left, right, p, l); first || cost < p.cost {
				p.left, p.right, p.cost, best[set] = left, right, cost, p
			}
		}
	}
	return best[len(best)-1]
}

// greedy keeps making the join that gives the fewest rows, with a cross product only if nothing else is left.
func (s *search) greedy() *part {
	parts := slices.Clone(s.leaves)
	for len(parts) > 1 {
		var best *part
		bestLink := impossible
		for _, left := range parts {
			for _, right := range parts {
				l := s.linkOf(left, right)
				if left == right || l == impossible || l < bestLink || right.test == nil && right.tables < left.tables {
					continue
				}
				if p := s.join(left, right); l > bestLink || p.rows < best.rows {
					best, bestLink = p, l
				}
			}
		}
		parts = append(slices.DeleteFunc(parts, func(p *part) bool { return best.tables.contains(p.tables) }), best)
	}
	return parts[0]
}
