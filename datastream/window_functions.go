package datastream

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/operators/window"
	"github.com/millrace/millrace/vector"
)

// ProcessWindow calls f for each key's window that fires, with its records. They need not fit in memory, and
// may be ranged over several times during the call. Its error fails the job.
// For a key of several fields, K is a struct with those fields in order; K may also be struct{}, for no key.
func ProcessWindow[T, K, U any](w Windowed[T], f func(key K, window Window, records iter.Seq[T], emit func(U)) error) DataStream[U] {
	return windowFunction(w, typed.RequireFunctions(f != nil), func(in *typed.Layout, out flow.Codec[U], key keyReader[K]) window.Function {
		return buffered(w, in, out, key, f)
	})
}

// Reduce combines the records of each key's window as they arrive, and gives the result when it fires.
// The result so far is a. Neither argument may be changed, nor what it refers to.
func (w Windowed[T]) Reduce(f func(a, b T) T) DataStream[T] {
	return ReduceAndProcess(w, f, emitResult[T])
}

func emitResult[R any](_ struct{}, _ Window, result R, emit func(R)) error {
	emit(result)
	return nil
}

// ReduceAndProcess is [Windowed.Reduce], whose results f is given as in [ProcessWindow].
func ReduceAndProcess[T, K, U any](w Windowed[T], reduce func(a, b T) T, f func(key K, window Window, result T, emit func(U)) error) DataStream[U] {
	folder := window.Folder[T, T]{First: func(record T) T { return record }, Add: reduce, Merge: reduce}
	return folded(w, folder, typed.RequireFunctions(reduce != nil && f != nil), f)
}

// Aggregator folds records into an accumulator A, which checkpoints store. Add and Merge may change and return their first argument.
type Aggregator[T, A, R any] struct {
	Create func() A
	Add    func(accumulator A, record T) A
	// Merge is needed only for sessions.
	Merge  func(a, b A) A
	Result func(accumulator A) R
}

// Fold adds the records of each key's window to an accumulator as they arrive, and gives its result when it fires.
func Fold[T, A, R any](w Windowed[T], a Aggregator[T, A, R]) DataStream[R] {
	return FoldAndProcess(w, a, emitResult[R])
}

// FoldAndProcess is [Fold], whose results f is given as in [ProcessWindow].
func FoldAndProcess[T, A, R, K, U any](w Windowed[T], a Aggregator[T, A, R], f func(key K, window Window, result R, emit func(U)) error) DataStream[U] {
	_, err := typed.Mapping[A]()
	if a.Merge == nil && w.in.windows.assigner.Merges() {
		err = errors.New("sessions join, so the Aggregator needs Merge")
	}
	err = cmp.Or(err, typed.RequireFunctions(a.Create != nil && a.Add != nil && a.Result != nil && f != nil))
	folder := window.Folder[T, A]{First: func(record T) A { return a.Add(a.Create(), record) }, Add: a.Add, Merge: a.Merge}
	return folded(w, folder, err, func(key K, window Window, accumulator A, emit func(U)) error {
		return f(key, window, a.Result(accumulator), emit)
	})
}

func folded[T, A, K, U any](w Windowed[T], folder window.Folder[T, A], mistake error, f func(K, Window, A, func(U)) error) DataStream[U] {
	return windowFunction(w, mistake, func(in *typed.Layout, out flow.Codec[U], key keyReader[K]) window.Function {
		if w.in.windows.evictor.new == nil {
			return window.Fold(readerOf[T](in), folder, out, func(p *window.Pane, accumulator A, emit func(U)) error {
				k, err := key(p)
				if err != nil {
					return err
				}
				return f(k, windowOf(p.Span), accumulator, emit)
			})
		}
		return buffered(w, in, out, key, func(k K, window Window, records iter.Seq[T], emit func(U)) error {
			var accumulator A
			started := false
			for record := range records {
				if started {
					accumulator = folder.Add(accumulator, record)
				} else {
					accumulator, started = folder.First(record), true
				}
			}
			return f(k, window, accumulator, emit)
		})
	})
}

