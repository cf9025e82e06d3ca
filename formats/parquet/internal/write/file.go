// Package write encodes vectors as the row groups of a Parquet file.
package write

import (
	"cmp"
	"fmt"
	"io"
	"sync"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/parquet/internal/codec"
	"github.com/millrace/millrace/formats/parquet/internal/meta"
	"github.com/millrace/millrace/vector"
)

const (
	// maxGroupBytes limits a row group's compressed size.
	maxGroupBytes = 128 << 20
	// A page ends at maxPageEntries or at a size that the budget sets, within these bounds.
	maxPageEntries = 32 << 10
	minPageBytes   = 1 << 10
	maxPageBytes   = 256 << 10
	maxDictBytes   = 1 << 20
)

// Options say how a file is written.
type Options struct {
	Codec     codec.Codec
	GroupRows int
}

// File is a connector.Encoder. Its writers build row groups on their own and take turns to append them.
type File struct {
	options Options
	schema  *meta.Schema

	mu     sync.Mutex
	out    io.Writer
	offset int64
	footer meta.FooterBuilder
	err    error
}

// NewFile starts a file on out.
func NewFile(out io.Writer, columns vector.Schema, options Options) (*File, error) {
	schema, err := meta.SchemaFor(columns)
	if err != nil {
		return nil, fmt.Errorf("parquet: %w", err)
	}
	f := &File{options: options, schema: schema, out: out, footer: meta.FooterBuilder{Schema: schema}}
	f.write([]byte(meta.Magic))
	return f, f.err
}

func (f *File) write(data []byte) {
	if f.err == nil {
		_, f.err = f.out.Write(data)
		f.offset += int64(len(data))
	}
}

// Finish implements connector.Encoder.
func (f *File) Finish() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.write(f.footer.Bytes())
	return f.err
}

// appendGroup writes the finished chunks of the leaves.
func (f *File) appendGroup(rows int, leaves []*leafWriter) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	group := meta.RowGroup{Rows: int64(rows), Chunks: make([]meta.Chunk, len(leaves))}
	for i, leaf := range leaves {
		chunk := leaf.chunk
		chunk.Start = f.offset
		leaf.dictPage.each(f.write)
		chunk.DataStart = f.offset
		leaf.dataPages.each(f.write)
		chunk.Stored = f.offset - chunk.Start
		group.Chunks[i] = chunk
	}
	f.err = cmp.Or(f.err, f.footer.Add(group))
	return f.err
}

// NewWriter implements connector.Encoder.
func (f *File) NewWriter(task *connector.Task) (connector.Writer, error) {
	task.Memory.ClaimShare()
	pageBytes := min(max(8*task.BatchBytes/len(f.schema.Leaves), minPageBytes), maxPageBytes)
	// A dictionary's page is encoded in working memory, so the budget limits it too.
	dictBytes := min(max(2*task.BatchBytes, minPageBytes), maxDictBytes)
	w := &writer{file: f, task: task, store: store{account: task.Memory, codec: f.options.Codec, pageBytes: pageBytes, dictBytes: dictBytes}}
	for _, leaf := range f.schema.Leaves {
		w.leaves = append(w.leaves, newLeafWriter(&w.store, leaf))
	}
	for _, node := range f.schema.Columns {
		w.columns = append(w.columns, newShredder(task.Memory, node, w.leaves))
	}
	return w, nil
}

// writer builds one subtask's row groups.
type writer struct {
	file    *File
	task    *connector.Task
	store   store
	columns []*shredder
	leaves  []*leafWriter
	rows    int   // in the open row group
	err     error // a failure leaves the columns uneven, so nothing more is written
}

func (w *writer) Write(batch *vector.Batch) error {
	for rows := batch.Selected(); len(rows) > 0 && w.err == nil; {
		n, _ := batch.Fit(rows[:min(len(rows), w.file.options.GroupRows-w.rows, maxPageEntries)], w.task.BatchBytes)
		w.err = w.add(batch, rows[:n])
		rows = rows[n:]
	}
	return w.err
}

func (w *writer) add(batch *vector.Batch, rows []int32) error {
	for i, column := range w.columns {
		if err := column.write(batch.Columns[i], rows); err != nil {
			return fmt.Errorf("parquet: column %s: %w", column.node.Name, err)
		}
	}
	w.rows += len(rows)
	// However short memory is, a row group gets enough to outweigh its part of the footer.
	short := w.store.size >= 4*w.task.BatchBytes && (w.store.refused || w.task.Memory.Pressed())
	if short || w.rows == w.file.options.GroupRows || w.store.size >= maxGroupBytes {
		return w.flush()
	}
	return nil
}

func (w *writer) flush() error {
	for _, leaf := range w.leaves {
		if err := leaf.finish(); err != nil {
			return fmt.Errorf("parquet: column %s: %w", leaf.leaf.Path[0], err)
		}
	}
	err := w.file.appendGroup(w.rows, w.leaves)
	for _, leaf := range w.leaves {
		leaf.reset()
	}
	w.rows, w.store.size, w.store.refused = 0, 0, false
	return err
}

func (w *writer) Close() error {
	if w.err != nil || w.rows == 0 {
		return w.err
	}
	if err := w.task.Context.Err(); err != nil {
		return err
	}
	return w.flush()
}
