package avro

import (
	"errors"
	"fmt"
	"io"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/internal/block"
	"github.com/millrace/millrace/vector"
)

// split is the blocks that follow the sync markers which start in a range of
// bytes. With no header, it starts at the file's first byte.
type split struct {
	file       connector.File
	wanted     vector.Schema
	columns    []int
	header     *header
	start, end int64
}

func (s split) Open(task *connector.Task) (connector.Reader, error) {
	in, err := openInput(task.Context, s.file, s.start, task.Memory)
	if err != nil {
		return nil, err
	}
	r := &reader{split: s, input: in, task: task, codec: decompressor{account: task.Memory}}
	if err := r.prepare(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", s.file.Name(), err), in.Close())
	}
	return r, nil
}

type reader struct {
	split
	*input
	task  *connector.Task
	codec decompressor
	rowDecoder

	ended      bool
	blockStart int64
	rowsLeft   int // in the block
}

func (r *reader) prepare() (err error) {
	if r.header == nil {
		r.header, err = r.readHeader()
	} else if err = r.skipSync(r.header, r.end); errors.Is(err, io.EOF) {
		r.ended, err = true, nil
	}
	if err != nil {
		return err
	}
	return r.rowDecoder.prepare(r.account, r.header, r.wanted, r.columns)
}

func (r *reader) Read() (*vector.Batch, error) {
	rows, err := r.fill()
	if err != nil {
		return nil, fmt.Errorf("%s, block at byte %d: %w", r.file.Name(), r.blockStart, err)
	}
	if rows == 0 {
		return nil, io.EOF
	}
	b, err := r.batch(rows)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.file.Name(), err)
	}
	return b, nil
}

// fill decodes a batch, from as many blocks as it takes.
func (r *reader) fill() (rows int, err error) {
	r.builder.Reset()
	for d := &r.decoder; rows < r.task.BatchRows; {
		if r.rowsLeft == 0 {
			if d.at < len(d.data) {
				return 0, block.Corrupt("a block is longer than its records")
			}
			// Rows from a pipe go on without waiting for the next block.
			if r.ended || rows > 0 && r.size == unknownSize && r.r.Buffered() == 0 {
				break
			}
			if err := r.nextBlock(); err != nil {
				return 0, err
			}
			continue
		}
		fit := (r.task.BatchBytes - r.builder.Size()) / (r.rowWidth + (len(d.data)-d.at)/r.rowsLeft + 1)
		if fit < 1 && rows > 0 {
			break
		}
		n := min(max(fit, 1), r.rowsLeft, r.task.BatchRows-rows)
		if err := r.decodeRows(n); err != nil {
			return 0, err
		}
		rows, r.rowsLeft = rows+n, r.rowsLeft-n
	}
	return rows, nil
}

func (r *reader) nextBlock() error {
	if err := r.task.Context.Err(); err != nil {
		return err
	}
	if r.blockStart = r.offset; r.offset-syncBytes >= r.end {
		r.ended = true
		return nil
	}
	rows, data, err := r.readBlock(r.header)
	if r.ended = errors.Is(err, io.EOF); r.ended {
		return nil
	}
	if err == nil {
		data, err = r.codec.decompress(r.header.codec, data)
	}
	r.rowsLeft, r.decoder.cursor = rows, cursor{data: data}
	return err
}

func (r *reader) decodeRows(n int) error {
	r.reserve(n)
	for row := range n {
		if err := r.decodeRow(row); err != nil {
			return err
		}
	}
	return nil
}
