package sort

import (
	"bytes"
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/rows"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

const (
	// chunkRows is how many rows a loop with scratch on the stack handles at a time.
	chunkRows = 256
	// maxCommonPrefix bounds the bytes that a survey keeps of a string.
	maxCommonPrefix = 256
)

// order is how the rows of a sort are stored and compared. A nested key is
// compared through a hidden column, after the input's, that holds its encoding.
type order struct {
	spec.Sort
	layout *rows.Layout
	nested []int // the columns behind the hidden ones
	parts  []part
}

type partKind uint8

const (
	number partKind = iota // up to 8 bytes
	nullFlag
	text
)

// part is a piece of the key that lies in one place of a row.
type part struct {
	class  partKind
	kind   vector.Kind
	offset int
	width  int
	mask   byte   // of a nullFlag, or of the flag that goes with a text
	flag   int    // the offset of that flag
	flip   uint64 // all ones for the reverse order
}

func newOrder(s spec.Sort) *order {
	o, schema := &order{Sort: s}, slices.Clone(s.Input)
	keys := slices.Clone(s.Keys)
	for i, key := range keys {
		if f := s.Input[key.Column]; f.Type.Kind.IsNested() {
			o.nested, keys[i].Column = append(o.nested, key.Column), len(schema)
			schema = append(schema, vector.Field{Type: vector.Bytes.Type(), Nullable: f.Nullable})
		}
	}
	o.layout = rows.NewLayout(schema, 0)
	for _, key := range keys {
		f := o.layout.Fields[key.Column]
		if f.NullMask != 0 {
			o.parts = append(o.parts, part{class: nullFlag, offset: f.NullByte, mask: f.NullMask, flip: allOnesIf(key.NullsFirst)})
		}
		p := part{kind: f.Type.Kind, offset: f.Offset, width: f.Width, flip: allOnesIf(key.Descending)}
		if f.IsView() {
			p.class, p.mask, p.flag = text, f.NullMask, f.NullByte
		} else if f.Width == 16 {
			o.parts = append(o.parts, part{kind: vector.Int64, offset: f.Offset + 8, width: 8, flip: p.flip})
			p.kind, p.width = vector.Uint64, 8
		}
		o.parts = append(o.parts, p)
	}
	return o
}

func allOnesIf(condition bool) uint64 {
	if condition {
		return math.MaxUint64
	}
	return 0
}

// row is the address of a stored row.
type row struct{ start unsafe.Pointer }

func field[T any](r row, offset int) *T { return (*T)(unsafe.Add(r.start, offset)) }

// ranks sets each word to the ascending rank, in its top bits, of a number or flag of the rows.
func (p *part) ranks(words []uint64, of []row) {
	words, offset := words[:len(of)], p.offset
	switch {
	case p.class == nullFlag:
		for i, r := range of {
			words[i] = -uint64(*field[byte](r, offset)&p.mask) & (1 << 63)
		}
		return
	case p.width == 1:
		load[uint8](words, of, offset)
	case p.width == 2:
		load[uint16](words, of, offset)
	case p.width == 4:
		load[uint32](words, of, offset)
	default:
		load[uint64](words, of, offset)
	}
	orderkey.Rank(words, p.kind, p.width)
}

func load[T uint8 | uint16 | uint32 | uint64](words []uint64, of []row, offset int) {
	for i, r := range of {
		words[i] = uint64(*field[T](r, offset)) << (64 - 8*unsafe.Sizeof(T(0)))
	}
}

// survey records the span of each part over the rows seen, so that sorting can
// skip the bits in which they all agree.
type survey struct {
	order *order
	spans []span
}

type span struct {
	low, high uint64 // ranks or, for a text, lengths; low > high before the first row
	common    []byte // what all texts start with
}

func newSurvey(o *order) *survey {
	return &survey{o, slices.Repeat([]span{{low: math.MaxUint64}}, len(o.parts))}
}

func (s *survey) add(words []uint64, pages [][]byte) {
	var addresses [chunkRows]row
	var ranks [chunkRows]uint64
	stride := s.order.layout.Stride
	for ; len(words) > 0; words = words[min(len(words), chunkRows*stride):] {
		chunk := addresses[:min(chunkRows, len(words)/stride)]
		for i := range chunk {
			chunk[i].start = unsafe.Pointer(&words[i*stride])
		}
		for i := range s.spans {
			p, span := &s.order.parts[i], &s.spans[i]
			if p.class == text {
				span.addTexts(p, chunk, pages)
				continue
			}
			p.ranks(ranks[:], chunk)
			low, high := span.low, span.high
			for _, rank := range ranks[:len(chunk)] {
				low, high = min(low, rank), max(high, rank)
			}
			span.low, span.high = low, high
		}
	}
}

func (s *span) addTexts(p *part, of []row, pages [][]byte) {
	for _, r := range of {
		if s.low <= s.high && len(s.common) == 0 {
			break
		}
		if *field[byte](r, p.flag)&p.mask == 0 {
			s.merge(span{common: field[vector.View](r, p.offset).Bytes(pages)})
		}
	}
	longest := uint32(0)
	for _, r := range of {
		longest = max(longest, *field[uint32](r, p.offset))
	}
	s.high = max(s.high, uint64(longest))
}

func (s *span) merge(other span) {
	switch {
	case other.low > other.high:
	case s.low > s.high:
		s.common = bytes.Clone(other.common[:min(len(other.common), maxCommonPrefix)])
	default:
		for !bytes.HasPrefix(other.common, s.common) {
			s.common = s.common[:len(s.common)-1]
		}
	}
	s.low, s.high = min(s.low, other.low), max(s.high, other.high)
}

func (s *survey) merge(other *survey) {
	for i := range s.spans {
		s.spans[i].merge(other.spans[i])
	}
}

// plan returns the key without what all surveyed rows share.
func (s *survey) plan() plan {
	var pieces []piece
	for i, span := range s.spans {
		p := piece{part: s.order.parts[i]}
		switch {
		case span.low > span.high, span.low == span.high && p.class != text:
			continue
		case p.class == text:
			p.skip, p.longest = len(span.common), int(span.high)
		default:
			p.base, p.shift = min(span.low^p.flip, span.high^p.flip), bits.LeadingZeros64(span.high-span.low)
			p.bits = max(1, 8*p.width) - p.shift
		}
		pieces = append(pieces, p)
	}
	return newPlan(pieces)
}
