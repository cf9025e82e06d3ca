package pattern

import (
	"encoding/binary"
	"errors"
	"slices"
	"unsafe"

	"github.com/millrace/millrace/internal/state/rowcodec"
)

const none = -1

type event struct {
	time int64
	row  []byte
}

// span is consecutive events that one step took, after those of an earlier span.
type span struct {
	earlier, step int32
	first, last   int32
}

// match is a partial or complete match. Matches share all spans but their latest.
type match struct {
	node, start int32
	latest      span
}

var noMatch = match{latest: span{earlier: none, step: none}}

// matches is what one key holds. Its partial matches are in the order of their first events.
type matches struct {
	events  []event
	spans   []span
	partial []match
	// complete ones wait for the partial ones that started earlier, and may discard them.
	complete matchHeap

	eventMoves, spanMoves []int32
}

func (k *matches) reset() {
	k.events, k.spans, k.partial, k.complete = k.events[:0], k.spans[:0], k.partial[:0], k.complete[:0]
}

// size returns about the bytes that the lists take, with the machine's copy of the partial matches.
func (k *matches) size() int64 {
	return int64(cap(k.events)*int(unsafe.Sizeof(event{})) + cap(k.spans)*int(unsafe.Sizeof(span{})) +
		(2*cap(k.partial)+cap(k.complete))*int(unsafe.Sizeof(match{})))
}

// appendSpans appends the spans of a match, in order.
func (k *matches) appendSpans(dst []span, m *match) []span {
	from := len(dst)
	for s := m.latest; s.step != none; s = k.spans[s.earlier] {
		if dst = append(dst, s); s.earlier == none {
			break
		}
	}
	slices.Reverse(dst[from:])
	return dst
}

// extend returns a match with the newest event added.
func (k *matches) extend(m match, step int32) match {
	newest := int32(len(k.events) - 1)
	switch {
	case m.latest.step == none:
		m.start, m.latest = newest, span{none, step, newest, newest}
	case m.latest.step == step && m.latest.last == newest-1:
		m.latest.last = newest
	default:
		k.spans = append(k.spans, m.latest)
		m.latest = span{int32(len(k.spans) - 1), step, newest, newest}
	}
	return m
}

func zeroed(s []int32, n int) []int32 { return append(s[:0], make([]int32, n)...) }

// compact drops the spans and events that no match holds.
func (k *matches) compact() {
	k.eventMoves, k.spanMoves = zeroed(k.eventMoves, len(k.events)+1), zeroed(k.spanMoves, len(k.spans))
	hold := func(s *span) {
		k.eventMoves[s.first]++
		k.eventMoves[s.last+1]--
		if s.earlier != none {
			k.spanMoves[s.earlier] = 1
		}
	}
	k.each(func(m *match) { hold(&m.latest) })
	for i := len(k.spans) - 1; i >= 0; i-- {
		if k.spanMoves[i] != 0 {
			hold(&k.spans[i])
		}
	}
	events, spans, holders := k.events[:0], k.spans[:0], int32(0)
	for i, e := range k.events {
		if holders += k.eventMoves[i]; holders > 0 {
			k.eventMoves[i], events = int32(len(events)), append(events, e)
		}
	}
	move := func(s span) span {
		if s.first, s.last = k.eventMoves[s.first], k.eventMoves[s.last]; s.earlier != none {
			s.earlier = k.spanMoves[s.earlier]
		}
		return s
	}
	for i, s := range k.spans {
		if k.spanMoves[i] != 0 {
			k.spanMoves[i], spans = int32(len(spans)), append(spans, move(s))
		}
	}
	k.events, k.spans = events, spans
	k.each(func(m *match) { m.start, m.latest = k.eventMoves[m.start], move(m.latest) })
}

func (k *matches) each(visit func(*match)) {
	for _, list := range [...][]match{k.partial, k.complete} {
		for i := range list {
			visit(&list[i])
		}
	}
}

func appendInts(dst []byte, ints ...int32) []byte {
	for _, n := range ints {
		dst = binary.AppendVarint(dst, int64(n))
	}
	return dst
}

func (k *matches) appendRows(dst []byte) []byte {
	for _, e := range k.events {
		dst = append(dst, e.row...)
	}
	return dst
}

// appendShape appends all but the events' rows.
func (k *matches) appendShape(dst []byte) []byte {
	dst = appendInts(dst, int32(len(k.events)), int32(len(k.spans)), int32(len(k.partial)), int32(len(k.complete)))
	previous := int64(0)
	for _, e := range k.events {
		dst, previous = binary.AppendVarint(dst, e.time-previous), e.time
	}
	for _, s := range k.spans {
		dst = appendInts(dst, s.earlier, s.step, s.first, s.last)
	}
	k.each(func(m *match) {
		dst = appendInts(dst, m.node, m.start, m.latest.earlier, m.latest.step, m.latest.first, m.latest.last)
	})
	return dst
}

var errDamaged = errors.New("the stored partial matches of a key are damaged")

type shapeReader struct {
	data    []byte
	damaged bool
}

func (r *shapeReader) long() int64 {
	n, size := binary.Varint(r.data)
	r.data, r.damaged = r.data[max(size, 0):], r.damaged || size <= 0
	return n
}

func (r *shapeReader) int() int32 { return int32(r.long()) }
func (r *shapeReader) span() span { return span{r.int(), r.int(), r.int(), r.int()} }

func (r *shapeReader) matches(dst []match, n int32) []match {
	for ; n > 0 && !r.damaged; n-- {
		dst = append(dst, match{r.int(), r.int(), r.span()})
	}
	return dst
}

// load is the reverse of appendShape, which a key that holds nothing lacks. The events borrow the rows.
func (k *matches) load(shape, rows []byte, decoder *rowcodec.Decoder) error {
	k.reset()
	if len(shape) == 0 {
		return nil
	}
	r := shapeReader{data: shape}
	events, spans, partial, complete := r.int(), r.int(), r.int(), r.int()
	for time := int64(0); events > 0; events-- {
		size, err := decoder.Size(rows)
		if err != nil {
			return err
		}
		time += r.long()
		k.events, rows = append(k.events, event{time, rows[:size]}), rows[size:]
	}
	for ; spans > 0 && !r.damaged; spans-- {
		k.spans = append(k.spans, r.span())
	}
	if k.partial, k.complete = r.matches(k.partial, partial), r.matches(k.complete, complete); r.damaged {
		return errDamaged
	}
	return nil
}
