package textio

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"unsafe"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Slack is how many bytes of arbitrary contents follow a chunk within its
// capacity, so that parsers can load whole words and vectors.
const Slack = 64

const (
	minChunkBytes = 1 << 10
	maxChunkBytes = 128 << 10             // stays in the second-level cache with what is decoded from it
	maxRecord     = math.MaxInt32 - 1<<20 // positions are int32
	shownBytes    = 256
)

// Chunks gives one split's text in runs of whole records.
type Chunks struct {
	task    *connector.Task
	name    string
	options *Options
	source  chunkSource
	size    int    // of one read
	buffer  []byte // the chunk, and then the start of the next record
	length  int    // of the chunk

	start, reached position // of the chunk, and of the end of the last batch

	// Rejected records wait for settle if holds is set, so that decoding ahead reports nothing.
	holds      bool
	rejected   int
	letters    []*connector.BadRecord
	deadLetter func(*connector.BadRecord) error

	// The last answer of Line, from which the next one counts on.
	cursor int
	line   int64
}

type chunkSource interface {
	// next puts the next chunk at the start of c.buffer and returns its length.
	next(c *Chunks) (int, error)
	// firstLine returns the line number at the start of the buffer, or 0 if it cannot be read.
	firstLine() int64
	io.Closer
}

func newChunks(task *connector.Task, name string, options *Options, source chunkSource) *Chunks {
	size := cmp.Or(options.ChunkBytes, min(max(task.BatchBytes, minChunkBytes), maxChunkBytes)-Slack-1)
	return &Chunks{task: task, name: name, options: options, source: source, size: size}
}

// Next lends the next chunk until the next call, or returns io.EOF. After another
// error it may be called again, and the last chunk must not be touched. A chunk is
// about one read long, plus at most one long record at its start. The file's
// last chunk is given a final newline if it has none. The caller may change the bytes.
func (c *Chunks) Next() (chunk []byte, err error) {
	if err := c.task.Context.Err(); err != nil {
		return nil, err
	}
	c.cursor, c.line = 0, 0
	if c.length, err = c.source.next(c); err != nil {
		return nil, err
	}
	return c.buffer[:c.length], nil
}

// Name returns the name of the file.
func (c *Chunks) Name() string { return c.name }

// Line returns the line number, from 1, of an offset in the current chunk. The
// first call may have to count the file's earlier lines.
func (c *Chunks) Line(offset int) int64 {
	if c.line == 0 {
		if c.line = c.source.firstLine(); c.line == 0 {
			return 0
		}
	}
	if offset >= c.cursor {
		c.line += countLines(c.buffer[c.cursor:offset], c.options.Newline)
	} else {
		c.line -= countLines(c.buffer[offset:c.cursor], c.options.Newline)
	}
	c.cursor = offset
	return c.line
}

// Close releases the file and the buffer.
func (c *Chunks) Close() error {
	c.task.Memory.Free(c.buffer)
	c.buffer = nil
	return c.source.Close()
}

func countLines(text []byte, newline byte) int64 { return int64(bytes.Count(text, []byte{newline})) }

// restart empties the buffer but for carried, which may be a part of it, and
// gives back what a long record needed.
func (c *Chunks) restart(carried []byte) {
	old := c.buffer
	if need := len(carried) + c.size + Slack + 1; cap(old) > 8*need || cap(old) < len(carried)+Slack+1 {
		c.buffer = c.task.Memory.Alloc(need)
		defer c.task.Memory.Free(old)
	}
	c.buffer = append(c.buffer[:0], carried...)
}

// readRecords extends the buffer from r until it holds a whole record, and
// returns the length of the whole records, which is 0 only when r has ended.
func (c *Chunks) readRecords(r io.Reader) (length int, ended bool, err error) {
	read := fill
	if c.options.live {
		read = readSome
	}
	for seen := 0; ; seen = len(c.buffer) {
		have := len(c.buffer)
		want := c.size
		if have < c.size/2 {
			want -= have
		}
		if err := c.reserve(have + want); err != nil {
			return 0, false, err
		}
		n, ended, err := read(r, c.buffer[have:have+want])
		if err != nil {
			return 0, false, err
		}
		c.buffer = c.buffer[:have+n]
		if ended {
			if n := len(c.buffer); n > 0 && c.buffer[n-1] != c.options.Newline {
				c.buffer = append(c.buffer, c.options.Newline)
			}
			return len(c.buffer), true, nil
		}
		if length = c.cut(seen); length > 0 {
			return length, false, nil
		}
		if limit := min(cmp.Or(c.options.MaxRecordBytes, maxRecord), maxRecord); len(c.buffer) > limit {
			return 0, false, c.refuse(fmt.Errorf("the record is longer than the limit of %s; %s",
				memory.FormatSize(int64(limit)), cmp.Or(c.options.Remedy, "check that the file has this format")))
		}
		if err := c.task.Context.Err(); err != nil {
			return 0, false, err
		}
	}
}

func (c *Chunks) cut(seen int) int {
	if c.options.Cut != nil {
		return c.options.Cut(c.buffer, seen)
	}
	return AfterLast(c.buffer, seen, c.options.Newline)
}

// AfterLast returns the offset that follows the last newline in data[from:], or 0.
func AfterLast(data []byte, from int, newline byte) int {
	// Only the forward search is vectorized, and a long line has no newline.
	if bytes.IndexByte(data[from:], newline) < 0 {
		return 0
	}
	return bytes.LastIndexByte(data, newline) + 1
}

// reserve makes room for n bytes, a final newline and the slack.
func (c *Chunks) reserve(n int) error {
	have := cap(c.buffer)
	if n += 1 + Slack; n <= have {
		return nil
	}
	n = max(n, have+have/4)
	if err := c.task.Memory.Require(n - have); err != nil {
		return c.refuse(fmt.Errorf("the record is longer than %s: %w", memory.FormatSize(int64(len(c.buffer))), err))
	}
	c.buffer = c.task.Memory.Grow(c.buffer, n)[:len(c.buffer)]
	return nil
}

// refuse returns the error for the record that starts the buffer.
func (c *Chunks) refuse(err error) error {
	return &connector.BadRecord{File: c.name, Line: c.Line(0), Text: string(c.buffer[:min(len(c.buffer), shownBytes)]), Err: err}
}

// Resize returns scratch, which is nil or an earlier result, with length n and arbitrary contents.
func Resize[T vector.Element](account *memory.Account, scratch []T, n int) []T {
	if n <= cap(scratch) {
		return scratch[:n]
	}
	account.Free(vector.Cast[byte](scratch[:cap(scratch)]))
	page := account.Alloc(n * int(unsafe.Sizeof(*new(T))))
	return vector.Cast[T](page[:cap(page)])[:n]
}
