package spill

import (
	"errors"
	"fmt"
	"sync"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// batchesPerBlock bounds what the unfilled end of a kept block wastes.
const batchesPerBlock = 4

// Store is a partitioned data set that is written once and read any number of
// times. It keeps in elastic memory what fits, and spills the rest.
type Store struct {
	name    string
	schema  vector.Schema
	account *memory.Account
	ready   chan struct{}

	mu       sync.Mutex
	files    []*File // by partition, from when its writer opens
	runs     []*Run  // by partition, from when its writer ends
	finished int
}

// NewStore returns an empty store, which must be closed. The name appears in errors.
func NewStore(job *flow.Job, name string, schema vector.Schema, partitions int) *Store {
	s := &Store{
		name: name, schema: schema, account: job.Budget.NewAccount(name, memory.AnyNode),
		ready: make(chan struct{}), files: make([]*File, partitions), runs: make([]*Run, partitions),
	}
	s.account.ClaimShare()
	if partitions == 0 {
		close(s.ready)
	}
	return s
}

// Writer returns a new operator that fills the partition of its subtask, and passes nothing on.
func (s *Store) Writer() flow.Operator { return &storeWriter{store: s} }

// Omit leaves a partition empty, for a subtask that another process runs. No writer has opened.
func (s *Store) Omit(partition int) {
	s.runs[partition] = &Run{schema: s.schema}
	if s.finished++; s.finished == len(s.runs) {
		close(s.ready)
	}
}

// Ready is closed once every partition is written.
func (s *Store) Ready() <-chan struct{} { return s.ready }

// Rows returns the number of rows in the partitions that are written.
func (s *Store) Rows() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	var rows int64
	for _, run := range s.runs {
		if run != nil {
			rows += run.rows
		}
	}
	return rows
}

// Open returns a reader of the listed partitions, or of all if none is listed,
// one after another. They must be written. Only spilled blocks take the account's memory.
func (s *Store) Open(account *memory.Account, partitions ...int) *Reader {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := newReader(account, s.schema, nil)
	if len(partitions) == 0 {
		r.runs = append(r.runs, s.runs...)
	}
	for _, p := range partitions {
		r.runs = append(r.runs, s.runs[p])
	}
	for _, run := range r.runs {
		if run == nil {
			r.err = fmt.Errorf("%s was read before it was complete", s.name)
		}
	}
	return r
}

// Close frees the memory and the files, complete or not, once no writer or
// reader is running. Closing twice does nothing.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	for p, file := range s.files {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
		if run := s.runs[p]; run != nil {
			run.blocks, run.released = nil, true
		}
	}
	s.account.Close()
	return err
}

type storeWriter struct {
	flow.Bounded
	store     *Store
	ctx       *flow.Context
	partition int
	writer    *Writer
}

func (w *storeWriter) Open(ctx *flow.Context, _ flow.Output) error {
	s := w.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if w.partition = ctx.Subtask; w.partition >= len(s.files) || s.files[w.partition] != nil {
		return fmt.Errorf("%s has no free partition for subtask %d", s.name, ctx.Subtask)
	}
	w.ctx, s.files[w.partition] = ctx, NewFile(ctx)
	w.writer = NewWriter(s.files[w.partition], ctx.Memory, s.schema, batchesPerBlock*ctx.BatchBytes)
	w.writer.keeper = s.account
	return nil
}

func (w *storeWriter) Push(batch *vector.Batch) error {
	return w.writer.Append(batch, batch.Selected())
}

func (w *storeWriter) Flush(reason flow.FlushReason) error {
	if reason != flow.End {
		return nil
	}
	run, err := w.writer.Finish()
	if err != nil {
		return err
	}
	s := w.store
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runs[w.partition] = run
	w.ctx.NoteSharedMemory(s.account)
	if s.finished++; s.finished == len(s.runs) {
		close(s.ready)
	}
	return nil
}
