package aggregate

import (
	"math"
	"slices"
	"unsafe"

	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Reduce returns the function that combines a group's records with fn. Its
// arguments are all the columns of T. With no keys and no input it gives NULLs.
func Reduce[T any](t *rowtype.Type[T], fn func(a, b T) T) *spec.Custom {
	same := func(record T) T { return record }
	return closures[T, T, T]{in: t, state: t, out: t, start: same, add: fn, merge: fn, result: same}.custom()
}

// User returns the function that folds a group's records into an A. Its arguments are all the columns of T.
func User[T, A, R any](in *rowtype.Type[T], state *rowtype.Type[A], out *rowtype.Type[R],
	create func() A, add func(A, T) A, merge func(A, A) A, result func(A) R) *spec.Custom {
	start := func(record T) A { return add(create(), record) }
	return closures[T, A, R]{in: in, state: state, out: out, create: create, start: start, add: add, merge: merge, result: result}.custom()
}

type closures[T, A, R any] struct {
	in     *rowtype.Type[T]
	state  *rowtype.Type[A]
	out    *rowtype.Type[R]
	create func() A // nil for Reduce
	start  func(T) A
	add    func(A, T) A
	merge  func(A, A) A
	result func(A) R
}

func (c closures[T, A, R]) custom() *spec.Custom {
	refers := slices.ContainsFunc(c.state.Schema(), func(f vector.Field) bool {
		return f.Nullable || f.Type.Kind.IsView() || f.Type.Kind.IsNested()
	})
	return &spec.Custom{Params: c.in.Schema(), State: c.state.Schema(), Result: c.out.Schema(), New: func(account *memory.Account) spec.Accumulator {
		return &accumulator[T, A, R]{
			closures: c, refers: refers, records: c.in.NewDecoder(), states: c.state.NewDecoder(),
			stateEncoder: c.state.NewEncoder(account), resultEncoder: c.out.NewEncoder(account),
		}
	}}
}

// minUnsettled is how many unmeasured bytes the states may always hold.
const minUnsettled = 64 << 10

// accumulator keeps a Go value for each group.
//
// A changed state may pin the decoder's chunks and have any size. Copying and
// measuring it after every batch would cost more than the user's function, so
// changed states are settled together, when what they may hold has grown large
// or the input has doubled.
type accumulator[T, A, R any] struct {
	closures[T, A, R]
	records       *rowtype.Decoder[T]
	states        *rowtype.Decoder[A]
	stateEncoder  *rowtype.Encoder[A]
	resultEncoder *rowtype.Encoder[R]
	batch         vector.Batch
	recordBuffer  []T
	stateBuffer   []A
	resultBuffer  []R
	sel, selIDs   []int32

	values   []A
	refers   bool    // an A can refer to other memory; if not, the rest is unused
	sizes    []int64 // of what each value refers to, when last measured; inverted once it has changed
	changed  []int32
	measured int64   // the sum of sizes
	consumed int64   // bytes of input since the states were settled
	settled  int64   // bytes of input before that
	growth   float64 // bytes of state per byte of input, as last seen, but at least 1
}

func (a *accumulator[T, A, R]) rowIsState() bool { return a.create == nil }

func (a *accumulator[T, A, R]) Add(ids []int32, args []*vector.Vector) (err error) {
	a.prefetch(ids)
	a.batch = vector.Batch{Columns: args, Len: len(ids)}
	if last := len(a.in.Schema()); len(args) > last {
		if ids = a.where(ids, args[last]); len(ids) == 0 {
			return nil
		}
	}
	if a.recordBuffer, err = a.records.Decode(a.recordBuffer[:0], &a.batch); err == nil {
		a.values = fold(a.values, ids, a.recordBuffer, a.start, a.add)
		a.track(ids)
	}
	return err
}

// where starts all the groups, takes the condition off the batch, and selects the rows where it is true. It returns their ids.
func (a *accumulator[T, A, R]) where(ids []int32, condition *vector.Vector) []int32 {
	a.sel, a.selIDs = a.sel[:0], a.selIDs[:0]
	for i, id := range ids {
		if int(id) == len(a.values) {
			a.values = append(a.values, a.create())
		}
		if isTrue(condition, i) {
			a.sel, a.selIDs = append(a.sel, int32(i)), append(a.selIDs, id)
		}
	}
	a.batch.Columns, a.batch.Sel = a.batch.Columns[:len(a.batch.Columns)-1], a.sel
	return a.selIDs
}

func (a *accumulator[T, A, R]) Merge(ids []int32, state []*vector.Vector) (err error) {
	a.prefetch(ids)
	a.batch = vector.Batch{Columns: state, Len: len(ids)}
	if a.stateBuffer, err = a.states.Decode(a.stateBuffer[:0], &a.batch); err == nil {
		a.values = fold(a.values, ids, a.stateBuffer, func(state A) A { return state }, a.merge)
		a.track(ids)
	}
	return err
}

// prefetch asks for the states of ids, unless there are so few that they are in the cache.
func (a *accumulator[T, A, R]) prefetch(ids []int32) {
	const cachedStates = 1 << 14
	if len(a.values) > cachedStates {
		simd.PrefetchRows(unsafe.Pointer(&a.values[0]), int(unsafe.Sizeof(a.values[0])), ids)
	}
	if len(a.sizes) > cachedStates {
		simd.PrefetchRows(unsafe.Pointer(&a.sizes[0]), 8, ids)
	}
}

func fold[A, T any](values []A, ids []int32, records []T, start func(T) A, add func(A, T) A) []A {
	records = records[:len(ids)]
	for i, id := range ids {
		if int(id) < len(values) {
			values[id] = add(values[id], records[i])
		} else {
			values = append(values, start(records[i]))
		}
	}
	return values
}

// track notes that the current batch has changed the values of ids.
func (a *accumulator[T, A, R]) track(ids []int32) {
	if !a.refers {
		return
	}
	for id := len(a.sizes); id < len(a.values); id++ {
		size := int64(a.state.HeapBytes(&a.values[id]))
		a.sizes, a.measured = append(a.sizes, size), a.measured+size
	}
	for _, id := range ids {
		if a.sizes[id] >= 0 {
			a.sizes[id], a.changed = ^a.sizes[id], append(a.changed, id)
		}
	}
	_, size := a.batch.Fit(a.batch.Selected(), math.MaxInt)
	a.consumed += int64(max(size, len(ids)))
	if a.consumed >= a.settled || a.unsettled() > max(minUnsettled, a.HeapBytes()/4) {
		a.settle()
	}
}

func (a *accumulator[T, A, R]) unsettled() int64 { return int64(a.growth * float64(a.consumed)) }

func (a *accumulator[T, A, R]) settle() {
	before := a.measured
	for _, id := range a.changed {
		a.state.Detach(&a.values[id])
		size := int64(a.state.HeapBytes(&a.values[id]))
		a.measured += size - ^a.sizes[id]
		a.sizes[id] = size
	}
	a.growth = max(1, float64(a.measured-before)/float64(a.consumed))
	a.changed, a.settled, a.consumed = a.changed[:0], a.settled+a.consumed, 0
}

func (a *accumulator[T, A, R]) HeapBytes() int64 {
	arrays := cap(a.values)*int(unsafe.Sizeof(*new(A))) + 8*cap(a.sizes) + 4*cap(a.changed)
	return int64(arrays) + a.measured + a.unsettled()
}

func (a *accumulator[T, A, R]) State(ids []int32) ([]*vector.Vector, error) {
	a.stateBuffer = a.stateBuffer[:0]
	for _, id := range ids {
		a.stateBuffer = append(a.stateBuffer, a.values[id])
	}
	return encode(a.stateEncoder, a.stateBuffer)
}

// Result also serves the one group of an aggregation with no keys and no input, which it has never seen.
func (a *accumulator[T, A, R]) Result(ids []int32) ([]*vector.Vector, error) {
	if len(a.values) == 0 && a.create == nil {
		var nulls columns
		for _, f := range a.out.Schema() {
			nulls = append(nulls, vector.Value{Type: f.Type}.Repeat(len(ids)))
		}
		return nulls, nil
	}
	if len(a.values) == 0 {
		a.values = append(a.values, a.create())
	}
	a.resultBuffer = a.resultBuffer[:0]
	for _, id := range ids {
		a.resultBuffer = append(a.resultBuffer, a.result(a.values[id]))
	}
	return encode(a.resultEncoder, a.resultBuffer)
}

// encode clears the records afterwards, so that they keep nothing alive.
func encode[T any](encoder *rowtype.Encoder[T], records []T) (columns, error) {
	defer clear(records)
	batch, err := encoder.Encode(records)
	if err != nil {
		return nil, err
	}
	return batch.Columns, nil
}

func (a *accumulator[T, A, R]) Reset() {
	a.values, a.sizes, a.changed, a.measured, a.consumed, a.settled = nil, nil, nil, 0, 0, 0
}
