package simd

import (
	"encoding/binary"
	"math"
)

// View is an Arrow string view: a 4-byte length, then either 12 inline bytes
// padded with zeros, or a 4-byte prefix, a buffer index and an offset.
type View = [2]uint64

const maxInline = 12

// viewMasks holds, by length, which bits of a view are string bytes (the first
// two) and which are the buffer and offset. All long views share one entry.
var viewMasks = func() (masks [16][4]uint64) {
	for n := range maxInline + 1 {
		masks[n][0] = (1<<(8*min(n, 4)) - 1) << 32
		masks[n][1] = 1<<(8*max(n-4, 0)) - 1
	}
	masks[maxInline+1] = [4]uint64{math.MaxUint32 << 32, 0, math.MaxUint64}
	return masks
}()

// MakeViews sets dst[i] to the view of data[bounds[2i]:bounds[2i+1]] for each
// pair in bounds. Long views name data as the given buffer. Bounds outside
// data panic. Strings that start in the last 16 bytes of data are slower.
func MakeViews(dst []View, data []byte, buffer int32, bounds []int32) {
	dst = room(dst, len(bounds)/2)
	n := min(len(data), math.MaxInt32)
	data = data[:n:n]
	for len(dst) >= 4 && len(data) >= 16 && AVX2() {
		done := makeViewsAVX2(dst, data, buffer, bounds)
		next := min(done+4, len(dst))
		makeViews(dst[done:next], data, buffer, bounds[2*done:])
		dst, bounds = dst[next:], bounds[2*next:]
	}
	makeViews(dst, data, buffer, bounds)
}

func makeViews(dst []View, data []byte, buffer int32, bounds []int32) {
	var padded [maxInline]byte
	for i := range dst {
		start, end := int(bounds[2*i]), int(bounds[2*i+1])
		s := data[start:end]
		head := &padded
		if cap(s) >= maxInline {
			head = (*[maxInline]byte)(s[:maxInline])
		} else {
			copy(padded[:], s)
		}
		// Written without min, which the compiler keeps as a branch before a load.
		over := len(s) - (maxInline + 1)
		masks := &viewMasks[(maxInline+1+over&(over>>63))&15]
		place := uint64(uint32(buffer)) | uint64(start)<<32
		dst[i] = View{
			uint64(len(s)) | uint64(binary.LittleEndian.Uint32(head[:]))<<32&masks[0],
			binary.LittleEndian.Uint64(head[4:])&masks[1] | place&masks[2],
		}
	}
}

// LongViews writes the indexes of the views longer than 12 bytes to dst and
// returns their count. dst must be as long as views, and all of that part may
// be overwritten.
func LongViews(dst []int32, views []View) int {
	dst = room(dst, len(views))
	var i, n int
	if len(views) >= 8 && AVX2() {
		i = len(views) &^ 7
		n = longViewsAVX2(dst, views[:i])
	}
	for ; i < len(views); i++ {
		dst[n] = int32(i)
		n += bit(int32(views[i][0]) > maxInline)
	}
	return n
}
