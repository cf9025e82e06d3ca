package postgrescdc

import (
	"bytes"
	"encoding/binary"
	"errors"
)

var errMalformed = errors.New("the server sent a malformed replication message")

// message is what is left to read of one of pgoutput's. After its end, all is zero and err is set.
type message struct {
	data []byte
	err  error
}

var zeros [8]byte

func (m *message) take(n int) []byte {
	if n < 0 || n > len(m.data) {
		m.data, m.err = nil, errMalformed
		return zeros[:]
	}
	taken := m.data[:n:n]
	m.data = m.data[n:]
	return taken
}

func (m *message) byte() byte     { return m.take(1)[0] }
func (m *message) uint16() uint16 { return binary.BigEndian.Uint16(m.take(2)) }
func (m *message) uint32() uint32 { return binary.BigEndian.Uint32(m.take(4)) }
func (m *message) uint64() uint64 { return binary.BigEndian.Uint64(m.take(8)) }

func (m *message) text() string {
	text := m.take(bytes.IndexByte(m.data, 0))
	m.take(1)
	return string(text)
}

// unchanged stands for a large value that an update left alone, and so did not log.
var unchanged = []byte{0}

func isUnchanged(cell []byte) bool { return len(cell) == 1 && &cell[0] == &unchanged[0] }

// tuple appends the cells of a row.
func (m *message) tuple(cells [][]byte) [][]byte {
	for count := m.uint16(); count > 0 && m.err == nil; count-- {
		switch m.byte() {
		case 'n':
			cells = append(cells, nil)
		case 'u':
			cells = append(cells, unchanged)
		case 't':
			cells = append(cells, m.take(int(m.uint32())))
		default:
			m.err = errMalformed
		}
	}
	return cells
}

// relation is a table as it was when the changes that follow were made.
type relation struct {
	identity byte
	names    []string
	types    []uint32
}

// relation reads what follows the table's OID.
func (m *message) relation() (r relation) {
	m.text() // the schema
	m.text() // the name
	r.identity = m.byte()
	for count := m.uint16(); count > 0 && m.err == nil; count-- {
		m.byte() // flags
		r.names = append(r.names, m.text())
		r.types = append(r.types, m.uint32())
		m.uint32() // the type's modifier
	}
	return r
}
