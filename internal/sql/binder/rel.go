package binder

import (
	"slices"
	"time"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
)

// rel is an immutable node of the algebra that a query is bound to. Unlike a
// plan's, its columns have ids that are unique in the statement, and a
// scalar.Column's Index is such an id. So an expression can move between nodes,
// and can read a column of an enclosing query.
type rel struct {
	op      any // one of the types whose names end in Op
	inputs  []*rel
	columns []int
	free    []int // ascending: the columns that it or its inputs read from enclosing queries
	site    string
}

type (
	// leafOp is a finished plan.
	leafOp struct{ node *plan.Node }
	// projectOp has an expression for each column.
	projectOp struct{ exprs []*scalar.Expr }
	filterOp  struct{ conditions []*scalar.Expr }
	// joinOp is never a right outer, right semi or right anti join.
	joinOp struct {
		kind       spec.JoinKind
		conditions []*scalar.Expr
		ttls       [2]*time.Duration // from a hint
	}
	// unionOp lists, for each input, the column that gives each of its own.
	unionOp struct{ sources [][]int }
	// explodeOp adds a column of a list's elements.
	explodeOp struct{ list *scalar.Expr }
	// orderOp sorts if it has keys, skips offset rows, and keeps limit rows unless that is noLimit.
	orderOp struct {
		keys          []spec.SortKey
		offset, limit int64
	}
)

const noLimit = -1

func (o orderOp) keepsAll() bool { return o.offset == 0 && o.limit == noLimit }

// newRel returns a node whose op reads the given columns.
func (b *Binder) newRel(op any, columns, reads []int, inputs ...*rel) *rel {
	free, given := slices.Clone(reads), map[int]bool{}
	for _, input := range inputs {
		free = append(free, input.free...)
		for _, id := range input.columns {
			given[id] = true
		}
	}
	free = slices.DeleteFunc(free, func(id int) bool { return given[id] })
	slices.Sort(free)
	b.grow(len(columns))
	return &rel{op: op, inputs: inputs, columns: columns, free: slices.Compact(free), site: b.site}
}

// dependsOn reports whether r reads any of the columns of an enclosing query.
func (r *rel) dependsOn(columns []int) bool { return overlap(r.free, columns) }

func overlap(a, b []int) bool {
	return slices.ContainsFunc(a, func(id int) bool { return slices.Contains(b, id) })
}

func reads(e *scalar.Expr, columns []int) bool { return overlap(scalar.Columns(e), columns) }

// newColumn returns the id of a new column that is like e.
func (b *Binder) newColumn(like *scalar.Expr) int {
	id := len(b.columns)
	b.columns = append(b.columns, &scalar.Expr{Op: scalar.Column, Index: id, Name: displayName(like), Type: like.Type, Nullable: like.Nullable})
	return id
}

// displayName returns what plans call the column that e computes.
func displayName(e *scalar.Expr) string {
	if e.Op == scalar.Cast {
		return displayName(e.Args[0])
	}
	if e.Op == scalar.Literal {
		return e.String()
	}
	return e.Name
}

// ref returns a reference to a column.
func (b *Binder) ref(id int) *scalar.Expr { return b.columns[id] }

func (b *Binder) refs(ids []int) []*scalar.Expr { return mapSlice(ids, b.ref) }

func (b *Binder) copies(ids []int) []int { return mapSlice(b.refs(ids), b.newColumn) }

// nullable says that the columns may be NULL from here on, as after an outer join.
func (b *Binder) nullable(ids ...int) {
	for _, id := range ids {
		column := *b.columns[id]
		column.Nullable = true
		b.columns[id] = &column
	}
}

func (b *Binder) leaf(node *plan.Node) *rel {
	return b.newRel(leafOp{node}, mapSlice(plan.ColumnsOf(node.Schema, plan.Span(0, len(node.Schema))), b.newColumn), nil)
}

func (b *Binder) project(input *rel, columns []int, exprs []*scalar.Expr) *rel {
	return b.newRel(projectOp{exprs}, columns, scalar.Columns(exprs...), input)
}

// rename returns some columns of input under new ids.
func (b *Binder) rename(input *rel, columns []int) *rel {
	return b.project(input, b.copies(columns), b.refs(columns))
}

// define adds columns to input.
func (b *Binder) define(input *rel, columns []int, exprs []*scalar.Expr) *rel {
	if len(columns) == 0 {
		return input
	}
	return b.project(input, slices.Concat(input.columns, columns), slices.Concat(b.refs(input.columns), exprs))
}

// compute returns input with a column for each expression, and those columns.
func (b *Binder) compute(input *rel, exprs ...*scalar.Expr) (*rel, []int) {
	var added []int
	var computed []*scalar.Expr
	ids := mapSlice(exprs, func(e *scalar.Expr) int {
		if e.Op == scalar.Column && slices.Contains(input.columns, e.Index) {
			return e.Index
		}
		if i := slices.IndexFunc(computed, e.Same); i >= 0 && !e.Has(scalar.User) && len(scalar.Columns(e)) > 0 {
			return added[i]
		}
		added, computed = append(added, b.newColumn(e)), append(computed, e)
		return added[len(added)-1]
	})
	return b.define(input, added, computed), ids
}

func (b *Binder) filter(input *rel, conditions ...*scalar.Expr) *rel {
	if conditions = conjuncts(conditions); len(conditions) == 0 {
		return input
	}
	return b.newRel(filterOp{conditions}, input.columns, scalar.Columns(conditions...), input)
}

// join joins two inputs of which neither reads the other.
func (b *Binder) join(kind spec.JoinKind, left, right *rel, conditions ...*scalar.Expr) *rel {
	if kind == spec.RightOuter {
		kind, left, right = spec.LeftOuter, right, left
	}
	columns := left.columns
	if !filtersLeft(kind) {
		columns = slices.Concat(columns, right.columns)
	}
	return b.newRel(joinOp{kind: kind, conditions: conjuncts(conditions)}, columns, scalar.Columns(conditions...), left, right)
}

func filtersLeft(kind spec.JoinKind) bool { return kind == spec.LeftSemi || kind == spec.LeftAnti }

func (b *Binder) union(inputs []*rel, sources [][]int, columns []int) *rel {
	return b.newRel(unionOp{sources}, columns, nil, inputs...)
}

func (b *Binder) explode(input *rel, list *scalar.Expr, element int) *rel {
	return b.newRel(explodeOp{list}, slices.Concat(input.columns, []int{element}), scalar.Columns(list), input)
}

func (b *Binder) order(input *rel, op orderOp) *rel {
	if len(op.keys) == 0 && op.keepsAll() {
		return input
	}
	return b.newRel(op, input.columns, nil, input)
}

func mapSlice[From, To any](from []From, f func(From) To) []To {
	to := make([]To, len(from))
	for i, item := range from {
		to[i] = f(item)
	}
	return to
}

// partition returns the items for which match holds, and the others.
func partition[T any](items []T, match func(T) bool) (yes, no []T) {
	for _, item := range items {
		if match(item) {
			yes = append(yes, item)
		} else {
			no = append(no, item)
		}
	}
	return yes, no
}
