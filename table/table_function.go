package table

import (
	"cmp"

	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/binder"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// TableFunc1 makes a table function of one argument, for LATERAL TABLE. Its columns are
// the fields of a struct R, or else one R. emit is valid only during the call.
// What the function emits for one batch of calls must fit in the memory budget.
func TableFunc1[A, R any](f func(a A, emit func(R)) error) Function {
	return tableFunction(f != nil, func(a *args1[A], emit func(R)) error { return f(a.First, emit) })
}

// TableFunc2 is [TableFunc1] for two arguments.
func TableFunc2[A, B, R any](f func(a A, b B, emit func(R)) error) Function {
	return tableFunction(f != nil, func(a *args2[A, B], emit func(R)) error { return f(a.First, a.Second, emit) })
}

// TableFunc3 is [TableFunc1] for three arguments.
func TableFunc3[A, B, C, R any](f func(a A, b B, c C, emit func(R)) error) Function {
	return tableFunction(f != nil, func(a *args3[A, B, C], emit func(R)) error { return f(a.First, a.Second, a.Third, emit) })
}

func tableFunction[T, R any](present bool, f func(*T, func(R)) error) Function {
	in, inErr := parametersOf[T](present)
	out, outErr := rowtype.Of[returned[R]]()
	if err := cmp.Or(inErr, outErr); err != nil {
		return Function{err: located(err)}
	}
	list := vector.ListOf(out.Schema()[0].Type)
	function := &scalar.Func{Params: in.schema, Result: vector.Field{Type: list}}
	function.New = func(account *memory.Account) func([]*vector.Vector, int) (*vector.Vector, error) {
		decode := in.newDecoder()
		lists := &listWriter[R]{encoder: out.NewEncoder(account), builder: vector.NewBuilder(account, list)}
		emit := lists.emit
		return func(args []*vector.Vector, n int) (*vector.Vector, error) {
			calls, err := decode(args, n)
			lists.builder.Reset()
			for i := 0; i < len(calls) && err == nil; i++ {
				err = f(&calls[i], emit)
				lists.ends = append(lists.ends, len(lists.pending))
			}
			lists.flush()
			return lists.builder.Vector(), cmp.Or(err, lists.err)
		}
	}
	return Function{function: binder.Function{Func: function, Table: true}}
}

// maxPending is how many emitted records wait on the Go heap, outside the budget.
const maxPending = 256

// listWriter makes a list of what each call emits.
type listWriter[R any] struct {
	encoder *rowtype.Encoder[returned[R]]
	builder *vector.Builder
	pending []returned[R]
	ends    []int // of the calls that have ended among the pending records
	err     error
}

func (w *listWriter[R]) emit(record R) {
	if w.pending = append(w.pending, returned[R]{record}); len(w.pending) == maxPending {
		w.flush()
	}
}

func (w *listWriter[R]) flush() {
	if batch, err := w.encoder.Encode(w.pending); err != nil {
		w.err = cmp.Or(w.err, err)
	} else {
		rows, start := vector.Sequence(len(w.pending)), 0
		for _, end := range w.ends {
			w.builder.Child(0).AppendRows(batch.Columns[0], rows[start:end])
			w.builder.EndRow()
			start = end
		}
		w.builder.Child(0).AppendRows(batch.Columns[0], rows[start:])
	}
	clear(w.pending)
	w.pending, w.ends = w.pending[:0], w.ends[:0]
}
