package functions

import (
	"cmp"
	"fmt"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/sql/functions/jsonfn"
	"github.com/millrace/millrace/internal/sql/types"
)

func init() {
	str := returning(types.Varchar.Type())
	register(groupJSON, "IS JSON", "string IS [NOT] JSON [VALUE | SCALAR | ARRAY | OBJECT]", "Whether a string is valid JSON of that kind. FALSE for NULL.",
		func(ctx Context, args []Value) (Value, error) {
			if len(args) != 2 || ctx.allOf(args[:1], types.Varchar) != nil {
				return Value{}, errUsage
			}
			return extend(jsonfn.Is, types.Boolean.Type(), args[0], stringOf(args[1].Symbol)), nil
		})
	register(groupJSON, "JSON_EXISTS", "JSON_EXISTS(json, path [{TRUE | FALSE | UNKNOWN | ERROR} ON ERROR])",
		"Whether a path finds a value. Finding none is an error unless the path starts with `lax`.", withPath(3, func(_ Context, args []Value) (Value, error) {
			return extend(jsonfn.Exists, types.Boolean.Type(), args[0], args[1], stringOf(args[2].Symbol)), nil
		}))
	register(groupJSON, "JSON_VALUE", "JSON_VALUE(json, path [RETURNING type] [{NULL | ERROR | DEFAULT value} ON {EMPTY | ERROR}]...)",
		"The scalar at a path, as a STRING, BOOLEAN, INT or DOUBLE.", withPath(5, bindJSONValue))
	register(groupJSON, "JSON_QUERY",
		"JSON_QUERY(json, path [RETURNING ARRAY<STRING>] [{WITHOUT | WITH CONDITIONAL | WITH UNCONDITIONAL} ARRAY WRAPPER] [{NULL | ERROR | EMPTY ARRAY | EMPTY OBJECT} ON {EMPTY | ERROR}]...)",
		"The array or object at a path.", withPath(6, bindJSONQuery))
	register(groupJSON, "JSON_STRING", "JSON_STRING(value)", "A value as JSON.", func(_ Context, args []Value) (Value, error) {
		if len(args) != 1 {
			return Value{}, errUsage
		}
		result, err := asJSON(args[0])
		if err == nil && isJSON(result) {
			return builtin("concat", result.Type, result) // a plain string from here on
		}
		return result, err
	})
	register(groupJSON, "JSON_OBJECT", "JSON_OBJECT([KEY] key VALUE value, ... [{NULL | ABSENT} ON NULL])", "A JSON object, with its keys in order.",
		bindJSONContainer(jsonfn.Object, 2))
	register(groupJSON, "JSON_ARRAY", "JSON_ARRAY(value, ... [{NULL | ABSENT} ON NULL])", "A JSON array. NULLs are absent unless asked for.",
		bindJSONContainer(jsonfn.Array, 1))
	register(groupJSON, "JSON", "JSON(string)", "Marks a string as JSON, so that JSON_OBJECT and JSON_ARRAY do not quote it.",
		func(ctx Context, args []Value) (Value, error) {
			if err := ctx.strictParams(args, 1, types.Varchar); err != nil {
				return Value{}, err
			}
			return unfoldedJSON(jsonfn.Normal, args), nil
		})
	register(groupString, "JSON_QUOTE", "JSON_QUOTE(string)", "A JSON string in ASCII, with quotes and escapes.", strictly(jsonfn.Quote, str, types.Varchar))
	register(groupString, "JSON_UNQUOTE", "JSON_UNQUOTE(string)", "The text of a JSON string. Anything else is unchanged.", strictly(jsonfn.Unquote, str, types.Varchar))
}

// withPath checks a call of n arguments that starts with a text and a path.
func withPath(n int, bind binder) binder {
	return func(ctx Context, args []Value) (Value, error) {
		if len(args) != n || ctx.allOf(args[:2], types.Varchar) != nil {
			return Value{}, errUsage
		}
		if path, ok := args[1].text(); ok {
			if err := jsonfn.CheckPath(path); err != nil {
				return Value{}, err
			}
		}
		return bind(ctx, args)
	}
}

