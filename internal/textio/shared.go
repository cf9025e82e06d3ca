package textio

import (
	"cmp"
	"context"
	"io"
	"sync/atomic"

	"github.com/millrace/millrace/connector"
)

// sharedText is a file that is read once, in order, by splits that take turns.
type sharedText struct {
	file    connector.File
	options *Options
	open    atomic.Int32  // splits
	turn    chan struct{} // holds a token while a split uses the fields below

	text    io.ReadCloser
	carried []byte   // the start of a record that the last read cut off
	lines   int64    // before carried
	at      position // of carried
	err     error    // io.EOF at the end

	passedLines func() (int64, error) // those that a seek left out of lines; may be nil
}

func newSharedText(file connector.File, options *Options) *sharedText {
	return &sharedText{file: file, options: options, turn: make(chan struct{}, 1)}
}

type sharedSplit struct {
	text      *sharedText
	joins     bool
	newReader NewReader
}

// Joins reports that the split only helps with a file that an earlier one
// starts, so that a source of many files does best to hand it out last.
func (s *sharedSplit) Joins() bool { return s.joins }

func (s *sharedSplit) Open(task *connector.Task) (connector.Reader, error) {
	s.text.open.Add(1)
	return s.newReader(task, newChunks(task, s.text.file.Name(), s.text.options, &sharedSource{sharedText: s.text})), nil
}

type sharedSource struct {
	*sharedText
	line int64
}

func (s *sharedSource) firstLine() int64 {
	if s.passedLines == nil {
		return s.line
	}
	passed, err := s.passedLines()
	if err != nil {
		return 0
	}
	return passed + s.line
}

func (s *sharedSource) next(c *Chunks) (int, error) {
	if err := s.takeTurn(c); err != nil {
		return 0, err
	}
	defer func() { <-s.turn }()
	return s.cut(c)
}

// cut is next for the holder of the turn.
func (s *sharedSource) cut(c *Chunks) (int, error) {
	if s.err == nil && s.text == nil {
		s.err = s.start(c.task.Context)
	}
	if s.err != nil {
		return 0, s.err
	}
	s.line = s.lines + 1
	c.restart(s.carried)
	length, ended, err := c.readRecords(s.text)
	if s.err = err; ended {
		s.err = io.EOF
		if random, ok := s.file.(connector.RandomFile); ok && hasShrunk(c.task.Context, random) {
			length, s.err = 0, errShorter(random)
		}
	}
	if length == 0 {
		return 0, s.err
	}
	c.start, s.at = s.at, position{offset: s.at.offset + int64(length)}
	s.carried = append(s.carried[:0], c.buffer[length:]...)
	s.lines += countLines(c.buffer[:length], s.options.Newline)
	return length, nil
}

// takeTurn spins briefly before it parks: a turn is usually over sooner than a thread wakes.
func (s *sharedSource) takeTurn(c *Chunks) error {
	const spins = 8000
	for range spins {
		select {
		case s.turn <- struct{}{}:
			return nil
		default:
		}
	}
	select {
	case s.turn <- struct{}{}:
		return nil
	case <-c.task.Context.Done():
		return c.task.Context.Err()
	}
}

// Close closes the file with the last open split. If that is before its end, the rest is not wanted.
func (s *sharedSource) Close() error {
	if s.open.Add(-1) > 0 {
		return nil
	}
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	text := s.text
	if text == nil || s.open.Load() > 0 {
		return nil
	}
	s.text, s.carried, s.err = nil, nil, cmp.Or(s.err, io.EOF)
	return text.Close()
}

// Sequential reads a whole file outside any job, on the Go heap, as inference does.
func Sequential(ctx context.Context, file connector.File, options Options) *Chunks {
	options.Newline = cmp.Or(options.Newline, '\n')
	text := newSharedText(file, &options)
	text.open.Add(1)
	task := &connector.Task{Context: ctx, BatchBytes: maxChunkBytes / 4}
	return newChunks(task, file.Name(), &options, &sharedSource{sharedText: text})
}
