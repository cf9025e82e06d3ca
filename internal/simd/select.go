package simd

import "unsafe"

// Number is any fixed-width integer or float.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 |
		~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 |
		~float32 | ~float64
}

// Op is a comparison. Floats compare as in Go: only Ne holds for a NaN.
type Op uint8

// The comparisons, in the order that gen/simd/select.go relies on.
const (
	Eq Op = iota
	Ne
	Lt
	Le
	Gt
	Ge
)

// lanes names the element types that have assembly.
type lanes uint8

const (
	noLanes lanes = iota
	int32Lanes
	int64Lanes
	float64Lanes
)

// lanesOf goes by arithmetic, not by a type switch, to cover named types too.
func lanesOf[T Number]() lanes {
	one := T(1)
	signed, float, size := -one < 0, one/2 != 0, unsafe.Sizeof(one)
	switch {
	case !AVX2() || !signed:
		return noLanes
	case float && size == 8:
		return float64Lanes
	case size == 8:
		return int64Lanes
	case !float && size == 4:
		return int32Lanes
	}
	return noLanes
}

// cast views s as elements of another type of the same size.
func cast[To, From any](s []From) []To {
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), len(s))
}

// SelectConst writes each i for which values[i] op c holds to dst, ascending,
// and returns the count. dst must be as long as values, and all of that part
// may be overwritten.
func SelectConst[T Number](dst []int32, values []T, op Op, c T) int {
	dst = room(dst, len(values))
	i, n := len(values)&^7, 0
	switch lanesOf[T]() {
	case int32Lanes:
		n = selectConstInt32AVX2(dst, cast[int32](values[:i]), uint8(op), int32(c))
	case int64Lanes:
		n = selectConstInt64AVX2(dst, cast[int64](values[:i]), uint8(op), int64(c))
	case float64Lanes:
		n = selectConstFloat64AVX2(dst, cast[float64](values[:i]), uint8(op), float64(c))
	default:
		i = 0
	}
	switch op {
	case Eq:
		for ; i < len(values); i++ {
			dst[n] = int32(i)
			n += bit(values[i] == c)
		}
	case Ne:
		for ; i < len(values); i++ {
			dst[n] = int32(i)
			n += bit(values[i] != c)
		}
	case Lt:
		for ; i < len(values); i++ {
			dst[n] = int32(i)
			n += bit(values[i] < c)
		}
	case Le:
		for ; i < len(values); i++ {
			dst[n] = int32(i)
			n += bit(values[i] <= c)
		}
	case Gt:
		for ; i < len(values); i++ {
			dst[n] = int32(i)
			n += bit(values[i] > c)
		}
	case Ge:
		for ; i < len(values); i++ {
			dst[n] = int32(i)
			n += bit(values[i] >= c)
		}
	}
	return n
}

// SelectPair is SelectConst for a[i] op b[i]. b must be as long as a.
func SelectPair[T Number](dst []int32, a, b []T, op Op) int {
	dst, b = room(dst, len(a)), room(b, len(a))
	i, n := len(a)&^7, 0
	switch lanesOf[T]() {
	case int32Lanes:
		n = selectPairInt32AVX2(dst, cast[int32](a[:i]), uint8(op), cast[int32](b))
	case int64Lanes:
		n = selectPairInt64AVX2(dst, cast[int64](a[:i]), uint8(op), cast[int64](b))
	case float64Lanes:
		n = selectPairFloat64AVX2(dst, cast[float64](a[:i]), uint8(op), cast[float64](b))
	default:
		i = 0
	}
	switch op {
	case Eq:
		for ; i < len(a); i++ {
			dst[n] = int32(i)
			n += bit(a[i] == b[i])
		}
	case Ne:
		for ; i < len(a); i++ {
			dst[n] = int32(i)
			n += bit(a[i] != b[i])
		}
	case Lt:
		for ; i < len(a); i++ {
			dst[n] = int32(i)
			n += bit(a[i] < b[i])
		}
	case Le:
		for ; i < len(a); i++ {
			dst[n] = int32(i)
			n += bit(a[i] <= b[i])
		}
	case Gt:
		for ; i < len(a); i++ {
			dst[n] = int32(i)
			n += bit(a[i] > b[i])
		}
	case Ge:
		for ; i < len(a); i++ {
			dst[n] = int32(i)
			n += bit(a[i] >= b[i])
		}
	}
	return n
}
