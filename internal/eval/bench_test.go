package eval_test

import (
	"math/rand/v2"
	"testing"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

func lineItems() (vector.Schema, *vector.Batch) {
	money := vector.DecimalOf(15, 2)
	schema := vector.Schema{
		{Name: "price", Type: money}, {Name: "discount", Type: money}, {Name: "tax", Type: money},
		{Name: "day", Type: vector.Date.Type()}, {Name: "note", Type: textType},
	}
	rng, b := rand.New(rand.NewPCG(1, 1)), vector.NewBatchBuilder(nil, schema)
	notes := []string{"MAIL", "SHIP", "PROMO BRUSHED COPPER", "slyly special packages wake among the final requests", "quick deposits sleep above the ironic accounts"}
	for range 2048 {
		vector.Append(b.Columns[0], rng.Int64N(1e7))
		vector.Append(b.Columns[1], rng.Int64N(11))
		vector.Append(b.Columns[2], rng.Int64N(9))
		vector.Append(b.Columns[3], 8036+rng.Int32N(2526))
		b.Columns[4].AppendString(notes[rng.IntN(len(notes))])
	}
	return schema, b.Batch()
}

func BenchmarkEval(b *testing.B) {
	schema, batch := lineItems()
	price, discount, day, note := expr.Col("price"), expr.Col("discount"), expr.Col("day"), expr.Col("note")
	revenue := price.Mul(expr.Lit(1).Sub(discount))
	for name, e := range map[string]expr.Expr{
		"charge":    revenue.Mul(expr.Lit(1).Add(expr.Col("tax"))),
		"case":      expr.If(note.Like("PROMO%"), revenue, expr.Lit(0)),
		"year":      expr.Year(day),
		"divide":    price.Div(expr.Lit(7)),
		"substring": expr.Substring(note, expr.Lit(1), expr.Lit(2)),
		"ranges":    day.Between(expr.Date("1994-01-01"), expr.Date("1994-12-31")).And(discount.Between(expr.Lit(0.05), expr.Lit(0.07))),
		"equal":     note.Eq(expr.Lit("MAIL")),
		"in":        note.In(expr.Lit("MAIL"), expr.Lit("SHIP")),
		"like":      note.Like("%special%requests%").Not(),
	} {
		bound := eval.Fold(bind(b, e, schema))
		projection, predicate := eval.NewProjection(nil, []*scalar.Expr{bound}), eval.NewPredicate(nil, bound)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				var err error
				if bound.Type.Kind == vector.Bool {
					_, err = predicate.Select(batch)
				} else {
					_, err = projection.Eval(batch)
				}
				if err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*batch.Len), "ns/row")
		})
	}
}
