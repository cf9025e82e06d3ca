// Package endpoint runs connectors: sources at the heads of chains, and sinks at their tails.
//
// The entry points take internal types: they serve the engine, and are not for outside use.
package endpoint

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/objects"
	"github.com/millrace/millrace/memory"
)

// NewSource returns the maker of a source's subtasks, which share out its splits
// on demand. They start to read when all the gates have closed.
func NewSource(source connector.Source, scan connector.Scan, gates []<-chan struct{}) func() flow.Input {
	queue := &splitQueue{source: source, scan: scan}
	return func() flow.Input { return &sourceInput{queue: queue, gates: gates} }
}

// newTask also puts Report in the task's context, for the files of formats.
func newTask(ctx *flow.Context, account *memory.Account) *connector.Task {
	task := ctx.Task(account)
	task.Context = objects.WithReport(task.Context, task.Report)
	return task
}

type splitQueue struct {
	source connector.Source
	scan   connector.Scan
	once   sync.Once
	splits []connector.Split
	err    error
	taken  atomic.Int64
}

type sourceInput struct {
	queue   *splitQueue
	gates   []<-chan struct{}
	ctx     *flow.Context
	reader  connector.Reader
	account *memory.Account // the reader's
}

func (s *sourceInput) Open(ctx *flow.Context) error {
	s.ctx = ctx
	q := s.queue
	q.once.Do(func() {
		q.err = flow.Guard(func() (err error) {
			q.splits, err = q.source.Splits(ctx, q.scan)
			return err
		})
	})
	return q.err
}

func (s *sourceInput) Next() (flow.Message, error) {
	for ; len(s.gates) > 0; s.gates = s.gates[1:] {
		if err := s.ctx.Wait(s.gates[0]); err != nil {
			return flow.Message{}, err
		}
	}
	for s.ctx.Err() == nil {
		if s.reader == nil {
			next := int(s.queue.taken.Add(1)) - 1
			if next >= len(s.queue.splits) {
				return flow.Message{Kind: flow.EndOfInput}, nil
			}
			s.account = s.ctx.Memory.Child(s.ctx.Name)
			reader, err := s.queue.splits[next].Open(newTask(s.ctx, s.account))
			if err != nil {
				return flow.Message{}, err
			}
			s.reader = reader
		}
		batch, err := s.reader.Read()
		if err == nil && batch == nil {
			err = errors.New("the reader returned neither a batch nor an error; return io.EOF at the end")
		}
		if err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure, such as a truncated file
			return flow.Message{Batch: batch}, err
		}
		if err := s.Close(); err != nil {
			return flow.Message{}, err
		}
	}
	return flow.Message{}, s.ctx.Err()
}

// Close ends the current split.
func (s *sourceInput) Close() error {
	defer s.account.Close()
	s.ctx.Metrics.NotePeak(s.account.Peak())
	reader := s.reader
	if s.reader = nil; reader == nil {
		return nil
	}
	return reader.Close()
}
