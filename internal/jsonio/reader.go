package jsonio

import (
	"errors"
	"io"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/vector"
)

// reader decodes one split.
type reader struct {
	*textio.Chunks
	policy  connector.BadRecordPolicy
	decoder *Decoder
	border  border
	hasText bool
	changes *changes // nil unless the records are change events
}

func (f *format) newReader(task *connector.Task, chunks *textio.Chunks, config DecoderConfig) *reader {
	r := &reader{Chunks: chunks, policy: f.BadRecords}
	config.BatchRows, config.BatchBytes = task.BatchRows, task.BatchBytes
	config.KeepWithNulls = f.BadRecords.Action == connector.KeepWithNulls
	if f.envelope != nil {
		r.changes = f.envelope.wrap(task, &config)
	}
	r.decoder = NewDecoder(task.Memory, config)
	return r
}

func (r *reader) Read() (*vector.Batch, error) {
	for {
		if !r.hasText {
			chunk, err := r.border.next(r.Chunks)
			if err != nil {
				return nil, err
			}
			r.decoder.Reset(chunk)
			r.hasText, r.decoder.inArray = true, r.decoder.inArray || r.Nested()
		}
		batch, faults, err := r.decoder.Next()
		if errors.Is(err, io.EOF) {
			r.hasText = false
			continue
		} else if err != nil {
			return nil, placed(r.Chunks, err)
		}
		for i := range faults {
			fault := &faults[i]
			if r.policy.Action == connector.Fail && r.policy.DeadLetter == nil || errors.Is(fault.Err, errSample) {
				return nil, placed(r.Chunks, fault)
			}
			if err := r.Reject(r.policy, fault.Bad); err != nil {
				return nil, err
			}
		}
		if batch.Rows() == 0 {
			continue
		}
		if r.Reached(r.decoder.next, r.decoder.inArray); r.changes != nil {
			batch = r.changes.unwrap(r.decoder, batch)
		}
		return batch, nil
	}
}

func (r *reader) AppendStarts(dst []int32) []int32 {
	records := vector.Sequence(r.decoder.rows)
	if r.changes != nil {
		records = r.changes.events
	}
	for _, record := range records {
		dst = append(dst, r.decoder.root.spans[record].start)
	}
	return dst
}

// placed gives a fault in the current chunk its file and line.
func placed(chunks *textio.Chunks, err error) error {
	fault, ok := errors.AsType[*Fault](err)
	if !ok {
		return err
	}
	return chunks.Locate(fault.At, fault.Bad)
}

// border keeps the byte after a chunk, which a scanner overwrites and the next chunk starts with.
type border struct {
	at    *byte
	value byte
}

func (b *border) next(chunks *textio.Chunks) ([]byte, error) {
	if b.at != nil {
		*b.at, b.at = b.value, nil
	}
	chunk, err := chunks.Next()
	if err == nil {
		b.at = &chunk[:len(chunk)+1][len(chunk)]
		b.value = *b.at
	}
	return chunk, err
}
