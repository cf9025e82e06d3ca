package functions

import (
	"math"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/sql/functions/collectionfn"
	"github.com/millrace/millrace/internal/sql/types"
)

func init() {
	const array, anyCount = types.Array, math.MaxInt
	add := func(names, signature, description string, bind binder) {
		register(groupCollection, names, signature, description, bind)
	}
	add("CARDINALITY", "CARDINALITY(collection)", "Counts the elements of an array, or the entries of a map or multiset.", func(_ Context, args []Value) (Value, error) {
		if len(args) != 1 || !args[0].Type.Kind.IsNested() || args[0].Type.Kind == types.Row {
			return Value{}, errUsage
		}
		return builtin("length", types.Int.Type(), args...)
	})
	add("SPLIT", "SPLIT(string, separator)", "An array of the parts between separators, or of the characters if the separator is empty.",
		func(ctx Context, args []Value) (Value, error) {
			if err := ctx.strictParams(args, 2, types.Varchar, types.Varchar); err != nil {
				return Value{}, err
			}
			return builtin("split", types.ArrayOf(types.Varchar.Type()), args...)
		})

	element := func(args []Value) types.Type { return args[0].Type.Element() }
	add("ELEMENT", "ELEMENT(array)", "The only element, or NULL if there is none. More is an error.", alike(collectionfn.Element, element, array, 1, 1))
	add("ARRAY_MAX", "ARRAY_MAX(array)", "The greatest element that is not NULL.", alike(collectionfn.Max, element, array, 1, 1))
	add("ARRAY_MIN", "ARRAY_MIN(array)", "The least element that is not NULL.", alike(collectionfn.Min, element, array, 1, 1))
	add("ARRAY_REVERSE", "ARRAY_REVERSE(array)", "The elements from last to first.", alike(collectionfn.Reverse, typeOfFirst, array, 1, 1))
	add("ARRAY_DISTINCT", "ARRAY_DISTINCT(array)", "Each element once, in order.", alike(collectionfn.Union, typeOfFirst, array, 1, 1))
	add("ARRAY_UNION", "ARRAY_UNION(array, array)", "Each element of either array once, in order.", alike(collectionfn.Union, typeOfFirst, array, 2, 2))
	add("ARRAY_EXCEPT", "ARRAY_EXCEPT(array, array)", "Each element that is only in the first array once, in order.",
		alike(collectionfn.Except, typeOfFirst, array, 2, 2))
	add("ARRAY_INTERSECT", "ARRAY_INTERSECT(array, array)", "Each element that is in both arrays once, in the order of the first.",
		alike(collectionfn.Intersect, typeOfFirst, array, 2, 2))
	add("ARRAY_CONCAT", "ARRAY_CONCAT(array, ...)", "Joins arrays, and is NULL if any is.", alike(collectionfn.Concat, typeOfFirst, array, 1, anyCount))

	add("ARRAY_CONTAINS", "ARRAY_CONTAINS(array, value)", "Whether an element equals the value, which may be NULL.",
		withElement(collectionfn.Contains, returning(types.Boolean.Type())))
	add("ARRAY_POSITION", "ARRAY_POSITION(array, value)", "Where the value first occurs, from 1, or 0.", withElement(collectionfn.Position, returning(types.Int.Type())))
	add("ARRAY_REMOVE", "ARRAY_REMOVE(array, value)", "The elements that do not equal the value, which may be NULL.", withElement(collectionfn.Remove, typeOfFirst))
	add("ARRAY_APPEND", "ARRAY_APPEND(array, value)", "Adds an element at the end.", withElement(collectionfn.Append, typeOfFirst))
	add("ARRAY_PREPEND", "ARRAY_PREPEND(array, value)", "Adds an element at the start.", withElement(collectionfn.Prepend, typeOfFirst))
	add("ARRAY_SLICE", "ARRAY_SLICE(array, first [, last])", "The elements from one position through another. A negative position counts from the end.",
		defaulting(2, withArray(strictly(collectionfn.Slice, typeOfFirst, array, types.BigInt, types.BigInt)), bigintOf(-1)))
	add("ARRAY_SORT", "ARRAY_SORT(array [, ascending [, nulls_first]])", "Sorts the elements. By default they ascend, and NULL is the least.",
		withArray(func(ctx Context, args []Value) (Value, error) {
			if len(args) == 1 {
				args = append(args, booleanOf(true))
			}
			if len(args) == 2 {
				args = append(args, args[1])
			}
			return strictly(collectionfn.Sort, typeOfFirst, array, types.Boolean, types.Boolean)(ctx, args)
		}))
	add("ARRAY_JOIN", "ARRAY_JOIN(array, separator [, for_null])", "Joins an array of strings. NULLs are left out unless a text is given for them.",
		withArray(func(ctx Context, args []Value) (Value, error) {
			if !element(args).Kind.IsText() || ctx.strictParams(args, 2, array, types.Varchar, types.Varchar) != nil {
				return Value{}, errUsage
			}
			return extend(collectionfn.Join, types.Varchar.Type(), args...), nil
		}))

	add("MAP_KEYS", "MAP_KEYS(map)", "An array of the keys.",
		alike(collectionfn.MapKeys, func(args []Value) types.Type { return types.ArrayOf(element(args)) }, types.Map, 1, 1))
	add("MAP_VALUES", "MAP_VALUES(map)", "An array of the values.",
		alike(collectionfn.MapValues, func(args []Value) types.Type { return types.ArrayOf(args[0].Type.Fields[1].Type) }, types.Map, 1, 1))
	add("MAP_ENTRIES", "MAP_ENTRIES(map)", "An array of rows of `key` and `value`.",
		alike(collectionfn.MapEntries, func(args []Value) types.Type { return types.ArrayOf(types.RowOf(args[0].Type.Fields...)) }, types.Map, 1, 1))
	add("MAP_UNION", "MAP_UNION(map, ...)", "Merges maps. A key takes its last value.", alike(collectionfn.MapUnion, typeOfFirst, types.Map, 1, anyCount))
	add("MAP_FROM_ARRAYS", "MAP_FROM_ARRAYS(keys, values)", "A map of two arrays of one length. A key takes its last value.", func(_ Context, args []Value) (Value, error) {
		if len(args) != 2 || args[0].Type.Kind != array || args[1].Type.Kind != array {
			return Value{}, errUsage
		}
		return extend(collectionfn.MapFromArrays, types.MapOf(element(args), element(args[1:])), args...), nil
	})
}

