package streamjoin

import (
	"encoding/binary"
	"fmt"
)

// record is a stored row.
type record struct {
	payload []byte
	copies  int64
	matches int64 // the rows of the other side that one copy matches
	time    int64
}

// format says which fields the records of a bag have. They are words, between the payload's length and the payload.
type format struct {
	hasCopies, hasMatches, hasTime bool
	// sliceWidth is the time that a namespace covers, if any. State cannot be restored with another.
	sliceWidth int64
}

const lengthBytes = 4

// hashed reports whether rows can be retracted.
func (f format) hashed() bool { return f.hasCopies }

func (f format) String() string {
	return fmt.Sprintf("(retractable %t, matches %t, time %t, slices %d)", f.hasCopies, f.hasMatches, f.hasTime, f.sliceWidth)
}

func (f format) append(page []byte, r *record) []byte {
	page = binary.LittleEndian.AppendUint32(page, uint32(len(r.payload)))
	if f.hasMatches {
		page = binary.LittleEndian.AppendUint64(page, uint64(r.matches))
	}
	if f.hasCopies {
		page = binary.LittleEndian.AppendUint64(page, uint64(r.copies))
	}
	if f.hasTime {
		page = binary.LittleEndian.AppendUint64(page, uint64(r.time))
	}
	return append(page, r.payload...)
}

// read sets r to the first record of a page, and returns the rest.
func (f format) read(r *record, page []byte) []byte {
	size := binary.LittleEndian.Uint32(page)
	page, r.copies = page[lengthBytes:], 1
	if f.hasMatches {
		r.matches, page = int64(binary.LittleEndian.Uint64(page)), page[8:]
	}
	if f.hasCopies {
		r.copies, page = int64(binary.LittleEndian.Uint64(page)), page[8:]
	}
	if f.hasTime {
		r.time, page = int64(binary.LittleEndian.Uint64(page)), page[8:]
	}
	r.payload = page[:size]
	return page[size:]
}

// setMatches changes that field of the first record of a page.
func setMatches(page []byte, matches int64) {
	binary.LittleEndian.PutUint64(page[lengthBytes:], uint64(matches))
}
