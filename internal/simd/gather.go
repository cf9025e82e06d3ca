package simd

import (
	"math"
	"unsafe"
)

// Gather sets dst[i] to src[indexes[i]]. An index out of range panics. T must
// hold no pointers, and dst must not overlap src.
func Gather[T any](dst, src []T, indexes []int32) {
	if len(indexes) >= 8 && len(src) > 0 && AVX2() {
		// The assembly stops before a block with a bad index, which panics below.
		to, from := (*byte)(unsafe.Pointer(&room(dst, len(indexes))[0])), (*byte)(unsafe.Pointer(&src[0]))
		last := int32(min(len(src)-1, math.MaxInt32))
		done := 0
		switch unsafe.Sizeof(src[0]) {
		case 4:
			done = gather4AVX2(to, from, last, indexes)
		case 8:
			done = gather8AVX2(to, from, last, indexes)
		case 16:
			done = gather16AVX2(to, from, last, indexes)
		}
		dst, indexes = dst[done:], indexes[done:]
	}
	dst = room(dst, len(indexes))
	for i, index := range indexes {
		dst[i] = src[index]
	}
}
