// Package read decodes the pages of Parquet row groups into vectors.
package read

import (
	"fmt"
	"io"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/conform"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// column reads a top-level column of a row group, in the file's type.
type column interface {
	// prepare ends the loan of the last vector. It returns how many of the next
	// rows can be read at once, at least one, and about what each takes.
	prepare(rows, maxBytes int) (available, rowBytes int, err error)
	read(n int) (*vector.Vector, error)
	done() bool
}

// Reader reads a range of row groups.
type Reader struct {
	task      *connector.Task
	plan      *Plan
	file      io.ReaderAt
	next, end int

	// Of the open row group.
	account   *memory.Account
	left      int64
	columns   []column
	converter *conform.Converter
	batch     vector.Batch
}

// NewReader returns a reader of the row groups from first up to end that the plan does not skip.
func NewReader(task *connector.Task, plan *Plan, file io.ReaderAt, first, end int) *Reader {
	return &Reader{task: task, plan: plan, file: file, next: first, end: end}
}

// Release frees the reader's pages.
func (r *Reader) Release() {
	r.account.Close()
	r.account, r.columns, r.converter = nil, nil, nil
}

func (r *Reader) open(index int) {
	r.account = r.task.Memory.Child("the Parquet reader")
	group := &r.plan.footer.Groups[index]
	in := &input{file: r.file, dataEnd: r.plan.footer.DataEnd, account: r.account}
	for _, planned := range r.plan.inputs {
		if node := planned.node; node.Type.Kind.IsNested() {
			r.columns = append(r.columns, newNestedColumn(in, node, group))
		} else {
			r.columns = append(r.columns, &flatColumn{chunk: newChunk(in, node, &group.Chunks[node.Index])})
		}
	}
	r.converter = r.plan.conform.NewConverter(r.account)
	r.left, r.batch.Columns = group.Rows, make([]*vector.Vector, len(r.columns))
}

// Next lends a batch until the next call. It returns nil at the end.
func (r *Reader) Next() (*vector.Batch, error) {
	for r.left == 0 {
		for i, c := range r.columns {
			if !c.done() {
				return nil, r.failure(i, errLevels)
			}
		}
		r.Release()
		if r.next == r.end {
			return nil, nil
		}
		if r.next++; !r.plan.Skips(r.next - 1) {
			r.open(r.next - 1)
		}
	}
	n, rowBytes := int(min(r.left, int64(r.task.BatchRows))), 0
	for i, c := range r.columns {
		available, size, err := c.prepare(n, r.task.BatchBytes)
		if err != nil {
			return nil, r.failure(i, err)
		}
		n, rowBytes = available, rowBytes+size
	}
	if n*rowBytes > r.task.BatchBytes {
		n = max(r.task.BatchBytes/rowBytes, 1)
	}
	for i, c := range r.columns {
		v, err := c.read(n)
		if f := r.plan.inputs[i].strict; err == nil && f != nil {
			err = checkNulls(v, *f, nil)
		}
		if err != nil {
			return nil, r.failure(i, err)
		}
		r.batch.Columns[i] = v
	}
	r.batch.Len, r.left = n, r.left-int64(n)
	batch, err := r.converter.Convert(&r.batch)
	if err != nil {
		return nil, fmt.Errorf("row group %d, %w", r.next-1, err)
	}
	return batch, nil
}

func (r *Reader) failure(column int, err error) error {
	return fmt.Errorf("row group %d, column %s: %w", r.next-1, r.plan.inputs[column].node.Name, err)
}
