package window

import (
	"cmp"
	"errors"
	"iter"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/operators/closure"
	"github.com/millrace/millrace/vector"
)

// Reader makes Go values of the first Width columns of batches.
type Reader[T any] struct {
	Codec flow.Codec[T]
	Width int

	decode func([]T, *vector.Batch) ([]T, error)
	fields vector.Batch
}

// Append appends a batch's selected rows to dst.
func (r *Reader[T]) Append(dst []T, b *vector.Batch) ([]T, error) {
	if r.decode == nil {
		r.decode = r.Codec.NewDecoder()
	}
	r.fields = vector.Batch{Columns: b.Columns[:r.Width], Len: b.Len, Sel: b.Sel}
	return r.decode(dst, &r.fields)
}

// Key lends a pane's key as the selected row of a batch.
func (p *Pane) Key(b *vector.Batch) {
	b.Columns, b.Sel = append(b.Columns[:0], p.keys...), append(b.Sel[:0], p.row)
	b.Len = int(p.row) + 1
	if len(p.keys) > 0 {
		b.Len = p.keys[0].Len
	}
}

// results emits Go values.
type results[U any] struct {
	codec  flow.Codec[U]
	out    *closure.Emitter[U]
	stamps bool
}

func (r *results[U]) openResults(ctx *flow.Context, s *Spec, out flow.Output) {
	r.out, r.stamps = closure.NewEmitter(ctx, r.codec, out), s.Stamps()
}

func (r *results[U]) emitter(p *Pane) func(U) {
	if r.stamps {
		r.out.SetTime(p.stamp())
	}
	return r.out.Emit
}

func (r *results[U]) close() {
	if r.out != nil {
		r.out.Stop()
	}
}

// Process returns the function that keeps rows, and calls f for a pane that fires.
func Process[U any](b Buffering, codec flow.Codec[U], f func(b *Buffer, p *Pane, emit func(U)) error) Function {
	fn := &process[U]{Buffer: Buffer{Buffering: b}, results: results[U]{codec: codec}}
	fn.compute = func(p *Pane) error { return cmp.Or(f(&fn.Buffer, p, fn.emitter(p)), fn.out.Err()) }
	return fn
}

type process[U any] struct {
	Buffer
	results[U]
	compute func(*Pane) error
}

func (f *process[U]) open(ctx *flow.Context, s *Spec, out flow.Output) (vector.Schema, error) {
	f.openResults(ctx, s, out)
	return f.openBuffer(ctx)
}

func (f *process[U]) fire(p *Pane) error { return f.evicting(p, f.compute) }
func (f *process[U]) settle() error      { return f.out.Send() }

// Records gives a pane's rows as Go values.
type Records[T any] struct {
	Reader[T]
	whole []T
	err   error
}

var errStopped = errors.New("the loop has ended")

// Of returns a pane's records, which may be ranged over any number of times, also in nested
// loops, until Done. A large pane is never in memory at once.
func (r *Records[T]) Of(b *Buffer, p *Pane) iter.Seq[T] {
	const smallPieces = 16
	if p.lists.Pieces(p.id) <= smallPieces {
		r.err = b.Read(p, func(rows *vector.Batch) (err error) {
			r.whole, err = r.Append(r.whole, rows)
			return err
		})
		return func(yield func(T) bool) { yieldAll(r.whole, yield) }
	}
	return func(yield func(T) bool) {
		var records []T
		if err := b.Read(p, func(rows *vector.Batch) (err error) {
			if records, err = r.Append(records[:0], rows); err == nil && !yieldAll(records, yield) {
				return errStopped
			}
			return err
		}); !errors.Is(err, errStopped) {
			r.err = cmp.Or(r.err, err)
		}
	}
}

// Done returns what went wrong in reading the records.
func (r *Records[T]) Done() error {
	clear(r.whole)
	r.whole = r.whole[:0]
	return r.err
}

func yieldAll[T any](records []T, yield func(T) bool) bool {
	for _, record := range records {
		if !yield(record) {
			return false
		}
	}
	return true
}
