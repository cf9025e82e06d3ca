package encoding

import (
	"encoding/binary"
	"math"
)

// deltaGroup is the number of values of which every miniblock holds a multiple.
const deltaGroup = 32

// Delta decodes DELTA_BINARY_PACKED. A copy decodes on its own.
type Delta struct {
	data       []byte
	miniblocks int // per block
	miniSize   int // values per miniblock
	left       int // values not yet in group

	minDelta int64
	widths   []byte // of the block's remaining miniblocks
	width    int
	inMini   int // values left in the miniblock, which starts data

	last     int64
	group    [deltaGroup]int64
	from, to int // the part of group that is unread
}

// NewDelta reads the header at the start of data.
func NewDelta(data []byte) (Delta, error) {
	var header [3]int
	for i := range header {
		n, size := binary.Uvarint(data)
		if size <= 0 || n > math.MaxInt32 {
			return Delta{}, ErrCorrupt
		}
		header[i], data = int(n), data[size:]
	}
	blockSize, miniblocks, count := header[0], header[1], header[2]
	first, size := binary.Varint(data)
	if size <= 0 || blockSize == 0 || miniblocks == 0 || blockSize%(miniblocks*deltaGroup) != 0 {
		return Delta{}, ErrCorrupt
	}
	d := Delta{data: data[size:], miniblocks: miniblocks, miniSize: blockSize / miniblocks, last: first}
	d.group[0], d.to = first, min(count, 1)
	d.left = count - d.to
	return d, nil
}

// Rest returns the bytes after the values of a decoder that has read nothing.
func (d Delta) Rest() ([]byte, error) {
	for ; d.left > 0; d.left -= d.miniSize {
		if !d.startMiniblock() {
			return nil, ErrCorrupt
		}
		d.data = d.data[min(d.miniSize/8*d.width, len(d.data)):]
	}
	return d.data, nil
}

// ReadDelta fills dst. Sums wrap around, as they did for the writer.
func ReadDelta[T int32 | int64](d *Delta, dst []T) error {
	for len(dst) > 0 {
		if d.from == d.to && !d.decodeGroup() {
			return ErrCorrupt
		}
		n := min(len(dst), d.to-d.from)
		for i, value := range d.group[d.from : d.from+n] {
			dst[i] = T(value)
		}
		dst, d.from = dst[n:], d.from+n
	}
	return nil
}

func (d *Delta) startMiniblock() bool {
	if len(d.widths) == 0 {
		minDelta, size := binary.Varint(d.data)
		if size <= 0 || len(d.data)-size < d.miniblocks {
			return false
		}
		d.minDelta, d.widths, d.data = minDelta, d.data[size:size+d.miniblocks], d.data[size+d.miniblocks:]
	}
	d.width, d.widths, d.inMini = int(d.widths[0]), d.widths[1:], d.miniSize
	return d.width <= 64 && min(d.left, d.miniSize)*d.width <= 8*len(d.data)
}

func (d *Delta) decodeGroup() bool {
	if d.left == 0 || d.inMini == 0 && !d.startMiniblock() {
		return false
	}
	last, minDelta := d.last, d.minDelta
	if d.width <= 32 {
		var deltas [deltaGroup]int32
		unpack(deltas[:], d.data, d.width)
		for i := range deltas {
			last += minDelta + int64(uint32(deltas[i]))
			d.group[i] = last
		}
	} else {
		for i := range d.group {
			last += minDelta + int64(bitsAt(d.data, i*d.width, d.width))
			d.group[i] = last
		}
	}
	d.data = d.data[min(deltaGroup/8*d.width, len(d.data)):]
	d.last, d.from, d.to = last, 0, min(deltaGroup, d.left)
	d.left, d.inMini = d.left-d.to, d.inMini-deltaGroup
	return true
}
