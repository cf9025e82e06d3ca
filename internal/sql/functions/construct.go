package functions

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

func init() {
	register(groupValue, "ROW", "ROW(value, ...)", "A row with the fields EXPR$0, EXPR$1 and so on. CAST gives them names.", bindRow)
	register(groupValue, "ARRAY", "ARRAY[value, ...]", "An array of one or more values that have a common type.", bindArray)
	register(groupValue, "MAP", "MAP[key, value, ...]", "A map of one or more entries. Of keys that repeat, the last counts.", bindMap)
	register(groupValue, "ITEM", "array[index] or map[key]", "An array's element, counted from 1, or a key's value; NULL if there is none.", exactly(2, bindItem))
	register(groupValue, "FIELD", "row.name", "A field of a row.", exactly(2, bindField))
}

var rowConstructor = eval.Define("row", eval.NeverNull, func(call *scalar.Expr) eval.Kernel {
	builders := make([]*vector.Builder, len(call.Args))
	out := vector.Vector{Children: make([]*vector.Vector, len(call.Args))}
	var indexes *vector.Builder
	return eval.Run(func(f *eval.Frame) error {
		if indexes == nil {
			indexes = vector.NewBuilder(f.Account(), vector.Int32.Type())
			for i, arg := range call.Args {
				builders[i] = vector.NewBuilder(f.Account(), arg.Type)
			}
		}
		// Rows that are not selected hold anything, and must not be copied.
		indexes.Reset()
		for range f.Len() {
			vector.Append(indexes, int32(-1))
		}
		rows := vector.Values[int32](indexes.Vector())[:f.Len()]
		for _, row := range f.Rows() {
			rows[row] = row
		}
		for i, arg := range f.Args() {
			out.Children[i] = builders[i].Take(arg, rows)
		}
		out.Len = f.Len()
		f.Lend(&out)
		return nil
	}).SeeingNulls()
})

func bindRow(_ Context, args []Value) (Value, error) {
	if len(args) == 0 {
		return Value{}, errUsage
	}
	fields := make([]types.Column, len(args))
	for i, arg := range args {
		fields[i] = types.Column{Name: fmt.Sprintf("EXPR$%d", i), Type: arg.Type}
	}
	return extend(rowConstructor, types.RowOf(fields...), args...), nil
}

// oneRow returns the selection of a row.
func oneRow(row int32) []int32 { return vector.Sequence(int(row) + 1)[row:] }

var arrayConstructor = eval.Define("array", eval.NeverNull, func(*scalar.Expr) eval.Kernel {
	return eval.Build(func(out *vector.Builder, f *eval.Frame, row int32) error {
		for _, arg := range f.Args() {
			out.Child(0).AppendRows(arg, oneRow(row))
		}
		out.EndRow()
		return nil
	}).SeeingNulls()
})

func bindArray(ctx Context, args []Value) (Value, error) {
	element, err := ctx.unify(args)
	if err != nil || len(args) == 0 {
		return Value{}, errUsage
	}
	return extend(arrayConstructor, types.ArrayOf(element), args...), nil
}

// mapConstructor takes the keys and then the values.
var mapConstructor = eval.Define("map", eval.NeverNull, func(call *scalar.Expr) eval.Kernel {
	compare, n := eval.Comparator(call.Args[0].Type), len(call.Args)/2
	return eval.Build(func(out *vector.Builder, f *eval.Frame, row int32) error {
		keys, values, entries := f.Args()[:n], f.Args()[n:], out.Child(0)
		for i, key := range keys {
			same := func(other *vector.Vector) bool { return compare(key, int(row), other, int(row)) == 0 }
			if slices.ContainsFunc(keys[:i], same) {
				continue
			}
			last := n - 1
			for !same(keys[last]) {
				last--
			}
			entries.Child(0).AppendRows(key, oneRow(row))
			entries.Child(1).AppendRows(values[last], oneRow(row))
			entries.EndRow()
		}
		out.EndRow()
		return nil
	}).SeeingNulls()
})

func bindMap(ctx Context, args []Value) (Value, error) {
	var parts [2][]Value
	for i, arg := range args {
		parts[i%2] = append(parts[i%2], arg)
	}
	key, keyErr := ctx.unify(parts[0])
	value, valueErr := ctx.unify(parts[1])
	if len(args) == 0 || len(args)%2 != 0 || keyErr != nil || valueErr != nil {
		return Value{}, errUsage
	}
	return extend(mapConstructor, types.MapOf(key, value), slices.Concat(parts[0], parts[1])...), nil
}

func bindItem(ctx Context, args []Value) (Value, error) {
	t := args[0].Type
	switch t.Kind {
	case types.Row:
		if n, ok := args[1].integer(); ok && 1 <= n && n <= int64(len(t.Fields)) {
			return fieldOf(args[0], int(n-1)), nil
		}
		return bindField(ctx, args)
	case types.Array:
		if err := ctx.params(args, 2, types.Null, types.BigInt); err != nil {
			return Value{}, err
		}
		if n, ok := args[1].integer(); ok && n < 1 {
			return Value{}, errors.New("the elements of an array are numbered from 1")
		}
		return builtin("at", t.Element(), args...)
	case types.Map, types.Multiset:
		key := ctx.comparable(args[1], t.Element(), false)
		if _, ok := types.Common(key.Type, t.Element()); ok {
			return builtin("at", t.Fields[1].Type, args[0], key)
		}
	}
	return Value{}, errUsage
}

func bindField(_ Context, args []Value) (Value, error) {
	name, ok := args[1].text()
	if !ok || args[0].Type.Kind != types.Row {
		return Value{}, errUsage
	}
	names := types.Schema(args[0].Type.Fields).Names()
	i := slices.Index(names, name)
	if i < 0 {
		return Value{}, fmt.Errorf("the row has no field %s; its fields are %s", name, strings.Join(names, ", "))
	}
	return fieldOf(args[0], i), nil
}

// fieldOf returns a field of a row, by its index.
func fieldOf(row Value, i int) Value {
	t := row.Type.Fields[i].Type
	if row.Expr.IsCall("row") {
		return typed(row.Expr.Args[i], t)
	}
	// The call binds, since the struct has that field.
	field, _ := builtin("field", t, row, stringOf(row.Expr.Type.Fields[i].Name))
	return field
}
