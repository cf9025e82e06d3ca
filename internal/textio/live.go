package textio

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"

	"golang.org/x/text/encoding"

	"github.com/millrace/millrace/connector"
)

// Live is a file whose reads wait for text that is yet to be written. Each record is passed on as soon as it is whole.
type Live struct {
	connector.File
	// From, if set, reads from an offset.
	From func(ctx context.Context, offset int64) io.Reader
}

// ReadStart reads until it has n bytes or a line feed, or r ends, so that a short first line does not wait for the next.
func ReadStart(r io.Reader, n int) ([]byte, error) {
	start := make([]byte, 0, 4<<10)
	for len(start) < n && bytes.IndexByte(start, '\n') < 0 {
		more, err := r.Read(start[len(start):cap(start)])
		if start = start[:len(start)+more]; errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	return start, nil
}

// Glance returns what a format may look at to learn a file's layout, and whether that is all. For a
// [Live] file it waits for a line of text past the first seen bytes, and returns the lines so far and their length.
func Glance(ctx context.Context, file connector.File, fallback encoding.Encoding, seen int) (start connector.File, length int, all bool, err error) {
	const step, most = 4 << 10, 16 << 20
	if _, live := file.(Live); !live {
		return file, 0, true, nil
	}
	text, err := Open(ctx, file, fallback)
	if err != nil {
		return nil, 0, false, err
	}
	defer func() { err = cmp.Or(err, text.Close()) }()
	var lines []byte
	for piece := make([]byte, step); len(lines) < most; {
		n, err := text.Read(piece)
		if lines = append(lines, piece[:n]...); errors.Is(err, io.EOF) {
			return glanced{file.Name(), lines}, len(lines), true, nil
		} else if err != nil {
			return nil, 0, false, err
		}
		if end := AfterLast(lines, len(lines)-n, '\n'); end > seen && len(bytes.TrimSpace(lines[seen:end])) > 0 {
			return glanced{file.Name(), lines[:end]}, end, false, nil
		}
	}
	return file, 0, true, nil
}

type glanced struct {
	name string
	text []byte
}

func (g glanced) Name() string { return g.name }

// Open puts UTF-8's mark first, since the text has been converted already.
func (g glanced) Open(context.Context) (io.ReadCloser, error) {
	return io.NopCloser(io.MultiReader(bytes.NewReader([]byte(marks[0].bytes)), bytes.NewReader(g.text))), nil
}

// readSome is fill for a live file: it returns after one read.
func readSome(r io.Reader, buffer []byte) (n int, ended bool, err error) {
	if n, err = r.Read(buffer); errors.Is(err, io.EOF) {
		return n, true, nil
	}
	return n, false, err
}
