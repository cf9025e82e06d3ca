package swiss

import (
	"math/bits"
	"unsafe"

	"github.com/millrace/millrace/internal/keys"
	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Layout places key columns in words: the widest first, so that narrow ones
// share words, and then a bit for each that is Nullable. Strings are views, and
// nested values are views of their order keys. Keys compare only within one layout.
type Layout struct {
	fields []field
	words  int
	views  int  // how many fields are views; they fill the first words
	padded bool // some bits belong to no value
}

type field struct {
	typ     vector.Type
	width   int
	offset  int // in bytes
	nullBit int // from the start of the key, or -1
}

func (f *field) isView() bool { return f.typ.Kind.IsView() || f.typ.Kind.IsNested() }

// NewLayout returns the layout of keys with these columns.
func NewLayout(schema vector.Schema) *Layout {
	l := &Layout{fields: make([]field, len(schema))}
	size := 0
	for i, column := range schema {
		f := &l.fields[i]
		*f = field{typ: column.Type, width: column.Type.Width(), nullBit: -1}
		if f.isView() {
			f.width, f.offset = 16, size
			size += 16
			l.views++
		}
	}
	for width := 16; width > 0; width /= 2 {
		for i := range l.fields {
			if f := &l.fields[i]; f.width == width && !f.isView() {
				f.offset = size
				size += width
			}
		}
	}
	bit := 8 * size
	for i, column := range schema {
		if column.Nullable || column.Type.Kind == vector.Null {
			l.fields[i].nullBit = bit
			bit++
		}
	}
	l.words = (bit + 63) / 64
	l.padded = size != 8*l.words
	return l
}

// Words returns the length of a key.
func (l *Layout) Words() int { return l.words }

// Keys is a batch of packed keys. Equal keys have equal words, but for long strings.
type Keys struct {
	// Hashes has one hash for each key: that of keys.Hasher, unless a column is nested.
	Hashes []uint64
	// Words holds the keys one after another.
	Words []uint64

	buffers [][][]byte // of each view field
	long    bool       // some view may be long
	packer  *Packer
}

// Packer turns key columns into Keys, and holds the scratch for looking those
// up. It belongs to one goroutine.
type Packer struct {
	account  *memory.Account
	layout   *Layout
	hasher   *keys.Hasher
	builders []*vector.Builder
	flat     []*vector.Vector
	encoded  []byte
	words    []uint64
	keys     Keys

	ids, misses   []int32
	differs       []byte
	bitmap, lines []uint64
}

// NewPacker returns a packer whose scratch is the account's working memory.
func NewPacker(account *memory.Account, layout *Layout) *Packer {
	p := &Packer{account: account, layout: layout, hasher: keys.NewHasher(account), flat: make([]*vector.Vector, len(layout.fields))}
	p.keys = Keys{packer: p, buffers: make([][][]byte, layout.views)}
	for _, f := range layout.fields {
		if f.typ.Kind.IsNested() {
			f.typ = vector.Bytes.Type()
		}
		p.builders = append(p.builders, vector.NewBuilder(account, f.typ))
	}
	return p
}

// Pack lends the keys of the rows in sel or, if sel is nil, of the columns' n
// rows. They are valid until the next call, and as long as the columns are.
func (p *Packer) Pack(columns []*vector.Vector, sel []int32, n int) *Keys {
	k, l := &p.keys, p.layout
	if sel != nil {
		n = len(sel)
	}
	k.Hashes = p.hash(columns, sel, n)
	if len(columns) == 1 && !l.padded && !l.fields[0].typ.Kind.IsFloat() {
		k.Words = vector.Values[uint64](p.flat[0])[:n*l.words]
		return k
	}
	k.Words = pages.Resize(p.account, &p.words, n*l.words)
	if l.padded {
		clear(k.Words)
	}
	for c := 0; c < len(columns) && n > 0; c++ {
		l.fields[c].pack(k.Words, l.words, p.flat[c], n)
	}
	return k
}

// Hash lends the hashes that Pack would give the columns' n rows. It ends the loan of the Keys.
func (p *Packer) Hash(columns []*vector.Vector, n int) []uint64 { return p.hash(columns, nil, n) }

// hash flattens the n rows in sel and hashes them.
func (p *Packer) hash(columns []*vector.Vector, sel []int32, n int) []uint64 {
	k := &p.keys
	k.long = false
	for c, v := range columns {
		f := &p.layout.fields[c]
		if f.typ.Kind.IsNested() {
			p.flat[c] = p.encode(p.builders[c], v, sel, n)
		} else {
			p.flat[c] = p.builders[c].Flatten(v, sel)
		}
		if f.isView() {
			k.buffers[f.offset/16] = p.flat[c].Buffers
			k.long = k.long || len(p.flat[c].Buffers) > 0
		}
	}
	return p.hasher.Hash(p.flat, nil, n)
}

// encode returns the order keys of nested values.
func (p *Packer) encode(b *vector.Builder, v *vector.Vector, sel []int32, n int) *vector.Vector {
	if sel == nil {
		sel = vector.Sequence(n)
	}
	b.Reset()
	for _, row := range sel {
		if v.IsNull(int(row)) {
			b.AppendNull()
			continue
		}
		p.encoded = orderkey.AppendValue(p.encoded[:0], v, int(row))
		b.AppendBytes(p.encoded)
	}
	return b.Vector()
}

// pack writes the n values of a flat vector into keys of the given number of words.
func (f *field) pack(words []uint64, width int, v *vector.Vector, n int) {
	bytes, stride := vector.Cast[byte](words), 8*width
	first := unsafe.Pointer(&bytes[f.offset])
	switch {
	case f.typ.Kind == vector.Float64:
		for i, value := range vector.Values[float64](v)[:n] {
			*(*uint64)(unsafe.Add(first, i*stride)) = keys.Float64Bits(value)
		}
	case f.typ.Kind == vector.Float32:
		for i, value := range vector.Values[float32](v)[:n] {
			*(*uint32)(unsafe.Add(first, i*stride)) = keys.Float32Bits(value)
		}
	case f.width == 1:
		scatter(first, stride, v.Data[:n])
	case f.width == 2:
		scatter(first, stride, vector.Values[uint16](v)[:n])
	case f.width == 4:
		scatter(first, stride, vector.Values[uint32](v)[:n])
	case f.width == 8:
		scatter(first, stride, vector.Values[uint64](v)[:n])
	default:
		scatter(first, stride, vector.Values[vector.View](v)[:n])
	}
	if v.Valid == nil {
		return
	}
	for w, valid := range v.Valid[:(n+63)/64] {
		for nulls := ^valid; nulls != 0; nulls &= nulls - 1 {
			row := 64*w + bits.TrailingZeros64(nulls)
			if row >= n {
				break
			}
			clear(bytes[row*stride+f.offset:][:f.width])
			if f.nullBit >= 0 {
				vector.Bitmap(words[row*width:]).Set(f.nullBit)
			}
		}
	}
}

func scatter[T vector.Element](first unsafe.Pointer, stride int, values []T) {
	for i := range values {
		*(*T)(unsafe.Add(first, i*stride)) = values[i]
	}
}
