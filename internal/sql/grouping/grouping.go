// Package grouping builds the plan nodes for SQL's aggregations and OVER windows.
package grouping

import (
	"slices"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/operators/aggregate"
	"github.com/millrace/millrace/vector"
)

// Grouped is an aggregation. Its expressions are over the columns of Node.
type Grouped struct {
	Node *plan.Node
	// Keys has each key, which is NULL in the groups of a set that lacks it.
	Keys []*scalar.Expr
	// Set is the index of the group's grouping set, an Int32.
	Set *scalar.Expr
	// Results has the value of each call.
	Results []functions.Value
}

// Aggregate groups input by each of the sets, which list indexes of keys. No sets stands for one with all the keys.
func Aggregate(input *plan.Node, keys []*scalar.Expr, sets [][]int, calls []functions.Lowered) (Grouped, error) {
	if len(sets) == 0 {
		sets = [][]int{plan.Span(0, len(keys))}
	}
	a := aggregation{sets: sets}
	for i, key := range keys {
		if a.keyAt = append(a.keyAt, -1); slices.ContainsFunc(sets, func(set []int) bool { return slices.Contains(set, i) }) {
			a.keyAt[i], a.keys = len(a.keys), append(a.keys, a.inputs.place(key))
		}
	}
	for _, call := range calls {
		a.addCall(call)
	}
	node, results, err := a.build(plan.NewProject(input, a.inputs, nil))
	if err != nil {
		return Grouped{}, err
	}

	g := Grouped{Node: node, Set: int32Of(0)}
	if len(sets) > 1 {
		g.Set = scalar.ColumnOf(node.Schema, len(a.keys))
	}
	for i, at := range a.keyAt {
		if g.Keys = append(g.Keys, nullOf(keys[i].Type)); at >= 0 {
			g.Keys[i] = scalar.ColumnOf(node.Schema, at)
		}
	}
	for i, call := range calls {
		var columns []*scalar.Expr
		for _, use := range a.uses[i] {
			columns = append(columns, results[use.branch][use.call]...)
		}
		result, err := call.Result(columns)
		if err != nil {
			return Grouped{}, err
		}
		g.Results = append(g.Results, result)
	}
	return g, nil
}

// expressions is a projection in the making.
type expressions []*scalar.Expr

// place returns the position of e, which it adds if it is new.
func (x *expressions) place(e *scalar.Expr) int { return place((*[]*scalar.Expr)(x), e, e.Same) }

func (x *expressions) placeAll(exprs []*scalar.Expr) []int {
	return mapSlice(exprs, x.place)
}

func place[T any](items *[]T, item T, same func(T) bool) int {
	if i := slices.IndexFunc(*items, same); i >= 0 {
		return i
	}
	*items = append(*items, item)
	return len(*items) - 1
}

func mapSlice[From, To any](from []From, f func(From) To) []To {
	to := make([]To, len(from))
	for i, item := range from {
		to[i] = f(item)
	}
	return to
}

// moved returns the call with each argument at the position that to gives.
func moved(call spec.Call, to func(int) int) spec.Call {
	call.Args = mapSlice(call.Args, to)
	return call
}

func sameCall(a, b spec.Call) bool {
	return a.Name == b.Name && a.Custom == b.Custom && slices.Equal(a.Args, b.Args) && slices.Equal(a.Fractions, b.Fractions)
}

// simplified turns the count of a value that is never NULL into the count of rows.
func simplified(call spec.Call, args []*scalar.Expr) spec.Call {
	if isCount(call) && len(call.Args) == 1 && !args[call.Args[0]].Nullable {
		call.Args = nil
	}
	return call
}

func isCount(call spec.Call) bool { return call.Custom == nil && call.Name == "count" }

func int32Of(n int) *scalar.Expr {
	return scalar.LiteralOf(vector.Value{Type: vector.Int32.Type(), Valid: true, Int: vector.Widen(int64(n))})
}

func nullOf(t vector.Type) *scalar.Expr { return scalar.LiteralOf(vector.Value{Type: t}) }

// aggregation sorts calls into branches: one for the plain calls, and one for
// each list of arguments that some take DISTINCT. All positions are in inputs.
//
// Each row is expanded into a copy for each grouping set and branch, with NULL
// in the columns of the others. If there is a distinct branch, a first level
// groups by the keys and the distinct arguments, and computes the plain calls.
// The second level computes the distinct calls, which skip the NULLs of other
// branches, and takes the plain results from the row of their own branch.
type aggregation struct {
	inputs   expressions
	keys     []int
	keyAt    []int // the index in keys of each key that the sets refer to, or -1
	sets     [][]int
	branches []branch
	uses     [][]use // of each lowered function
}

type branch struct {
	distinct bool
	args     []int
	calls    []spec.Call
}

// needsOrder reports that the first level must keep a group's distinct values in one subtask, in the order in which they came.
func (b branch) needsOrder() bool {
	return b.distinct && slices.ContainsFunc(b.calls, func(call spec.Call) bool {
		return call.Custom == nil && (call.Name == "list" || call.Name == "first" || call.Name == "last")
	})
}

type use struct{ branch, call int }

func (a *aggregation) addCall(l functions.Lowered) {
	args, own := a.inputs.placeAll(l.Args), branch{distinct: l.Distinct}
	if l.Distinct {
		own.args = args
	}
	at := place(&a.branches, own, func(b branch) bool {
		return b.distinct == l.Distinct && (!b.distinct || slices.Equal(b.args, args))
	})
	b := &a.branches[at]
	a.uses = append(a.uses, mapSlice(l.Calls, func(call spec.Call) use {
		call = moved(call, func(i int) int { return place(&b.args, args[i], func(arg int) bool { return arg == args[i] }) })
		return use{at, place(&b.calls, call, func(c spec.Call) bool { return sameCall(c, call) })}
	}))
}

