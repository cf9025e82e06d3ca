package read

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/millrace/millrace/formats/parquet/internal/encoding"
	"github.com/millrace/millrace/formats/parquet/internal/meta"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/vector"
)

var errTooLong = errors.New("the strings of one batch exceed 2 GiB")

// values decodes the values of a page, which holds none for NULLs.
type values struct {
	converter
	dict   *vector.Vector
	dictID uint64

	encoding meta.Encoding
	page     []byte
	at       int // in page: a byte, a boolean's bit, or a value of split streams
	started  bool
	runs     encoding.Hybrid
	deltas   encoding.Delta // the values, or their lengths
	prefixes encoding.Delta
	previous encoding.Scratch[byte] // the value whose prefix the next shares

	raw           encoding.Scratch[byte]
	ints, lengths encoding.Scratch[int32]
}

// reset starts a page. Nothing is read of one whose values are all NULL, which may be empty.
func (v *values) reset(e meta.Encoding, page []byte) {
	if e == meta.PlainDictionary {
		e = meta.RLEDictionary
	}
	v.encoding, v.page, v.at, v.started = e, page, 0, false
}

func (v *values) begin() (err error) {
	physical := v.leaf.Physical
	switch e := v.encoding; {
	case e == meta.Plain:
	case e == meta.RLEDictionary:
		if v.dict == nil || len(v.page) == 0 || v.page[0] > 32 {
			return encoding.ErrCorrupt
		}
		v.runs = encoding.NewHybrid(v.page[1:], int(v.page[0]))
	case e == meta.RLE && physical == meta.Boolean:
		var runs []byte
		runs, _, err = cutPrefixed(v.page)
		v.runs = encoding.NewHybrid(runs, 1)
	case e == meta.DeltaBinaryPacked && (physical == meta.Int32 || physical == meta.Int64):
		v.deltas, err = encoding.NewDelta(v.page)
	case e == meta.DeltaLengthByteArray && physical == meta.ByteArray:
		err = v.cutLengths(&v.deltas)
	case e == meta.DeltaByteArray && physical >= meta.ByteArray:
		v.previous.Truncate(0)
		if err = v.cutLengths(&v.prefixes); err == nil {
			err = v.cutLengths(&v.deltas)
		}
	case e == meta.ByteStreamSplit && physical != meta.Boolean && physical != meta.ByteArray:
		if len(v.page)%v.leaf.Width != 0 {
			return encoding.ErrCorrupt
		}
	default:
		return fmt.Errorf("encoding %d is not supported for %s", e, v.leaf.Type)
	}
	v.started = err == nil
	return err
}

// cutPrefixed splits off a part that its 4-byte length leads.
func cutPrefixed(data []byte) (part, rest []byte, err error) {
	if len(data) < 4 || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-4) {
		return nil, nil, encoding.ErrCorrupt
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:], nil
}

func (v *values) cutLengths(lengths *encoding.Delta) (err error) {
	if *lengths, err = encoding.NewDelta(v.page); err == nil {
		v.page, err = lengths.Rest()
	}
	return err
}

// next lends the next n values. Strings from a dictionary keep it.
func (v *values) next(n int) (*vector.Vector, error) {
	if n == 0 {
		_, err := v.start(0)
		return &v.out, err
	}
	if !v.started {
		if err := v.begin(); err != nil {
			return nil, err
		}
	}
	switch {
	case v.encoding == meta.RLEDictionary:
		return v.fromDictionary(n)
	case v.encoding == meta.DeltaByteArray:
		return v.fromPrefixes(n)
	case v.leaf.Physical == meta.ByteArray:
		return v.byteArrays(n)
	case v.encoding == meta.Plain && v.leaf.Physical != meta.Boolean:
		start := v.at
		if v.at += n * v.leaf.Width; v.at > len(v.page) {
			return nil, encoding.ErrCorrupt
		}
		return v.fixed(v.page[start:v.at])
	}
	raw, err := v.raw.Require(v.account, n*v.leaf.Width)
	switch {
	case err != nil:
	case v.leaf.Physical == meta.Boolean:
		err = v.booleans(raw)
	case v.encoding == meta.ByteStreamSplit:
		err = v.joinStreams(raw, n)
	case v.leaf.Physical == meta.Int32:
		err = encoding.ReadDelta(&v.deltas, vector.Cast[int32](raw))
	default:
		err = encoding.ReadDelta(&v.deltas, vector.Cast[int64](raw))
	}
	if err != nil {
		return nil, err
	}
	return v.fixed(raw)
}

func (v *values) fromDictionary(n int) (*vector.Vector, error) {
	codes := v.ints.Resize(v.account, n)
	if err := v.runs.Read(codes); err != nil {
		return nil, err
	}
	if !encoding.Below(codes, v.dict.Len) {
		return nil, errors.New("an index lies outside the dictionary; the file is corrupt")
	}
	t := v.leaf.Type
	if t.Kind.IsView() {
		v.out = vector.Vector{Type: t, Encoding: vector.Dictionary, Len: n, Data: vector.Cast[byte](codes), Dict: v.dict, DictID: v.dictID}
		return &v.out, nil
	}
	dst, err := v.start(n)
	if err == nil {
		gather(dst, v.dict.Data, codes, t.Width())
	}
	return &v.out, err
}

