package functions

import (
	"bytes"
	"math"
	"slices"
	"unicode"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

func init() {
	register(groupConditional, "CASE", "CASE WHEN condition THEN result ... [ELSE result] END",
		"The result of the first condition that is true. The results need a common type.", bindCase)
	register(groupConditional, "SIMPLE CASE", "CASE x WHEN value THEN result ... [ELSE result] END", "The result of the first value that equals x.", bindSimpleCase)
	register(groupConditional, "IF", "IF(condition, a, b)", "a if the condition is true, or else b.", exactly(3, bindCase))
	register(groupConditional, "NULLIF", "NULLIF(a, b)", "NULL if a equals b, or else a.", exactly(2, bindNullIf))
	register(groupConditional, "COALESCE", "COALESCE(value, ...)", "The first value that is not NULL. The values need a common type.", bindCoalesce)
	register(groupConditional, "IFNULL", "IFNULL(a, b)", "b if a is NULL, or else a.", exactly(2, bindCoalesce))
	register(groupConditional, "GREATEST", "GREATEST(value, ...)", "The greatest value, or NULL if any is NULL.", bindExtreme(greatestKernel))
	register(groupConditional, "LEAST", "LEAST(value, ...)", "The least value, or NULL if any is NULL.", bindExtreme(leastKernel))
	register(groupConditional, "IS_ALPHA", "IS_ALPHA(string)", "Whether a string has only letters, and at least one.",
		bindClass("is_alpha", onlyRunes(unicode.IsLetter), func(types.Kind) bool { return false }))
	register(groupConditional, "IS_DIGIT", "IS_DIGIT(string)", "Whether a string has only digits, and at least one.",
		bindClass("is_digit", onlyRunes(unicode.IsDigit), types.Kind.IsInteger))
	register(groupConditional, "IS_DECIMAL", "IS_DECIMAL(string)", "Whether a string can be read as a number.",
		bindClass("is_decimal", isNumeric, types.Kind.IsNumber))
}

// exactly gives a binder a fixed number of arguments.
func exactly(n int, bind binder) binder {
	return func(ctx Context, args []Value) (Value, error) {
		if len(args) != n {
			return Value{}, errUsage
		}
		return bind(ctx, args)
	}
}

func bindCase(ctx Context, args []Value) (Value, error) {
	last := len(args) - 1
	if last < 2 || last%2 != 0 {
		return Value{}, errUsage
	}
	var results []Value
	for i := 0; i < last; i += 2 {
		if err := ctx.params(args[i:i+1], 1, types.Boolean); err != nil {
			return Value{}, err
		}
		results = append(results, args[i+1])
	}
	results = append(results, args[last])
	common, err := ctx.unify(results)
	if err != nil {
		return Value{}, err
	}
	for i, result := range results {
		args[min(2*i+1, last)] = result
	}
	return builtin("case", common, args...)
}

func bindSimpleCase(ctx Context, args []Value) (_ Value, err error) {
	if len(args) == 0 {
		return Value{}, errUsage
	}
	for i := 1; i < len(args)-1; i += 2 {
		if args[i], err = Call(ctx, "=", []Value{args[0], args[i]}); err != nil {
			return Value{}, err
		}
	}
	return bindCase(ctx, args[1:])
}

func bindNullIf(ctx Context, args []Value) (Value, error) {
	equal, err := ctx.compare("=", args[0], args[1])
	if err != nil {
		return Value{}, err
	}
	return bindCase(ctx, []Value{equal, NullOf(args[0].Type), args[0]})
}

func bindCoalesce(ctx Context, args []Value) (Value, error) {
	// Flink merges these types from the left, where a FLOAT takes in the decimals before it.
	float := slices.IndexFunc(args, func(arg Value) bool { return arg.Type.Kind == types.Float })
	if float > 0 && !slices.ContainsFunc(args, func(arg Value) bool { return arg.Type.Kind == types.Double }) {
		for i, arg := range args[:float] {
			if arg.Type.Kind == types.Decimal {
				args[i] = ctx.cast(arg, types.Float.Type(), false)
			}
		}
	}
	common, err := ctx.unify(args)
	if err != nil || len(args) == 0 {
		return Value{}, errUsage
	}
	return builtin("coalesce", common, args...)
}

func bindExtreme(f eval.Extension) binder {
	return func(ctx Context, args []Value) (Value, error) {
		common, err := ctx.unify(args)
		if err != nil || len(args) == 0 {
			return Value{}, errUsage
		}
		if slices.ContainsFunc(args, isNullConstant) {
			return NullOf(common), nil
		}
		return extend(f, common, args...), nil
	}
}

func isNullConstant(v Value) bool {
	c, ok := v.Constant()
	return ok && !c.Valid
}

var greatestKernel, leastKernel = defineExtreme("greatest", 1), defineExtreme("least", -1)

func defineExtreme(name string, sign int) eval.Extension {
	return eval.Define(name, 0, func(call *scalar.Expr) eval.Kernel {
		switch kind := call.Type.Kind; {
		case kind == vector.Int32 || kind == vector.Date:
			return extremeOf[int32](sign > 0)
		case kind == vector.Float64:
			return extremeOf[float64](sign > 0)
		case call.Type.Width() == 8:
			return extremeOf[int64](sign > 0)
		}
		compare, width := eval.Comparator(call.Type), call.Type.Width()
		best := func(f *eval.Frame, row int32) int {
			args, best := f.Args(), 0
			for i := 1; i < len(args); i++ {
				if sign*compare(args[i], int(row), args[best], int(row)) > 0 {
					best = i
				}
			}
			return best
		}
		if call.Type.Kind.IsView() || call.Type.Kind.IsNested() {
			return eval.Build(func(out *vector.Builder, f *eval.Frame, row int32) error {
				out.AppendRows(f.Args()[best(f, row)], oneRow(row))
				return nil
			})
		}
		return eval.Run(func(f *eval.Frame) error {
			out := eval.Output[uint8](f)
			for _, row := range f.Rows() {
				v, i := f.Args()[best(f, row)].Resolve(int(row))
				copy(out[int(row)*width:][:width], v.Data[i*width:])
			}
			return nil
		})
	})
}

// extremeOf counts NaN as the greatest number.
func extremeOf[T int32 | int64 | float64](greatest bool) eval.Kernel {
	return eval.Run(func(f *eval.Frame) error {
		out := eval.Output[T](f)
		for arg, v := range f.Args() {
			values, mask := vector.Values[T](v), int32(oneIf(v.Encoding == vector.Constant))-1
			for _, row := range f.Rows() {
				x, best := values[row&mask], out[row]
				if arg == 0 || greatest && (x > best || math.IsNaN(float64(x))) || !greatest && (x < best || math.IsNaN(float64(best))) {
					out[row] = x
				}
			}
		}
		return nil
	})
}

func onlyRunes(is func(rune) bool) func([]byte) bool {
	return func(s []byte) bool { return len(s) > 0 && len(bytes.TrimLeftFunc(s, is)) == 0 }
}

func isNumeric(s []byte) bool {
	_, err := convert.ParseFloat64(javaFloat(s))
	return err == nil
}

// bindClass binds a test of a string that is false for NULL. Other types pass or fail by their kind.
func bindClass(name string, holds func([]byte) bool, passes func(types.Kind) bool) binder {
	f := eval.Define(name, 0, func(*scalar.Expr) eval.Kernel {
		return eval.Test(func(f *eval.Frame, row int32) bool { return holds(f.Text(0, row)) })
	})
	return exactly(1, func(_ Context, args []Value) (Value, error) {
		switch kind := args[0].Type.Kind; {
		case kind.IsText():
			return logical("coalesce", extend(f, types.Boolean.Type(), args[0]), booleanOf(false))
		case passes(kind):
			return logical("is_not_null", args[0])
		}
		return booleanOf(false), nil
	})
}
