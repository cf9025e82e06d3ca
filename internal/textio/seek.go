package textio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/millrace/millrace/connector"
)

// start opens the text at s.at, or at the first record.
func (s *sharedText) start(ctx context.Context) (err error) {
	resumed := s.at.offset > 0
	if !resumed {
		s.at.offset = s.options.Skip
	}
	if s.text, err = s.seek(ctx, resumed); s.text != nil || err != nil {
		return err
	}
	if s.text, err = Open(ctx, s.file, s.options.Encoding); err != nil {
		return err
	}
	s.lines, err = skipText(ctx, s.text, s.at.offset, s.options.Newline)
	return err
}

// skipText returns the number of lines in the next n bytes. Those may count a final newline that the file lacks.
func skipText(ctx context.Context, text io.Reader, n int64, newline byte) (lines int64, err error) {
	const step = 1 << 20
	counter := lineCounter{newline: newline}
	for ; n > 0; n -= step {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		if _, err := io.Copy(&counter, io.LimitReader(text, min(n, step))); err != nil {
			return 0, err
		}
	}
	return counter.lines, nil
}

// seek returns nil if the text can only be read from its start. The lines that it passes are counted only for an error.
func (s *sharedText) seek(ctx context.Context, resumed bool) (io.ReadCloser, error) {
	random, isRandom := s.file.(connector.RandomFile)
	live, _ := s.file.(Live)
	if !resumed || s.options.Encoding != nil || !isRandom && live.From == nil {
		return nil, nil
	}
	mark, err := readMark(ctx, s.file)
	if err != nil || mark.encoding != nil {
		return nil, err
	}
	passed := s.at.offset
	s.passedLines = sync.OnceValues(func() (int64, error) {
		text, err := Open(ctx, s.file, nil)
		if err != nil {
			return 0, err
		}
		defer func() { _ = text.Close() }() // only a line number is at stake
		return skipText(ctx, text, passed, s.options.Newline)
	})
	offset := passed + int64(len(mark.bytes))
	if !isRandom {
		return io.NopCloser(live.From(ctx, offset)), nil
	}
	at, err := random.OpenAt(ctx)
	if err != nil {
		return nil, err
	}
	return &section{ReaderAtCloser: at, file: random, read: offset}, nil
}

// section reads a file from an offset, up to the size that it had when it was split.
type section struct {
	connector.ReaderAtCloser
	file connector.RandomFile
	read int64 // where reading goes on
}

func (s *section) Read(p []byte) (int, error) {
	left := s.file.Size() - s.read
	if left <= 0 {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), left)]
	n, err := s.ReadAt(p, s.read)
	s.read += int64(n)
	switch {
	case n == len(p):
		return n, nil
	case errors.Is(err, io.EOF):
		return n, errShorter(s.file)
	}
	return n, err
}

func errShorter(file connector.File) error {
	return fmt.Errorf("%s became shorter while it was being read", file.Name())
}

// hasShrunk reports that a file no longer has its last byte.
func hasShrunk(ctx context.Context, file connector.RandomFile) bool {
	at, err := file.OpenAt(ctx)
	if err != nil {
		return false // a file that was removed has been read whole through its descriptor
	}
	defer func() { _ = at.Close() }()
	n, _ := at.ReadAt(make([]byte, 1), file.Size()-1)
	return n == 0 && file.Size() > 0
}
