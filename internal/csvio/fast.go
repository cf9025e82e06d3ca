package csvio

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/vector"
)

// fastLoop parses the values that have their type's plainest spelling, and
// appends the other rows to misses. Each of bounds holds a start in data and,
// above it, an end. data has slack.
type fastLoop func(n notation, values, data []byte, bounds []uint64, misses []int32) []int32

// notation is what the loops need to know of a column.
type notation struct {
	mark, precision, scale uint8
	exact                  bool // leave numbers with leading zeros
}

// newFastLoop returns nil for a type that has none.
func fastLoopOf(t vector.Type) fastLoop {
	switch t.Kind {
	case vector.Int8:
		return integerLoop[int8]
	case vector.Int16:
		return integerLoop[int16]
	case vector.Int32:
		return integerLoop[int32]
	case vector.Int64:
		return integerLoop[int64]
	case vector.Uint8:
		return integerLoop[uint8]
	case vector.Uint16:
		return integerLoop[uint16]
	case vector.Uint32:
		return integerLoop[uint32]
	case vector.Uint64:
		return integerLoop[uint64]
	case vector.Float64:
		return floatLoop
	case vector.Decimal:
		if t.Width() == 8 {
			return decimalLoop
		}
	case vector.Date:
		return dateLoop
	}
	return nil
}

const lanes = 0x0101010101010101

// eightDigits returns the value of the first n bytes of word, from 1 to 8, and a mask that is zero if they are digits.
func eightDigits(word uint64, n uint) (value, bad uint64) {
	word = (word ^ lanes*'0') << ((64 - 8*n) & 63)
	bad = (word + lanes*0x76 | word) & (lanes * 0x80)
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return word * (10000<<32 + 1) >> 32, bad
}

// digits is eightDigits for data[start:end], of up to 19 bytes.
func digits(data []byte, start, end uint) (value, bad uint64) {
	if end-start-1 >= 19 {
		return 0, 1
	}
	n := (end-start-1)%8 + 1
	value, bad = eightDigits(binary.LittleEndian.Uint64(data[start:start+8]), n)
	for start += n; start < end; start += 8 {
		more, alsoBad := eightDigits(binary.LittleEndian.Uint64(data[start:start+8]), 8)
		value, bad = value*1e8+more, bad|alsoBad
	}
	return value, bad
}

// leastValues holds, by exactness and then by length, the least value that has no forbidden leading zero.
var leastValues = [2][8]uint64{1: {0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7}}

func integerLoop[T convert.Integer](n notation, values, data []byte, bounds []uint64, misses []int32) []int32 {
	out, least := vector.Cast[T](values)[:len(bounds)], &leastValues[count(n.exact)]
	for row := 0; ; row++ {
		if row += shortIntegers(out[row:], data, bounds[row:], least); row == len(bounds) {
			return misses
		}
		start, end := uint(uint32(bounds[row])), uint(bounds[row]>>32)
		negative := count(data[start] == '-')
		start += uint(negative)
		magnitude, bad := digits(data, start, end)
		value := int64(magnitude) * int64(1-2*negative)
		out[row] = T(value)
		if bad|magnitude>>63 != 0 || !fits[T](value) || n.exact && data[start] == '0' && end-start > 1 {
			misses = append(misses, int32(row))
		}
	}
}

func fits[T convert.Integer](value int64) bool {
	return int64(T(value)) == value && (T(value) < 0) == (value < 0)
}

// shortIntegers parses values of up to eight digits until it meets anything
// else, and returns their count. It makes no calls, and so keeps to registers.
func shortIntegers[T convert.Integer](out []T, data []byte, bounds []uint64, least *[8]uint64) int {
	out = out[:len(bounds)]
	for row, pair := range bounds {
		start := uint(uint32(pair))
		negative := uint(count(data[start] == '-'))
		start += negative
		length := uint(pair>>32) - start
		magnitude, bad := eightDigits(binary.LittleEndian.Uint64(data[start:start+8]), length)
		value := int64(magnitude) ^ -int64(negative) + int64(negative)
		if bad|uint64(length-1)>>3 != 0 || magnitude < least[(length-1)&7] || !fits[T](value) {
			return row
		}
		out[row] = T(value)
	}
	return len(bounds)
}

// fixedPoint reads up to 18 digits, with an optional minus sign and decimal mark.
func fixedPoint(data []byte, pair uint64, mark byte, exact bool) (magnitude uint64, scale uint, negative, ok bool) {
	start, end := uint(uint32(pair)), uint(pair>>32)
	negative = data[start] == '-'
	start += uint(count(negative))
	word := binary.LittleEndian.Uint64(data[start : start+8])
	nonDigits := word ^ lanes*'0'
	whole := uint(bits.TrailingZeros64((nonDigits+lanes*0x76|nonDigits)&(lanes*0x80))) / 8
	for whole >= 8 && start+whole < end && data[start+whole]-'0' <= 9 {
		whole++
	}
	whole = min(whole, end-start)
	magnitude, bad := eightDigits(word, whole)
	if whole-1 >= 8 {
		magnitude, bad = digits(data, start, start+whole)
	}
	if point := start + whole; point < end {
		scale = end - point - 1
		fraction, alsoBad := eightDigits(binary.LittleEndian.Uint64(data[point+1:point+9]), scale)
		if scale-1 >= 8 {
			fraction, alsoBad = digits(data, point+1, end)
		}
		if data[point] != mark || mark == 0 || scale > 18 {
			return 0, 0, false, false
		}
		magnitude, bad = magnitude*powersOfTen[scale]+fraction, bad|alsoBad
	}
	padded := count(exact) & count(byte(word) == '0') & count(whole > 1)
	return magnitude, scale, negative, bad|uint64(padded) == 0 && whole+scale <= 18 && start < end
}

var powersOfTen = func() (powers [19]uint64) {
	for i := range powers {
		powers[i] = uint64(convert.Pow10Int64(i))
	}
	return powers
}()

func floatLoop(n notation, values, data []byte, bounds []uint64, misses []int32) []int32 {
	// Below it every number is a float of its own, and the division rounds correctly.
	const limit = 1e15
	out := vector.Cast[uint64](values)[:len(bounds)]
	for row, pair := range bounds {
		magnitude, scale, negative, ok := fixedPoint(data, pair, n.mark, n.exact)
		if !ok || magnitude >= limit {
			misses = append(misses, int32(row))
			continue
		}
		out[row] = math.Float64bits(float64(int64(magnitude))/float64(int64(powersOfTen[scale]))) | uint64(count(negative))<<63
	}
	return misses
}

func decimalLoop(n notation, values, data []byte, bounds []uint64, misses []int32) []int32 {
	out := vector.Cast[int64](values)[:len(bounds)]
	for row, pair := range bounds {
		magnitude, scale, negative, ok := fixedPoint(data, pair, n.mark, n.exact)
		if !ok || scale > uint(n.scale) || magnitude >= powersOfTen[uint(n.precision-n.scale)+scale] {
			misses = append(misses, int32(row))
			continue
		}
		out[row] = int64(magnitude*powersOfTen[uint(n.scale)-scale]) * int64(1-2*count(negative))
	}
	return misses
}

func dateLoop(_ notation, values, data []byte, bounds []uint64, misses []int32) []int32 {
	out := vector.Cast[int32](values)[:len(bounds)]
	for row, pair := range bounds {
		var err error
		if out[row], err = convert.ParseDate(data[uint32(pair) : pair>>32]); err != nil {
			misses = append(misses, int32(row))
		}
	}
	return misses
}
