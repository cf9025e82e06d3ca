package eval_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

func tree(e expr.Expr) *scalar.Expr {
	node, _ := scalar.Handle(e).Unwrap()
	return node
}

func node(op scalar.Op, name string, t vector.Type, args ...expr.Expr) expr.Expr {
	e := &scalar.Expr{Op: op, Name: name, Type: t}
	for _, arg := range args {
		e.Args = append(e.Args, tree(arg))
	}
	return expr.Expr(scalar.Wrap(e, ""))
}

func bind(t testing.TB, e expr.Expr, schema vector.Schema) *scalar.Expr {
	t.Helper()
	bound, err := eval.Bind(tree(e), schema)
	require.NoError(t, err)
	return bound
}

// texts evaluates e and joins the selected values.
func texts(e *scalar.Expr, batch *vector.Batch) (string, error) {
	columns, err := eval.NewProjection(nil, []*scalar.Expr{e}).Eval(batch)
	if err != nil {
		return "", err
	}
	var values []string
	for _, row := range batch.Selected() {
		values = append(values, columns[0].Value(int(row)).String())
	}
	return strings.Join(values, " "), nil
}

var (
	int32Type = vector.Int32.Type()
	stampType = vector.Type{Kind: vector.Timestamp, Precision: 3}
	dSchema   = vector.Schema{{Name: "d", Type: int32Type, Nullable: true}}
	d         = expr.Col("d")
)

func dBatch() *vector.Batch {
	return flowtest.Batch(dSchema, []flowtest.Row{{{Valid: true, Int: vector.Widen(4)}}, {{Valid: true}}, {{}}})
}

func decimal(text string, precision, scale int) expr.Expr {
	return expr.Decimal(text).Cast(vector.DecimalOf(precision, scale))
}

