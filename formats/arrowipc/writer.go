package arrowipc

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/internal/block"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

const endMarker = "\xff\xff\xff\xff\x00\x00\x00\x00"

type encoder struct {
	format   *format
	schema   vector.Schema
	metadata []byte // of the schema's message
	out      *block.Output

	mu      sync.Mutex
	batches []extent
}

func (f *format) NewEncoder(w io.Writer, schema vector.Schema) (connector.Encoder, error) {
	if _, known := compressions[f.codec]; !known {
		return nil, fmt.Errorf("the Arrow codec %q cannot be written; use Uncompressed, LZ4 or Zstd", f.codec)
	}
	var header bytes.Buffer
	if !f.stream {
		header.WriteString(fileStart)
	}
	start := header.Len() + len(endMarker) // a message's prefix is as long
	payload := ipc.GetSchemaPayload(schema.Arrow(false), arrowmemory.NewGoAllocator())
	defer payload.Release()
	if _, err := payload.WritePayload(&header); err != nil {
		return nil, err
	}
	return &encoder{format: f, schema: schema, metadata: header.Bytes()[start:], out: block.NewOutput(w, header.Bytes())}, nil
}

func (e *encoder) Finish() error {
	var footer []byte
	if !e.format.stream {
		footer = e.footer()
		footer = append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...)
	}
	_, err := e.out.Append([]byte(endMarker), footer)
	return err
}

// footer lays out the Footer table by hand. Offsets in a flatbuffer are
// relative and point forward, so the schema's message can follow as it is.
func (e *encoder) footer() []byte {
	const root, schemaField, dictionariesField, batchesField, dictionaries, batches = 16, 20, 24, 28, 36, 44
	const versionField, vtable = 32, 4
	schema := batches + 4 + extentBytes*len(e.batches) + (&flatbuffer{data: e.metadata}).root().child(2).at
	order := binary.LittleEndian
	out := order.AppendUint32(nil, root)
	for _, n := range []uint16{root - vtable, dictionaries - root, versionField - root, schemaField - root, dictionariesField - root, batchesField - root} {
		out = order.AppendUint16(out, n)
	}
	for _, n := range []int{root - vtable, schema - schemaField, dictionaries - dictionariesField, batches - batchesField, version5, 0, 0, len(e.batches)} {
		out = order.AppendUint32(out, uint32(n))
	}
	slices.SortFunc(e.batches, byOffset)
	for _, b := range e.batches {
		out = order.AppendUint64(order.AppendUint64(order.AppendUint64(out, uint64(b.offset)), uint64(b.metadata)), uint64(b.body))
	}
	return append(out, e.metadata...)
}

// writer gathers rows into record batches.
type writer struct {
	*encoder
	task     *connector.Task
	rows     *vector.BatchBuilder
	exporter *vector.Exporter
	message  bytes.Buffer
	reserved *memory.Reservation
}

func (e *encoder) NewWriter(task *connector.Task) (connector.Writer, error) {
	return &writer{
		encoder: e, task: task, reserved: task.Memory.Reserve(),
		rows: vector.NewBatchBuilder(task.Memory, e.schema), exporter: vector.NewExporter(task.Memory, e.schema),
	}, nil
}

func (w *writer) Write(b *vector.Batch) error {
	const batchesPerRecord, maxRows = 4, 1 << 17
	for rows := b.Selected(); len(rows) > 0; {
		n, _ := b.Fit(rows, w.task.BatchBytes)
		w.rows.AppendRows(b, rows[:n])
		if rows = rows[n:]; w.rows.Size() >= batchesPerRecord*w.task.BatchBytes || w.rows.Len() >= maxRows {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *writer) Flush(bool) error {
	if w.rows.Len() == 0 {
		return nil
	}
	return w.flush()
}

func (w *writer) flush() error {
	defer w.rows.Reset()
	w.reserved.Resize(int64(w.rows.Size() + max(w.rows.Size(), w.message.Cap())))
	record, err := w.exporter.Copy(w.rows.Batch())
	if err != nil {
		return err
	}
	payload, err := ipc.GetRecordBatchPayload(record, compressions[w.format.codec]...)
	if err != nil {
		return err
	}
	defer payload.Release()
	w.message.Reset()
	metadata, err := payload.WritePayload(&w.message)
	if err != nil {
		return err
	}
	offset, err := w.out.Append(w.message.Bytes())
	if !w.format.stream {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.batches = append(w.batches, extent{offset, int64(metadata), int64(w.message.Len() - metadata)})
	}
	return err
}

func (w *writer) Close() error {
	defer w.reserved.Resize(0)
	if w.task.Context.Err() != nil || w.rows.Len() == 0 {
		return nil
	}
	return w.flush()
}
