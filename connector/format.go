package connector

import (
	"context"
	"io"

	"github.com/millrace/millrace/vector"
)

// File is one input of a format, already decompressed.
type File interface {
	// Name identifies the file in errors.
	Name() string
	// Open reads from the start. On a stream such as standard input, what is
	// read while inferring the schema is kept and read again by the next Open.
	Open(ctx context.Context) (io.ReadCloser, error)
}

// RandomFile is a File that can be read at any offset. Streams and compressed files are not.
type RandomFile interface {
	File
	Size() int64
	OpenAt(ctx context.Context) (ReaderAtCloser, error)
}

// ReaderAtCloser is an open RandomFile.
type ReaderAtCloser interface {
	io.ReaderAt
	io.Closer
}

// Format is a file format, with its options. It is safe for concurrent use,
// and its String is a short name such as "csv", which is also the file extension.
type Format interface {
	String() string
	// Infer returns the schema of the files, of which there is at least one.
	Infer(ctx context.Context, files []File) (vector.Schema, error)
	// Splits divides a file. The schema was inferred or declared; the format
	// matches the file's columns to it by name and converts their values.
	Splits(ctx context.Context, file File, schema vector.Schema, scan Scan) ([]Split, error)
	// NewEncoder starts a file on w.
	NewEncoder(w io.Writer, schema vector.Schema) (Encoder, error)
}

// FormatEstimator is a Format that can guess a file's size for the optimizer.
type FormatEstimator interface {
	Estimate(ctx context.Context, file File, schema vector.Schema) Statistics
}

// Encoder writes one file.
type Encoder interface {
	// NewWriter may be called by several subtasks. Their writers encode in
	// parallel, and take turns to append whole blocks to the file.
	NewWriter(task *Task) (Writer, error)
	// Finish ends the file, after all its writers have closed.
	Finish() error
}
