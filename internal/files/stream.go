package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
)

// stream is an input that can be read only once. Until a run takes it, it keeps
// what is read, so that formats can look at its start any number of times.
type stream struct {
	name string
	open func() (io.ReadCloser, error)

	taken atomic.Bool

	mu     sync.Mutex
	input  io.ReadCloser
	kept   []byte
	passed bool  // bytes were read and not kept
	err    error // io.EOF at the end
	buffer []byte
}

// borrowed is a reader that its owner closes.
type borrowed struct{ io.Reader }

func (borrowed) Close() error { return nil }

func newStream(name string, r io.Reader) *stream {
	return &stream{name: name, open: func() (io.ReadCloser, error) { return borrowed{r}, nil }}
}

func (s *stream) Name() string { return s.name }

func (s *stream) errUsed() error {
	return fmt.Errorf("%s has already been read, and cannot be read twice; save it to a file first", s.name)
}

func (s *stream) Open(ctx context.Context) (io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.passed {
		return nil, s.errUsed()
	}
	if s.input == nil {
		input, err := s.open()
		if err != nil {
			return nil, err
		}
		s.input = input
	}
	return &streamReader{stream: s, ctx: ctx}, nil
}

type streamReader struct {
	*stream
	ctx    context.Context
	offset int // in kept
	owns   bool
}

func (r *streamReader) Read(p []byte) (n int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.offset < len(r.kept):
		n = copy(p, r.kept[r.offset:])
		r.offset += n
		return n, nil
	case r.passed && !r.owns:
		return 0, r.errUsed()
	case r.err != nil:
		return 0, r.err
	}
	n, r.err = r.readInput(p)
	if r.taken.Load() {
		r.passed, r.owns, r.kept = true, true, nil
	} else {
		r.kept = append(r.kept, p[:n]...)
		r.offset += n
	}
	if r.err != nil {
		if !errors.Is(r.err, io.EOF) {
			r.err = fmt.Errorf("reading %s: %w", r.name, cause(r.err))
		}
		r.err = cmp.Or(r.input.Close(), r.err)
	}
	return n, r.err
}

// readInput ends when the context does. Where the system cannot wait for input,
// a goroutine reads, and stays behind until its read returns.
func (r *streamReader) readInput(p []byte) (int, error) {
	var input io.Reader = r.input
	if b, ok := input.(borrowed); ok {
		input = b.Reader
	}
	_, inMemory := input.(interface{ Len() int })
	ready := inMemory || awaitInput(r.ctx, input)
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	if ready {
		return input.Read(p)
	}
	const bufferBytes = 64 << 10
	if r.buffer == nil {
		r.buffer = make([]byte, bufferBytes)
	}
	var (
		buffer = r.buffer[:min(len(p), bufferBytes)]
		done   = make(chan struct{})
		n      int
		err    error
	)
	go func() {
		defer close(done)
		defer func() {
			if problem := recover(); problem != nil {
				err = fmt.Errorf("the reader panicked: %v", problem)
			}
		}()
		n, err = input.Read(buffer)
	}()
	select {
	case <-done:
		return copy(p, buffer[:n]), err
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	}
}

func (r *streamReader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.taken.Load() || r.err != nil {
		return nil
	}
	r.passed, r.err = true, r.errUsed()
	return r.input.Close()
}
