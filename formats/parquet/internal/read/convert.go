package read

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"unsafe"

	"github.com/millrace/millrace/formats/parquet/internal/encoding"
	"github.com/millrace/millrace/formats/parquet/internal/meta"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// converter makes vectors of a leaf's type from its physical values. A vector
// is lent until the next call, and may point into the values.
type converter struct {
	leaf    *meta.Node
	account *memory.Account

	aligned, data, text encoding.Scratch[byte]
	bounds              encoding.Scratch[int32]
	buffers             [1][]byte
	out                 vector.Vector
}

// start returns room for the n values of the next vector.
func (c *converter) start(n int) (data []byte, err error) {
	data, err = c.data.Require(c.account, n*c.leaf.Type.Width())
	c.out = vector.Vector{Type: c.leaf.Type, Len: n, Data: data}
	return data, err
}

func (c *converter) result(fits bool) (*vector.Vector, error) {
	if !fits {
		return nil, fmt.Errorf("a value is outside the range of %s", c.leaf.Type)
	}
	return &c.out, nil
}

// fixed converts values of the leaf's width. A boolean takes a byte.
func (c *converter) fixed(raw []byte) (*vector.Vector, error) {
	leaf, t := c.leaf, c.leaf.Type
	n := len(raw) / leaf.Width
	if t.Kind.IsView() {
		return c.fixedViews(raw, n)
	}
	if leaf.Physical == meta.FixedLenByteArray || leaf.Physical == meta.Int96 || t.Kind == vector.Null {
		dst, err := c.start(n)
		if err != nil {
			return nil, err
		}
		return c.result(c.fromBytes(dst, raw))
	}
	if uintptr(unsafe.Pointer(unsafe.SliceData(raw)))&uintptr(leaf.Width-1) != 0 {
		aligned, err := c.aligned.Require(c.account, len(raw))
		if err != nil {
			return nil, err
		}
		raw = aligned[:copy(aligned, raw)]
	}
	factor := int64(1)
	if t.Kind == vector.Time || t.Kind == vector.Timestamp || t.Kind == vector.Instant {
		factor = t.UnitsPerSecond() / int64(math.Pow10(leaf.Digits))
	}
	if leaf.Width == t.Width() && factor == 1 {
		c.out = vector.Vector{Type: t, Len: n, Data: raw}
		return &c.out, nil
	}
	dst, err := c.start(n)
	if err != nil {
		return nil, err
	}
	if leaf.Physical == meta.Int32 {
		return c.result(fromIntegers(dst, vector.Cast[int32](raw), t, factor))
	}
	return c.result(fromIntegers(dst, vector.Cast[int64](raw), t, factor))
}

func fromIntegers[S int32 | int64](dst []byte, src []S, t vector.Type, factor int64) (fits bool) {
	switch {
	case t.Kind == vector.Int8:
		return resize(vector.Cast[int8](dst), src)
	case t.Kind == vector.Int16:
		return resize(vector.Cast[int16](dst), src)
	case t.Kind == vector.Uint8:
		return resize(dst, src)
	case t.Kind == vector.Uint16:
		return resize(vector.Cast[uint16](dst), src)
	case t.Width() == 16:
		wide := vector.Cast[vector.Int128](dst)[:len(src)]
		for i, value := range src {
			wide[i] = vector.Widen(int64(value))
		}
		return true
	case factor == 1:
		return resize(vector.Cast[int64](dst), src)
	}
	scaled, limit := vector.Cast[int64](dst)[:len(src)], math.MaxInt64/factor
	for i, value := range src {
		if int64(value) > limit || int64(value) < -limit {
			return false
		}
		scaled[i] = int64(value) * factor
	}
	return true
}

func resize[D int8 | int16 | uint8 | uint16 | int64, S int32 | int64](dst []D, src []S) (fits bool) {
	var lost S
	dst = dst[:len(src)]
	for i, value := range src {
		dst[i] = D(value)
		lost |= S(D(value)) ^ value
	}
	return lost == 0
}

