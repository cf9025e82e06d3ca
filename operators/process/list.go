package process

import (
	"slices"

	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/state/lists"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/internal/state/timers"
	"github.com/millrace/millrace/vector"
)

// List is a list for each key. Adding to it reads nothing.
type List[V any] struct {
	keyedBase
	lists  *lists.Lists
	codec  *rowcodec.Go[element[V]]
	expiry *timers.Queue

	cells   []listCell // by slot
	absent  newEntries
	added   []byte // the rows of all cells
	one     element[V]
	decoded []element[V] // nil while it is in use
	growing []int32      // rows of the keys that need an expiry timer
	times   []int64
}

// element is a list's row. Expires is 0 without a TTL.
type element[V any] struct {
	Value   V
	Expires int64
}

type listCell struct {
	cleared bool     // the stored rows are gone
	added   [][]byte // rows that follow those
}

// NewList declares a List.
func NewList[V any](r *Runtime, name string, ttl TTL) *List[V] {
	l := &List[V]{}
	l.declare(r, name, ttl, l)
	l.codec = codecFor[element[V]](&l.keyedBase)
	var err error
	l.lists, err = lists.Open(r.Context, l.tableSpec("v1 list", l.codec.Schema()))
	if err == nil && l.ttl > 0 {
		l.expiry, err = timers.Open(r.Context, name+suffixMark+"ttl", r.spec.Key, len(r.spec.Key))
	}
	r.check(err) // it names the state
	return l
}

func (l *List[V]) cell() *listCell {
	if l.epoch != l.r.epoch {
		l.resolve(l, l.lists.Find)
		l.cells = slices.Grow(l.cells[:0], len(l.ids))[:len(l.ids)]
	}
	return &l.cells[l.r.slot]
}

// Add appends a value to the current key's list.
func (l *List[V]) Add(value V) {
	c, start := l.cell(), len(l.added)
	if l.one = (element[V]{Value: value}); l.ttl > 0 {
		l.one.Expires = l.r.now + l.ttl
	}
	var err error
	l.added, err = l.codec.Append(l.added, &l.one)
	l.check(err)
	c.added = append(c.added, l.added[start:])
}

// Clear empties the current key's list.
func (l *List[V]) Clear() {
	c := l.cell()
	c.cleared, c.added = true, c.added[:0]
}

// Set replaces the current key's list.
func (l *List[V]) Set(values []V) {
	l.Clear()
	for _, value := range values {
		l.Add(value)
	}
}

// Len returns the length of the current key's list.
func (l *List[V]) Len() (n int) {
	c := l.cell()
	switch {
	case l.ttl > 0:
		for range l.all {
			n++
		}
		return n
	case c.cleared:
		return len(c.added)
	}
	return l.lists.Len(l.ids[l.r.slot]) + len(c.added)
}

// All yields the current key's values, oldest first.
func (l *List[V]) All(yield func(V) bool) {
	if !l.onRead {
		l.all(yield)
		return
	}
	values := slices.Collect(l.all)
	l.Set(values)
	slices.Values(values)(yield)
}

func (l *List[V]) all(yield func(V) bool) {
	c, elements := l.cell(), l.decoded
	l.decoded = nil
	defer func() { l.decoded = elements }()
	// visit decodes all the rows first, since yield may read the list too, which ends their loan.
	visit := func(pieces ...[]byte) bool {
		elements = elements[:0]
		for _, rows := range pieces {
			for len(rows) > 0 {
				elements = append(elements, element[V]{})
				rows = l.decode(&elements[len(elements)-1], rows)
			}
		}
		defer clear(elements)
		return !slices.ContainsFunc(elements, func(e element[V]) bool { return !l.expired(&e) && !yield(e.Value) })
	}
	for i, id := 0, l.ids[l.r.slot]; !c.cleared && i < l.lists.Pieces(id); i++ {
		rows, err := l.lists.Piece(id, i)
		if l.check(err); !visit(rows) {
			return
		}
	}
	visit(c.added...)
}

func (l *List[V]) decode(e *element[V], rows []byte) []byte {
	rest, err := l.codec.Decode(e, rows)
	l.check(err)
	return rest
}

func (l *List[V]) expired(e *element[V]) bool {
	return l.ttl > 0 && e.Expires != 0 && e.Expires <= l.r.now
}

func (l *List[V]) writeBack() {
	for slot, id := range l.ids {
		c := &l.cells[slot]
		if c.cleared && id >= 0 {
			l.check(l.lists.Clear(id))
		}
		if c.cleared = false; len(c.added) == 0 {
			continue
		}
		if l.ttl > 0 {
			// Reads skip what has expired, so a few timers for each key are enough to free it.
			grain := max(l.ttl/8, 1)
			l.growing, l.times = append(l.growing, l.r.batch.rows[slot]), append(l.times, (l.r.now+l.ttl+grain-1)/grain*grain)
		}
		if id >= 0 {
			l.write(slot, id)
		} else {
			l.absent.add(&l.keyedBase, slot)
		}
	}
	l.absent.insert(&l.keyedBase, l.lists.Upsert, l.write)
	if len(l.growing) > 0 {
		l.check(l.expiry.Set(l.r.batch.columns, l.growing, l.times))
	}
	if l.added, l.growing, l.times = l.added[:0], l.growing[:0], l.times[:0]; cap(l.added) > 4*l.r.Context.BatchBytes {
		l.added, l.cells = nil, nil
	}
}

func (l *List[V]) write(slot int, id int32) {
	c := &l.cells[slot]
	for _, row := range c.added {
		l.check(l.lists.Append(id, row))
	}
	const mostKept = 16 // or each slot would in time hold as much as the busiest key needs
	if clear(c.added); cap(c.added) > mostKept {
		c.added = nil
	}
	c.added = c.added[:0]
}

func (l *List[V]) nextExpiry() int64 { return l.expiry.Next() }

func (l *List[V]) expire() {
	due, err := l.expiry.Due(l.r.now, l.r.Context.BatchRows)
	if l.check(err); len(due.Times) == 0 {
		return
	}
	ids, err := l.lists.Find(0, due.Keys, nil, len(due.Times))
	l.check(err)
	for _, id := range ids {
		if id < 0 {
			continue
		}
		l.check(l.lists.Edit(id, func(row []byte) ([]byte, bool) {
			if l.decode(&l.one, row); l.expired(&l.one) {
				return nil, false
			}
			return row, l.one.Expires != 0
		}))
		if l.lists.Len(id) == 0 {
			l.check(l.lists.Clear(id))
		}
	}
}

func (l *List[V]) query() (vector.Value, bool, error) {
	values := slices.Collect(l.all)
	value, err := rowtype.ValueOf(values)
	return value, len(values) > 0, err
}

func (l *List[V]) close() error { return l.expiry.Close() }