// gather is simd.Gather for values of a width.
func gather(dst, src []byte, indexes []int32, width int) {
	switch width {
	case 1:
		simd.Gather(dst, src, indexes)
	case 2:
		simd.Gather(vector.Cast[uint16](dst), vector.Cast[uint16](src), indexes)
	case 4:
		simd.Gather(vector.Cast[uint32](dst), vector.Cast[uint32](src), indexes)
	case 8:
		simd.Gather(vector.Cast[uint64](dst), vector.Cast[uint64](src), indexes)
	default:
		simd.Gather(vector.Cast[vector.View](dst), vector.Cast[vector.View](src), indexes)
	}
}

func (v *values) booleans(dst []byte) error {
	if v.encoding == meta.RLE {
		ints := v.ints.Resize(v.account, len(dst))
		err := v.runs.Read(ints)
		for i, value := range ints {
			dst[i] = byte(value & 1)
		}
		return err
	}
	page, at := v.page, v.at
	if v.at += len(dst); v.at > 8*len(page) {
		return encoding.ErrCorrupt
	}
	for i := range dst {
		dst[i] = page[(at+i)>>3] >> ((at + i) & 7) & 1
	}
	return nil
}

func (v *values) joinStreams(dst []byte, n int) error {
	width := v.leaf.Width
	at, stride := v.at, len(v.page)/width
	if v.at += n; v.at > stride {
		return encoding.ErrCorrupt
	}
	stream := func(k int) []byte { return v.page[k*stride+at:][:n] }
	k := 0
	for ; k+4 <= width; k += 4 {
		a, b, c, d := stream(k), stream(k+1), stream(k+2), stream(k+3)
		for i := range a {
			binary.LittleEndian.PutUint32(dst[i*width+k:], uint32(a[i])|uint32(b[i])<<8|uint32(c[i])<<16|uint32(d[i])<<24)
		}
	}
	for ; k < width; k++ {
		for i, b := range stream(k) {
			dst[i*width+k] = b
		}
	}
	return nil
}

// byteArrays decodes values that lie whole in the page.
func (v *values) byteArrays(n int) (*vector.Vector, error) {
	bounds, err := v.bounds.Require(v.account, 2*n)
	if err != nil {
		return nil, err
	}
	if v.encoding == meta.Plain {
		v.at = findPlain(bounds, v.page, v.at)
	} else {
		lengths := v.lengths.Resize(v.account, n)
		if err := encoding.ReadDelta(&v.deltas, lengths); err != nil {
			return nil, err
		}
		at := v.at
		for i, length := range lengths {
			bounds[2*i] = int32(at)
			at += int(uint32(length))
			bounds[2*i+1] = int32(at)
		}
		v.at = at
	}
	if v.at > len(v.page) {
		return nil, encoding.ErrCorrupt
	}
	return v.variable(v.page, bounds)
}

// findPlain fills bounds from values that their lengths lead. It returns where
// they end, which is past the page if they do not fit.
func findPlain(bounds []int32, page []byte, at int) int {
	base, last := unsafe.Pointer(unsafe.SliceData(page)), len(page)-4
	for ; len(bounds) >= 2; bounds = bounds[2:] {
		if at > last {
			return len(page) + 1
		}
		start := at + 4
		at = start + int(binary.LittleEndian.Uint32((*[4]byte)(unsafe.Add(base, at))[:]))
		bounds[0], bounds[1] = int32(start), int32(at)
	}
	return at
}

// fromPrefixes decodes values that each start with a part of the one before.
func (v *values) fromPrefixes(n int) (*vector.Vector, error) {
	prefixes, suffixes := v.ints.Resize(v.account, n), v.lengths.Resize(v.account, n)
	if encoding.ReadDelta(&v.prefixes, prefixes) != nil || encoding.ReadDelta(&v.deltas, suffixes) != nil {
		return nil, encoding.ErrCorrupt
	}
	previous, bounds := v.previous.Values(), v.bounds.Resize(v.account, 2*n)
	size, length, end := 0, len(previous), v.at
	for i := range n {
		prefix, suffix := int(uint32(prefixes[i])), int(uint32(suffixes[i]))
		if end += suffix; prefix > length || end > len(v.page) || v.leaf.Width > 0 && prefix+suffix != v.leaf.Width {
			return nil, encoding.ErrCorrupt
		}
		length = prefix + suffix
		bounds[2*i], bounds[2*i+1] = int32(size), int32(size+length)
		size += length
	}
	if size > math.MaxInt32 {
		return nil, errTooLong
	}
	raw, err := v.raw.Require(v.account, size)
	if err != nil {
		return nil, err
	}
	for i, prefix := range prefixes {
		value := raw[bounds[2*i]:bounds[2*i+1]]
		copy(value, previous[:prefix])
		v.at += copy(value[prefix:], v.page[v.at:])
		previous = value
	}
	copy(v.previous.Resize(v.account, len(previous)), previous)
	if v.leaf.Width > 0 {
		return v.fixed(raw)
	}
	return v.variable(raw, bounds)
}

// textBytes returns about how many bytes of long strings the page's count values make.
func (v *values) textBytes(count int) int {
	if v.encoding == meta.DeltaByteArray {
		// Shared prefixes take room only once they are decoded.
		var lengths [64]int32
		total, sample := 0, lengths[:min(count/2, len(lengths))]
		if prefixes, err := encoding.NewDelta(v.page); err == nil && len(sample) > 0 && encoding.ReadDelta(&prefixes, sample) == nil {
			for _, length := range sample {
				total += min(int(uint32(length)), len(v.page))
			}
			return len(v.page) + total/len(sample)*count
		}
	}
	return len(v.page)
}
