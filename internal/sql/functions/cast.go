package functions

import (
	"fmt"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/sql/types"
)

// Cast is CAST, or with try TRY_CAST.
func Cast(ctx Context, v Value, to types.Type, try bool) (Value, error) {
	if v.Expr == nil || !types.Castable(v.Type, to) {
		return Value{}, fmt.Errorf("cannot cast %s to %s", v.Type.Name(), to.Name())
	}
	return ctx.cast(v, to, try), nil
}

// Assign converts a value with no CAST, as for INSERT, UNION and keys.
func Assign(ctx Context, v Value, to types.Type) (Value, error) {
	if v.Expr == nil || !types.Assignable(v.Type, to) {
		return Value{}, fmt.Errorf("%s does not convert to %s by itself; use CAST", v.Type.Name(), to.Name())
	}
	return ctx.cast(v, to, false), nil
}

func (ctx Context) cast(v Value, to types.Type, try bool) Value {
	return typed(eval.Convert(v.Expr, to.Vector(), try), to)
}