func buffered[T, K, U any](w Windowed[T], in *typed.Layout, out flow.Codec[U], key keyReader[K], f func(K, Window, iter.Seq[T], func(U)) error) window.Function {
	records := window.Records[T]{Reader: readerOf[T](in)}
	return window.Process(w.in.windows.evictor.buffering(in.Schema), out, func(b *window.Buffer, p *window.Pane, emit func(U)) error {
		k, err := key(p)
		if err != nil {
			return err
		}
		err = f(k, windowOf(p.Span), records.Of(b, p), emit)
		return cmp.Or(records.Done(), err)
	})
}

func readerOf[T any](t *typed.Layout) window.Reader[T] {
	return window.Reader[T]{Codec: typed.CodecOf[T](t), Width: len(t.Schema)}
}

// windowFunction adds the general operator, with a Go function that each subtask makes.
func windowFunction[T, K, U any](w Windowed[T], mistake error, function func(*typed.Layout, flow.Codec[U], keyReader[K]) window.Function) DataStream[U] {
	return DataStream[U](w.in.function(rowtype.For[K](), rowtype.For[U](), mistake, func(in, out *typed.Layout, key paneKey) window.Function {
		return function(in, typed.CodecOf[U](out), newKeyReader[K](key))
	}))
}

//go:noinline
func (w windowing) function(keyType, to *rowtype.Go, mistake error, newFunction func(in, out *typed.Layout, key paneKey) window.Function) typed.Stream {
	return w.apply(func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		in, inErr := typed.LayoutIn(w.of, r)
		out, outErr := typed.LayoutOf(to)
		leading, gapErr := w.leading(r, true)
		key, keyErr := paneKeyOf(keyType, typed.NewAggregation(w.keyed.keys).Results)
		if err := cmp.Or(mistake, inErr, outErr, gapErr, keyErr); err != nil {
			return nil, err
		}
		input, keys := r.WithColumns(leading, w.keyed.keyValues(), at)
		s := w.general(r, input, len(leading), keys, func() window.Function { return newFunction(in, out, key) })
		result, err := w.result(r, plan.Stream{Out: out.Records(), New: s.New}, out.Schema, input, keys, at)
		result.IsStruct = out.IsStruct
		return result, err
	})
}

// keyReader gives the key of a pane.
type keyReader[K any] func(*window.Pane) (K, error)

// paneKey is how a pane's key is a Go value.
type paneKey struct {
	layout *typed.Layout // nil for struct{}
	nested bool          // the key is one column, a struct
}

// paneKeyOf checks that a key is of a type.
func paneKeyOf(of *rowtype.Go, key vector.Schema) (paneKey, error) {
	if of.Type == reflect.TypeFor[struct{}]() {
		return paneKey{}, nil
	}
	t, err := typed.LayoutOf(of)
	if err != nil {
		return paneKey{}, err
	}
	nested := t.IsStruct && len(key) == 1 && key[0].Type.Equal(t.Whole().Type)
	if !nested && !slices.EqualFunc(t.Schema, key, func(a, b vector.Field) bool { return a.Type.Equal(b.Type) }) {
		return paneKey{}, fmt.Errorf("the key (%s) is not a %s; use its type, a struct of its fields in order, or struct{} for none", key, of.Type)
	}
	return paneKey{t, nested}, nil
}

// newKeyReader returns one subtask's reader.
//
//go:noinline
func newKeyReader[K any](key paneKey) keyReader[K] {
	if key.layout == nil {
		return func(*window.Pane) (none K, _ error) { return none, nil }
	}
	var batch vector.Batch
	decode, keys := typed.CodecOf[K](key.layout).NewDecoder(), make([]K, 1)
	return func(p *window.Pane) (_ K, err error) {
		if p.Key(&batch); key.nested {
			batch.Columns = append(batch.Columns[:0], batch.Columns[0].Children...)
		}
		keys, err = decode(keys[:0], &batch)
		return keys[:1][0], err
	}
}
