// Package join holds the engine's joins of bounded inputs: a shared hash table
// that spills ([Hash]), sort-merge ([NewMerge]), block nested loops
// ([NewLoops]), and the solution set of a delta iteration ([Solution]).
//
// Each algorithm only finds candidate pairs of rows; one emitter applies the
// condition and the kind of join. No join promises an order of its output.
//
// The package takes internal types and is not for use outside the engine.
package join

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// fate says which rows of one side a join emits alone, besides any pairs.
type fate uint8

const (
	neither fate = iota
	matched
	unmatched
)

// rules is what a kind of join emits.
type rules struct {
	pairs       bool
	left, right fate
}

var kindRules = [...]rules{
	spec.Inner:      {pairs: true},
	spec.LeftOuter:  {pairs: true, left: unmatched},
	spec.RightOuter: {pairs: true, right: unmatched},
	spec.FullOuter:  {pairs: true, left: unmatched, right: unmatched},
	spec.LeftSemi:   {left: matched},
	spec.LeftAnti:   {left: unmatched},
	spec.RightSemi:  {right: matched},
	spec.RightAnti:  {right: unmatched},
	spec.LeftNotIn:  {left: unmatched},
}

// shape is a join whose inputs are narrowed to the columns that it reads.
type shape struct {
	spec.Join
	rules
	left, right narrowing
	output      []place
	tested      []place      // what the condition reads
	condition   *scalar.Expr // over tested
	err         error        // why the join cannot run
}

// place is a column of a narrowed input.
type place struct {
	right  bool
	column int
}

// narrowing lists the columns that are kept of one input. The first keys of
// them are in a form whose bytes are equal when the values are: see [keyType].
type narrowing struct {
	input   vector.Schema
	columns []int
	schema  vector.Schema
	keys    int
}

// newShape narrows a join. If hashed is set, the narrowed inputs start with the keys.
func newShape(s spec.Join, hashed bool) *shape {
	sh := &shape{Join: s, left: narrowing{input: s.Left}, right: narrowing{input: s.Right}}
	if sh.err = check(s); sh.err != nil {
		return sh
	}
	sh.rules = kindRules[s.Kind]
	if hashed {
		sh.left = keyNarrowing(s.Left, s.LeftKeys, true)
		sh.right = keyNarrowing(s.Right, s.RightKeys, sh.rules.right == unmatched)
	}
	for _, c := range s.Output {
		sh.output = append(sh.output, sh.place(c, s.Kind == spec.Inner))
	}
	if s.Condition != nil {
		columns := scalar.Columns(s.Condition)
		for _, c := range columns {
			sh.tested = append(sh.tested, sh.place(c, true))
		}
		sh.condition = s.Condition.Remap(func(c int) int { return slices.Index(columns, c) })
	}
	return sh
}

func check(s spec.Join) error {
	switch {
	case int(s.Kind) >= len(kindRules):
		return fmt.Errorf("unknown join kind %d", s.Kind)
	case !slices.EqualFunc(s.LeftKeys, s.RightKeys, func(l, r int) bool { return s.Left[l].Type.Equal(s.Right[r].Type) }):
		return fmt.Errorf("the join keys (%s) and (%s) differ in type", s.Left.Select(s.LeftKeys), s.Right.Select(s.RightKeys))
	case s.Kind == spec.LeftNotIn && (len(s.LeftKeys) != 1 || s.Condition != nil):
		return errors.New("a not in join takes one key and no condition")
	}
	r := kindRules[s.Kind]
	if !r.pairs && slices.ContainsFunc(s.Output, func(c int) bool { return c < len(s.Left) == (r.left == neither) }) {
		return fmt.Errorf("a %s join emits the columns of one side only", s.Kind)
	}
	return nil
}

// place keeps a column of the two inputs. Where only pairs matter, a right key
// is read from the left, which spares a gather.
func (sh *shape) place(column int, paired bool) place {
	if column < len(sh.Left) {
		return place{column: sh.left.keep(column)}
	}
	column -= len(sh.Left)
	if key := slices.Index(sh.RightKeys, column); paired && key >= 0 && isPlainKey(sh.Right[column].Type) {
		return place{column: sh.left.keep(sh.LeftKeys[key])}
	}
	return place{right: true, column: sh.right.keep(column)}
}

func (sh *shape) typeOf(p place) vector.Type {
	if p.right {
		return sh.right.schema[p.column].Type
	}
	return sh.left.schema[p.column].Type
}

// onlyExistence reports that it matters only whether a row has a candidate, not which.
func (sh *shape) onlyExistence() bool { return !sh.pairs && sh.condition == nil }

// keyNarrowing keeps the keys alone. Unless nulls is set, no row with a NULL key is stored.
func keyNarrowing(input vector.Schema, keys []int, nulls bool) narrowing {
	n := narrowing{input: input, columns: slices.Clone(keys), schema: input.Select(keys), keys: len(keys)}
	for i := range n.schema {
		f := &n.schema[i]
		f.Type, f.Nullable = keyType(f.Type), f.Nullable && nulls
	}
	return n
}

// keep returns the place of an input column among the kept ones.
func (n *narrowing) keep(column int) int {
	for i, c := range n.columns {
		if c == column && (i >= n.keys || isPlainKey(n.input[c].Type)) {
			return i
		}
	}
	n.columns, n.schema = append(n.columns, column), append(n.schema, n.input[column])
	return len(n.columns) - 1
}
