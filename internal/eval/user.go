package eval

import (
	"fmt"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// bindUser types a call of a user's function. A NULL for a parameter that is
// not nullable makes the result NULL, and the function does not see that row.
func bindUser(e *scalar.Expr) (*scalar.Expr, error) {
	params := e.Func.Params
	if len(e.Args) != len(params) {
		return nil, fmt.Errorf("%s: the function takes %d arguments, not %d", e, len(params), len(e.Args))
	}
	e.Type, e.Nullable = e.Func.Result.Type, e.Func.Result.Nullable
	for i, param := range params {
		arg, err := Coerce(e.Args[i], param.Type)
		if err != nil {
			return nil, fmt.Errorf("%s: argument %d: %w", e, i+1, err)
		}
		e.Args[i], e.Nullable = arg, e.Nullable || arg.Nullable && !param.Nullable
	}
	return e, nil
}

type user struct {
	account       *memory.Account
	expr          *scalar.Expr
	apply         func(args []*vector.Vector, n int) (*vector.Vector, error)
	nodes         []node
	layouts       []layout
	args          []*vector.Vector
	result        *vector.Builder
	null          *vector.Vector
	live, indexes scratch[int32]
}

func (c *compiler) user(e *scalar.Expr) node {
	u := &user{
		account: c.account, expr: e, apply: e.Func.New(c.account), args: make([]*vector.Vector, len(e.Args)),
		result: vector.NewBuilder(c.account, e.Type), null: vector.Value{Type: e.Type}.Repeat(0),
	}
	for _, arg := range e.Args {
		u.nodes = append(u.nodes, c.node(arg))
		u.layouts = append(u.layouts, layout{account: c.account})
	}
	return u
}

func (u *user) eval(batch *vector.Batch, rows []int32) (_ *vector.Vector, err error) {
	live := rows
	for i, n := range u.nodes {
		if u.args[i], err = n.eval(batch, rows); err != nil {
			return nil, err
		}
		if !u.expr.Func.Params[i].Nullable && u.args[i].Valid != nil {
			live = whereNull(u.live.get(u.account, len(rows)), live, u.args[i], false)
		}
	}
	if len(live) == 0 {
		u.null.Len = batch.Len
		return u.null, nil
	}
	sel := live
	if len(live) == batch.Len {
		sel = nil
	}
	for i, v := range u.args {
		l, t := &u.layouts[i], u.expr.Args[i].Type
		u.args[i] = l.builderOf(t).Flatten(l.declared(v, t, live), sel)
	}
	result, err := u.apply(u.args, len(live))
	if err != nil || sel == nil {
		return result, err
	}
	indexes := noRows(u.indexes.get(u.account, batch.Len))
	for i, row := range live {
		indexes[row] = int32(i)
	}
	return u.result.Take(result, indexes), nil
}
