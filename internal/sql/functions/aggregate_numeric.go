package functions

import (
	"errors"
	"math/big"
	"strings"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

func init() {
	registerAggregate("COUNT", "COUNT(* | value [, value]...)", "The number of rows, or of rows in which no value is NULL.", lowerCount)
	registerAggregate("APPROX_COUNT_DISTINCT", "APPROX_COUNT_DISTINCT(value [, value]...)", "The number of different values. It is exact.",
		func(l *lowering, args []Value) error {
			l.Lowered.Distinct = true
			return lowerCount(l, args)
		})
	registerAggregate("SUM", "SUM(number)", "The sum, in the argument's type or as a DECIMAL of 38 digits. Integers wrap around.", lowerSum)
	registerAggregate("SUM0, $SUM0", "SUM0(number)", "The sum, or 0 if there is no value.", lowerSum)
	registerAggregate("AVG", "AVG(number)", "The mean. That of integers is an integer, rounded toward zero.", lowerAvg)
	registerAggregate("MIN", "MIN(value)", "The least value.", choosing("min"))
	registerAggregate("MAX", "MAX(value)", "The greatest value.", choosing("max"))
	registerAggregate("FIRST_VALUE", "FIRST_VALUE(value)", "The first value that is not NULL.", choosing("first"))
	registerAggregate("LAST_VALUE", "LAST_VALUE(value)", "The last value that is not NULL.", choosing("last"))
	registerAggregate("ANY_VALUE", "ANY_VALUE(value)", "One of the values that are not NULL.", choosing("first"))
	registerAggregate("SINGLE_VALUE", "SINGLE_VALUE(value)", "The value of the only row. A second row is an error.", lowerSingle)
	registerAggregate("VAR_POP", "VAR_POP(number)", "The population variance, in the type that AVG gives.", spread("var_pop"))
	registerAggregate("VAR_SAMP, VARIANCE", "VAR_SAMP(number)", "The sample variance, in the type that AVG gives.", spread("var_samp"))
	registerAggregate("STDDEV_POP", "STDDEV_POP(number)", "The population standard deviation, in the type that AVG gives.", spread("stddev_pop"))
	registerAggregate("STDDEV_SAMP, STDDEV", "STDDEV_SAMP(number)", "The sample standard deviation, in the type that AVG gives.", spread("stddev_samp"))
	registerAggregate("COVAR_POP", "COVAR_POP(number, number)", "The population covariance of the pairs with no NULL.", lowerPairs)
	registerAggregate("COVAR_SAMP", "COVAR_SAMP(number, number)", "The sample covariance of the pairs with no NULL.", lowerPairs)
	registerAggregate("CORR", "CORR(number, number)", "Pearson's correlation of the pairs with no NULL, or NULL if either side is constant.", lowerPairs)
	registerAggregate("MEDIAN", "MEDIAN(number)", "The middle value, or the mean of the two middle ones, as a DOUBLE.",
		func(l *lowering, args []Value) error {
			if len(args) != 1 {
				return errUsage
			}
			return lowerPercentile(l, append(args, doubleOf(0.5)))
		})
	registerAggregate("PERCENTILE", "PERCENTILE(number, fraction | ARRAY[fraction, ...] [, frequency])",
		"The exact value at a constant fraction of the order, interpolated. Each row counts frequency times.", lowerPercentile)
}

func lowerCount(l *lowering, args []Value) error {
	switch {
	case len(args) > 0:
		l.add("count", l.filtered(args[0], args[1:]...))
		l.Args = append(l.Args, exprsOf(args[1:])...)
	case l.Lowered.Distinct:
		return errUsage
	default:
		l.add("count", l.filtered(booleanOf(true)))
	}
	return l.returns(types.BigInt.Type().WithNullable(false), firstResult)
}

func oneNumber(args []Value) bool { return len(args) == 1 && args[0].Type.Kind.IsNumber() }

func lowerSum(l *lowering, args []Value) error {
	if !oneNumber(args) {
		return errUsage
	}
	t := args[0].Type.WithNullable(true)
	if t.Kind == types.Decimal {
		t = types.DecimalOf(vector.MaxPrecision, t.Scale).WithNullable(true)
	}
	l.add("wrapping_sum", l.filtered(args[0]))
	if l.name == "SUM" {
		return l.returns(t, firstResult)
	}
	return l.returns(t.WithNullable(false), func(r []Value) Value { return l.apply("COALESCE", r[0], intOf(0)) })
}

// meanType is the type of an average.
func meanType(t types.Type) types.Type {
	const minScale = 6
	if t.Kind == types.Decimal {
		t = types.DecimalOf(vector.MaxPrecision, max(t.Scale, minScale))
	}
	return t.WithNullable(true)
}

func lowerAvg(l *lowering, args []Value) error {
	if !oneNumber(args) {
		return errUsage
	}
	x := l.filtered(args[0])
	l.add("wrapping_sum", x)
	l.add("count", x)
	return l.returns(meanType(x.Type), func(r []Value) Value { return l.apply("/", r[0], r[1]) })
}

func choosing(call string) lowerer {
	return func(l *lowering, args []Value) error {
		if len(args) != 1 {
			return errUsage
		}
		if call == "min" || call == "max" {
			if args[0].Type.Kind.IsNested() {
				return errUsage
			}
			l.Lowered.Distinct = false
		}
		l.add(call, l.filtered(args[0]))
		return l.returns(args[0].Type.WithNullable(true), firstResult)
	}
}

func lowerSingle(l *lowering, args []Value) error {
	if len(args) != 1 {
		return errUsage
	}
	l.add("first", l.filtered(args[0]))
	l.add("count", l.filtered(booleanOf(true)))
	t := args[0].Type.WithNullable(true)
	return l.returns(t, func(r []Value) Value {
		return perGroup("single_value", t, func(out *vector.Builder, args []*vector.Vector, row int) error {
			if vector.Values[int64](args[1])[row] > 1 {
				return errors.New("a subquery that is used as a value, or SINGLE_VALUE, has more than one row; aggregate its rows or add LIMIT 1")
			}
			out.AppendRows(args[0], vector.Sequence(args[0].Len)[row:row+1])
			return nil
		}, r...)
	})
}

// spread lowers a variance or its root. That of exact numbers is
// (sum(x²) - sum(x)²/n) / n, rounded at each step as Flink rounds it.
func spread(call string) lowerer {
	lost := int64(oneIf(strings.HasSuffix(call, "samp"))) // degrees of freedom
	return func(l *lowering, args []Value) error {
		if !oneNumber(args) {
			return errUsage
		}
		x, t := l.filtered(args[0]), meanType(args[0].Type)
		if t.Kind.IsFloat() {
			l.add(call, l.cast(x, types.Double.Type()))
			return l.returns(t, firstResult)
		}
		if t.Kind.IsInteger() {
			whole, _ := t.Digits()
			x = l.cast(x, types.DecimalOf(whole, 0))
		}
		l.add("sum", l.apply("*", x, x))
		l.add("sum", x)
		l.add("count", x)
		root := strings.HasPrefix(call, "stddev")
		return l.returns(t, func(r []Value) Value {
			if t.Kind.IsInteger() {
				return perGroup(call, types.BigInt.Type(), integerSpread(lost, root), r...)
			}
			divisor := l.apply("NULLIF", l.apply("-", r[2], bigintOf(lost)), bigintOf(0))
			variance := l.apply("/", l.apply("-", r[0], l.apply("/", l.apply("*", r[1], r[1]), r[2])), divisor)
			if root {
				return l.apply("SQRT", l.apply("GREATEST", variance, intOf(0)))
			}
			return variance
		})
	}
}

// integerSpread takes the sum of squares, the sum and the count.
func integerSpread(lost int64, root bool) groupFunc {
	return func(out *vector.Builder, args []*vector.Vector, row int) error {
		n := vector.Values[int64](args[2])[row]
		if n <= lost {
			out.AppendNull()
			return nil
		}
		v, sum := vector.Values[vector.Int128](args[0])[row].Big(), vector.Values[vector.Int128](args[1])[row].Big()
		v.Sub(v, sum.Quo(sum.Mul(sum, sum), big.NewInt(n))).Quo(v, big.NewInt(n-lost))
		if root {
			v.Sqrt(v)
		}
		vector.Append(out, v.Int64())
		return nil
	}
}

func lowerPairs(l *lowering, args []Value) error {
	if len(args) != 2 || !oneNumber(args[:1]) || !oneNumber(args[1:]) {
		return errUsage
	}
	double := types.Double.Type()
	l.add(strings.ToLower(l.name), l.filtered(l.cast(args[0], double)), l.cast(args[1], double))
	return l.returns(double, firstResult)
}

func lowerPercentile(l *lowering, args []Value) error {
	if len(args) < 2 || len(args) > 3 || !oneNumber(args[:1]) || len(args) == 3 && !args[2].Type.Kind.IsInteger() {
		return errUsage
	}
	double := types.Double.Type()
	t, several := double, args[1].Type.Kind == types.Array
	if several {
		t = types.ArrayOf(double).WithNullable(true)
	}
	if !types.Assignable(args[1].Type, t) {
		return errUsage
	}
	constant, ok := l.cast(args[1], t).Constant()
	if !several {
		constant.Items = []vector.Value{constant}
	}
	var fractions []float64
	for _, item := range constant.Items {
		ok = ok && item.Valid && item.Float >= 0 && item.Float <= 1
		fractions = append(fractions, item.Float)
	}
	if !ok || len(fractions) == 0 {
		return errors.New("the fractions of PERCENTILE must be constants from 0 to 1")
	}
	inputs := []Value{l.filtered(l.cast(args[0], double))}
	if len(args) == 3 {
		inputs = append(inputs, l.cast(args[2], types.BigInt.Type()))
	}
	l.add("percentile", inputs...).Fractions = fractions
	if several {
		return l.returns(t, firstResult)
	}
	return l.returns(t, func(r []Value) Value { return l.keep(builtin("at", double, r[0], intOf(1))) })
}

// groupFunc appends the result for one row of flat arguments.
type groupFunc func(out *vector.Builder, args []*vector.Vector, row int) error

// perGroup returns a function of aggregates' results, which sees their NULLs.
func perGroup(name string, t types.Type, f groupFunc, args ...Value) Value {
	exprs, result := exprsOf(args), t.Field(name)
	params := schemaOf(exprs...)
	for i := range params {
		params[i].Nullable = true
	}
	function := &scalar.Func{Params: params, Result: result, New: func(account *memory.Account) func([]*vector.Vector, int) (*vector.Vector, error) {
		out := vector.NewBuilder(account, result.Type)
		return func(args []*vector.Vector, n int) (*vector.Vector, error) {
			out.Reset()
			for row := range n {
				if err := f(out, args, row); err != nil {
					return nil, err
				}
			}
			return out.Vector(), nil
		}
	}}
	return typed(&scalar.Expr{Op: scalar.User, Name: name, Args: exprs, Func: function, Type: result.Type, Nullable: t.Nullable}, t)
}

func schemaOf(exprs ...*scalar.Expr) vector.Schema {
	schema := make(vector.Schema, len(exprs))
	for i, e := range exprs {
		schema[i] = vector.Field{Type: e.Type, Nullable: e.Nullable}
	}
	return schema
}
