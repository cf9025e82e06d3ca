package rank

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// entry is a stored row, with its order key.
type entry struct {
	key, row []byte
	// tag is stored with it, and means what the list's owner likes.
	tag  int32
	rank int64
}

const entryHeader = 12

func appendEntry(list []byte, e *entry) []byte {
	list = binary.LittleEndian.AppendUint64(list, uint64(len(e.key))|uint64(len(e.row))<<32)
	list = binary.LittleEndian.AppendUint32(list, uint32(e.tag))
	return append(append(list, e.key...), e.row...)
}

func (e *entry) size() int { return entryHeader + len(e.key) + len(e.row) }

// read sets e to the first entry of a list, and returns the rest.
func (e *entry) read(list []byte) []byte {
	sizes := binary.LittleEndian.Uint64(list)
	rowAt := entryHeader + int(uint32(sizes))
	end := rowAt + int(sizes>>32)
	e.key, e.row, e.tag = list[entryHeader:rowAt], list[rowAt:end], int32(binary.LittleEndian.Uint32(list[8:]))
	return list[end:]
}

func parseEntries(dst []entry, list []byte) []entry {
	for len(list) > 0 {
		dst = append(dst, entry{})
		list = dst[len(dst)-1].read(list)
	}
	return dst
}

// compareEntries orders by key, and then by row.
func compareEntries(a, b entry) int {
	if order := bytes.Compare(a.key, b.key); order != 0 {
		return order
	}
	return bytes.Compare(a.row, b.row)
}

// describeOrder is the part of a layout that says what entries hold.
func describeOrder(input vector.Schema, order []spec.SortKey) string {
	text := streamop.Types(input) + " by"
	for _, key := range order {
		text += fmt.Sprintf(" %d(descending %t, nulls first %t)", key.Column, key.Descending, key.NullsFirst)
	}
	return text
}
