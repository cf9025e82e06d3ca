package files

import (
	"cmp"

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

// partitioner gathers one subtask's rows, and then appends them to their
// files one partition at a time, however many partitions there are.
type partitioner struct {
	out        *folderOutput
	task       *connector.Task
	compressor compressor
	prefixes   [][]byte // "key=", by partition column
	appenders  []convert.AppendFunc

	buffer    *vector.BatchBuilder
	groups    map[string]*[]int32 // by folder, rows of buffer
	heapBytes int
	reserved  *memory.Reservation

	stored       vector.Batch
	folder, text []byte
}

func (o *folderOutput) NewWriter(task *connector.Task) (_ connector.Writer, err error) {
	w := &partitioner{
		out: o, task: task, buffer: vector.NewBatchBuilder(task.Memory, o.schema.Select(o.stored)),
		groups: map[string]*[]int32{}, reserved: task.Memory.Reserve(),
	}
	for _, field := range o.schema.Select(o.keys) {
		w.prefixes = append(w.prefixes, append(appendEscaped(nil, []byte(field.Name)), '='))
		w.appenders = append(w.appenders, convert.Appender(field.Type))
	}
	w.compressor, err = o.options.Compression.newCompressor(nil)
	return w, err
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
				w.folder = append(w.folder, nullFolder...)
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
	}
	w.heapBytes += 4 * len(rows)
}

func (w *partitioner) flush() error {
	buffered := w.buffer.Batch()
	for folder, rows := range w.groups {
		if err := w.task.Context.Err(); err != nil {
			return err
		}
		p := w.out.part(folder)
		if err := w.out.appendTo(p, w.compressor, false, func() error { return w.encode(p.encoder, buffered, *rows) }); err != nil {
			return err
		}
	}
	clear(w.groups)
	w.buffer.Reset()
	w.heapBytes = 0
	return nil
}

// encode passes rows through a writer that lasts only as long as the call.
func (w *partitioner) encode(encoder connector.Encoder, buffered *vector.Batch, rows []int32) (err error) {
	task := *w.task
	task.Memory = w.task.Memory.Child("partition writer")
	defer task.Memory.Close()
	writer, err := encoder.NewWriter(&task)
	if err != nil {
		return err
	}
	// Writers size their scratch by a batch's physical rows, so they get compact ones.
	compact := vector.NewBatchBuilder(task.Memory, w.out.schema.Select(w.out.stored))
	for len(rows) > 0 && err == nil {
		n, _ := buffered.Fit(rows[:min(len(rows), task.BatchRows)], task.BatchBytes)
		compact.Reset()
		compact.AppendRows(buffered, rows[:n])
		rows, err = rows[n:], writer.Write(compact.Batch())
	}
	return cmp.Or(err, writer.Close())
}

func (w *partitioner) Close() error {
	if w.task.Context.Err() != nil {
		return nil
	}
	return w.flush()
}
