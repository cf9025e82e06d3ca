package jdbc

import (
	"encoding/binary"
	"iter"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/vector"
)

// Rows on their way to a server are "cells", in the layout of PostgreSQL's binary COPY: a count of 16 bits,
// and then for each value a length of 32 bits, or -1 for NULL, and its bytes. Those are text, except for that COPY.

const (
	countSize  = 2
	lengthSize = 4
	nullLength = 1<<32 - 1
)

func appendCount(dst []byte, count int) []byte {
	return binary.BigEndian.AppendUint16(dst, uint16(count))
}

func appendCell(dst []byte, value convert.AppendFunc, v *vector.Vector, row int) []byte {
	dst = binary.BigEndian.AppendUint32(dst, nullLength)
	if v.IsNull(row) {
		return dst
	}
	start := len(dst)
	dst = value(dst, v, row)
	binary.BigEndian.PutUint32(dst[start-lengthSize:], uint32(len(dst)-start))
	return dst
}

// rowsOf lends each row of cells, with nil for NULL.
func rowsOf(data []byte) iter.Seq[[][]byte] {
	return func(yield func([][]byte) bool) {
		var row [][]byte
		for rest := data; len(rest) > 0; {
			count := binary.BigEndian.Uint16(rest)
			row, rest = row[:0], rest[countSize:]
			for range count {
				length := binary.BigEndian.Uint32(rest)
				if rest = rest[lengthSize:]; length == nullLength {
					row = append(row, nil)
				} else {
					row, rest = append(row, rest[:length]), rest[length:]
				}
			}
			if !yield(row) {
				return
			}
		}
	}
}

// chunksOf cuts cells into runs of whole rows that have at most limit values, or one row.
func chunksOf(data []byte, limit int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		start, end, values := 0, 0, 0
		for row := range rowsOf(data) {
			if values += len(row); values > limit && end > start {
				if !yield(data[start:end]) {
					return
				}
				start, values = end, len(row)
			}
			end += countSize + lengthSize*len(row)
			for _, cell := range row {
				end += len(cell)
			}
		}
		if end > start {
			yield(data[start:end])
		}
	}
}