// build returns the last node, and the results of each call of each branch.
func (a *aggregation) build(input *plan.Node) (node *plan.Node, results [][][]*scalar.Expr, err error) {
	input, starts := a.expand(input)
	keys := plan.Span(0, len(a.keys)+min(len(a.sets)-1, 1))
	calls, levelKeys, plain := make([][]spec.Call, len(a.branches)), slices.Clone(keys), -1
	for i, b := range a.branches {
		start := starts[i]
		if b.distinct {
			levelKeys, start = append(levelKeys, plan.Span(start, len(b.args))...), len(levelKeys)
		} else {
			plain = i
		}
		calls[i] = mapSlice(b.calls, func(call spec.Call) spec.Call { return moved(call, func(c int) int { return start + c }) })
	}
	if len(levelKeys) == len(keys) {
		node, flat, err := group(input, keys, slices.Concat(calls...))
		return node, [][][]*scalar.Expr{flat}, err
	}

	var plainCalls []spec.Call
	if plain >= 0 {
		levelKeys, plainCalls = append(levelKeys, len(input.Schema)-1), calls[plain]
	}
	ordered := slices.ContainsFunc(a.branches, branch.needsOrder)
	if ordered && len(keys) > 0 {
		partition := plan.Partition{Ship: spec.Hash, Keys: plan.Ascending(keys)}
		input = &plan.Node{Op: partition, Inputs: []*plan.Node{input}, Schema: input.Schema, Site: input.Site}
	}
	input, partial, err := group(input, levelKeys, plainCalls)
	if err != nil {
		return nil, nil, err
	}
	if ordered && len(keys) == 0 {
		input.Parallelism = 1
	}
	if plain >= 0 {
		calls[plain] = mapSlice(partial, func(columns []*scalar.Expr) spec.Call {
			return spec.Call{Name: "min_by", Args: append([]int{len(levelKeys) - 1}, scalar.Columns(columns...)...)}
		})
	}
	node, flat, err := group(input, keys, slices.Concat(calls...))
	if err != nil {
		return nil, nil, err
	}
	for _, own := range calls {
		results, flat = append(results, flat[:len(own)]), flat[len(own):]
	}
	for i, call := range plainCalls {
		if count := &results[plain][i][0]; isCount(call) && (*count).Nullable && err == nil {
			*count, err = eval.Apply("coalesce", *count, int32Of(0))
		}
	}
	return node, results, err
}

// expand returns the keys, the set's index if there are several, the arguments of each branch, and then
// a column that is 0 in the plain branch alone, if that is one of several. It also returns where each branch starts.
func (a *aggregation) expand(input *plan.Node) (_ *plan.Node, starts []int) {
	var copies [][]*scalar.Expr
	marked := len(a.branches) > 1 && slices.ContainsFunc(a.branches, func(b branch) bool { return !b.distinct })
	for s, set := range a.sets {
		for own := range max(len(a.branches), 1) {
			var exprs []*scalar.Expr
			add := func(column int, present bool) {
				if exprs = append(exprs, scalar.ColumnOf(input.Schema, column)); !present {
					exprs[len(exprs)-1] = nullOf(input.Schema[column].Type)
				}
			}
			for at, column := range a.keys {
				add(column, slices.ContainsFunc(set, func(key int) bool { return a.keyAt[key] == at }))
			}
			if len(a.sets) > 1 {
				exprs = append(exprs, int32Of(s))
			}
			starts = starts[:0]
			for i, b := range a.branches {
				starts = append(starts, len(exprs))
				for _, column := range b.args {
					add(column, i == own)
				}
			}
			if marked && a.branches[own].distinct {
				exprs = append(exprs, int32Of(1))
			} else if marked {
				exprs = append(exprs, int32Of(0))
			}
			copies = append(copies, exprs)
		}
	}
	node := plan.NewProject(input, copies[0], nil)
	if len(copies) == 1 {
		return node, starts
	}
	for _, exprs := range copies {
		for i, e := range exprs {
			node.Schema[i].Nullable = node.Schema[i].Nullable || e.Nullable
			if e.Op == scalar.Column {
				node.Schema[i].Name = e.Name
			}
		}
	}
	node.Op = plan.Closure{Title: "Expand", New: func([]flow.Side) flow.Operator { return aggregate.NewExpand(copies) }}
	return node, starts
}

// group returns an aggregation's node, and the results of each call.
func group(input *plan.Node, keys []int, calls []spec.Call) (*plan.Node, [][]*scalar.Expr, error) {
	s := spec.Aggregate{Input: input.Schema, Keys: keys}
	columns := plan.ColumnsOf(input.Schema, plan.Span(0, len(input.Schema)))
	places := mapSlice(calls, func(call spec.Call) int {
		call = simplified(call, columns)
		return place(&s.Calls, call, func(c spec.Call) bool { return sameCall(c, call) })
	})
	schema, err := aggregate.Schema(s, spec.Complete)
	if err != nil {
		return nil, nil, err
	}
	next := len(keys)
	results := mapSlice(s.Calls, func(call spec.Call) []int {
		fields, _ := aggregate.ResultFields(s.Input, call, len(keys) > 0) // Schema has checked it
		next += len(fields)
		return plan.Span(next-len(fields), len(fields))
	})
	node := &plan.Node{Op: plan.Aggregate{Aggregate: s}, Inputs: []*plan.Node{input}, Schema: schema, Site: input.Site}
	return node, mapSlice(places, func(i int) []*scalar.Expr { return plan.ColumnsOf(schema, results[i]) }), nil
}
