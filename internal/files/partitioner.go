package files

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

const (
	maxBufferedBytes = 64 << 20
	bufferShare      = 16 // all subtasks' buffers take about this part of the budget
	groupBytes       = 96 // the heap cost of a group, beside its name and rows
)

// partitioning divides a schema's columns between folders and files.
type partitioning struct {
	schema vector.Schema
	keys   []int  // the partition columns
	stored []int  // the others
	null   string // what stands for NULL in a folder's name
}

func newPartitioning(schema vector.Schema, keys []string) (partitioning, error) {
	p := partitioning{schema: schema, null: nullFolder}
	for _, name := range keys {
		column, err := schema.Find(name)
		switch {
		case err != nil:
			return p, fmt.Errorf("PartitionBy: %w", err)
		case slices.Contains(p.keys, column):
			return p, fmt.Errorf("PartitionBy: column %s is listed twice", name)
		case schema[column].Type.Kind.IsNested():
			return p, fmt.Errorf("PartitionBy: column %s has the nested type %s", name, schema[column].Type)
		}
		p.keys = append(p.keys, column)
	}
	for column := range schema {
		if !slices.Contains(p.keys, column) {
			p.stored = append(p.stored, column)
		}
	}
	if len(keys) > 0 && len(p.stored) == 0 {
		return p, errors.New("PartitionBy: it leaves no column for the files")
	}
	return p, nil
}

// partitioner gathers one subtask's rows, and then emits them one partition at a time, however many partitions there are.
type partitioner struct {
	out       partitioning
	task      *connector.Task
	emit      func(folder string, batches iter.Seq[*vector.Batch]) error
	prefixes  [][]byte // "key=", by partition column
	appenders []convert.AppendFunc

	buffer    *vector.BatchBuilder
	kinds     []vector.RowKind    // of the rows of buffer
	groups    map[string]*[]int32 // by folder, rows of buffer
	heapBytes int
	reserved  *memory.Reservation

	stored       vector.Batch
	folder, text []byte
}

func (p partitioning) newPartitioner(task *connector.Task, emit func(folder string, batches iter.Seq[*vector.Batch]) error) *partitioner {
	w := &partitioner{
		out: p, task: task, emit: emit, buffer: vector.NewBatchBuilder(task.Memory, p.schema.Select(p.stored)),
		groups: map[string]*[]int32{}, reserved: task.Memory.Reserve(),
	}
	for _, field := range p.schema.Select(p.keys) {
		w.prefixes = append(w.prefixes, append(appendEscaped(nil, []byte(field.Name)), '='))
		w.appenders = append(w.appenders, convert.Appender(field.Type))
	}
	return w
}

func (w *partitioner) Write(batch *vector.Batch) error {
	w.stored = vector.Batch{Columns: w.stored.Columns[:0], Len: batch.Len}
	for _, column := range w.out.stored {
		w.stored.Columns = append(w.stored.Columns, batch.Columns[column])
	}
	for rows := batch.Selected(); len(rows) > 0; {
		n, _ := w.stored.Fit(rows, w.task.BatchBytes)
		w.group(batch, rows[:n])
		w.buffer.AppendRows(&w.stored, rows[:n])
		w.reserved.Resize(int64(w.heapBytes))
		if rows = rows[n:]; w.full() {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *partitioner) full() bool {
	size := w.buffer.Size() + w.heapBytes
	return size >= maxBufferedBytes || w.task.Memory.Pressed() || w.task.Memory.Require(bufferShare*w.task.Parallelism*size) != nil
}

// group notes the folders of rows that are about to be buffered.
func (w *partitioner) group(batch *vector.Batch, rows []int32) {
	first := w.buffer.Len()
	for i, row := range rows {
		w.folder = w.folder[:0]
		for k, column := range w.out.keys {
			w.folder = append(w.folder, w.prefixes[k]...)
			if v := batch.Columns[column]; v.IsNull(int(row)) {
				w.folder = append(w.folder, w.out.null...)
			} else {
				w.text = w.appenders[k](w.text[:0], v, int(row))
				w.folder = appendEscaped(w.folder, w.text)
			}
			w.folder = append(w.folder, '/')
		}
		group := w.groups[string(w.folder)]
		if group == nil {
			group = new([]int32)
			w.groups[string(w.folder)] = group
			w.heapBytes += len(w.folder) + groupBytes
		}
		*group = append(*group, int32(first+i))
		if w.kinds = append(w.kinds, vector.Insert); batch.Kinds != nil {
			w.kinds[first+i] = batch.Kinds[row]
		}
	}
	w.heapBytes += 5 * len(rows)
}

func (w *partitioner) flush() error {
	account := w.task.Memory.Child("partition rows")
	defer account.Close()
	compact := vector.NewBatchBuilder(account, w.out.schema.Select(w.out.stored))
	for folder, rows := range w.groups {
		if err := w.task.Context.Err(); err != nil {
			return err
		}
		if err := w.emit(folder, w.batches(compact, *rows)); err != nil {
			return err
		}
	}
	clear(w.groups)
	w.buffer.Reset()
	w.kinds, w.heapBytes = w.kinds[:0], 0
	return nil
}

// batches copies rows of the buffer, because writers size their scratch by a batch's physical rows.
func (w *partitioner) batches(compact *vector.BatchBuilder, rows []int32) iter.Seq[*vector.Batch] {
	return func(yield func(*vector.Batch) bool) {
		var kinds []vector.RowKind
		for buffered := w.buffer.Batch(); len(rows) > 0; {
			n, _ := buffered.Fit(rows[:min(len(rows), w.task.BatchRows)], w.task.BatchBytes)
			compact.Reset()
			compact.AppendRows(buffered, rows[:n])
			batch := *compact.Batch()
			kinds = kinds[:0]
			for _, row := range rows[:n] {
				kinds = append(kinds, w.kinds[row])
			}
			if slices.Max(kinds) != vector.Insert {
				batch.Kinds = kinds
			}
			if rows = rows[n:]; !yield(&batch) {
				return
			}
		}
	}
}

func (w *partitioner) Close() error {
	if w.task.Context.Err() != nil {
		return nil
	}
	return w.flush()
}
