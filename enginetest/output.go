package enginetest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"sync"

	"github.com/millrace/millrace/datastream"
)

// captured is an Output of any type.
type captured interface {
	// differences says how the records differ from another run's, in any order, or is empty.
	differences(undisturbed captured) string
}

// Output holds the records of a stream that its job has committed.
type Output[T any] struct {
	h     *Harness
	store *store[T]
	taken int
}

// Capture adds a sink that takes each record of s exactly once.
func Capture[T any](h *Harness, s datastream.DataStream[T]) *Output[T] {
	h.t.Helper()
	h.check(h.declaring())
	o := &Output[T]{h: h, store: &store[T]{prepared: map[uint64][]T{}}}
	datastream.WriteTransactions(s, o.store)
	h.outputs = append(h.outputs, o)
	return o
}

// All returns all the records so far.
func (o *Output[T]) All() []T {
	o.store.mu.Lock()
	defer o.store.mu.Unlock()
	return slices.Clone(o.store.committed)
}

// Take returns the records since the last Take or Await, or nil.
func (o *Output[T]) Take() (records []T) {
	records = append(records, o.All()[o.taken:]...)
	o.taken += len(records)
	return records
}

// Await is Take once there are at least n records to take. It is for results
// that no step waits for: those of async calls, and of sources that are not scripted.
func (o *Output[T]) Await(n int) []T {
	h := o.h
	h.t.Helper()
	h.check(h.resuming(func(ctx context.Context) (err error) {
		for ; err == nil && len(o.All()) < o.taken+n; runtime.Gosched() {
			err = h.settle(ctx)
		}
		return err
	}))
	records := o.Take()
	if len(records) < n {
		h.check(fmt.Errorf("the job ended with %d of the %d records that were awaited", len(records), n))
	}
	return records
}

func (o *Output[T]) differences(undisturbed captured) string {
	other, ok := undisturbed.(*Output[T])
	if !ok {
		return "its records are of another type"
	}
	missing, extra := other.All(), []T(nil)
	for _, record := range o.All() {
		if i := slices.IndexFunc(missing, func(m T) bool { return reflect.DeepEqual(m, record) }); i < 0 {
			extra = append(extra, record)
		} else {
			missing[i], missing = missing[0], missing[1:]
		}
	}
	if len(missing)+len(extra) == 0 {
		return ""
	}
	const shown = 5
	return fmt.Sprintf("%d records are missing, such as %+v, and %d are extra, such as %+v",
		len(missing), missing[:min(len(missing), shown)], len(extra), extra[:min(len(extra), shown)])
}

// store is a datastream.TransactionalSink in memory.
type store[T any] struct {
	mu        sync.Mutex
	prepared  map[uint64][]T
	committed []T
}

func (s *store[T]) String() string { return "capture" }

func (s *store[T]) Open(context.Context, string, int) (datastream.TransactionWriter[T, uint64], error) {
	return &writer[T]{store: s}, nil
}

func (s *store[T]) Commit(_ context.Context, transaction uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.committed = append(s.committed, s.prepared[transaction]...)
	delete(s.prepared, transaction)
	return nil
}

func (s *store[T]) Abort(context.Context, string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.prepared)
	return nil
}

type writer[T any] struct {
	store   *store[T]
	records []T
}

func (w *writer[T]) Write(records []T) error {
	w.records = append(w.records, records...)
	return nil
}

func (w *writer[T]) Prepare() (uint64, error) {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	transaction := rand.Uint64()
	w.store.prepared[transaction], w.records = w.records, nil
	return transaction, nil
}

func (w *writer[T]) Close() error { return nil }
