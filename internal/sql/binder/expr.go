package binder

import (
	"slices"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
)

// value binds an expression.
func (b *Binder) value(e syntax.Expr, s *scope) functions.Value {
	if s.group != nil {
		if key := b.matchKey(e, s); key >= 0 {
			return b.valueOf(s.group.keys[key].field)
		}
	}
	if s.match != nil {
		if v, ok := b.matchValue(e, s); ok {
			return v
		}
	}
	switch e := e.(type) {
	case *syntax.Name:
		return b.column(e.Path, s)
	case *syntax.Literal, *syntax.Interval:
		v, err := functions.Literal(b.ctx, e)
		b.check(e, err)
		return v
	case *syntax.Param:
		if e.Index >= len(b.parameters) {
			b.failf(e, "parameter %d has no value; %d were given", e.Index+1, len(b.parameters))
		}
		return functions.Parameter(b.parameters[e.Index])
	case *syntax.Call:
		return b.call(e, s)
	case *syntax.Subquery:
		return b.scalarSubquery(e, s)
	case *syntax.Star:
		b.failf(e, "* is allowed only as a select item and in COUNT(*)")
	case *syntax.NamedArg:
		b.failf(e, "only window table functions take named arguments; pass %s by position", syntax.Quote(e.Name.Name))
	}
	b.failf(e, "expected a value here")
	return functions.Value{}
}

func (b *Binder) values(exprs []syntax.Expr, s *scope) []functions.Value {
	return mapSlice(exprs, func(e syntax.Expr) functions.Value { return b.value(e, s) })
}

// arguments binds a call's arguments, which may be keywords and types too. A type is passed as its NULL.
func (b *Binder) arguments(exprs []syntax.Expr, s *scope) []functions.Value {
	return mapSlice(exprs, func(e syntax.Expr) functions.Value {
		switch e := e.(type) {
		case *syntax.Symbol:
			return functions.Value{Symbol: e.Name}
		case *syntax.Type:
			return functions.NullOf(b.dataType(e))
		}
		return b.value(e, s)
	})
}

func (b *Binder) dataType(t *syntax.Type) types.Type {
	bound, err := types.FromSyntax(t)
	b.check(t, err)
	return bound
}

// condition binds an expression that must be BOOLEAN.
func (b *Binder) condition(e syntax.Expr, s *scope) *scalar.Expr {
	v := b.value(e, s)
	if kind := v.Type.Kind; kind != types.Boolean && kind != types.Null {
		b.failf(e, "%s takes a condition, not %s", s.clause, v.Type.Name())
	}
	return b.assign(e, v, types.Boolean.Type()).Expr
}

// apply calls a built-in function.
func (b *Binder) apply(at syntax.Node, name string, args ...functions.Value) functions.Value {
	v, err := functions.Call(b.ctx, name, args)
	b.check(at, err)
	return v
}

func (b *Binder) assign(at syntax.Node, v functions.Value, to types.Type) functions.Value {
	v, err := functions.Assign(b.ctx, v, to.WithNullable(true))
	b.check(at, err)
	return v
}

func (b *Binder) cast(at syntax.Node, v functions.Value, to types.Type, try bool) functions.Value {
	v, err := functions.Cast(b.ctx, v, to, try)
	b.check(at, err)
	return v
}

// unify converts values in place to their common type.
func (b *Binder) unify(at syntax.Node, what string, values []functions.Value) types.Type {
	common := values[0].Type
	for _, v := range values[1:] {
		wider, ok := types.Common(common, v.Type)
		if !ok {
			b.failf(at, "%s has both %s and %s, which have no common type; use CAST", what, common.Name(), v.Type.Name())
		}
		common = wider
	}
	for i, v := range values {
		values[i] = b.assign(at, v, common)
	}
	return common
}

