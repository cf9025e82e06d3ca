package calc_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/operators/calc"
	"github.com/millrace/millrace/vector"
)

var (
	textType = vector.String.Type()
	schema   = vector.Schema{
		{Name: "id", Type: vector.Int64.Type(), Nullable: true},
		{Name: "line", Type: textType, Nullable: true},
		{Name: "tags", Type: vector.ListOf(textType), Nullable: true},
	}
	id, line, tags = expr.Col("id"), expr.Col("line"), expr.Col("tags")
)

func bind(t *testing.T, e expr.Expr) *scalar.Expr {
	tree, _ := scalar.Handle(e).Unwrap()
	bound, err := eval.Bind(tree, schema)
	require.NoError(t, err)
	return bound
}

func text(s string) vector.Value { return vector.Value{Type: textType, Valid: true, Text: s} }

// check compares an operator with what expand makes of each row, with and without row kinds.
func check(t *testing.T, create func() flow.Operator, expand func(flowtest.Row) []flowtest.Row) {
	rng := rand.New(rand.NewPCG(1, 1))
	rows := flowtest.RandomRows(rng, schema, 100, 20)
	for i, row := range rows {
		if row[1].Valid {
			row[1].Text = strings.Repeat("Été "+row[1].Text+" ", i%50)
		}
	}
	for _, size := range []int{1, 7, 2048} {
		for _, changelog := range []bool{false, true} {
			ctx := flowtest.NewContext(t, flowtest.NewJob(t, 4<<20, size), 0, 1)
			var got flowtest.Collector
			var want []flowtest.Row
			var gotKinds, wantKinds []vector.RowKind
			op := create()
			require.NoError(t, op.Open(ctx, flow.OutputFunc(func(batch *vector.Batch) error {
				require.LessOrEqual(t, batch.Rows(), size)
				require.Equal(t, changelog, batch.Kinds != nil)
				for _, row := range batch.Selected() {
					if changelog {
						gotKinds = append(gotKinds, batch.Kinds[row])
					}
				}
				return got.Push(batch)
			})))
			for _, batch := range flowtest.Batches(rng, schema, rows, size) {
				for changelog && len(batch.Kinds) < batch.Len {
					batch.Kinds = append(batch.Kinds, vector.RowKind(rng.IntN(4)))
				}
				for i, row := range flowtest.Rows(batch) {
					for _, out := range expand(row) {
						if want = append(want, out); changelog {
							wantKinds = append(wantKinds, batch.Kinds[batch.Selected()[i]])
						}
					}
				}
				require.NoError(t, op.Push(batch))
			}
			require.NotEmpty(t, want)
			require.Equal(t, flowtest.Texts(want), flowtest.Texts(got.Rows))
			require.Equal(t, wantKinds, gotKinds)
		}
	}
}

func TestProjectComputesColumns(t *testing.T) {
	exprs := []*scalar.Expr{bind(t, tags), bind(t, id.Neg())}
	check(t, func() flow.Operator { return calc.NewProject(exprs) }, func(row flowtest.Row) []flowtest.Row {
		row[0].Int = row[0].Int.Neg()
		return []flowtest.Row{{row[2], row[0]}}
	})
}

func TestFilterKeepsTrueRows(t *testing.T) {
	check(t, func() flow.Operator { return calc.NewFilter(bind(t, id.Ge(expr.Lit(0)))) }, func(row flowtest.Row) []flowtest.Row {
		if !row[0].Valid || row[0].Int.Hi < 0 {
			return nil
		}
		return []flowtest.Row{row}
	})
}

func TestExplodeGivesARowPerElement(t *testing.T) {
	fields := func(s string) (words []vector.Value) {
		for word := range strings.FieldsSeq(s) {
			words = append(words, text(word))
		}
		return words
	}
	for _, c := range []struct {
		list     expr.Expr
		elements func(flowtest.Row) []vector.Value
	}{
		{tags, func(row flowtest.Row) []vector.Value { return row[2].Items }},
		{expr.Words(line), func(row flowtest.Row) []vector.Value { return fields(row[1].Text) }},
		{expr.Words(expr.Lower(line)), func(row flowtest.Row) []vector.Value { return fields(strings.ToLower(row[1].Text)) }},
		{expr.Coalesce(expr.Words(line), tags), func(row flowtest.Row) []vector.Value {
			if !row[1].Valid {
				return row[2].Items
			}
			return fields(row[1].Text)
		}},
	} {
		for _, keep := range [][]int{nil, {1, 0}} {
			check(t, func() flow.Operator { return calc.NewExplode(bind(t, c.list), keep) }, func(row flowtest.Row) (rows []flowtest.Row) {
				for _, element := range c.elements(row) {
					rows = append(rows, append(flowtest.Row{row[1], row[0]}[:len(keep)], element))
				}
				return rows
			})
		}
	}
	require.False(t, bind(t, expr.Explode(expr.Words(line))).Nullable)
	require.True(t, bind(t, expr.Explode(tags)).Nullable)
}
