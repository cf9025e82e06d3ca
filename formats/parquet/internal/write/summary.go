package write

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"unicode/utf8"

	"github.com/millrace/millrace/formats/parquet/internal/meta"
	"github.com/millrace/millrace/vector"
)

// maxBoundBytes limits the bounds of strings and bytes in the footer.
const maxBoundBytes = 64

// summary tracks the least and greatest value of a chunk.
type summary struct {
	leaf     *meta.Node
	any      bool
	nan      bool
	min, max vector.Value // of numbers
	// Of strings and bytes, cut one byte past maxBoundBytes.
	low, high []byte
}

// add takes a flat vector with no NULLs and at least one row.
func (s *summary) add(v *vector.Vector) {
	var low, high vector.Value
	switch kind, width := v.Type.Kind, v.Type.Width(); {
	case kind.IsView():
		s.addViews(v)
		return
	case kind == vector.Float32:
		low, high = floatBounds[float32](v, &s.nan)
	case kind == vector.Float64:
		low, high = floatBounds[float64](v, &s.nan)
	case kind == vector.Int8:
		low, high = integerBounds[int8](v)
	case kind == vector.Int16:
		low, high = integerBounds[int16](v)
	case kind == vector.Uint32:
		low, high = integerBounds[uint32](v)
	case kind == vector.Uint64:
		low, high = integerBounds[uint64](v)
	case width == 1:
		low, high = integerBounds[uint8](v)
	case width == 2:
		low, high = integerBounds[uint16](v)
	case width == 4:
		low, high = integerBounds[int32](v)
	case width == 8:
		low, high = integerBounds[int64](v)
	default:
		low, high = wideBounds(vector.Values[vector.Int128](v))
	}
	if !s.any || low.Int.Compare(s.min.Int) < 0 || low.Float < s.min.Float {
		s.min = low
	}
	if !s.any || high.Int.Compare(s.max.Int) > 0 || high.Float > s.max.Float {
		s.max = high
	}
	s.any = true
}

func integerBounds[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](v *vector.Vector) (least, greatest vector.Value) {
	values := vector.Values[T](v)
	low, high := values[0], values[0]
	for _, value := range values {
		low, high = min(low, value), max(high, value)
	}
	least.Int, greatest.Int = vector.Widen(int64(low)), vector.Widen(int64(high))
	if v.Type.Kind.IsUnsigned() {
		least.Int.Hi, greatest.Int.Hi = 0, 0
	}
	return least, greatest
}

func floatBounds[T float32 | float64](v *vector.Vector, nan *bool) (least, greatest vector.Value) {
	low, high := math.Inf(1), math.Inf(-1)
	for _, value := range vector.Values[T](v) {
		if x := float64(value); !(x >= low && x <= high) {
			low, high = min(low, x), max(high, x)
		}
	}
	*nan = *nan || math.IsNaN(low)
	return vector.Value{Float: low}, vector.Value{Float: high}
}

func wideBounds(values []vector.Int128) (least, greatest vector.Value) {
	least.Int, greatest.Int = values[0], values[0]
	for _, value := range values {
		if value.Compare(least.Int) < 0 {
			least.Int = value
		} else if value.Compare(greatest.Int) > 0 {
			greatest.Int = value
		}
	}
	return least, greatest
}

func (s *summary) addViews(v *vector.Vector) {
	views := vector.Values[vector.View](v)
	low, high := prefixOf(vector.MakeView(s.low, 0, 0)), prefixOf(vector.MakeView(s.high, 0, 0))
	for i := range views {
		prefix := prefixOf(views[i])
		if low < prefix && prefix < high {
			continue
		}
		value := views[i].Bytes(v.Buffers)
		value = value[:min(len(value), maxBoundBytes+1)]
		if !s.any || bytes.Compare(value, s.low) < 0 {
			s.low, low = append(s.low[:0], value...), prefix
		}
		if !s.any || bytes.Compare(value, s.high) > 0 {
			s.high, high = append(s.high[:0], value...), prefix
		}
		s.any = true
	}
}

// prefixOf returns a view's first four bytes as a number that sorts as they do.
func prefixOf(view vector.View) uint32 { return bits.ReverseBytes32(uint32(view[0] >> 32)) }

// finish sets the bounds and the count of NaNs.
func (s *summary) finish(stats *meta.Statistics) {
	stats.NaNs = -1
	switch kind := s.leaf.Type.Kind; {
	case !s.any || s.nan:
		// Readers that do not expect NaN would skip it, given bounds without it.
	case kind.IsView():
		stats.Truncated = max(len(s.low), len(s.high)) > maxBoundBytes
		stats.Min = append([]byte{}, shorten(s.low, kind)...)
		stats.Max = upperBound(s.high, kind)
	case kind.IsFloat():
		// Either zero may be present, so the bounds take in both.
		if s.min.Float == 0 {
			s.min.Float = math.Copysign(0, -1)
		}
		if s.max.Float == 0 {
			s.max.Float = 0
		}
		stats.NaNs = 0
		fallthrough
	default:
		stats.Min, stats.Max = s.plain(s.min), s.plain(s.max)
	}
}

func (s *summary) plain(value vector.Value) []byte {
	switch s.leaf.Physical {
	case meta.Float:
		return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(value.Float)))
	case meta.Double:
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(value.Float))
	case meta.FixedLenByteArray:
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(value.Int.Hi)), value.Int.Lo)
	}
	return binary.LittleEndian.AppendUint64(nil, value.Int.Lo)[:s.leaf.Width]
}

// shorten returns a prefix of at most maxBoundBytes that splits no character.
func shorten(value []byte, kind vector.Kind) []byte {
	if len(value) <= maxBoundBytes {
		return value
	}
	n := maxBoundBytes
	for kind == vector.String && n > 0 && !utf8.RuneStart(value[n]) {
		n--
	}
	return value[:n]
}

// upperBound returns a short value that is not below any that starts as this one does, or nil.
func upperBound(value []byte, kind vector.Kind) []byte {
	bound := append([]byte{}, shorten(value, kind)...)
	if len(bound) == len(value) {
		return bound
	}
	for len(bound) > 0 {
		if last := len(bound) - 1; kind == vector.Bytes {
			if bound[last]++; bound[last] != 0 {
				return bound
			}
			bound = bound[:last]
			continue
		}
		r, size := utf8.DecodeLastRune(bound)
		if bound = bound[:len(bound)-size]; utf8.ValidRune(r + 1) {
			return utf8.AppendRune(bound, r+1)
		}
	}
	return nil
}