func (b *Binder) call(c *syntax.Call, s *scope) functions.Value {
	user, isUser := b.catalog.Function(c.Name)
	switch {
	case c.Over != nil:
		return b.windowCall(c, s)
	case b.isAggregate(c):
		return b.aggregateCall(c, s)
	case !isUser && functions.IsWindowOnly(c.Name):
		b.failf(c, "%s needs an OVER clause", c.Name)
	case c.Distinct || c.Filter != nil || c.WithinGroup != nil || c.IgnoreNulls:
		b.requireFunction(c)
		b.failf(c, "%s is not an aggregate function, so it takes no DISTINCT, FILTER, WITHIN GROUP or IGNORE NULLS", c.Name)
	case isUser && user.Table:
		b.failf(c, "%s is a table function; write FROM ..., LATERAL TABLE(%s(...))", c.Name, c.Name)
	case isUser:
		return b.userCall(c, user.Func, s)
	}
	if test, ok := asSubqueryTest(c); ok {
		return b.subqueryTest(test, s)
	}
	switch c.Name {
	case "CAST", "TRY_CAST":
		if to, ok := c.Args[len(c.Args)-1].(*syntax.Type); ok {
			return b.cast(c, b.value(c.Args[0], s), b.dataType(to), c.Name == "TRY_CAST")
		}
	case "SOME", "ALL":
		if len(c.Args) > 2 {
			return b.quantifiedList(c, b.arguments(c.Args, s))
		}
	case "GROUPING", "GROUPING_ID", "GROUP_ID":
		return b.groupingCall(c, s)
	case "ARRAY QUERY", "MAP QUERY", "MULTISET QUERY":
		b.failf(c, "a collection made from a query is not supported; use ARRAY_AGG or COLLECT in a scalar subquery")
	}
	if v, ok := b.groupWindowBound(c, s); ok {
		return v
	}
	b.requireFunction(c)
	return b.apply(c, c.Name, b.arguments(c.Args, s)...)
}

// quantifiedList binds SOME or ALL of an operand, a comparison and values.
func (b *Binder) quantifiedList(c *syntax.Call, args []functions.Value) functions.Value {
	comparisons := mapSlice(args[2:], func(v functions.Value) functions.Value { return b.apply(c, args[1].Symbol, args[0], v) })
	switch {
	case len(comparisons) == 1:
		return comparisons[0]
	case c.Name == "ALL":
		return b.apply(c, "AND", comparisons...)
	}
	return b.apply(c, "OR", comparisons...)
}

// requireFunction fails if a call's name is unknown.
func (b *Binder) requireFunction(c *syntax.Call) {
	if _, found := b.catalog.Function(c.Name); found || functions.Exists(c.Name) || functions.IsAggregate(c.Name) || functions.IsWindowOnly(c.Name) {
		return
	}
	_, names := b.catalog.Names()
	b.failf(c, "there is no function %s%s", c.Name, suggest(c.Name, slices.Concat(names, functions.Names())))
}

// userArguments binds the arguments of a user's function, converted to its parameters.
func (b *Binder) userArguments(c *syntax.Call, f *scalar.Func, s *scope) []*scalar.Expr {
	if len(c.Args) != len(f.Params) {
		b.failf(c, "%s takes %d arguments, not %d", c.Name, len(f.Params), len(c.Args))
	}
	args := make([]*scalar.Expr, len(c.Args))
	for i, arg := range c.Args {
		var err error
		v := b.value(arg, s)
		if args[i], err = eval.Coerce(v.Expr, f.Params[i].Type); err != nil {
			args[i] = b.assign(arg, v, types.FromField(f.Params[i])).Expr
		}
	}
	return args
}

func (b *Binder) userCall(c *syntax.Call, f *scalar.Func, s *scope) functions.Value {
	e, err := eval.Bind(&scalar.Expr{Op: scalar.User, Name: c.Name, Func: f, Args: b.userArguments(c, f, s)}, nil)
	b.check(c, err)
	return typedAs(e, types.FromField(f.Result))
}

// contains reports whether match holds for e or a part of it outside subqueries.
func contains(e syntax.Expr, match func(syntax.Expr) bool) (found bool) {
	syntax.Walk(e, func(part syntax.Expr) bool {
		found = found || match(part)
		return !found
	})
	return found
}

func isSubquery(e syntax.Expr) bool {
	_, ok := e.(*syntax.Subquery)
	return ok
}

// asCall returns e if it calls one of the names.
func asCall(e syntax.Expr, names ...string) (*syntax.Call, bool) {
	c, ok := e.(*syntax.Call)
	return c, ok && slices.Contains(names, c.Name)
}

// operands returns the operands of a call of the name, also from calls nested in it, or else e alone.
func operands(e syntax.Expr, name string) []syntax.Expr {
	c, ok := asCall(e, name)
	if !ok {
		return []syntax.Expr{e}
	}
	return slices.Concat(mapSlice(c.Args, func(arg syntax.Expr) []syntax.Expr { return operands(arg, name) })...)
}
