package spill

import (
	"errors"

	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

var errReleased = errors.New("spilled rows were read after their release")

// Run is a finished series of rows.
type Run struct {
	file     *File
	schema   vector.Schema
	blocks   []block
	rows     int64
	bytes    int64
	released bool
}

// block is in memory if kept is not nil, and otherwise on disk.
type block struct {
	kept   []byte
	extent Extent
}

// Rows returns the number of rows.
func (r *Run) Rows() int64 { return r.rows }

// Bytes returns the size of the rows before compression.
func (r *Run) Bytes() int64 { return r.bytes }

// Open returns a reader, which holds one block in the account's working
// memory. A run may have any number of readers, also at once.
func (r *Run) Open(account *memory.Account) *Reader {
	return newReader(account, r.schema, []*Run{r})
}

// Release lets other runs reuse the disk space, after the last read. Releasing twice does nothing.
func (r *Run) Release() {
	for _, b := range r.blocks {
		if b.kept == nil {
			r.file.Release(b.extent)
		}
	}
	r.blocks, r.released = nil, true
}

// Reader is a flow.Cursor over runs. Its batches are flat, have no selection,
// and are within the job's BatchRows and, but for a single row, about its BatchBytes.
type Reader struct {
	account *memory.Account
	runs    []*Run
	next    int // block of runs[0]
	asked   int // its blocks before this one were prefetched
	buffer  []byte
	rest    decoder
	batch   vector.Batch
	err     error
}

func newReader(account *memory.Account, schema vector.Schema, runs []*Run) *Reader {
	return &Reader{account: account, runs: runs, batch: vector.Batch{Columns: newVectors(schema)}}
}

// Next implements flow.Cursor. At the end it closes the reader.
func (r *Reader) Next() (*vector.Batch, error) {
	for len(r.rest) == 0 {
		switch {
		case r.err != nil || len(r.runs) == 0:
			r.Close()
			return nil, r.err
		case r.runs[0].released:
			r.err = errReleased
		case r.next == len(r.runs[0].blocks):
			r.runs, r.next, r.asked = r.runs[1:], 0, 0
		default:
			r.prefetch(r.runs[0])
			r.rest, r.err = r.load(r.runs[0].file, r.runs[0].blocks[r.next])
			r.next++
		}
	}
	r.rest.batch(&r.batch)
	return &r.batch, nil
}

// prefetch keeps the disk ahead of the reader. The system cannot: the blocks of many runs are interleaved.
func (r *Reader) prefetch(run *Run) {
	const blocksAhead = 32
	for ; r.asked < min(r.next+blocksAhead, len(run.blocks)); r.asked++ {
		if b := run.blocks[r.asked]; b.kept == nil {
			run.file.Prefetch(b.extent)
		}
	}
}

func (r *Reader) load(file *File, b block) ([]byte, error) {
	if b.kept != nil {
		return b.kept, nil
	}
	size := b.extent.Size
	if size > cap(r.buffer) || size < cap(r.buffer)/4 {
		r.account.Free(r.buffer)
		r.buffer = r.account.Alloc(size)
	}
	if err := file.Read(b.extent, r.buffer[:size]); err != nil {
		return nil, err
	}
	return r.buffer[:size], nil
}

// Close frees the reader's memory. Closing twice does nothing.
func (r *Reader) Close() {
	r.account.Free(r.buffer)
	r.buffer, r.rest, r.runs = nil, nil, nil
}
