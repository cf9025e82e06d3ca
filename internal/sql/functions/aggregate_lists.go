package functions

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

func init() {
	registerAggregate("ARRAY_AGG", "ARRAY_AGG(value [IGNORE NULLS | RESPECT NULLS])", "The values as an array, or NULL if there is none.", lowerArrayAgg)
	registerAggregate("LISTAGG", "LISTAGG(string [, separator])", "The strings joined by a constant separator, which is a comma unless given.", lowerListAgg)
	registerAggregate("COLLECT", "COLLECT(value)", "The values that are not NULL, as a multiset.", lowerCollect)
	registerAggregate("JSON_ARRAYAGG", "JSON_ARRAYAGG(value [NULL ON NULL | ABSENT ON NULL])",
		"The values as a JSON array. NULLs are absent unless asked for.", lowerJSONArrayAgg)
	registerAggregate("JSON_OBJECTAGG", "JSON_OBJECTAGG([KEY] key VALUE value [NULL ON NULL | ABSENT ON NULL])",
		"The pairs as a JSON object, in the order of the keys. A key that repeats is an error.", lowerJSONObjectAgg)
}

// elementsOf returns the vector of a list column's elements, and the indexes of one row's, which a NULL lacks.
func elementsOf(lists *vector.Vector, row int) (*vector.Vector, []int32) {
	if lists.IsNull(row) {
		return lists.Children[0], nil
	}
	offsets := vector.Values[int32](lists)
	indexes := make([]int32, offsets[row+1]-offsets[row])
	for i := range indexes {
		indexes[i] = offsets[row] + int32(i)
	}
	return lists.Children[0], indexes
}

func lowerArrayAgg(l *lowering, args []Value) error {
	switch {
	case len(args) != 1:
		return errUsage
	case l.IgnoreNulls:
		l.add("list", l.filtered(args[0]))
	default:
		l.add("list", args[0], l.counting())
	}
	return l.returns(types.ArrayOf(args[0].Type).WithNullable(true), firstResult)
}

func lowerListAgg(l *lowering, args []Value) error {
	if len(args) == 0 || len(args) > 2 || !args[0].Type.Kind.IsText() {
		return errUsage
	}
	separator := ","
	if len(args) == 2 {
		var ok bool
		if separator, ok = args[1].text(); !ok {
			return errors.New("the separator of LISTAGG must be a constant string")
		}
	}
	l.add("list", l.filtered(args[0]))
	t := types.Varchar.Type()
	return l.returns(t, func(r []Value) Value {
		return perGroup("listagg", t, func(out *vector.Builder, args []*vector.Vector, row int) error {
			if args[0].IsNull(row) {
				out.AppendNull()
			} else {
				out.AppendBytes(appendJoined(nil, args[0], row, separator))
			}
			return nil
		}, r...)
	})
}

// appendJoined appends the strings of a list that has no NULL.
func appendJoined(dst []byte, lists *vector.Vector, row int, separator string) []byte {
	texts, indexes := elementsOf(lists, row)
	for n, i := range indexes {
		if n > 0 {
			dst = append(dst, separator...)
		}
		dst = append(dst, texts.Bytes(int(i))...)
	}
	return dst
}

func lowerCollect(l *lowering, args []Value) error {
	if len(args) != 1 {
		return errUsage
	}
	l.add("list", l.filtered(args[0]))
	t := types.MultisetOf(args[0].Type).WithNullable(false)
	return l.returns(t, func(r []Value) Value { return perGroup("collect", t, countElements, r...) })
}

func countElements(out *vector.Builder, args []*vector.Vector, row int) error {
	elements, indexes := elementsOf(args[0], row)
	var key []byte
	var counts []int32
	places, entries := map[string]int{}, out.Child(0)
	for n, i := range indexes {
		key = orderkey.AppendValue(key[:0], elements, int(i))
		place, seen := places[string(key)]
		if !seen {
			place, counts = len(counts), append(counts, 0)
			places[string(key)], indexes[place] = place, indexes[n]
		}
		counts[place]++
	}
	for place, count := range counts {
		entries.Child(0).AppendRows(elements, indexes[place:place+1])
		vector.Append(entries.Child(1), count)
		entries.EndRow()
	}
	out.EndRow()
	return nil
}

// jsonOf returns the JSON text of the last of n values, which is NULL if the row is to be left out.
// The keywords among args say whether a NULL is absent.
func (l *lowering) jsonOf(args []Value, n int, absent bool) ([]Value, error) {
	var values []Value
	for _, arg := range args {
		if arg.Expr != nil {
			values = append(values, arg)
		} else {
			absent = strings.Contains(arg.Symbol, "ABSENT")
		}
	}
	if len(values) != n {
		return nil, errUsage
	}
	text := l.apply("JSON_STRING", values[n-1])
	if !absent {
		text = l.apply("COALESCE", text, stringOf("null"))
	}
	values[n-1] = l.filtered(text)
	return values, nil
}

func lowerJSONArrayAgg(l *lowering, args []Value) error {
	args, err := l.jsonOf(args, 1, true)
	if err != nil {
		return err
	}
	l.add("list", args[0])
	t := types.Varchar.Type().WithNullable(false)
	return l.returns(t, func(r []Value) Value {
		return perGroup("json_arrayagg", t, func(out *vector.Builder, args []*vector.Vector, row int) error {
			out.AppendBytes(append(appendJoined([]byte("["), args[0], row, ","), ']'))
			return nil
		}, r...)
	})
}

func lowerJSONObjectAgg(l *lowering, args []Value) error {
	args, err := l.jsonOf(args, 2, false)
	if err != nil || !args[0].Type.Kind.IsText() {
		return errUsage
	}
	l.add("list", l.apply("JSON_STRING", args[0]), l.counting(args[1]))
	l.add("list", args[1])
	t := types.Varchar.Type().WithNullable(false)
	return l.returns(t, func(r []Value) Value { return perGroup("json_objectagg", t, joinMembers, r...) })
}

// joinMembers takes a list of quoted keys and a list of as many values.
func joinMembers(out *vector.Builder, args []*vector.Vector, row int) error {
	keys, keyRows := elementsOf(args[0], row)
	values, valueRows := elementsOf(args[1], row)
	members := make([][2][]byte, len(keyRows))
	for n, i := range keyRows {
		if keys.IsNull(int(i)) {
			return errors.New("a key of JSON_OBJECTAGG is NULL; filter such rows out")
		}
		key := keys.Bytes(int(i))
		members[n] = [2][]byte{key[:len(key)-1], values.Bytes(int(valueRows[n]))} // the closing quote must not order them
	}
	slices.SortFunc(members, func(a, b [2][]byte) int { return bytes.Compare(a[0], b[0]) })
	text := []byte("{")
	for n, member := range members {
		if n > 0 {
			if bytes.Equal(member[0], members[n-1][0]) {
				return fmt.Errorf(`the key %s" repeats in JSON_OBJECTAGG; group by the key first`, member[0])
			}
			text = append(text, ',')
		}
		text = append(append(append(text, member[0]...), `":`...), member[1]...)
	}
	out.AppendBytes(append(text, '}'))
	return nil
}
