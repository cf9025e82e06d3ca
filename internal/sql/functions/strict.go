package functions

import (
	"slices"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/sql/types"
)

// resultRule gives a call's type from its converted arguments.
type resultRule func(args []Value) types.Type

func returning(t types.Type) resultRule { return func([]Value) types.Type { return t } }

// strictParams is params with no conversion to or from a string.
func (ctx Context) strictParams(args []Value, required int, kinds ...types.Kind) error {
	for i, arg := range args[:min(len(args), len(kinds))] {
		if from := arg.Type.Kind; from != types.Null && kinds[i] != types.Null && from.IsText() != kinds[i].IsText() {
			return errUsage
		}
	}
	return ctx.params(args, required, kinds...)
}

// allOf is strictParams for one or more arguments of a kind.
func (ctx Context) allOf(args []Value, kind types.Kind) error {
	return ctx.strictParams(args, 1, slices.Repeat([]types.Kind{kind}, len(args))...)
}

// strictly binds a kernel that takes exactly these parameters.
func strictly(f eval.Extension, result resultRule, kinds ...types.Kind) binder {
	return func(ctx Context, args []Value) (Value, error) {
		if err := ctx.strictParams(args, len(kinds), kinds...); err != nil {
			return Value{}, err
		}
		return extend(f, result(args), args...), nil
	}
}

// orBinary binds a kernel of n strings, or of n binary strings.
func orBinary(f eval.Extension, result resultRule, n int) binder {
	return func(ctx Context, args []Value) (Value, error) {
		kind := types.Varchar
		if slices.ContainsFunc(args, func(arg Value) bool { return arg.Type.Kind.IsBinary() }) {
			kind = types.Varbinary
		}
		return strictly(f, result, slices.Repeat([]types.Kind{kind}, n)...)(ctx, args)
	}
}

// defaulting adds constants to a call that has only the required arguments.
func defaulting(required int, bind binder, defaults ...Value) binder {
	return func(ctx Context, args []Value) (Value, error) {
		if len(args) < required {
			return Value{}, errUsage
		}
		if len(args) == required {
			args = append(args, defaults...)
		}
		return bind(ctx, args)
	}
}