func TestTypesAndValuesAreFlinks(t *testing.T) {
	s := expr.Lit[string]
	amount, qty, name := decimal("18.50", 10, 2), expr.Lit(7).Cast(int32Type), s("José Álvarez")
	a, b := decimal("100.05", 38, 18), decimal("1.123456789", 30, 10)
	stamp := s("2024-02-29 23:30:00.25").Cast(stampType)
	for _, c := range []struct {
		e    expr.Expr
		want string
	}{
		{amount.Add(expr.Decimal("0.005")), "DECIMAL(12,3) 18.505"},
		{amount.Mul(qty), "DECIMAL(21,2) 129.50"},
		{amount.Div(expr.Lit(3)), "DECIMAL(21,13) 6.1666666666667"},
		{amount.Mul(expr.Lit(1.19)), "DECIMAL(14,4) 22.0150"},
		{qty.Div(expr.Decimal("2.0")), "DECIMAL(17,6) 3.500000"},
		{qty.Div(expr.Lit(2.0)), "FLOAT64 3.5"},
		{qty.Neg().Div(expr.Lit(2)), "INT32 -3"},
		{a.Mul(b), "DECIMAL(38,6) 112.401852"},
		{a.Div(b), "DECIMAL(38,8) 89.05549459"},
		{a.Add(b), "DECIMAL(38,17) 101.17345678900000000"},
		{expr.Coalesce(qty, amount, expr.Lit(0)), "DECIMAL(12,2) 7.00"},
		{expr.Round(amount, 0), "DECIMAL(9,0) 19"},
		{expr.Round(amount, -1), "DECIMAL(9,0) 20"},
		{expr.Round(expr.Lit(10.75), 1), "FLOAT64 10.8"},
		{expr.Floor(amount.Neg()), "DECIMAL(10,0) -19"},
		{expr.Sqrt(expr.Lit(9)), "FLOAT64 3"},
		{expr.Lit(math.NaN()).Gt(expr.Lit(math.Inf(1))), "BOOL true"},
		{qty.In(expr.Lit(1), expr.Null(int32Type)), "BOOL NULL"},
		{qty.In(), "BOOL false"},
		{s(" -3.995").Cast(int32Type), "INT32 -3"},
		{s("1e3").TryCast(int32Type), "INT32 NULL"},
		{s("2024-03-05 07:08:09").Cast(vector.Date.Type()), "DATE 2024-03-05"},
		{expr.Lit(1.825e7).Cast(textType), "STRING 1.825E7"},
		{expr.Lit(true).Cast(textType), "STRING TRUE"},
		{stamp.Cast(textType), "STRING 2024-02-29 23:30:00.250"},
		{stamp.Cast(vector.Type{Kind: vector.Time}).Add(expr.Lit(45 * time.Minute)), "TIME(0) 00:15:00"},
		{stamp.Add(expr.Lit(time.Hour).Mul(qty)), "TIMESTAMP(3) 2024-03-01 06:30:00.25"},
		{stamp.Sub(expr.Date("2024-02-29")), "DURATION 23h30m0.25s"},
		{stamp.Gt(s("2024-02-29 23:30:00.2499")), "BOOL true"},
		{expr.Date("1998-12-01").Sub(expr.Lit(90 * 24 * time.Hour)), "DATE 1998-09-02"},
		{expr.Date("1998-12-01").Add(expr.Lit(time.Hour)), "TIMESTAMP(0) 1998-12-01 01:00:00"},
		{expr.Month(stamp).Add(expr.Day(expr.Lit(time.Unix(-1, 0)))), "INT64 33"},
		{expr.Substring(name, expr.Lit(0), expr.Lit(4)), "STRING José"},
		{expr.Substring(name, expr.Lit(-7), expr.Lit(2)), "STRING Ál"},
		{expr.Substring(name, expr.Lit(1), expr.Lit(-1)), "STRING NULL"},
		{expr.Lower(expr.Trim(s("  A long ÉTÉ string "))), "STRING a long été string"},
		{expr.Split(s("  Zoë "), " "), "LIST<STRING> [, , Zoë, ]"},
		{expr.Split(s("né"), ""), "LIST<STRING> [n, é]"},
		{expr.Words(s("to be, or")).Cast(textType), "STRING [to, be, or]"},
		{s(`50%_\`).Like(`%\%\_\\`), "BOOL true"},
		{node(scalar.Call, "like", vector.Type{}, name, expr.If(qty.IsNull(), s("x"), s("Jos_ %"))), "BOOL true"},
		{s(strings.Repeat("a", 5000)).Like(strings.Repeat("%a_", 200) + "b"), "BOOL false"},
		{node(scalar.Call, "wrapping*", vector.Type{}, qty, expr.Lit(1000000000)), "INT32 -1589934592"},
		{node(scalar.Cast, eval.WrappingCast, vector.Int8.Type(), expr.Lit(350)), "INT8 94"},
		{node(scalar.Cast, eval.WrappingCast, vector.DecimalOf(3, 2), amount), "DECIMAL(3,2) NULL"},
	} {
		e := bind(t, c.e, nil)
		got, err := texts(e, &vector.Batch{Len: 1})
		require.NoError(t, err)
		assert.Equal(t, c.want, e.Type.String()+" "+got, c.e)
		again, err := eval.Bind(e, nil)
		require.NoError(t, err)
		assert.True(t, again.Same(e), "binding twice changes %s to %s", e, again)
	}
}

func TestGuardedRowsAreNotEvaluated(t *testing.T) {
	quotient, nonzero := expr.Lit(12).Div(d), d.Ne(expr.Lit(0))
	for want, e := range map[string]expr.Expr{
		"3 -1 -1":         expr.If(nonzero, quotient, expr.Lit(-1)),
		"true false NULL": nonzero.And(quotient.Gt(expr.Lit(1))),
		"true true NULL":  nonzero.Not().Or(quotient.Gt(expr.Lit(1))),
		"4 0 NULL":        expr.Coalesce(d, quotient),
		"7 7 7":           expr.If(d.Gt(expr.Lit(9)), expr.Lit(1).Div(expr.Lit(0)), expr.Lit(7)),
	} {
		got, err := texts(eval.Fold(bind(t, e, dSchema)), dBatch())
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestErrorsNameTheExpressionAndTheRemedy(t *testing.T) {
	for want, e := range map[string]expr.Expr{
		"(12 / d) failed for 12 and 0: division by zero; guard":              expr.Lit(12).Div(d),
		"(d * 1000000000) failed for 4 and 1000000000: overflow of INT32":    d.Mul(expr.Lit(1000000000)),
		"overflow of DECIMAL(38,0)":                                          decimal("9"+strings.Repeat("0", 37), 38, 0).Mul(d),
		`failed for "P-201": invalid syntax; TryCast`:                        expr.Lit("P-201").Cast(int32Type),
		`(d + "x"): cannot apply + to (INT32, STRING); it takes two numbers`: d.Add(expr.Lit("x")),
		"lower(d): cannot apply lower to (INT32); it takes a string. Cast":   expr.Lower(d),
		`no field "e"; the fields are d`:                                     expr.Col("e"),
		"sum(d) is allowed only in an aggregation":                           expr.Sum(d).Neg(),
		"no cast from INT32 to DATE":                                         d.Cast(vector.Date.Type()),
		"cannot explode INT32":                                               expr.Explode(d),
		"cannot be evaluated here":                                           expr.Lower(expr.Explode(expr.Words(expr.Lit("a")))),
		"numbered from 1":                                                    expr.Words(expr.Lit("a")).At(expr.Lit(0)),
		"write it twice":                                                     expr.Lit("a").Like(`\d`),
	} {
		bound, err := eval.Bind(tree(e), dSchema)
		if err == nil {
			_, err = texts(bound, dBatch())
		}
		assert.ErrorContains(t, err, want)
	}
}

func TestEveryFunctionTakesOrRefusesEveryType(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	var schema vector.Schema
	operands := []expr.Expr{expr.Null(vector.Type{}), expr.Lit(2), expr.Lit("1")}
	for _, typ := range append(flowtest.Types(), vector.Type{}, stampType) {
		schema = append(schema, vector.Field{Name: typ.String(), Type: typ, Nullable: true})
		operands = append(operands, expr.Col(typ.String()))
	}
	batch := flowtest.Batches(rng, schema, flowtest.RandomRows(rng, schema, 20, 8), 20)[0]
	try := func(e expr.Expr) {
		bound, err := eval.Bind(tree(e), schema)
		if err != nil {
			return
		}
		if _, err = texts(bound, batch); err != nil {
			require.True(t, eval.CanFail(bound), "%s: %v", bound, err)
		}
	}
	for _, a := range operands {
		for _, f := range schema {
			try(a.Cast(f.Type))
			try(a.TryCast(f.Type))
		}
		for name := range strings.FieldsSeq(`+ - * / % = < is_distinct_from and or not neg abs floor round sqrt in like at field
			case coalesce length concat lower trim split substring words year is_null`) {
			try(node(scalar.Call, name, vector.Type{}))
			try(node(scalar.Call, name, vector.Type{}, a))
			for _, b := range operands {
				try(node(scalar.Call, name, vector.Type{}, a, b))
			}
		}
	}
}

func TestLiteralsAdaptSoThatNoColumnIsCast(t *testing.T) {
	for _, name := range []string{"n0", "n1", "n4", "n5", "n7", "n10"} {
		assert.False(t, bind(t, expr.Col(name).Lt(expr.Lit(5)), wideSchema).Has(scalar.Cast), name)
	}
	for _, e := range []expr.Expr{expr.Col("n5").Eq(expr.Lit(0.05)), expr.Col("n10").Eq(expr.Lit(0.1)), expr.Col("date").Ge(expr.Lit("1994-01-01"))} {
		assert.False(t, bind(t, e, wideSchema).Has(scalar.Cast), e)
	}
	assert.True(t, bind(t, expr.Col("n0").Lt(expr.Lit(300)), wideSchema).Has(scalar.Cast))
}

func TestCoerceMatchesFieldsByName(t *testing.T) {
	x, y := vector.Field{Name: "x", Type: int32Type}, vector.Field{Name: "y", Type: textType}
	point := bind(t, expr.Lit(vector.Value{Type: vector.StructOf(x, y), Valid: true, Items: []vector.Value{
		{Type: x.Type, Valid: true, Int: vector.Widen(300)}, str("a"),
	}}), nil)
	coerced, err := eval.Coerce(point, vector.StructOf(y, vector.Field{Name: "X", Type: vector.DecimalOf(5, 1)}))
	require.NoError(t, err)
	assert.Equal(t, "(a, 300.0)", coerced.String())

	coerced, err = eval.Coerce(point, vector.StructOf(vector.Field{Name: "x", Type: vector.Int8.Type()}))
	require.NoError(t, err)
	_, err = texts(coerced, &vector.Batch{Len: 1})
	assert.ErrorContains(t, err, "300: overflow")

	_, err = eval.Coerce(point, vector.StructOf(vector.Field{Name: "x", Type: textType}))
	assert.ErrorContains(t, err, "use Cast")
}

func TestFoldSimplifies(t *testing.T) {
	positive, yes := d.Gt(expr.Lit(0)), expr.Lit(1).Lt(expr.Lit(2))
	for want, e := range map[string]expr.Expr{
		"(d > 0)":        positive.And(yes),
		"true":           positive.Or(yes),
		"(d <= 0)":       positive.Not(),
		"d":              expr.When(yes.Not(), d.Neg()).When(yes, d).End(),
		"(1 / 0)":        expr.Lit(1).Div(expr.Lit(0)),
		"coalesce(d, 1)": expr.Coalesce(expr.Null(int32Type), d, expr.Lit(1), d),
	} {
		assert.Equal(t, want, eval.Fold(bind(t, e, dSchema)).String())
	}
}

func TestUserFunctionsSeeEachLiveRowOnce(t *testing.T) {
	var seen []int64
	double := expr.Expr(scalar.Wrap(&scalar.Expr{Op: scalar.User, Name: "double", Args: []*scalar.Expr{tree(d)}, Func: &scalar.Func{
		Params: vector.Schema{{Type: vector.Int64.Type()}}, Result: vector.Field{Type: vector.Int64.Type()},
		New: func(account *memory.Account) func([]*vector.Vector, int) (*vector.Vector, error) {
			out := vector.NewBuilder(account, vector.Int64.Type())
			return func(args []*vector.Vector, n int) (*vector.Vector, error) {
				out.Reset()
				for _, x := range vector.Values[int64](args[0])[:n] {
					seen = append(seen, x)
					vector.Append(out, 2*x)
				}
				return out.Vector(), nil
			}
		},
	}}, ""))
	batch := dBatch()
	batch.Sel = []int32{0, 2}
	got, err := texts(bind(t, double.Add(double), dSchema), batch)
	require.NoError(t, err)
	assert.Equal(t, "16 NULL", got)
	assert.Equal(t, []int64{4}, seen)
}

func TestEncodingsSurvive(t *testing.T) {
	schema := vector.Schema{{Name: "s", Type: textType}}
	dictionary := func(id uint64, entries ...string) *vector.Batch {
		b := vector.NewBuilder(nil, textType)
		for _, entry := range entries {
			b.AppendString(entry)
		}
		return &vector.Batch{Len: 3, Columns: []*vector.Vector{{
			Type: textType, Encoding: vector.Dictionary, Len: 3, Data: vector.Cast[byte]([]int32{1, 1, 0}), Dict: b.Vector(), DictID: id,
		}}}
	}
	s, long := expr.Col("s"), "a string that is not inlined"
	p := eval.NewProjection(nil, []*scalar.Expr{bind(t, s, schema), bind(t, expr.Trim(s), schema)})
	run := func(batch *vector.Batch) vector.Vector {
		columns, err := p.Eval(batch)
		require.NoError(t, err)
		require.Same(t, batch.Columns[0], columns[0])
		return *columns[1]
	}
	first := dictionary(1, "x", long)
	id := run(first).DictID
	clear(first.Columns[0].Dict.Buffers[0])
	second := run(dictionary(1, "x", long))
	assert.Equal(t, vector.Dictionary, second.Encoding)
	assert.Equal(t, long, second.Value(0).Text)
	assert.Equal(t, id, second.DictID)
	third := run(dictionary(2, "x", " y "))
	assert.Equal(t, "y", third.Value(0).Text)
	assert.NotEqual(t, id, third.DictID)
	assert.Equal(t, vector.Constant, run(&vector.Batch{Len: 5, Columns: []*vector.Vector{str(" z").Repeat(5)}}).Encoding)

	got, err := texts(bind(t, s.Cast(int32Type), schema), dictionary(3, "1", "2", "unused"))
	require.NoError(t, err)
	assert.Equal(t, "2 2 1", got)
}

func TestWarmBatchesDoNotAllocate(t *testing.T) {
	for seed := range uint64(150) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 9))}
		values := []*scalar.Expr{bind(t, g.number(2), wideSchema), bind(t, g.text(2), wideSchema), bind(t, expr.Words(g.text(0)), wideSchema)}
		condition := bind(t, g.condition(3), wideSchema)
		projection, predicate := eval.NewProjection(nil, values), eval.NewPredicate(nil, condition)
		batch := flowtest.Batches(g.Rand, wideSchema, g.rows(), 40)[0]
		failed := false
		run := func() {
			_, first := projection.Eval(batch)
			_, second := predicate.Select(batch)
			failed = first != nil || second != nil
		}
		run()
		if run(); !failed {
			require.Zero(t, testing.AllocsPerRun(3, run), "%s, %s", values, condition)
		}
	}
}
