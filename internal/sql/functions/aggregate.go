package functions

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/sql/types"
)

// AggregateOptions are the clauses of an aggregate's call.
type AggregateOptions struct {
	Distinct    bool
	Filter      *Value // FILTER (WHERE ...)
	IgnoreNulls bool
	// Custom, if set, is the user's function that the name stands for.
	Custom *spec.Custom
}

// Lowered is an aggregate or window function as calls that operators know.
// Package grouping builds its plan. A row whose Args are all NULL counts for nothing.
type Lowered struct {
	Args  []*scalar.Expr // over the input
	Calls []spec.Call    // whose Args index those above
	// Frames has the frame of each call, for a function with OVER.
	Frames []spec.Frame
	// Distinct says that rows with equal Args count once.
	Distinct bool
	// Filter, unless nil, is a condition that rows must meet, which Args leave out. Only [Stream] sets it.
	Filter *scalar.Expr
	// Type is that of the result. It is nullable unless the function never gives NULL.
	Type   types.Type
	finish func(results []Value) (Value, error)
}

// Result returns the function's value, given bound references to the results of its calls.
func (l Lowered) Result(results []*scalar.Expr) (Value, error) {
	values := make([]Value, len(results))
	for i, e := range results {
		values[i] = Value{Expr: e, Type: types.Columns(schemaOf(e))[0].Type}
	}
	v, err := l.finish(values)
	if err != nil {
		return Value{}, err
	}
	return typed(v.Expr, l.Type), nil
}

// lowering is a Lowered in the making.
type lowering struct {
	Lowered
	AggregateOptions
	ctx  Context
	name string
	err  error // the first of apply's
}

// lowerer fills in the calls, the type and the finish. It returns errUsage if args do not fit.
type lowerer func(l *lowering, args []Value) error

type aggregateFunction struct {
	signature string
	lower     lowerer
}

var aggregates = map[string]aggregateFunction{}

func registerAggregate(names, signature, description string, lower lowerer) {
	for name := range strings.SplitSeq(names, ", ") {
		aggregates[name] = aggregateFunction{signature, lower}
	}
	document(groupAggregate, names, signature, description)
}

// IsAggregate reports whether Aggregate knows a name, in any letter case.
func IsAggregate(name string) bool {
	_, found := aggregates[strings.ToUpper(name)]
	return found
}

// Aggregate lowers the call of an aggregate function. COUNT(*) has no arguments.
func Aggregate(ctx Context, name string, args []Value, options AggregateOptions) (Lowered, error) {
	f, found := aggregates[strings.ToUpper(name)]
	switch {
	case options.Custom != nil:
		f = aggregateFunction{name + "(" + options.Custom.Params.String() + ")", lowerUser}
	case !found:
		return Lowered{}, fmt.Errorf("there is no aggregate function %s", name)
	default:
		name = strings.ToUpper(name)
	}
	if options.Filter != nil && options.Filter.Type.Kind != types.Boolean {
		return Lowered{}, fmt.Errorf("FILTER needs a condition, not a value of type %s", options.Filter.Type.Name())
	}
	if options.IgnoreNulls && !slices.Contains([]string{"ARRAY_AGG", "FIRST_VALUE", "LAST_VALUE"}, name) {
		return Lowered{}, fmt.Errorf("%s does not take IGNORE NULLS", name)
	}
	return f.call(&lowering{ctx: ctx, name: name, AggregateOptions: options}, args)
}

// Stream is [Aggregate] for the operators of streams, which filter rows by themselves.
func Stream(ctx Context, name string, args []Value, options AggregateOptions) (Lowered, error) {
	whole, err := Aggregate(ctx, name, args, options)
	filter := options.Filter
	if err != nil || filter == nil {
		return whole, err
	}
	options.Filter = nil
	bare, err := Aggregate(ctx, name, args, options)
	if slices.ContainsFunc(bare.Args, eval.CanFail) { // the filter guards them
		return whole, err
	}
	bare.Filter = filter.Expr
	return bare, err
}

