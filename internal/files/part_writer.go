package files

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

const (
	maxOpenParts      = 1024
	openPartBytes     = 2 << 10 // the heap cost of a paused encoder
	finishedPartBytes = 256
	rollSteps         = 16 // a part's size is checked at least this often as it fills
)

// partWriter writes one subtask's parts. However many are open, only the
// active one has a descriptor, the compressor and the format's buffers.
type partWriter struct {
	out         *partOutput
	task        *connector.Task
	compressor  compressor
	partitioner *partitioner // nil without partitions
	reserved    *memory.Reservation
	err         error // a failure may leave half a row in a part, so none is finished after it

	open     map[string]*openPart // by folder
	finished []Part               // and not yet prepared
	sequence int
	oldest   time.Time // when the first row came that is in no finished part; zero if there is none

	active  *openPart
	writer  connector.Writer
	account *memory.Account // the writer's
	piece   vector.Batch
}

type openPart struct {
	folder  string
	upload  PartUpload
	encoder connector.Encoder
	sink    passThrough // what the encoder writes to
	written int64
	held    int64 // the size in memory of the rows given to the writer since the file last grew
	out     *partOutput
}

func (p *openPart) Write(data []byte) (int, error) {
	n, err := p.upload.Write(data)
	p.written, p.held = p.written+int64(n), 0
	return n, p.out.explain(err)
}

func (o *partOutput) NewWriter(task *connector.Task) (_ connector.Writer, err error) {
	w := &partWriter{out: o, task: task, open: map[string]*openPart{}, reserved: task.Memory.Reserve()}
	if w.compressor, err = o.Options.Compression.newCompressor(nil); err != nil {
		return nil, err
	}
	if len(o.keys) > 0 {
		w.partitioner = o.newPartitioner(task, w.writePartition)
	}
	if !o.write.Streaming {
		return struct{ connector.Writer }{w}, nil // not Transactional: a batch job shows nothing until it succeeds
	}
	return w, nil
}

func (w *partWriter) Write(batch *vector.Batch) error {
	if w.err == nil && batch.Rows() > 0 {
		w.err = w.write(batch)
	}
	return w.err
}

func (w *partWriter) write(batch *vector.Batch) error {
	if w.isDue() {
		if err := w.finishAll(); err != nil {
			return err
		}
	}
	if w.oldest.IsZero() {
		w.oldest = time.Now()
	}
	if w.partitioner != nil {
		return w.partitioner.Write(batch)
	}
	return w.writeTo("", batch)
}

func (w *partWriter) isDue() bool {
	return w.out.rollEvery > 0 && !w.oldest.IsZero() && time.Since(w.oldest) >= w.out.rollEvery
}

func (w *partWriter) writePartition(folder string, batches iter.Seq[*vector.Batch]) error {
	for batch := range batches {
		if err := w.writeTo(folder, batch); err != nil {
			return err
		}
	}
	if w.active != nil && len(w.open) > min(maxOpenParts, w.task.BatchBytes/64) {
		return w.finish(w.active)
	}
	return w.pause()
}