// alike binds a kernel of arrays, or of maps, in their common type.
func alike(f eval.Extension, result resultRule, kind types.Kind, fewest, most int) binder {
	return func(ctx Context, args []Value) (Value, error) {
		if common, err := ctx.unify(args); err != nil || common.Kind != kind || len(args) < fewest || len(args) > most {
			return Value{}, errUsage
		}
		return extend(f, result(args), args...), nil
	}
}

// withArray checks that the first argument is an array.
func withArray(bind binder) binder {
	return func(ctx Context, args []Value) (Value, error) {
		if len(args) == 0 || args[0].Type.Kind != types.Array {
			return Value{}, errUsage
		}
		return bind(ctx, args)
	}
}

// withElement binds a kernel of an array and a value, which it converts to a common type with the elements.
func withElement(f eval.Extension, result resultRule) binder {
	return withArray(func(ctx Context, args []Value) (Value, error) {
		if len(args) != 2 {
			return Value{}, errUsage
		}
		common, ok := types.Common(args[0].Type.Element(), args[1].Type)
		if !ok {
			return Value{}, errUsage
		}
		args[0], args[1] = ctx.cast(args[0], types.ArrayOf(common), false), ctx.cast(args[1], common, false)
		return extend(f, result(args), args...), nil
	})
}