func (f aggregateFunction) call(l *lowering, args []Value) (Lowered, error) {
	l.Lowered.Distinct = l.AggregateOptions.Distinct
	signed, fits := slices.Clone(args), true
	for i, arg := range args {
		if arg.Expr != nil {
			signed[i] = typed(arg.Expr, arg.Type.Signed())
		} else {
			fits = fits && strings.HasPrefix(l.name, "JSON")
		}
	}
	err := errUsage
	if fits {
		err = errors.Join(f.lower(l, signed), l.err)
	}
	if errors.Is(err, errUsage) {
		err = usageError(l.name, function{signature: f.signature}, args)
	}
	return l.Lowered, err
}

// add adds a call, whose result follows those of the calls before it.
func (l *lowering) add(name string, args ...Value) *spec.Call {
	call := spec.Call{Name: name}
	for _, arg := range args {
		i := slices.IndexFunc(l.Args, arg.Expr.Same)
		if i < 0 {
			i, l.Args = len(l.Args), append(l.Args, arg.Expr)
		}
		call.Args = append(call.Args, i)
	}
	l.Calls = append(l.Calls, call)
	return &l.Calls[len(l.Calls)-1]
}

// returns sets the type, and the function from the calls' results to a value that converts to it.
func (l *lowering) returns(t types.Type, finish func(results []Value) Value) error {
	l.Type = t
	l.finish = func(results []Value) (Value, error) {
		v := finish(results)
		return v, l.err
	}
	return nil
}

func firstResult(results []Value) Value { return results[0] }

// apply is Call, but keeps its error for later.
func (l *lowering) apply(name string, args ...Value) Value {
	return l.keep(Call(l.ctx, name, args))
}

func (l *lowering) keep(v Value, err error) Value {
	if err == nil {
		return v
	}
	if l.err == nil {
		l.err = err
	}
	return NullOf(types.Boolean.Type())
}

// when returns one value where a condition is true, and else another of its type.
func (l *lowering) when(condition, then, otherwise Value) Value {
	return l.keep(builtin("case", then.Type, condition, then, otherwise))
}

// counting returns which rows count: those that pass the filter and have none of the values NULL.
func (l *lowering) counting(values ...Value) Value {
	var conditions []*scalar.Expr
	if l.AggregateOptions.Filter != nil {
		conditions = append(conditions, l.AggregateOptions.Filter.Expr)
	}
	for _, v := range values {
		if v.Expr.Nullable {
			conditions = append(conditions, l.keep(builtin("is_not_null", types.Boolean.Type(), v)).Expr)
		}
	}
	if len(conditions) == 0 {
		return booleanOf(true)
	}
	return typed(scalar.Conjoin(conditions), types.Boolean.Type())
}

// filtered returns v, or NULL where the filter drops the row or one of the others is NULL.
func (l *lowering) filtered(v Value, others ...Value) Value {
	condition := l.counting(others...)
	if condition.Expr.Same(booleanOf(true).Expr) {
		return v
	}
	return l.when(condition, v, NullOf(v.Type))
}

func (l *lowering) cast(v Value, t types.Type) Value { return l.ctx.cast(v, t, false) }

// lowerUser skips the rows that have a NULL for a parameter that cannot take one.
func lowerUser(l *lowering, args []Value) error {
	c := l.Custom
	if len(args) != len(c.Params) {
		return errUsage
	}
	var required []Value
	for i, param := range c.Params {
		t := types.FromField(param)
		if !types.Assignable(args[i].Type, t) {
			return errUsage
		}
		if args[i] = l.cast(args[i], t); !param.Nullable {
			required = append(required, args[i])
		}
	}
	l.add(l.name, append(args, l.counting(required...))...).Custom = c
	columns := types.Columns(c.Result)
	if len(columns) == 1 {
		return l.returns(columns[0].Type.WithNullable(true), firstResult)
	}
	t := types.RowOf(columns...).WithNullable(true)
	return l.returns(t, func(results []Value) Value { return l.cast(l.apply("ROW", results...), t) })
}
