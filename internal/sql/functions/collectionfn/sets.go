package collectionfn

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// Functions that keep each element or key once, where it first occurs.
var (
	// Union takes one or more arrays.
	Union     = setOperation("array_union", nil)
	Except    = setOperation("array_except", func(first item) bool { return first.lastArg == 0 })
	Intersect = setOperation("array_intersect", func(first item) bool { return first.arg != first.lastArg })
	// MapUnion and MapFromArrays give each key its last value.
	MapUnion = define("map_union", 0, func(w *worker) eval.Kernel {
		return lists(func(out *vector.Builder, f *eval.Frame, row int32) error {
			for _, key := range w.distinct(f, row, len(f.Args()), nil) {
				w.appendEntry(out, key, f.Args()[key.lastArg].Children[0].Children[1], key.lastIndex)
			}
			return nil
		})
	})
	MapFromArrays = define("map_from_arrays", eval.MayFail, func(w *worker) eval.Kernel { return lists(w.zip) })
)

// Functions that give a map's keys, values or entries as an array, with no copy.
var (
	MapKeys    = relisting("map_keys", func(entries *vector.Vector) *vector.Vector { return entries.Children[0] })
	MapValues  = relisting("map_values", func(entries *vector.Vector) *vector.Vector { return entries.Children[1] })
	MapEntries = relisting("map_entries", func(entries *vector.Vector) *vector.Vector { return entries })
)

func relisting(name string, child func(entries *vector.Vector) *vector.Vector) eval.Extension {
	return eval.Define(name, 0, func(call *scalar.Expr) eval.Kernel {
		var elements vector.Vector
		list := vector.Vector{Children: []*vector.Vector{&elements}}
		return eval.Run(func(f *eval.Frame) error {
			maps := f.Args()[0]
			elements = *child(maps.Children[0])
			elements.Type, list.Len, list.Data = call.Type.Fields[0].Type, f.Len(), maps.Data
			f.Lend(&list)
			return nil
		})
	})
}

// item is an element or key of an argument, and where the last that equals it is.
type item struct {
	vector             *vector.Vector
	arg, index         int32
	lastArg, lastIndex int32
}

func byPlace(a, b item) int { return cmp.Or(cmp.Compare(a.arg, b.arg), cmp.Compare(a.index, b.index)) }

// distinct lends the first of each group of equal items in a row of the first n
// arguments, in their order. If keep is not nil, it chooses among the groups.
func (w *worker) distinct(f *eval.Frame, row int32, n int, keep func(item) bool) []item {
	w.items = w.items[:0]
	for arg := range n {
		child, from, to := f.Elements(arg, row)
		if f.Args()[arg].Type.Kind == vector.Map {
			child = child.Children[0]
		}
		for i := from; i < to; i++ {
			w.items = append(w.items, item{vector: child, arg: int32(arg), index: i})
		}
	}
	byValue := func(a, b item) int { return w.compare(a.vector, int(a.index), b.vector, int(b.index)) }
	slices.SortFunc(w.items, func(a, b item) int { return cmp.Or(byValue(a, b), byPlace(a, b)) })
	kept := w.items[:0]
	for rest := w.items; len(rest) > 0; {
		first, equal := rest[0], 1
		for equal < len(rest) && byValue(first, rest[equal]) == 0 {
			equal++
		}
		first.lastArg, first.lastIndex, rest = rest[equal-1].arg, rest[equal-1].index, rest[equal:]
		if keep == nil || keep(first) {
			kept = append(kept, first)
		}
	}
	slices.SortFunc(kept, byPlace)
	return kept
}

func setOperation(name string, keep func(item) bool) eval.Extension {
	return define(name, 0, func(w *worker) eval.Kernel {
		return lists(func(out *vector.Builder, f *eval.Frame, row int32) error {
			items := w.distinct(f, row, len(f.Args()), keep)
			for arg, list := range f.Args() {
				for w.indexes = w.indexes[:0]; len(items) > 0 && int(items[0].arg) == arg; items = items[1:] {
					w.indexes = append(w.indexes, items[0].index)
				}
				out.AppendRows(list.Children[0], w.indexes)
			}
			return nil
		})
	})
}

func (w *worker) appendEntry(out *vector.Builder, key item, values *vector.Vector, value int32) {
	w.indexes = append(w.indexes[:0], key.index, value)
	out.Child(0).AppendRows(key.vector, w.indexes[:1])
	out.Child(1).AppendRows(values, w.indexes[1:])
	out.EndRow()
}

func (w *worker) zip(out *vector.Builder, f *eval.Frame, row int32) error {
	_, firstKey, keysEnd := f.Elements(0, row)
	values, firstValue, valuesEnd := f.Elements(1, row)
	if keysEnd-firstKey != valuesEnd-firstValue {
		return fmt.Errorf("the arrays have different lengths, %d and %d", keysEnd-firstKey, valuesEnd-firstValue)
	}
	for _, key := range w.distinct(f, row, 1, nil) {
		w.appendEntry(out, key, values, firstValue+key.lastIndex-firstKey)
	}
	return nil
}