func (w *partWriter) writeTo(folder string, batch *vector.Batch) error {
	step := max(w.out.rollSize/rollSteps, 1)
	for rows := batch.Selected(); len(rows) > 0; {
		p, err := w.activate(folder)
		if err != nil {
			return err
		}
		n, size := batch.Fit(rows, int(min(step, 1<<30)))
		if w.piece = *batch; n < batch.Rows() {
			w.piece.Sel = rows[:n]
		}
		rows, p.held = rows[n:], p.held+int64(size)
		err = w.writer.Write(&w.piece)
		if flusher, ok := w.writer.(connector.Flusher); ok && err == nil && p.held >= step {
			err = flusher.Flush(false)
		}
		if err == nil && p.written+p.held >= w.out.rollSize {
			err = w.finish(p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// activate returns a folder's part, ready for rows.
func (w *partWriter) activate(folder string) (p *openPart, err error) {
	if w.active != nil {
		return w.active, nil
	}
	if p = w.open[folder]; p == nil {
		if p, err = w.start(folder); err != nil {
			return nil, err
		}
	}
	if w.attach(p); p.encoder == nil {
		if p.encoder, err = w.out.Format.NewEncoder(&p.sink, w.out.schema.Select(w.out.stored)); err != nil {
			return nil, err
		}
	}
	task := *w.task
	task.Memory = w.task.Memory.Child("part writer")
	writer, err := p.encoder.NewWriter(&task)
	if err != nil {
		task.Memory.Close()
		return nil, err
	}
	w.writer, w.account = writer, task.Memory
	return p, nil
}

func (w *partWriter) start(folder string) (*openPart, error) {
	name := fmt.Sprintf("%s%s-%04d-%08d.%s%s", folder, w.out.prefix, w.task.Subtask, w.sequence, w.out.Format, w.out.Options.Compression.extension())
	upload, err := w.out.store.Start(w.task.Context, w.out.owner, name)
	if err != nil {
		return nil, w.out.explain(err)
	}
	w.sequence++
	w.open[folder] = &openPart{folder: folder, upload: upload, out: w.out}
	w.reserved.Resize(int64(len(w.open)*openPartBytes + len(w.finished)*finishedPartBytes))
	return w.open[folder], nil
}

// attach starts a gzip member or zstd frame in a part.
func (w *partWriter) attach(p *openPart) {
	w.active = p
	w.compressor.Reset(p)
	p.sink.Reset(w.compressor)
}

func (w *partWriter) closeWriter() error {
	writer := w.writer
	if w.writer = nil; writer == nil {
		return nil
	}
	defer w.account.Close()
	// Once the job is cancelled a writer drops its rows, so its part must not count.
	return cmp.Or(writer.Close(), w.task.Context.Err())
}

func (w *partWriter) pause() error {
	p := w.active
	if w.active = nil; p == nil {
		return nil
	}
	return cmp.Or(w.closeWriter(), w.compressor.Close(), w.out.explain(p.upload.Pause()))
}

// finish ends the active part or, if there is none, any.
func (w *partWriter) finish(p *openPart) error {
	if w.active == nil {
		w.attach(p)
	}
	w.active = nil
	if err := w.closeWriter(); err != nil {
		return err
	}
	if err := cmp.Or(p.encoder.Finish(), w.compressor.Close()); err != nil {
		return err
	}
	part, err := p.upload.Finish()
	if err != nil {
		return w.out.explain(err)
	}
	delete(w.open, p.folder)
	w.finished = append(w.finished, part)
	return nil
}

func (w *partWriter) finishAll() error {
	if w.partitioner != nil {
		if err := w.partitioner.flush(); err != nil {
			return err
		}
	}
	for _, p := range w.open {
		if err := w.finish(p); err != nil {
			return err
		}
	}
	w.oldest = time.Time{}
	return nil
}

// Prepare finishes all parts at a checkpoint. Without checkpoints, they may stay open for as long as RollEvery says.
func (w *partWriter) Prepare(end bool) ([]byte, error) {
	if w.err == nil && (end || w.out.write.Checkpointed || w.out.rollEvery == 0 || w.isDue()) {
		w.err = w.finishAll()
	}
	if w.err != nil || len(w.finished) == 0 {
		return nil, w.err
	}
	if err := w.out.store.Persist(w.task.Context, w.finished); err != nil {
		return nil, w.out.explain(err)
	}
	prepared := committable{w.out.store.String(), w.finished}
	w.finished = nil
	return prepared.encode()
}

// Close leaves the rest to Commit or, after a failure or where the next run writes it again, discards it.
func (w *partWriter) Close() (err error) {
	if w.err == nil && w.task.Context.Err() == nil && !w.out.write.Checkpointed {
		if err = w.finishAll(); err == nil {
			w.out.mu.Lock()
			defer w.out.mu.Unlock()
			w.out.closed = append(w.out.closed, w.finished...)
			return nil
		}
	}
	_ = w.closeWriter() // its rows are being thrown away
	for _, p := range w.open {
		err = cmp.Or(err, w.out.explain(p.upload.Abort()))
	}
	return cmp.Or(err, w.out.explain(w.out.store.Discard(context.WithoutCancel(w.task.Context), w.finished)))
}
