package write

import (
	"encoding/binary"
	"slices"

	"github.com/millrace/millrace/formats/parquet/internal/encoding"
	"github.com/millrace/millrace/formats/parquet/internal/meta"
	"github.com/millrace/millrace/vector"
)

// plainGroups is how many row groups a column stays plain after a dictionary did not pay.
const plainGroups = 8

// leafWriter builds one leaf's chunk, in version 1 pages that end between rows.
type leafWriter struct {
	*store
	leaf *meta.Node
	flat *vector.Builder

	// The open page.
	entries    int
	reps, defs encoding.Scratch[byte] // defs stays empty while no entry is NULL
	codes      encoding.Scratch[int32]
	plain      encoding.Scratch[byte]

	dict       dictionary
	indexed    bool // new values go to the dictionary
	skipGroups int

	summary             summary
	chunk               meta.Chunk
	dictPage, dataPages blocks
}

func newLeafWriter(s *store, leaf *meta.Node) *leafWriter {
	l := &leafWriter{store: s, leaf: leaf, flat: vector.NewBuilder(s.account, leaf.Type)}
	l.dict = dictionary{account: s.account, typ: leaf.Type, flat: l.flat, maxBytes: s.dictBytes}
	l.reset()
	return l
}

// reset starts a chunk.
func (l *leafWriter) reset() {
	l.free(&l.dictPage)
	l.free(&l.dataPages)
	l.indexed = l.skipGroups == 0 && l.leaf.Type.Kind != vector.Bool && l.leaf.Physical != meta.FixedLenByteArray
	l.skipGroups = max(l.skipGroups-1, 0)
	l.chunk = meta.Chunk{Codec: l.codec, Encodings: []meta.Encoding{meta.RLE}}
	l.summary = summary{leaf: l.leaf, low: l.summary.low[:0], high: l.summary.high[:0]}
}

// write adds n entries that make whole rows. Their values are these rows of v,
// none NULL. If all entries have values the levels may be nil.
func (l *leafWriter) write(v *vector.Vector, rows []int32, n int, reps, defs []byte) error {
	if len(rows) > 0 {
		if err := l.addValues(v, rows); err != nil {
			return err
		}
	}
	if l.leaf.Rep > 0 {
		copy(l.reps.Extend(l.account, n), reps)
	}
	if len(rows) < n {
		l.fillDefs()
		copy(l.defs.Extend(l.account, n), defs)
	}
	l.entries += n
	l.chunk.Values += int64(n)
	l.chunk.Stats.Nulls += int64(n - len(rows))
	if l.entries >= min(maxPageEntries, l.pageBytes/2) || l.plain.Len()+4*l.codes.Len() >= l.pageBytes-l.pageBytes/8 {
		return l.endPage()
	}
	return nil
}

// fillDefs gives a level to each entry that was added without one.
func (l *leafWriter) fillDefs() {
	encoding.Fill(l.defs.Extend(l.account, l.entries-l.defs.Len()), byte(l.leaf.Def))
}

func (l *leafWriter) addValues(v *vector.Vector, rows []int32) error {
	if l.indexed {
		start := l.codes.Len()
		if l.dict.pays() && l.dict.encode(l.codes.Extend(l.account, len(rows)), v, rows) {
			return nil
		}
		l.codes.Truncate(start)
		l.dict.seal()
		if err := l.endPage(); err != nil {
			return err
		}
		if l.indexed = false; !l.dict.pays() {
			l.skipGroups = plainGroups
		}
	}
	return l.addPlain(dense(l.flat, v, rows))
}

// dense returns the rows of v, which ascend, as a flat vector of that length.
func dense(b *vector.Builder, v *vector.Vector, rows []int32) vector.Vector {
	first, n := int(rows[0]), len(rows)
	if v.Encoding != vector.Flat || int(rows[n-1]) != first+n-1 {
		return *b.Take(v, rows)
	}
	width := v.Type.Width()
	return vector.Vector{Type: v.Type, Len: n, Data: v.Data[first*width : (first+n)*width], Buffers: v.Buffers}
}

func (l *leafWriter) addPlain(v vector.Vector) error {
	l.summary.add(&v)
	return appendPlain(&l.plain, l.account, l.leaf, &v)
}

// endPage stores the open page, if it has entries.
func (l *leafWriter) endPage() error {
	if l.entries == 0 {
		return nil
	}
	h := meta.PageHeader{Type: meta.DataPage, Values: l.entries, DefEncoding: meta.RLE, RepEncoding: meta.RLE}
	codes, width := l.codes.Values(), max(encoding.Width(max(l.dict.len()-1, 0)), 1)
	body, err := l.body.Require(l.account, 2*encoding.HybridBound(l.entries, encoding.Width(l.leaf.Def))+encoding.HybridBound(len(codes), width)+l.plain.Len()+16)
	if err != nil {
		return err
	}
	if l.defs.Len() > 0 {
		l.fillDefs()
	}
	body = l.appendLevels(l.appendLevels(body[:0], l.reps.Values(), l.leaf.Rep), l.defs.Values(), l.leaf.Def)
	switch {
	case len(codes) > 0:
		h.Encoding = meta.RLEDictionary
		body = encoding.AppendHybrid(append(body, byte(width)), codes, width)
	case l.leaf.Physical == meta.Boolean:
		body = encoding.AppendPacked(body, l.plain.Values(), 1)
	default:
		body = append(body, l.plain.Values()...)
	}
	l.entries = 0
	l.reps.Truncate(0)
	l.defs.Truncate(0)
	l.codes.Truncate(0)
	l.plain.Truncate(0)
	return l.keep(&l.dataPages, h, body)
}

// appendLevels adds the page's levels. If there are none, each is the largest.
func (l *leafWriter) appendLevels(dst, levels []byte, largest int) []byte {
	if largest == 0 {
		return dst
	}
	start := len(dst)
	dst = append(dst, 0, 0, 0, 0)
	if len(levels) == 0 {
		dst = encoding.AppendRun(dst, int32(largest), l.entries, encoding.Width(largest))
	} else {
		dst = encoding.AppendHybrid(dst, levels, encoding.Width(largest))
	}
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

func (l *leafWriter) keep(to *blocks, h meta.PageHeader, body []byte) error {
	if !slices.Contains(l.chunk.Encodings, h.Encoding) {
		l.chunk.Encodings = append(l.chunk.Encodings, h.Encoding)
	}
	size, err := l.addPage(to, h, body)
	l.chunk.Size += size
	return err
}

// finish stores the rest of the chunk and completes its statistics.
func (l *leafWriter) finish() error {
	l.dict.seal()
	defer l.dict.reset()
	if err := l.endPage(); err != nil {
		return err
	}
	l.chunk.Stats.Distinct = -1
	if n := l.dict.len(); n > 0 {
		values := l.dict.vector()
		l.summary.add(&values)
		l.body.Truncate(0)
		if err := appendPlain(&l.body, l.account, l.leaf, &values); err != nil {
			return err
		}
		if err := l.keep(&l.dictPage, meta.PageHeader{Type: meta.DictionaryPage, Values: n}, l.body.Values()); err != nil {
			return err
		}
		if l.indexed {
			l.chunk.Stats.Distinct = int64(n)
		}
	}
	l.summary.finish(&l.chunk.Stats)
	return nil
}
