package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/typed"
)

// Pair is a record of a join. Expressions name its fields by paths such as
// "Left.Price", or plainly where only one side has the name.
type Pair[L, R any] struct {
	Left  L
	Right R
}

// Match says which records of two data sets belong together.
type Match struct {
	left, right           []expr.Expr
	conditions            []expr.Expr
	hint                  JoinHint
	leftOrder, rightOrder []expr.Order
}

// On matches records whose named fields are equal. In a join, NULL equals nothing.
func On(fields ...string) Match { return OnExpr(typed.ColumnsNamed(fields)...) }

// OnExpr is On with keys that are expressions, which [Func] makes of Go functions.
func OnExpr(keys ...expr.Expr) Match { return Match{left: keys, right: keys} }

// EqualTo names the right side's keys, where they differ from the left's.
func (m Match) EqualTo(fields ...string) Match { return m.EqualToExpr(typed.ColumnsNamed(fields)...) }

// EqualToExpr is EqualTo with keys that are expressions.
func (m Match) EqualToExpr(keys ...expr.Expr) Match {
	m.right = keys
	return m
}

// And adds a condition on the [Pair], which a join's match must meet too.
// Without keys, every pair is tried.
func (m Match) And(condition expr.Expr) Match {
	m.conditions = append(slices.Clip(m.conditions), condition)
	return m
}

// SortGroups orders the groups of a CoGroup. Either order may be nil.
func (m Match) SortGroups(left, right []expr.Order) Match {
	m.leftOrder, m.rightOrder = left, right
	return m
}

// JoinHint is a join's strategy. Each spills what does not fit in memory.
type JoinHint uint8

// The strategies.
const (
	OptimizerChooses = JoinHint(plan.OptimizerChooses)
	BroadcastLeft    = JoinHint(plan.BroadcastLeft)  // one hash table of the left, for all subtasks
	BroadcastRight   = JoinHint(plan.BroadcastRight) // one hash table of the right
	HashLeft         = JoinHint(plan.HashLeft)       // partition both sides, and build tables of the left
	HashRight        = JoinHint(plan.HashRight)      // partition both sides, and build tables of the right
	SortMerge        = JoinHint(plan.SortMerge)      // partition and sort both sides
)

// Hint sets the strategy of a join that has keys.
func (m Match) Hint(hint JoinHint) Match {
	m.hint = hint
	return m
}

// bindKeys returns both sides' keys, converted to common types.
func (m Match) bindKeys(l, r *typed.Relation) (left, right []*scalar.Expr, err error) {
	if left, err = l.BindAll(m.left); err != nil {
		return nil, nil, fmt.Errorf("left side: %w", err)
	}
	if right, err = r.BindAll(m.right); err != nil {
		return nil, nil, fmt.Errorf("right side: %w", err)
	}
	return left, right, typed.MatchKeys(left, right)
}

// Join gives each pair of records that match.
func Join[L, R any](left DataSet[L], right DataSet[R], on Match) DataSet[Pair[L, R]] {
	return DataSet[Pair[L, R]](join(spec.Inner, left, right, on))
}

// LeftJoin is Join, and also each left record that matches none, with a nil Right.
func LeftJoin[L, R any](left DataSet[L], right DataSet[R], on Match) DataSet[Pair[L, *R]] {
	return DataSet[Pair[L, *R]](join(spec.LeftOuter, left, right, on))
}

// RightJoin is Join, and also each right record that matches none, with a nil Left.
func RightJoin[L, R any](left DataSet[L], right DataSet[R], on Match) DataSet[Pair[*L, R]] {
	return DataSet[Pair[*L, R]](join(spec.RightOuter, left, right, on))
}

// FullJoin is Join, and also each record of either side that matches none.
func FullJoin[L, R any](left DataSet[L], right DataSet[R], on Match) DataSet[Pair[*L, *R]] {
	return DataSet[Pair[*L, *R]](join(spec.FullOuter, left, right, on))
}

// SemiJoin keeps the left records that match some right record.
func SemiJoin[L, R any](left DataSet[L], right DataSet[R], on Match) DataSet[L] {
	return DataSet[L](join(spec.LeftSemi, left, right, on))
}

// AntiJoin keeps the left records that match no right record, as SQL's NOT EXISTS does.
func AntiJoin[L, R any](left DataSet[L], right DataSet[R], on Match) DataSet[L] {
	return DataSet[L](join(spec.LeftAnti, left, right, on))
}

// CrossJoin gives every pair of records.
func CrossJoin[L, R any](left DataSet[L], right DataSet[R]) DataSet[Pair[L, R]] {
	return Join(left, right, On())
}

//go:noinline
func join(kind spec.JoinKind, left, right Set, on Match) typed.Set {
	return left.relation().Derive(func(l *typed.Relation, at typed.Call) (*typed.Relation, error) {
		r := right.relation()
		leftKeys, rightKeys, err := on.bindKeys(l, r)
		if err = cmp.Or(err, on.checkForJoin()); err != nil {
			return nil, err
		}
		s, inputs, schema, pair := typed.Join(kind, l, r, leftKeys, rightKeys, at)
		var conditions []*scalar.Expr
		for _, condition := range on.conditions {
			bound, err := pair.BindCondition(condition)
			if err != nil {
				return nil, err
			}
			conditions = append(conditions, bound)
		}
		if kind == spec.LeftSemi || kind == spec.LeftAnti {
			pair, schema = l, s.Left
		}
		s.Condition, s.Output = scalar.Conjoin(conditions), plan.Span(0, len(schema))
		return pair.Through(at.Node(plan.Join{Join: s, Hint: plan.JoinHint(on.hint)}, schema, inputs...)), nil
	}, right.relation()).Set()
}

func (m Match) checkForJoin() error {
	switch {
	case m.leftOrder != nil || m.rightOrder != nil:
		return errors.New("SortGroups is for CoGroup; sort the result of a join")
	case m.hint > SortMerge:
		return fmt.Errorf("%d is not a JoinHint", m.hint)
	case m.hint != OptimizerChooses && len(m.left) == 0:
		return errors.New("a hint needs keys: a join without any runs as nested loops")
	}
	return nil
}
