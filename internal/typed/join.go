package typed

import (
	"slices"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// Join returns a join's sides and keys, its inputs, all the columns that it can emit, and the view of those as a Pair.
func Join(kind spec.JoinKind, l, r *Relation, leftKeys, rightKeys []*scalar.Expr, at Call) (s spec.Join, inputs []*plan.Node, schema vector.Schema, pair *Relation) {
	padsLeft, padsRight := kind == spec.RightOuter || kind == spec.FullOuter, kind == spec.LeftOuter || kind == spec.FullOuter
	first := newJoinSide(l, leftKeys, padsLeft, padsRight, at)
	second := newJoinSide(r, rightKeys, padsRight, padsLeft, at)
	s = spec.Join{Kind: kind, Left: first.Node.Schema, Right: second.Node.Schema, LeftKeys: first.keys, RightKeys: second.keys}

	schema = slices.Concat(s.Left, s.Right)
	for i := range schema {
		schema[i].Nullable = schema[i].Nullable || i < len(s.Left) && padsLeft || i >= len(s.Left) && padsRight
	}
	columns := ColumnsOf(schema)
	pair = &Relation{
		Program: l.Program, Names: []string{"Left", "Right"}, IsStruct: true,
		View: []*scalar.Expr{first.record(columns), second.record(columns[len(s.Left):])},
	}
	return s, []*plan.Node{first.Node, second.Node}, schema, pair
}

// joinSide is an input of a join.
type joinSide struct {
	*Relation
	keys     []int
	presence int // a column that is NULL just where the side is padded, or -1
}

func newJoinSide(r *Relation, keys []*scalar.Expr, padded, keepsUnmatched bool, at Call) joinSide {
	extra := keys
	if padded && r.IsStruct {
		marker, _ := r.Bind(expr.Lit(true))
		if len(keys) > 0 && !keepsUnmatched {
			marker = keys[0]
		} else if columns := ColumnsOf(r.Node.Schema); slices.ContainsFunc(columns, notNullable) {
			marker = columns[slices.IndexFunc(columns, notNullable)]
		}
		extra = append(slices.Clip(keys), marker)
	}
	node, columns := r.Extended(extra, at)
	return joinSide{r.Through(node), columns[:len(keys):len(keys)], append(columns, -1)[len(keys)]}
}

func notNullable(e *scalar.Expr) bool { return !e.Nullable }

// record returns the side's record as one value, from its columns in the join's output.
func (s joinSide) record(columns []*scalar.Expr) *scalar.Expr {
	var presence *scalar.Expr
	if s.presence >= 0 {
		presence = columns[s.presence]
	}
	var moved func(fields []*scalar.Expr) []*scalar.Expr
	moved = func(fields []*scalar.Expr) (result []*scalar.Expr) {
		for _, e := range fields {
			if !IsPack(e) {
				result = append(result, columns[e.Index])
				continue
			}
			args, width := moved(e.Args), len(e.Type.Fields)
			result = append(result, Pack(args[:width], e.Type.Fields.Names(), append(args, presence)[width]))
		}
		return result
	}
	if !s.IsStruct {
		return moved(s.View)[0]
	}
	return Pack(moved(s.View), s.Names, presence)
}
