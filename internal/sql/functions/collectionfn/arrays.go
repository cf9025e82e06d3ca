// Package collectionfn holds the kernels of SQL's array and map functions. Arguments that
// are compared have one type, in which NULL equals NULL. Integer arguments are INT64.
package collectionfn

import (
	"errors"
	"slices"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// Functions of arrays, with all the arguments of the SQL function.
var (
	Contains = define("array_contains", 0, func(w *worker) eval.Kernel {
		return eval.Build(func(out *vector.Builder, f *eval.Frame, row int32) error {
			if f.Args()[0].IsNull(int(row)) {
				out.AppendNull()
			} else {
				vector.Append(out, uint8(min(w.position(f, row), 1)))
			}
			return nil
		}).SeeingNulls()
	})
	Position = define("array_position", 0, func(w *worker) eval.Kernel {
		return eval.Run(func(f *eval.Frame) error {
			out := eval.Output[int32](f)
			for _, row := range f.Rows() {
				out[row] = w.position(f, row)
			}
			return nil
		})
	})
	Element = picking("element", eval.MayFail, func(_ *worker, _ *vector.Vector, from, to int32) (int32, error) {
		if to-from > 1 {
			return 0, errors.New("the array has more than one element")
		}
		return from, nil
	})
	Max = extreme("array_max", 1)
	Min = extreme("array_min", -1)

	Reverse = choosing("array_reverse", func(_ *worker, _ *eval.Frame, _ int32, _ *vector.Vector, all []int32) []int32 {
		slices.Reverse(all)
		return all
	})
	Slice  = choosing("array_slice", slice)
	Sort   = choosing("array_sort", sort)
	Remove = define("array_remove", 0, func(w *worker) eval.Kernel {
		return w.choose(func(w *worker, f *eval.Frame, row int32, elements *vector.Vector, all []int32) []int32 {
			return slices.DeleteFunc(all, func(i int32) bool { return w.compare(elements, int(i), f.Args()[1], int(row)) == 0 })
		}).SeeingNulls()
	})
	Append  = adding("array_append", false)
	Prepend = adding("array_prepend", true)
	Concat  = define("array_concat", 0, func(w *worker) eval.Kernel {
		return lists(func(out *vector.Builder, f *eval.Frame, row int32) error {
			for arg := range f.Args() {
				out.AppendRows(w.elements(f, arg, row))
			}
			return nil
		})
	})
	Join = eval.Define("array_join", 0, func(*scalar.Expr) eval.Kernel { return eval.ToText(join) })
)

// worker is one goroutine's state for a call.
type worker struct {
	// compare orders the first argument's elements or keys.
	compare func(a *vector.Vector, i int, b *vector.Vector, j int) int
	indexes []int32
	items   []item
}

func define(name string, traits eval.Traits, kernel func(*worker) eval.Kernel) eval.Extension {
	return eval.Define(name, traits, func(call *scalar.Expr) eval.Kernel {
		t := call.Args[0].Type
		compared := t.Fields[0].Type
		if t.Kind == vector.Map {
			compared = compared.Fields[0].Type
		}
		return kernel(&worker{compare: eval.Comparator(compared)})
	})
}

// lists makes a kernel of a function that appends a row's elements or entries. The row is NULL if the first argument is.
func lists(appendElements func(out *vector.Builder, f *eval.Frame, row int32) error) eval.Kernel {
	return eval.Build(func(out *vector.Builder, f *eval.Frame, row int32) error {
		if f.Args()[0].IsNull(int(row)) {
			out.AppendNull()
			return nil
		}
		err := appendElements(out.Child(0), f, row)
		out.EndRow()
		return err
	})
}

// elements returns the child of an argument, and lends the indexes in it of a row's elements.
func (w *worker) elements(f *eval.Frame, arg int, row int32) (*vector.Vector, []int32) {
	child, from, to := f.Elements(arg, row)
	w.indexes = w.indexes[:0]
	for i := from; i < to; i++ {
		w.indexes = append(w.indexes, i)
	}
	return child, w.indexes
}

// chooser returns some of the indexes of a row's elements, in any order. It may change them.
type chooser func(w *worker, f *eval.Frame, row int32, elements *vector.Vector, all []int32) []int32

func (w *worker) choose(choose chooser) eval.Kernel {
	return lists(func(out *vector.Builder, f *eval.Frame, row int32) error {
		elements, all := w.elements(f, 0, row)
		out.AppendRows(elements, choose(w, f, row, elements, all))
		return nil
	})
}

func choosing(name string, choose chooser) eval.Extension {
	return define(name, 0, func(w *worker) eval.Kernel { return w.choose(choose) })
}

// picking defines a function that gives one element of an array that is not empty.
func picking(name string, traits eval.Traits, pick func(w *worker, elements *vector.Vector, from, to int32) (int32, error)) eval.Extension {
	return define(name, traits|eval.MayBeNull, func(w *worker) eval.Kernel {
		var out *vector.Builder
		return eval.Run(func(f *eval.Frame) (err error) {
			elements := f.Args()[0].Children[0]
			if out == nil {
				out = vector.NewBuilder(f.Account(), elements.Type)
			}
			w.indexes = w.indexes[:0]
			for range f.Len() {
				w.indexes = append(w.indexes, -1)
			}
			for _, row := range f.Rows() {
				if _, from, to := f.Elements(0, row); from < to {
					if w.indexes[row], err = pick(w, elements, from, to); err != nil {
						return f.Fail(row, err)
					}
				}
			}
			f.Lend(out.Take(elements, w.indexes))
			return nil
		})
	})
}

func extreme(name string, sign int) eval.Extension {
	return picking(name, 0, func(w *worker, elements *vector.Vector, from, to int32) (int32, error) {
		best := int(from)
		for i := best + 1; i < int(to); i++ {
			if !elements.IsNull(i) && (elements.IsNull(best) || sign*w.compare(elements, i, elements, best) > 0) {
				best = i
			}
		}
		return int32(best), nil
	})
}

// position returns where the second argument first is in the first, from 1, or 0.
func (w *worker) position(f *eval.Frame, row int32) int32 {
	elements, from, to := f.Elements(0, row)
	for i := from; i < to; i++ {
		if w.compare(elements, int(i), f.Args()[1], int(row)) == 0 {
			return i - from + 1
		}
	}
	return 0
}

// slice takes positions that include both ends. A negative one counts from the end, and 0 is 1.
func slice(_ *worker, f *eval.Frame, row int32, _ *vector.Vector, all []int32) []int32 {
	n := int64(len(all))
	position := func(arg int) int64 {
		i := eval.At[int64](f, arg, row)
		if i < 0 {
			return i + n + 1
		}
		return max(i, 1)
	}
	first, last := max(position(1), 1), min(position(2), n)
	if first > last {
		return nil
	}
	return all[first-1 : last]
}

func sort(w *worker, f *eval.Frame, row int32, elements *vector.Vector, all []int32) []int32 {
	ascending, nullsFirst := eval.At[uint8](f, 1, row) != 0, eval.At[uint8](f, 2, row) != 0
	slices.SortFunc(all, func(i, j int32) int {
		forward := ascending
		if elements.IsNull(int(i)) || elements.IsNull(int(j)) {
			forward = nullsFirst
		}
		if !forward {
			i, j = j, i
		}
		return w.compare(elements, int(i), elements, int(j))
	})
	return all
}

func adding(name string, first bool) eval.Extension {
	return define(name, 0, func(w *worker) eval.Kernel {
		added := make([]int32, 1)
		return lists(func(out *vector.Builder, f *eval.Frame, row int32) error {
			if added[0] = row; first {
				out.AppendRows(f.Args()[1], added)
			}
			if out.AppendRows(w.elements(f, 0, row)); !first {
				out.AppendRows(f.Args()[1], added)
			}
			return nil
		}).SeeingNulls()
	})
}

func join(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
	var separator []byte
	elements, from, to := f.Elements(0, row)
	for i := int(from); i < int(to); i++ {
		switch {
		case !elements.IsNull(i):
			dst = append(append(dst, separator...), elements.Bytes(i)...)
		case len(f.Args()) > 2:
			dst = append(append(dst, separator...), f.Text(2, row)...)
		default:
			continue
		}
		separator = f.Text(1, row)
	}
	return dst, nil
}
