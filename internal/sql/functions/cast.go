package functions

import (
	"fmt"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/sql/types"
)

func init() {
	document(groupConversion, "CAST", "CAST(value AS type)",
		"Converts a value. Text that cannot be read fails the job, an integer that does not fit wraps around, and a number that does not fit a DECIMAL is NULL.")
	document(groupConversion, "TRY_CAST", "TRY_CAST(value AS type)", "As CAST, but NULL where that would fail.")
	register(groupConversion, "TYPEOF", "TYPEOF(value[, serializable])", "The name of a value's type; if serializable, with the lengths of STRING and BYTES.", bindTypeOf)
}

// Cast is CAST, or with try TRY_CAST.
func Cast(ctx Context, v Value, to types.Type, try bool) (Value, error) {
	switch {
	case v.Expr == nil:
		return Value{}, fmt.Errorf("cannot cast the keyword %s", v.Symbol)
	case v.Type.Kind.IsNumber() && to.Kind.IsTimestamp():
		return Value{}, fmt.Errorf("cannot cast %s to %s; use TO_TIMESTAMP_LTZ(seconds, 0) or TO_TIMESTAMP(FROM_UNIXTIME(seconds))", v.Type.Name(), to.Name())
	case !types.Castable(v.Type, to):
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

// cast converts between types that are castable.
func (ctx Context) cast(v Value, to types.Type, try bool) Value {
	from := v.Type
	switch a, b := from.Kind, to.Kind; {
	case a == types.Null:
		return NullOf(to)
	case from.Equal(to):
		return typed(v.Expr, to)
	case b.IsText() || b.IsBinary():
		return fitLength(ctx.spell(v, to), to)
	case b.IsNested():
		return ctx.castNested(v, to, try)
	case a.IsText():
		return ctx.parse(v, to, try)
	case a == types.TimestampLTZ && b != a:
		return typed(ctx.local(v).Expr, to)
	case b == types.TimestampLTZ && b != a:
		return ctx.instant(typed(v.Expr, types.Timestamp.Of(to.Precision)))
	case to.Unsigned:
		return typed(v.Expr, to)
	case a.IsFloat() && b.IsInteger():
		v = extend(truncateFloat, max(b, types.Int).Type(), typed(v.Expr, types.Double.Type()))
	case a == types.Decimal && b.IsInteger():
		v = extend(truncateDecimal, types.BigInt.Type(), typed(v.Expr, from.Signed()))
	case a == types.Double && b == types.Float:
		v = extend(narrowFloat, to, v)
	}
	return typed(v.Expr, to)
}

// spell returns a value as text or bytes, of any length.
func (ctx Context) spell(v Value, to types.Type) Value {
	whole := types.Varchar.Type()
	if to.Kind.IsBinary() {
		whole = types.Varbinary.Type()
	}
	switch kind := v.Type.Kind; {
	case kind.IsText() && to.Kind.IsText(), kind.IsBinary() && to.Kind.IsBinary():
		return v
	case kind.IsInterval():
		return extend(spellInterval, whole, v)
	case kind.IsBinary():
		return extend(decodeUTF8, whole, v)
	}
	return typed(eval.Convert(ctx.cast(v, spelledType(v.Type), false).Expr, whole.Vector(), false), whole)
}

// spelledType replaces the parts of a type whose stored values do not show their text.
func spelledType(t types.Type) types.Type {
	switch {
	case t.Kind == types.TimestampLTZ:
		return types.Timestamp.Of(t.Precision)
	case t.Kind.IsInterval() || t.Kind.IsBinary():
		return types.Varchar.Type()
	}
	fields := make([]types.Column, len(t.Fields))
	for i, f := range t.Fields {
		fields[i] = types.Column{Name: f.Name, Type: spelledType(f.Type)}
	}
	t.Fields = fields
	return t
}

// fitLength cuts text or bytes to a type's length, and pads them to a fixed one.
func fitLength(v Value, to types.Type) Value {
	if (to.Kind == types.Char || to.Kind == types.Binary) && !v.Type.Equal(to) {
		return extend(padKernel, to, extend(clipKernel, to, v, intOf(to.Precision)), intOf(to.Precision))
	}
	if v.Type.Precision > to.Precision {
		return extend(clipKernel, to, v, intOf(to.Precision))
	}
	return typed(v.Expr, to)
}

func (ctx Context) parse(v Value, to types.Type, try bool) Value {
	f := parseStrictly
	switch {
	case to.Kind == types.TimestampLTZ:
		return ctx.instant(ctx.parse(v, types.Timestamp.Of(to.Precision), try))
	case try:
		f = parseOrNull
	}
	return extend(f, to, v)
}

func bindTypeOf(ctx Context, args []Value) (Value, error) {
	if err := ctx.params(args, 1, types.Null, types.Boolean); err != nil {
		return Value{}, err
	}
	name := stringOf(args[0].Type.String())
	if len(args) == 1 {
		return name, nil
	}
	return bindCase(ctx, []Value{args[1], stringOf(args[0].Type.Serializable()), name})
}
