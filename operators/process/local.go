package process

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/memory"
)

// localState is state that belongs to a subtask and not to a key. It lives on the Go heap, and is written whole into each checkpoint.
type localState interface {
	stored() (storedState, error)
	// restore is given what each subtask stored, which is nil where it stored nothing.
	restore(parts [][]byte) error
	charge()
	base() *localBase
}

type localBase struct {
	r        *Runtime
	name     string
	kind     string
	bytes    int
	charged  int
	reserved *memory.Reservation
}

func (b *localBase) declare(r *Runtime, name, kind string, self localState) {
	r.declare(name)
	b.r, b.name, b.kind, b.reserved = r, name, kind, r.Context.Memory.Reserve()
	r.local = append(r.local, self)
}

func (b *localBase) base() *localBase { return b }

func (b *localBase) charge() {
	if b.bytes != b.charged {
		b.charged = b.bytes
		b.reserved.Resize(int64(b.bytes))
	}
}

// localCodec stores and sizes the elements of a local state.
type localCodec[T any] struct {
	*rowcodec.Standalone[T]
	mapping *rowtype.Type[T]
	scratch T
}

func newLocalCodec[T any](b *localBase) (c localCodec[T]) {
	var err error
	if c.Standalone, err = rowcodec.NewStandalone[T](); err == nil {
		c.mapping, err = rowtype.Of[T]()
	}
	if err != nil {
		b.r.Fail(fmt.Errorf("state %q: %w", b.name, err))
	}
	return c
}

// own returns a copy of a value that keeps no decoder's chunk alive, and its size.
func (c *localCodec[T]) own(value T) (T, int) {
	c.scratch = value
	c.mapping.Detach(&c.scratch)
	return c.scratch, c.size(c.scratch)
}

func (c *localCodec[T]) size(value T) int {
	c.scratch = value
	return int(unsafe.Sizeof(value)) + c.mapping.HeapBytes(&c.scratch)
}

// LocalList is a subtask's list.
type LocalList[V any] struct {
	localBase
	codec  localCodec[V]
	union  bool
	values []V
}

// NewLocalList declares a list. A restore gives each subtask all the lists with union, and otherwise
// its own, or a share of all values if the parallelism has changed.
func NewLocalList[V any](r *Runtime, name string, union bool) *LocalList[V] {
	l := &LocalList[V]{union: union}
	l.declare(r, name, "list", l)
	l.codec = newLocalCodec[V](&l.localBase)
	return l
}

// Values lends the values.
func (l *LocalList[V]) Values() []V {
	l.requireRestored()
	return slices.Clip(l.values)
}

// Add appends a value.
func (l *LocalList[V]) Add(value V) {
	l.requireRestored()
	value, size := l.codec.own(value)
	l.values, l.bytes = append(l.values, value), l.bytes+size
}

// Set replaces the values with a copy of these.
func (l *LocalList[V]) Set(values []V) {
	l.values, l.bytes = nil, 0
	for _, value := range values {
		l.Add(value)
	}
}

func (b *localBase) requireRestored() {
	if b.r.opening {
		b.r.Fail(fmt.Errorf("state %q is used before it is restored; use it from OnStart on", b.name))
	}
}

func (l *LocalList[V]) stored() (storedState, error) {
	data, err := l.codec.Append(nil, l.values...)
	return storedState{l.name, l.kind, len(l.values), data}, err
}

func (l *LocalList[V]) restore(parts [][]byte) error {
	ctx, dealt := l.r.Context, 0
	rescaled := len(parts) != ctx.Parallelism
	for i, part := range parts {
		if part == nil || !l.union && !rescaled && i != ctx.Subtask {
			continue
		}
		values, err := l.codec.Decode(part)
		if err != nil {
			return err
		}
		for _, value := range values {
			if l.union || !rescaled || dealt%ctx.Parallelism == ctx.Subtask {
				l.Add(value)
			}
			dealt++
		}
	}
	return nil
}

// Broadcast is a map of which each subtask has a copy, and which only the broadcast input changes.
type Broadcast[K comparable, V any] struct {
	localBase
	codec   localCodec[pair[K, V]]
	entries map[K]V
}

type pair[K, V any] struct {
	Key   K
	Value V
}

// NewBroadcast declares a Broadcast.
func NewBroadcast[K comparable, V any](r *Runtime, name string) *Broadcast[K, V] {
	b := &Broadcast[K, V]{entries: map[K]V{}}
	b.declare(r, name, "broadcast", b)
	if !r.spec.Inputs[1].Broadcast {
		r.Fail(fmt.Errorf("broadcast state %q needs a broadcast input; use CoProcess with Connect(stream, other.Broadcast())", name))
	}
	b.codec = newLocalCodec[pair[K, V]](&b.localBase)
	return b
}

// Entries lends the map for reading.
func (b *Broadcast[K, V]) Entries() map[K]V {
	b.requireRestored()
	return b.entries
}

// Put sets a value.
func (b *Broadcast[K, V]) Put(key K, value V) {
	b.Remove(key)
	b.put(pair[K, V]{key, value})
}

func (b *Broadcast[K, V]) put(p pair[K, V]) {
	p, size := b.codec.own(p)
	b.entries[p.Key], b.bytes = p.Value, b.bytes+size
}

// Remove removes a key.
func (b *Broadcast[K, V]) Remove(key K) {
	if !b.r.second {
		b.r.Fail(fmt.Errorf("broadcast state %q is changed outside OnSecond, so its copies would differ", b.name))
	}
	if value, found := b.entries[key]; found {
		b.bytes -= b.codec.size(pair[K, V]{key, value})
		delete(b.entries, key)
	}
}

func (b *Broadcast[K, V]) stored() (storedState, error) {
	pairs := make([]pair[K, V], 0, len(b.entries))
	for key, value := range b.entries {
		pairs = append(pairs, pair[K, V]{key, value})
	}
	data, err := b.codec.Append(nil, pairs...)
	return storedState{b.name, b.kind, len(pairs), data}, err
}

func (b *Broadcast[K, V]) restore(parts [][]byte) error {
	part := parts[b.r.Context.Subtask%len(parts)]
	if part == nil {
		return nil
	}
	pairs, err := b.codec.Decode(part)
	for _, p := range pairs {
		b.put(p)
	}
	return err
}