func bindJSONValue(ctx Context, args []Value) (Value, error) {
	result := args[2].Type
	if k := result.Kind; k.IsText() {
		result = types.Varchar.Type()
	} else if k != types.Boolean && k != types.Int && k != types.Double {
		return Value{}, fmt.Errorf("JSON_VALUE returns a STRING, BOOLEAN, INT or DOUBLE, not %s; CAST its result", result.Name())
	}
	fallbacks := [2]Value{NullOf(result), NullOf(result)}
	for i, clause := range args[3:] {
		if clause.Expr != nil {
			var err error
			if fallbacks[i], err = Cast(ctx, clause, result, false); err != nil {
				return Value{}, err
			}
		}
	}
	return extend(jsonfn.Value, result, args[0], args[1], fallbacks[0], fallbacks[1],
		stringOf(cmp.Or(args[3].Symbol, "DEFAULT")), stringOf(cmp.Or(args[4].Symbol, "DEFAULT"))), nil
}

func bindJSONQuery(_ Context, args []Value) (Value, error) {
	result := types.Varchar.Type()
	if t := args[2].Type; t.Kind == types.Array && t.Element().Kind.IsText() {
		if result = types.ArrayOf(result); args[4].Symbol == "EMPTY OBJECT" || args[5].Symbol == "EMPTY OBJECT" {
			return Value{}, fmt.Errorf("JSON_QUERY cannot give an EMPTY OBJECT as %s", t.Name())
		}
	} else if !t.Kind.IsText() {
		return Value{}, fmt.Errorf("JSON_QUERY returns a STRING or ARRAY<STRING>, not %s", t.Name())
	}
	return extend(jsonfn.Query, result, args[0], args[1], stringOf(args[3].Symbol), stringOf(args[4].Symbol), stringOf(args[5].Symbol)), nil
}

// bindJSONContainer binds a keyword and then members of one or two arguments, of which the last is the value.
func bindJSONContainer(f eval.Extension, width int) binder {
	return func(ctx Context, args []Value) (_ Value, err error) {
		if len(args) == 0 || args[0].Expr != nil || (len(args)-1)%width != 0 {
			return Value{}, errUsage
		}
		members, forNull := args[1:], "null"
		for i := 0; i < len(members) && err == nil; i++ {
			if i%width == width-1 {
				members[i], err = asJSON(members[i])
			} else {
				err = ctx.allOf(members[i:i+1], types.Varchar)
			}
		}
		if err != nil {
			return Value{}, err
		}
		if args[0].Symbol == "ABSENT" {
			forNull = ""
		}
		return unfoldedJSON(f, append(members, stringOf(forNull))), nil
	}
}

// unfoldedJSON leaves even a constant call as it is, for isJSON to recognize. The optimizer computes it.
func unfoldedJSON(f eval.Extension, args []Value) Value {
	t := types.Varchar.Type()
	return typed(f.Unfolded(t.Vector(), exprsOf(args)...), t)
}

// isJSON reports whether a string is the direct result of a constructor, and so takes no quotes.
func isJSON(v Value) bool {
	return v.Expr.IsCall("json_object") || v.Expr.IsCall("json_array") || v.Expr.IsCall("json")
}

// asJSON returns a value's JSON text, or NULL.
func asJSON(v Value) (Value, error) {
	switch {
	case v.Expr == nil:
		return Value{}, errUsage
	case isJSON(v):
		return v, nil
	}
	if err := checkJSONType(v.Type); err != nil {
		return Value{}, err
	}
	return extend(jsonfn.String, types.Varchar.Type(), v), nil
}

func checkJSONType(t types.Type) error {
	switch k := t.Kind; {
	case k == types.Date, k == types.Time, k.IsInterval():
		return fmt.Errorf("JSON has no form for %s; CAST the value to STRING", t.Name())
	case (k == types.Map || k == types.Multiset) && !t.Element().Kind.IsText():
		return fmt.Errorf("the keys of a JSON object are strings, unlike those of %s; CAST them", t.Name())
	}
	for _, f := range t.Fields {
		if err := checkJSONType(f.Type); err != nil {
			return err
		}
	}
	return nil
}