func (c *converter) fromBytes(dst, raw []byte) (fits bool) {
	switch t, width := c.leaf.Type, c.leaf.Width; {
	case t.Kind == vector.Null:
		clear(dst)
	case c.leaf.Physical == meta.Int96:
		return fromInt96(vector.Cast[int64](dst), raw, t.UnitsPerSecond())
	case t.Kind == vector.Float32:
		floats := vector.Cast[float32](dst)
		for i := range floats {
			floats[i] = fromHalf(binary.LittleEndian.Uint16(raw[2*i:]))
		}
	default:
		i, n := 0, len(raw)/width
		if width <= 8 && t.Width() == 8 {
			for narrow := vector.Cast[int64](dst); i*width+8 <= len(raw); i++ {
				narrow[i] = int64(binary.BigEndian.Uint64(raw[i*width:])) >> (uint(64-8*width) & 63)
			}
		}
		for ; i < n; i++ {
			if !putDecimal(dst, i, raw[i*width:(i+1)*width], t.Width()) {
				return false
			}
		}
	}
	return true
}

// putDecimal sets value i of dst, whose values have that width, to a big-endian integer.
func putDecimal(dst []byte, i int, src []byte, width int) (fits bool) {
	var value vector.Int128
	if len(src) == 16 {
		value = vector.Int128{Hi: int64(binary.BigEndian.Uint64(src)), Lo: binary.BigEndian.Uint64(src[8:])}
	} else if len(src) > 0 {
		value = vector.Widen(int64(int8(src[0])))
		for _, b := range src[1:] {
			if value.Hi<<8>>8 != value.Hi {
				return false
			}
			value = vector.Int128{Hi: value.Hi<<8 | int64(value.Lo>>56), Lo: value.Lo<<8 | uint64(b)}
		}
	}
	binary.LittleEndian.PutUint64(dst[i*width:], value.Lo)
	if width == 16 {
		binary.LittleEndian.PutUint64(dst[i*width+8:], uint64(value.Hi))
	}
	return width == 16 || value.IsInt64()
}

// fromInt96 converts pairs of nanoseconds in the day and a Julian day.
func fromInt96(dst []int64, raw []byte, unitsPerSecond int64) (fits bool) {
	const julianEpoch, secondsPerDay = 2440588, 24 * 60 * 60
	perDay := secondsPerDay * unitsPerSecond
	maxDays := math.MaxInt64/perDay - 1
	for i := range dst {
		within := int64(binary.LittleEndian.Uint64(raw[12*i:]))
		if unitsPerSecond == 1e6 {
			within /= 1000
		}
		days := int64(int32(binary.LittleEndian.Uint32(raw[12*i+8:]))) - julianEpoch
		if days > maxDays || days < -maxDays {
			return false
		}
		dst[i] = days*perDay + within
	}
	return true
}

func fromHalf(half uint16) float32 {
	sign, rest := uint32(half>>15)<<31, uint32(half&0x7FFF)<<13
	if half&0x7C00 == 0x7C00 {
		return math.Float32frombits(sign | 0xFF<<23 | rest)
	}
	// Multiplying moves the exponent's bias from 15 to 127, subnormals included.
	return math.Float32frombits(sign|rest) * 0x1p112
}

func (c *converter) fixedViews(raw []byte, n int) (*vector.Vector, error) {
	width := c.leaf.Width
	if c.leaf.Annotation == meta.AsUUID {
		const uuidText = 36
		text, err := c.text.Require(c.account, n*uuidText)
		if err != nil {
			return nil, err
		}
		if len(text) > math.MaxInt32 {
			return nil, errTooLong
		}
		text = text[:0]
		for ; len(raw) > 0; raw = raw[16:] {
			text = hex.AppendEncode(text, raw[:4])
			for _, part := range [...][]byte{raw[4:6], raw[6:8], raw[8:10], raw[10:16]} {
				text = hex.AppendEncode(append(text, '-'), part)
			}
		}
		raw, width = text, uuidText
	}
	bounds, err := c.bounds.Require(c.account, 2*n)
	if err != nil {
		return nil, err
	}
	for i := range n {
		bounds[2*i], bounds[2*i+1] = int32(i*width), int32((i+1)*width)
	}
	return c.variable(raw, bounds)
}

// variable converts byte arrays, given as pairs of a start and an end in data.
func (c *converter) variable(data []byte, bounds []int32) (*vector.Vector, error) {
	dst, err := c.start(len(bounds) / 2)
	if err != nil {
		return nil, err
	}
	switch t := c.leaf.Type; t.Kind {
	case vector.Null:
		clear(dst)
	case vector.Decimal:
		for i := range len(bounds) / 2 {
			if !putDecimal(dst, i, data[bounds[2*i]:bounds[2*i+1]], t.Width()) {
				return c.result(false)
			}
		}
	default:
		simd.MakeViews(vector.Cast[simd.View](dst), data, 0, bounds)
		c.buffers[0] = data
		c.out.Buffers = c.buffers[:]
	}
	return &c.out, nil
}
