package textio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/millrace/millrace/connector"
)

const positionVersion = 1

// position is a place between two records. The zero value is the start of a split.
type position struct {
	offset int64
	nested bool // within a record that holds others, such as a JSON array
}

func (p position) appendTo(dst []byte) []byte {
	nested := byte(0)
	if p.nested {
		nested = 1
	}
	return binary.AppendUvarint(append(dst, positionVersion, nested), uint64(p.offset))
}

func parsePosition(stored []byte) (position, error) {
	if len(stored) > 0 && stored[0] > positionVersion {
		return position{}, fmt.Errorf("the stored position in the text has version %d, and this release reads up to %d", stored[0], positionVersion)
	}
	offset, n := binary.Uvarint(stored[min(2, len(stored)):])
	if n <= 0 || offset > math.MaxInt64 {
		return position{}, errors.New("the stored position in the text is damaged")
	}
	return position{int64(offset), stored[1] == 1}, nil
}

// Reached notes that the batch about to be lent ends at an offset of the
// current chunk, and whether that is within a record that holds others.
func (c *Chunks) Reached(offset int, nested bool) {
	c.reached = position{c.start.offset + int64(offset), nested}
}

// Nested reports that the current chunk resumes within a record that holds others.
func (c *Chunks) Nested() bool { return c.start.nested }

// resumableRange is a rangeSplit of a streaming job. Its positions are offsets in the file.
type resumableRange struct{ rangeSplit }

func (s resumableRange) ID() string { return strconv.FormatInt(s.start, 10) }

func (s resumableRange) Open(task *connector.Task) (connector.Reader, error) {
	return s.openFrom(task, position{})
}

func (s resumableRange) Resume(task *connector.Task, stored []byte) (connector.Reader, error) {
	from, err := parsePosition(stored)
	if err != nil {
		return nil, err
	}
	return s.openFrom(task, from)
}

func (s resumableRange) openFrom(task *connector.Task, from position) (connector.Reader, error) {
	chunks, err := s.chunks(task, from)
	if err != nil {
		return nil, err
	}
	return positioned{s.text.newReader(task, chunks), chunks}, nil
}

type positioned struct {
	connector.Reader
	chunks *Chunks
}

func (p positioned) AppendPosition(dst []byte) []byte { return p.chunks.reached.appendTo(dst) }
