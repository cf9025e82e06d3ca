package files

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/vector"
)

const positionVersion = 1

// place is how far the parts of a file have been read.
type place struct {
	part  uint64
	rows  uint64 // of the part
	inner []byte // the part's own position, if it has given one
}

func (p place) appendTo(dst []byte, stamp fingerprint) []byte {
	dst = append(dst, positionVersion)
	for _, n := range [...]uint64{uint64(stamp.size), uint64(stamp.sum), p.part, p.rows} {
		dst = binary.AppendUvarint(dst, n)
	}
	return append(dst, p.inner...)
}

func parsePosition(stored []byte) (fingerprint, place, error) {
	if len(stored) > 0 && stored[0] > positionVersion {
		return fingerprint{}, place{}, fmt.Errorf("the stored position has version %d, and this release reads up to %d", stored[0], positionVersion)
	}
	var numbers [4]uint64
	rest := stored[min(1, len(stored)):]
	for i := range numbers {
		var n int
		if numbers[i], n = binary.Uvarint(rest); n <= 0 || int64(numbers[i]) < 0 {
			return fingerprint{}, place{}, errors.New("the stored position is damaged")
		}
		rest = rest[n:]
	}
	return fingerprint{int64(numbers[0]), uint32(numbers[1])}, place{numbers[2], numbers[3], append([]byte(nil), rest...)}, nil
}

// partsReader reads parts one after another. It resumes one that is not connector.Resumable by passing over rows.
type partsReader struct {
	task  *connector.Task
	name  string
	stamp fingerprint
	parts []connector.Split
	at    place

	reader     connector.Reader
	positioned connector.Positioned // reader, or nil
	partTask   connector.Task
	skip       uint64 // rows that an earlier reader gave
	rest       vector.Batch
}

func (r *partsReader) AppendPosition(dst []byte) []byte { return r.at.appendTo(dst, r.stamp) }

func (r *partsReader) Read() (*vector.Batch, error) {
	for {
		if err := r.task.Context.Err(); err != nil {
			return nil, err
		}
		if r.reader == nil {
			if err := r.openPart(); err != nil {
				return nil, err
			}
		}
		batch, err := r.reader.Read()
		switch {
		case isEnd(err) && r.skip > 0:
			return nil, fmt.Errorf("%s has fewer rows than were read from it before; %s", r.name, changedRemedy)
		case isEnd(err):
			r.at = place{part: r.at.part + 1}
			if err := r.Close(); err != nil {
				return nil, err
			}
			continue
		case err != nil:
			return nil, err
		case r.skip >= uint64(batch.Rows()):
			r.skip -= uint64(batch.Rows())
			continue
		case r.skip > 0:
			r.rest = *batch
			r.rest.Sel, r.skip, batch = batch.Selected()[r.skip:], 0, &r.rest
		}
		if r.at.rows += uint64(batch.Rows()); r.positioned != nil {
			r.at.inner = r.positioned.AppendPosition(r.at.inner[:0])
		}
		return batch, nil
	}
}

func (r *partsReader) openPart() (err error) {
	if r.at.part >= uint64(len(r.parts)) {
		return io.EOF
	}
	r.partTask = *r.task
	r.partTask.Memory = r.task.Memory.Child("the reader of " + r.name)
	r.partTask.CountBad = func(records int) {
		if r.skip == 0 && r.task.CountBad != nil {
			r.task.CountBad(records)
		}
	}
	part := r.parts[r.at.part]
	resumable, isResumable := part.(connector.Resumable)
	var reader connector.Reader
	if isResumable && len(r.at.inner) > 0 {
		reader, err = resumable.Resume(&r.partTask, r.at.inner)
	} else {
		r.skip = r.at.rows
		reader, err = part.Open(&r.partTask)
	}
	if err != nil {
		return cmp.Or(err, r.Close())
	}
	if r.reader, r.positioned = reader, nil; isResumable {
		r.positioned, _ = reader.(connector.Positioned)
	}
	return nil
}

func (r *partsReader) Close() (err error) {
	defer r.partTask.Memory.Close()
	if reader := r.reader; reader != nil {
		r.reader, err = nil, reader.Close()
	}
	return err
}

func isEnd(err error) bool { return err == io.EOF } //nolint:errorlint // a wrapped EOF is a failure, such as a file that is cut off
