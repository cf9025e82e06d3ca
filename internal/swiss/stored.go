package swiss

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// AppendKey appends the stored form of a key, which checkpoints freeze: its
// views, with zero for the place of a long string; its other words, big-endian,
// so that close numbers stay close; and then its long strings.
func (t *Table) AppendKey(dst []byte, id int32) []byte {
	row, views, long := t.rows[int(id)*t.stride:][:t.layout.words], 2*t.layout.views, false
	for w := 0; w < views; w += 2 {
		first, second := row[w], row[w+1]
		if first&storedMark != 0 {
			first, second, long = first&^storedMark, 0, true
		}
		dst = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, first), second)
	}
	for _, word := range row[views:] {
		dst = binary.BigEndian.AppendUint64(dst, word)
	}
	for w := 0; long && w < views; w += 2 {
		dst = append(dst, t.longString(row[w:])...)
	}
	return dst
}

// longString returns the bytes of a view in a row, or nil if it holds them itself.
func (t *Table) longString(view []uint64) []byte {
	if view[0]&storedMark == 0 {
		return nil
	}
	return t.heap.From(view[1])[:view[0]&(storedMark-1)]
}

// CompareKeys orders two ids as the bytes of their stored keys.
func (t *Table) CompareKeys(a, b int32) int {
	x, y, views := t.rows[int(a)*t.stride:][:t.layout.words], t.rows[int(b)*t.stride:][:t.layout.words], 2*t.layout.views
	for w := 0; w < views; w += 2 {
		if x[w] != y[w] {
			return cmp.Compare(bits.ReverseBytes64(x[w]&^storedMark), bits.ReverseBytes64(y[w]&^storedMark))
		}
		if x[w]&storedMark == 0 && x[w+1] != y[w+1] {
			return cmp.Compare(bits.ReverseBytes64(x[w+1]), bits.ReverseBytes64(y[w+1]))
		}
	}
	order := slices.Compare(x[views:], y[views:])
	for w := 0; order == 0 && w < views; w += 2 {
		order = bytes.Compare(t.longString(x[w:]), t.longString(y[w:]))
	}
	return order
}

// LongBytes returns the size of the keys' long strings.
func (t *Table) LongBytes() int { return t.heap.Size }

// Decoder turns stored keys back into columns. It belongs to one goroutine.
type Decoder struct {
	keys     Table // rows alone, on the Go heap
	strings  [1][]byte
	count    int
	unpacker *Unpacker
}

// NewDecoder returns an empty decoder whose vectors are the account's working memory.
func NewDecoder(account *memory.Account, layout *Layout) *Decoder {
	return &Decoder{keys: *NewTable(nil, layout, 0), unpacker: NewUnpacker(account, layout)}
}

// Reset forgets the keys.
func (d *Decoder) Reset() { d.keys.rows, d.strings[0], d.count = d.keys.rows[:0], d.strings[0][:0], 0 }

// Add copies the stored key that starts src, and returns what follows it, or false if src is too short.
func (d *Decoder) Add(src []byte) (rest []byte, ok bool) {
	t := &d.keys
	if len(src) < 8*t.layout.words {
		return nil, false
	}
	rest = src[8*t.layout.words:]
	for f := range t.layout.views {
		view := vector.View{binary.LittleEndian.Uint64(src[16*f:]), binary.LittleEndian.Uint64(src[16*f+8:])}
		if n := int(uint32(view[0])); n > len(rest) && n > vector.MaxInline {
			return nil, false
		} else if n > vector.MaxInline {
			view = vector.MakeView(rest[:n], 0, len(d.strings[0]))
			d.strings[0], rest = append(d.strings[0], rest[:n]...), rest[n:]
		}
		t.rows = append(t.rows, view[0], view[1])
	}
	for w := 2 * t.layout.views; w < t.layout.words; w++ {
		t.rows = append(t.rows, binary.BigEndian.Uint64(src[8*w:]))
	}
	d.count++
	return rest, true
}

// Columns lends the keys, of which there is at least one, until the decoder next changes.
func (d *Decoder) Columns() []*vector.Vector {
	d.keys.heap.Chunks = nil
	if len(d.strings[0]) > 0 {
		d.keys.heap.Chunks = d.strings[:]
	}
	return d.unpacker.Unpack(&d.keys, vector.Sequence(d.count))
}
