package streamagg

import (
	"encoding/binary"
	"iter"
	"unsafe"
)

// journal lets the functions of an entry share its bytes, which a table can only set and append to.
// They are records: a tag and a sign, a length, and a payload. A tag is either a cell, of which the
// latest record counts and a word holds its offset plus 1, or a bag, whose records add and retract values.
type journal struct {
	garbageAt int   // the word that counts the bytes of replaced cells
	cellAt    []int // by tag; 0 for a bag
	record    []byte
	rewritten []byte
	replayed  []byte
	values    [][]byte
	counts    map[string]int
}

// heapBytes estimates its buffers, which grow with the largest entry. j may be nil.
func (j *journal) heapBytes() int64 {
	if j == nil {
		return 0
	}
	return int64(cap(j.record) + cap(j.rewritten) + cap(j.replayed) + cap(j.values)*int(unsafe.Sizeof(j.record)))
}

type record struct {
	tag       int
	retracts  bool
	payload   []byte
	from, end int
}

func appendRecord(dst []byte, tag int, retracts bool, payload []byte) []byte {
	head := uint64(tag) << 1
	if retracts {
		head++
	}
	return append(binary.AppendUvarint(binary.AppendUvarint(dst, head), uint64(len(payload))), payload...)
}

func recordAt(data []byte, from int) record {
	head, n := binary.Uvarint(data[from:])
	size, m := binary.Uvarint(data[from+n:])
	end := from + n + m + int(size)
	return record{int(head >> 1), head&1 != 0, data[from+n+m : end], from, end}
}

func records(data []byte) iter.Seq[record] {
	return func(yield func(record) bool) {
		for r := (record{}); r.end < len(data); {
			if r = recordAt(data, r.end); !yield(r) {
				return
			}
		}
	}
}

// rewrite drops replaced cells, and puts values in place of the records of a tag.
func (j *journal) rewrite(g *groups, id int32, tag int, values ...[]byte) {
	data, out := g.entries.Bytes(id), j.rewritten[:0]
	for r := range records(data) {
		at := j.cellAt[r.tag]
		if r.tag == tag || at != 0 && *g.word(id, at) != uint64(r.from+1) {
			continue
		}
		if at != 0 {
			*g.word(id, at) = uint64(len(out) + 1)
		}
		out = append(out, data[r.from:r.end]...)
	}
	if at := j.cellAt[tag]; at != 0 {
		*g.word(id, at) = uint64(len(values) * (len(out) + 1))
	}
	for _, value := range values {
		out = appendRecord(out, tag, false, value)
	}
	j.rewritten, *g.word(id, j.garbageAt) = out, 0
	g.entries.SetBytes(id, out)
}

func (j *journal) append(g *groups, id int32, tag int, retracts bool, payload []byte) {
	j.record = appendRecord(j.record[:0], tag, retracts, payload)
	g.entries.AppendBytes(id, j.record)
}

// cell is one string of bytes in each entry. It takes the word at.
type cell struct {
	*journal
	tag, at int
}

// get returns nil if the cell was never set.
func (c cell) get(g *groups, id int32) []byte {
	if offset := *g.word(id, c.at); offset != 0 {
		return recordAt(g.entries.Bytes(id), int(offset-1)).payload
	}
	return nil
}

func (c cell) isSet(g *groups, id int32) bool { return *g.word(id, c.at) != 0 }

func (c cell) set(g *groups, id int32, payload []byte) {
	data, offset, garbage := g.entries.Bytes(id), g.word(id, c.at), g.word(id, c.garbageAt)
	if *offset != 0 {
		old := recordAt(data, int(*offset-1))
		if *garbage += uint64(old.end - old.from); 2*int(*garbage) >= len(data) {
			c.rewrite(g, id, c.tag, payload)
			return
		}
	}
	*offset = uint64(len(data) + 1)
	c.append(g, id, c.tag, false, payload)
}

// bag is a sequence of values in each entry. It takes two words from at on:
// the number of its records, and of those that the last compaction left.
type bag struct {
	*journal
	tag, at  int
	retracts bool
	distinct bool // only the first of equal values counts
}

const bagWords = 2

func (b bag) add(g *groups, id int32, retracts bool, value []byte) {
	const slack = 16
	b.append(g, id, b.tag, retracts, value)
	count := g.word(id, b.at)
	if *count++; (b.retracts || b.distinct) && *count > 2**g.word(id, b.at+1)+slack {
		b.compact(g, id, b.live(g, id, b.distinct && !b.retracts))
	}
}

// compact makes the values all that the bag holds.
func (b bag) compact(g *groups, id int32, values [][]byte) {
	*g.word(id, b.at), *g.word(id, b.at+1) = uint64(len(values)), uint64(len(values))
	b.rewrite(g, id, b.tag, values...)
}

// live lends the values in order, until the entry changes. A retraction takes the first equal one.
func (b bag) live(g *groups, id int32, distinct bool) [][]byte {
	const reusable = 64
	values, counts := b.values[:0], b.counts
	text := func(value []byte) string { return unsafe.String(unsafe.SliceData(value), len(value)) }
	for r := range records(g.entries.Bytes(id)) {
		if r.tag == b.tag && r.retracts {
			counts[text(r.payload)]++
		} else if r.tag == b.tag {
			values = append(values, r.payload)
		}
	}
	if b.values = values; len(counts) == 0 && !distinct {
		return values
	}
	kept := values[:0]
	for _, value := range values {
		switch retractions := counts[text(value)]; {
		case retractions > 0:
			counts[text(value)]--
		case retractions == 0:
			if kept = append(kept, value); distinct {
				counts[text(value)] = -1
			}
		}
	}
	if len(counts) > reusable {
		b.counts = map[string]int{}
	} else {
		clear(counts)
	}
	return kept
}

// replay hands over each record of src's groups, with the group of dst at that position, which is another entry.
func (b bag) replay(dst, src *groups, put func(g *groups, id int32, retracts bool, value []byte)) {
	for i, id := range src.IDs {
		b.replayed = append(b.replayed[:0], src.entries.Bytes(id)...) // a table may move bytes when others grow
		for r := range records(b.replayed) {
			if r.tag == b.tag {
				put(dst, dst.IDs[i], r.retracts, r.payload)
			}
		}
	}
}

// entryLayout deals out the words and bytes of entries.
type entryLayout struct {
	words   int
	journal *journal // nil if entries have no bytes
}

// newWords returns the first of n more words.
func (l *entryLayout) newWords(n int) int {
	l.words += n
	return l.words - n
}

// newTag returns a tag of the journal, and the first of some words for it.
func (l *entryLayout) newTag(words int) (tag, at int) {
	if l.journal == nil {
		l.journal = &journal{garbageAt: l.newWords(1), counts: map[string]int{}}
	}
	l.journal.cellAt = append(l.journal.cellAt, 0)
	return len(l.journal.cellAt) - 1, l.newWords(words)
}

func (l *entryLayout) newCell(words int) cell {
	tag, at := l.newTag(words)
	l.journal.cellAt[tag] = at
	return cell{l.journal, tag, at}
}
