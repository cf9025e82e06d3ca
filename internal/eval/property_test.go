package eval_test

import (
	"flag"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

var (
	exactTypes = []vector.Type{
		vector.Int8.Type(), vector.Int32.Type(), vector.Int64.Type(), vector.Uint16.Type(), vector.Uint64.Type(),
		vector.DecimalOf(6, 2), vector.DecimalOf(18, 3), vector.DecimalOf(30, 4), vector.DecimalOf(38, 0), vector.DecimalOf(38, 20),
	}
	numberTypes = append(slices.Clone(exactTypes), vector.Float32.Type(), vector.Float64.Type())
	textType    = vector.String.Type()
	wideSchema  = func() (schema vector.Schema) {
		for i, t := range numberTypes {
			schema = append(schema, vector.Field{Name: fmt.Sprint("n", i), Type: t, Nullable: i%3 != 1})
		}
		amounts := vector.ListOf(vector.DecimalOf(30, 4))
		for i, t := range []vector.Type{
			vector.Bool.Type(), textType, vector.Date.Type(), vector.ListOf(textType), amounts, vector.MapOf(textType, vector.Int64.Type()),
			vector.StructOf(vector.Field{Name: "a", Type: vector.Int32.Type(), Nullable: true}, vector.Field{Name: "b", Type: amounts, Nullable: true}),
		} {
			schema = append(schema, vector.Field{Name: []string{"flag", "text", "date", "texts", "amounts", "map", "struct"}[i], Type: t, Nullable: true})
		}
		return schema
	}()
)

// generator makes random expressions over wideSchema. It repeats earlier parts, under other guards.
type generator struct {
	*rand.Rand
	seen []expr.Expr
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

type maker = func(depth int) expr.Expr

func (g *generator) literal(t vector.Type) expr.Expr {
	return expr.Lit(flowtest.RandomValue(g.Rand, vector.Field{Type: t, Nullable: true}, 12))
}

func (g *generator) choice(depth int, value maker) expr.Expr {
	switch g.IntN(3) {
	case 0:
		return expr.Coalesce(value(depth), value(depth), value(0))
	case 1:
		return expr.When(g.condition(depth), value(depth)).When(g.condition(depth), value(0)).End()
	}
	return expr.If(g.condition(depth), value(depth), value(depth))
}

func (g *generator) number(depth int) (e expr.Expr) {
	defer func() { g.seen = append(g.seen, e) }()
	if depth--; depth < 0 {
		column := expr.Col(fmt.Sprint("n", g.IntN(len(numberTypes))))
		return pick(g, column, column, column, g.literal(pick(g, numberTypes...)), expr.Lit(g.IntN(7)-2), pick(g, append(g.seen, column)...))
	}
	switch g.IntN(12) {
	case 0, 1:
		return g.choice(depth, g.number)
	case 2:
		return pick(g, expr.Expr.Neg, expr.Abs, expr.Floor, expr.Ceil)(g.number(depth))
	case 3:
		return pick(g, expr.Expr.Cast, expr.Expr.TryCast)(g.number(depth), pick(g, numberTypes...))
	case 4:
		return expr.Round(g.number(depth).TryCast(pick(g, exactTypes...)), g.IntN(8)-3)
	case 5:
		return pick(g, expr.Length(g.text(depth)), expr.Length(g.list(depth)), expr.Year(expr.Col("date")),
			expr.Col("map").At(g.text(0)), expr.Col("struct").Field("a"), g.amounts(depth).At(expr.Col("n1")))
	}
	return pick(g, expr.Expr.Add, expr.Expr.Sub, expr.Expr.Mul, expr.Expr.Div, expr.Expr.Mod)(g.number(depth), g.number(depth))
}

func (g *generator) text(depth int) expr.Expr {
	if depth--; depth < 0 {
		return pick(g, expr.Col("text"), expr.Col("text"), g.literal(textType))
	}
	switch g.IntN(6) {
	case 0:
		return expr.Upper(g.text(depth))
	case 1:
		return expr.Concat(g.text(depth), g.text(depth))
	case 2:
		return expr.Substring(g.text(depth), expr.Lit(1+g.IntN(8)), expr.Lit(g.IntN(20)))
	case 3:
		return g.list(depth).At(expr.Lit(1 + g.IntN(2)))
	case 4:
		return g.number(depth).TryCast(pick(g, exactTypes...)).Cast(textType)
	}
	return g.choice(depth, g.text)
}

func (g *generator) list(depth int) expr.Expr {
	if depth--; depth < 0 {
		return pick(g, expr.Col("texts"), g.literal(vector.ListOf(textType)))
	}
	return pick(g, expr.Split(g.text(depth), "f"), g.choice(depth, g.list), g.amounts(0).Cast(vector.ListOf(textType)))
}

func (g *generator) amounts(depth int) expr.Expr {
	e := pick(g, expr.Col("amounts"), expr.Col("struct").Field("b"))
	if depth > 0 {
		e = pick(g, expr.Expr.Cast, expr.Expr.TryCast)(e, vector.ListOf(pick(g, numberTypes...)))
	}
	return e
}

func (g *generator) condition(depth int) expr.Expr {
	if depth--; depth < 0 {
		return pick(g, expr.Col("flag"), g.number(0).Lt(g.number(0)), g.literal(vector.Bool.Type()))
	}
	value := pick(g, g.number, g.number, g.number, g.text, g.list)
	switch g.IntN(10) {
	case 0, 1, 2:
		return pick(g, expr.Expr.And, expr.Expr.Or)(g.condition(depth), g.condition(depth))
	case 3:
		return g.condition(depth).Not()
	case 4:
		return pick(g, expr.Expr.IsNull, expr.Expr.IsNotNull)(value(depth))
	case 5:
		items := []expr.Expr{value(0)}
		for range pick(g, 2, 12) {
			items = append(items, value(0))
		}
		return value(depth).In(items...)
	case 6:
		pattern := ""
		for range g.IntN(5) {
			pattern += pick(g, "%", "%", "_", "pre", "prefix", "fix", "1", "é")
		}
		return g.text(depth).Like(pattern)
	}
	return pick(g, expr.Expr.Eq, expr.Expr.Ne, expr.Expr.Lt, expr.Expr.Le, expr.Expr.Gt, expr.Expr.Ge, expr.Expr.IsDistinctFrom)(value(depth), value(depth))
}

// rows are mostly small values, with some of any size that the type holds.
func (g *generator) rows() []flowtest.Row {
	rows := flowtest.RandomRows(g.Rand, wideSchema, 40, pick(g, 2, 12, 300))
	for _, row := range rows[:pick(g, 0, 3, 20)] {
		for i, t := range exactTypes {
			n := new(big.Int).Lsh(big.NewInt(pick[int64](g, 1, -1, 5, g.Int64N(1000))), uint(g.IntN(8*t.Width())))
			x := new(big.Rat).SetInt(n.Sub(n, big.NewInt(g.Int64N(2))))
			if v := new(reference).number(t, x.Mul(x, power(-int(t.Scale)))); v.Valid {
				row[i] = v
			}
		}
	}
	return rows
}

var seeds = flag.Int("expressions", 500, "how many random expressions to test")

func TestRandomExpressionsAgreeWithReference(t *testing.T) {
	account := flowtest.NewContext(t, flowtest.NewJob(t, 0, 0), 0, 1).Memory
	compared := 0
	for seed := range uint64(*seeds) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 7))}
		e := bind(t, pick(g, g.number, g.number, g.condition, g.condition, g.text, g.list)(1+g.IntN(3)), wideSchema)
		label := fmt.Sprintf("seed %d: %s", seed, e)
		scratch := account.Child("expression")
		projection, folded := eval.NewProjection(scratch, []*scalar.Expr{e, e}), eval.NewProjection(scratch, []*scalar.Expr{eval.Fold(e)})
		var predicate *eval.Predicate
		if e.Type.Kind == vector.Bool {
			predicate = eval.NewPredicate(scratch, e)
		}
		for _, batch := range flowtest.Batches(g.Rand, wideSchema, g.rows(), pick(g, 1, 7, 2048)) {
			want, passed, values, conditions := []vector.Value{}, []int32{}, reference{}, reference{}
			for i, row := range flowtest.Rows(batch) {
				values.row, conditions.row = row, row
				want = append(want, values.eval(e))
				if predicate != nil && conditions.holds(e) {
					passed = append(passed, batch.Selected()[i])
				}
			}
			if predicate != nil {
				got, err := predicate.Select(batch)
				// A shared term may be computed in full, where the reference stops at a NULL.
				require.True(t, (err != nil) == (conditions.err != nil) || err != nil && values.err != nil, "%s: %v", label, err)
				require.True(t, err != nil || slices.Equal(passed, got), "%s: got %v, want %v", label, got, passed)
			}
			columns, err := projection.Eval(batch)
			if values.err != nil {
				require.Error(t, err, label)
				require.True(t, eval.CanFail(e), label)
				continue
			}
			require.NoError(t, err, label)
			simplified, err := folded.Eval(batch)
			require.NoError(t, err, label)
			for _, v := range []*vector.Vector{columns[0], columns[1], simplified[0]} {
				require.True(t, v.Type.Equal(e.Type) && v.Len == batch.Len, "%s: %d rows of %s", label, v.Len, v.Type)
				for i, row := range batch.Selected() {
					if got := v.Value(int(row)); got.Compare(want[i]) != 0 || !got.Valid && !e.Nullable {
						t.Fatalf("%s: got %s, want %s for %s", label, got, want[i], flowtest.Texts(flowtest.Rows(batch))[i])
					}
				}
			}
			compared += len(want)
		}
		scratch.Close()
	}
	require.Greater(t, compared, 20**seeds, "too many expressions fail for the test to mean much")
}
