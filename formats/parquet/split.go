package parquet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/parquet/internal/meta"
	"github.com/millrace/millrace/formats/parquet/internal/read"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// split is one row group of a plan or all those of a stream, which has no plan until it opens.
type split struct {
	file   connector.File
	plan   *read.Plan
	group  int
	schema vector.Schema
	scan   connector.Scan
}

func (s *split) Open(task *connector.Task) (connector.Reader, error) {
	r := &reader{file: s.file, Reader: read.NewReader(task, s.plan, nil, 0, 0)}
	if s.plan != nil && s.plan.Skips(s.group) {
		return r, nil
	}
	in, size, err := openAt(task.Context, s.file, math.MaxInt64)
	if err != nil {
		return nil, inFile(s.file, err)
	}
	r.in = in
	if s.plan != nil {
		r.Reader = read.NewReader(task, s.plan, in, s.group, s.group+1)
		return r, nil
	}
	var plan *read.Plan
	footer, err := meta.ReadFooter(in, size)
	if err == nil {
		plan, err = read.NewPlan(footer, s.schema, s.scan)
	}
	if err != nil {
		return nil, inFile(s.file, errors.Join(err, in.Close()))
	}
	r.Reader = read.NewReader(task, plan, in, 0, len(footer.Groups))
	return r, nil
}

// reader names its file in errors, and closes it.
type reader struct {
	*read.Reader
	file connector.File
	in   io.Closer
}

func (r *reader) Read() (*vector.Batch, error) {
	batch, err := r.Next()
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s, %w", r.file.Name(), err)
	case batch == nil:
		return nil, io.EOF
	}
	return batch, nil
}

func (r *reader) Close() error {
	r.Release()
	if r.in == nil {
		return nil
	}
	return r.in.Close()
}

// openAt opens a file for reading at any offset. A stream is first copied to a private temporary file.
func openAt(ctx context.Context, file connector.File, maxCopied int64) (connector.ReaderAtCloser, int64, error) {
	if random, ok := file.(connector.RandomFile); ok {
		in, err := random.OpenAt(ctx)
		return in, random.Size(), err
	}
	stream, err := file.Open(ctx)
	if err != nil {
		return nil, 0, err
	}
	copied, err := os.CreateTemp("", "millrace-*.parquet")
	if err != nil {
		return nil, 0, errors.Join(fmt.Errorf("a Parquet stream is read through a temporary file: %w", err), stream.Close())
	}
	// Where an open file can be removed, it is now, so that not even a crash leaves it behind.
	temp := tempFile{File: copied, removed: os.Remove(copied.Name()) == nil}
	var size int64
	for err == nil {
		var n int64
		if err = ctx.Err(); err == nil {
			n, err = io.CopyN(copied, stream, 1<<20)
		}
		if size += n; size > maxCopied {
			err = fmt.Errorf("the schema of a Parquet stream is at its end, and this one exceeds %s; declare the schema, or save the stream as an uncompressed file", memory.FormatSize(maxCopied))
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	if err = errors.Join(err, stream.Close()); err != nil {
		return nil, 0, errors.Join(err, temp.Close())
	}
	return temp, size, nil
}

type tempFile struct {
	*os.File
	removed bool
}

func (t tempFile) Close() error {
	err := t.File.Close()
	if !t.removed {
		err = errors.Join(err, os.Remove(t.Name()))
	}
	return err
}
