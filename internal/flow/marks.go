package flow

import (
	"slices"

	"github.com/millrace/millrace/vector"
)

// Marks holds the row kinds and event times of rows that are copied out of batches.
// Either all of those batches have times, or none has.
type Marks struct {
	kinds []vector.RowKind // empty while all rows are inserts
	times []int64
	rows  int
}

// Reset drops all rows.
func (m *Marks) Reset() { m.kinds, m.times, m.rows = m.kinds[:0], m.times[:0], 0 }

// Take is Reset and Append.
func (m *Marks) Take(from *vector.Batch, rows []int32) {
	m.Reset()
	m.Append(from, rows)
}

// Append adds the listed physical rows.
func (m *Marks) Append(from *vector.Batch, rows []int32) {
	if from.Kinds != nil {
		m.padKinds()
		m.kinds = appendRows(m.kinds, from.Kinds, rows)
	}
	if from.Times != nil {
		m.times = appendRows(m.times, from.Times, rows)
	}
	m.rows += len(rows)
}

func (m *Marks) padKinds() { m.kinds = append(m.kinds, make([]vector.RowKind, m.rows-len(m.kinds))...) }

// Put lends the marks to a batch that has just these rows.
func (m *Marks) Put(to *vector.Batch) {
	to.Kinds, to.Times = nil, nil
	if len(m.kinds) > 0 {
		m.padKinds()
		to.Kinds = m.kinds
	}
	if len(m.times) == m.rows && m.rows > 0 {
		to.Times = m.times
	}
}

func appendRows[T any](dst, src []T, rows []int32) []T {
	start := len(dst)
	dst = slices.Grow(dst, len(rows))[:start+len(rows)]
	added := dst[start:][:len(rows)]
	for i, row := range rows {
		added[i] = src[row]
	}
	return dst
}
