package window

import (
	"cmp"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state/lists"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/vector"
)

// Folder combines records into an accumulator. Only sessions need Merge.
type Folder[T, A any] struct {
	First func(T) A
	Add   func(A, T) A
	Merge func(A, A) A
}

// Fold returns the function that keeps one accumulator for each pane, and gives it to f when that fires.
func Fold[T, A, U any](in Reader[T], folder Folder[T, A], codec flow.Codec[U], f func(p *Pane, accumulator A, emit func(U)) error) Function {
	return &fold[T, A, U]{results: results[U]{codec: codec}, Folder: folder, in: in, f: f}
}

type fold[T, A, U any] struct {
	results[U]
	Folder[T, A]
	in Reader[T]
	f  func(*Pane, A, func(U)) error

	stored  *rowcodec.Go[A]
	lists   *lists.Lists
	records []T
	loaded  cache[accumulator[A]]
	scratch []byte
}

// accumulator is a pane's value. Unless it is held, that is in the pane's list, if anywhere.
type accumulator[A any] struct {
	value A
	held  bool
}

func (f *fold[T, A, U]) open(ctx *flow.Context, s *Spec, out flow.Output) (_ vector.Schema, err error) {
	f.openResults(ctx, s, out)
	if f.stored, err = rowcodec.NewGo[A](); err != nil {
		return nil, err
	}
	return f.stored.Schema(), nil
}

func (f *fold[T, A, U]) begin(b *vector.Batch) (err error) {
	f.records, err = f.in.Append(f.records[:0], b)
	return err
}

// load lends a pane's accumulator until the next call. It is held unless the pane is empty.
func (f *fold[T, A, U]) load(p *Pane) (*accumulator[A], error) {
	a, _ := f.loaded.get(p.id)
	if f.lists = p.lists; a.held || p.lists.Len(p.id) == 0 {
		return a, nil
	}
	a.held = true
	return a, p.lists.Read(p.id, func(row []byte) error {
		_, err := f.stored.Decode(&a.value, row)
		return err
	})
}

// store moves a held accumulator to its list.
func (f *fold[T, A, U]) store(id int32, a *accumulator[A]) (err error) {
	if !a.held {
		return nil
	}
	f.scratch, err = f.stored.Append(f.scratch[:0], &a.value)
	if *a = (accumulator[A]{}); err != nil {
		return err
	}
	return cmp.Or(f.lists.Replace(id, nil), f.lists.Append(id, f.scratch))
}

func (f *fold[T, A, U]) add(p *Pane, i int) error {
	a, err := f.load(p)
	switch {
	case err != nil:
	case a.held:
		a.value = f.Add(a.value, f.records[i])
	default:
		*a = accumulator[A]{f.First(f.records[i]), true}
	}
	return err
}

func (f *fold[T, A, U]) merge(into, from *Pane) error {
	source, err := f.load(from)
	if err != nil || !source.held {
		return err
	}
	later := source.value
	*source = accumulator[A]{}
	a, err := f.load(into)
	if err == nil && a.held {
		later = f.Merge(a.value, later)
	}
	*a = accumulator[A]{later, true}
	return err
}

// fire gives the accumulator away, so that later records cannot change what was emitted.
func (f *fold[T, A, U]) fire(p *Pane) error {
	a, err := f.load(p)
	if err != nil || !a.held {
		return err
	}
	value := a.value
	if p.stage == gone {
		*a = accumulator[A]{}
	} else if err := f.store(p.id, a); err != nil {
		return err
	}
	return cmp.Or(f.f(p, value, f.emitter(p)), f.out.Err())
}

func (f *fold[T, A, U]) purge(p *Pane) error {
	a, _ := f.loaded.get(p.id)
	*a = accumulator[A]{}
	return p.lists.Replace(p.id, nil)
}

func (f *fold[T, A, U]) settle() error {
	for i, id := range f.loaded.ids {
		if err := f.store(id, &f.loaded.values[i]); err != nil {
			return err
		}
	}
	f.loaded.reset()
	return f.out.Send()
}
