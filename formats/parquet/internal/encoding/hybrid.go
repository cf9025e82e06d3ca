package encoding

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/millrace/millrace/internal/simd"
)

// Width returns the bits that values up to largest take.
func Width(largest int) int { return bits.Len(uint(largest)) }

// Hybrid decodes a mix of repeated and bit-packed runs. A copy decodes on its own.
type Hybrid struct {
	data    []byte
	width   int
	repeats int // left of the current repeated run
	value   int32
	packed  int // values left of the current packed run, which starts data, after those in group
	group   [8]int32
	grouped int // values left at the end of group
	// The deprecated BIT_PACKED encoding is one run, most significant bit first.
	legacy bool
	bit    int
}

// NewHybrid returns a decoder of values of width bits, at most 32.
func NewHybrid(data []byte, width int) Hybrid { return Hybrid{data: data, width: width} }

// NewBitPacked returns a decoder of the deprecated BIT_PACKED encoding of levels.
func NewBitPacked(data []byte, width int) Hybrid {
	return Hybrid{data: data, width: width, legacy: true}
}

// SkipRun skips the next n values if one run says that they all equal value.
func (h *Hybrid) SkipRun(n int, value int32) bool {
	if !h.legacy && h.repeats+h.packed+h.grouped == 0 && !h.startRun() {
		return false
	}
	if h.repeats < n || h.value != value {
		return false
	}
	h.repeats -= n
	return true
}

// Read fills dst. Values are not checked against the width.
func (h *Hybrid) Read(dst []int32) error {
	if h.legacy {
		return h.readLegacy(dst)
	}
	for len(dst) > 0 {
		n := 0
		switch {
		case h.repeats > 0:
			n = min(h.repeats, len(dst))
			Fill(dst[:n], h.value)
			h.repeats -= n
		case h.grouped > 0:
			n = copy(dst, h.group[8-h.grouped:])
			h.grouped -= n
		case h.packed >= 8 && len(dst) >= 8:
			n = min(h.packed, len(dst)) &^ 7
			h.unpack(dst[:n], n)
		case h.packed > 0:
			h.grouped = min(h.packed, 8)
			h.unpack(h.group[:], h.grouped)
			copy(h.group[8-h.grouped:], h.group[:])
		default:
			if n = h.readShortRuns(dst); n == 0 && !h.startRun() {
				return ErrCorrupt
			}
		}
		dst = dst[n:]
	}
	return nil
}

func (h *Hybrid) unpack(dst []int32, n int) {
	unpack(dst, h.data, h.width)
	h.data = h.data[min(len(dst)/8*h.width, len(h.data)):]
	h.packed -= n
}

// readShortRuns decodes leading short runs of one-byte values, of which
// some writers make whole pages, with no branch on their length.
func (h *Hybrid) readShortRuns(dst []int32) (n int) {
	if h.width == 0 || h.width > 8 {
		return 0
	}
	data, at := h.data, 0
	if simd.AVX2() {
		n, at = shortRunsAVX2(dst, data)
	}
	for at+1 < len(data) && n+8 <= len(dst) {
		head, value := data[at], int32(data[at+1])
		if (head-2)&^14 != 0 {
			break
		}
		out := (*[8]int32)(dst[n : n+8])
		out[0], out[1], out[2], out[3], out[4], out[5], out[6], out[7] = value, value, value, value, value, value, value, value
		n, at = n+int(head>>1), at+2
	}
	h.data = data[at:]
	return n
}

func (h *Hybrid) startRun() bool {
	head, size := binary.Uvarint(h.data)
	if size <= 0 || head > math.MaxUint32 {
		return false
	}
	data, count := h.data[size:], int(head>>1)
	if head&1 == 1 {
		h.data, h.packed = data, 8*count
		if h.width > 0 {
			// The last group need not be padded.
			h.packed = min(h.packed, 8*len(data)/h.width)
		}
		return true
	}
	size = (h.width + 7) / 8
	if len(data) < size {
		return false
	}
	h.data, h.repeats, h.value = data[size:], count, 0
	for i, b := range data[:size] {
		h.value |= int32(b) << (8 * i)
	}
	return true
}

func (h *Hybrid) readLegacy(dst []int32) error {
	if h.bit+len(dst)*h.width > 8*len(h.data) {
		return ErrCorrupt
	}
	for i := range dst {
		dst[i] = 0
		for range h.width {
			dst[i] = dst[i]<<1 | int32(h.data[h.bit>>3]>>(7-h.bit&7)&1)
			h.bit++
		}
	}
	return nil
}

// Fill sets every element of dst to value.
func Fill[T Small](dst []T, value T) {
	n := min(len(dst), 32)
	for i := range dst[:n] {
		dst[i] = value
	}
	for n < len(dst) {
		n += copy(dst[n:], dst[:n])
	}
}

// Below reports whether every value, of which there is at least one, is from 0 to limit-1.
func Below(values []int32, limit int) bool {
	var largest uint32
	if whole := len(values) &^ 7; simd.AVX2() {
		var lanes [8]uint32
		largestAVX2(values[:whole], &lanes)
		largest, values = slices.Max(lanes[:]), values[whole:]
	}
	for _, value := range values {
		largest = max(largest, uint32(value))
	}
	return int(largest) < limit
}

// HybridBound returns the most bytes that AppendHybrid adds.
func HybridBound(n, width int) int { return (n/8+2)*(width+1) + 16 }

// AppendHybrid adds values of width bits, which is at least 1.
func AppendHybrid[T Small](dst []byte, values []T, width int) []byte {
	// A shorter run costs more, in headers and in reading time, than it saves.
	minRun := max(8, 64/width)
	start := 0
	for at := 0; at+minRun <= len(values); {
		value, end := values[at], at+1
		if (values[at+1]^value)|(values[at+minRun/2]^value)|(values[at+minRun-1]^value) == 0 {
			for end < len(values) && values[end] == value {
				end++
			}
		}
		if end-at < minRun {
			at += 8
			continue
		}
		dst = AppendRun(appendPackedRun(dst, values[start:at], width), int32(value), end-at, width)
		start, at = end, end
	}
	return appendPackedRun(dst, values[start:], width)
}

// AppendRun adds n repeats of value in the hybrid encoding.
func AppendRun(dst []byte, value int32, n, width int) []byte {
	dst = binary.AppendUvarint(dst, uint64(n)<<1)
	for shift := 0; shift < width; shift += 8 {
		dst = append(dst, byte(value>>shift))
	}
	return dst
}

func appendPackedRun[T Small](dst []byte, values []T, width int) []byte {
	if len(values) == 0 {
		return dst
	}
	return AppendPacked(binary.AppendUvarint(dst, uint64(len(values)+7)/8<<1|1), values, width)
}
