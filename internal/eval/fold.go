package eval

import (
	"slices"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// Fold computes the constant parts of a bound expression and simplifies its
// conditionals. A part that fails is left, to fail only if a row reaches it.
func Fold(e *scalar.Expr) *scalar.Expr {
	if len(e.Args) == 0 {
		return e
	}
	folded := *e
	folded.Args = make([]*scalar.Expr, len(e.Args))
	for i, arg := range e.Args {
		folded.Args[i] = Fold(arg)
	}
	return foldTop(&folded)
}

// foldTop is Fold for a node whose arguments are folded. It may change the node.
func foldTop(e *scalar.Expr) *scalar.Expr {
	switch {
	case e.IsCall(scalar.And), e.IsCall(scalar.Or):
		return foldJunction(e)
	case e.IsCall("case"):
		return foldCase(e)
	case e.IsCall("coalesce"):
		return foldCoalesce(e)
	case e.IsCall("not"):
		return foldNot(e)
	}
	return foldNode(e)
}

// foldNode computes a call or cast whose arguments are all literals.
func foldNode(e *scalar.Expr) *scalar.Expr {
	if e.Op != scalar.Call && e.Op != scalar.Cast || !all(e.Args, isLiteral) {
		return e
	}
	columns, err := NewProjection(nil, []*scalar.Expr{e}).Eval(&vector.Batch{Len: 1})
	if err != nil {
		return e
	}
	value := columns[0].Value(0)
	value.Type = e.Type
	return scalar.LiteralOf(value)
}

func all(args []*scalar.Expr, match func(*scalar.Expr) bool) bool {
	return !slices.ContainsFunc(args, func(arg *scalar.Expr) bool { return !match(arg) })
}

func isBool(e *scalar.Expr, b bool) bool {
	return isLiteral(e) && e.Value.Valid && (e.Value.Int.Lo != 0) == b
}

func foldJunction(e *scalar.Expr) *scalar.Expr {
	decisive := e.Name == scalar.Or
	var args []*scalar.Expr
	for _, arg := range e.Args {
		switch {
		case isBool(arg, decisive):
			return arg
		case arg.IsCall(e.Name):
			args = append(args, arg.Args...)
		case !isBool(arg, !decisive):
			args = append(args, arg)
		}
	}
	switch {
	case len(args) == 0:
		return boolOf(!decisive)
	case len(args) == 1 || all(args, isNullLiteral):
		return args[0]
	}
	e.Args, e.Nullable = args, slices.ContainsFunc(args, isNullable)
	return e
}

func foldCase(e *scalar.Expr) *scalar.Expr {
	var args []*scalar.Expr
	rest := e.Args
	for ; len(rest) > 1; rest = rest[2:] {
		if isBool(rest[0], true) {
			rest = rest[1:]
			break
		}
		if !isLiteral(rest[0]) {
			args = append(args, rest[:2]...)
		}
	}
	if e.Args = append(args, rest[0]); len(args) == 0 {
		return rest[0]
	}
	return e
}

func foldCoalesce(e *scalar.Expr) *scalar.Expr {
	e.Args = slices.DeleteFunc(e.Args, isNullLiteral)
	if last := slices.IndexFunc(e.Args, func(arg *scalar.Expr) bool { return !arg.Nullable }); last >= 0 {
		e.Args = e.Args[:last+1]
	}
	switch len(e.Args) {
	case 0:
		return nullOf(e.Type)
	case 1:
		return e.Args[0]
	}
	return e
}

// opposites are exact because comparisons order all values, NaN included.
var opposites = map[string]string{
	"=": "<>", "<>": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">", "is_null": "is_not_null", "is_not_null": "is_null",
}

func foldNot(e *scalar.Expr) *scalar.Expr {
	arg := *e.Args[0]
	if arg.IsCall("not") {
		return arg.Args[0]
	}
	if opposite, found := opposites[arg.Name]; found && arg.Op == scalar.Call {
		arg.Name = opposite
		return &arg
	}
	return foldNode(e)
}
