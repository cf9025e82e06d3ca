package state

import (
	"context"
	"io"
)

// File is a file of a checkpoint. It never changes, so checkpoints share it.
type File struct {
	Name     string `json:"name"`
	Size     int64  `json:"size"`
	Checksum uint32 `json:"crc32c"`
}

// Files is where backends keep the files of checkpoints. It is safe for concurrent use.
// A name is letters, digits, dots and hyphens, and is never used again, by any run.
type Files interface {
	Put(ctx context.Context, name string, write func(w io.Writer) error) (File, error)
	// PutLocal stores a local file that will never change, by a hard link where it can.
	PutLocal(ctx context.Context, name, path string) (File, error)
	// Open reads a file. At its end, the reader fails in place of io.EOF if the file is damaged.
	Open(ctx context.Context, file File) (io.ReadCloser, error)
	// Fetch makes a verified local copy, by a hard link where it can.
	Fetch(ctx context.Context, file File, path string) error
}

// Handle is one subtask's keyed state in a checkpoint.
type Handle struct {
	// Files are all that it needs, whichever checkpoint wrote them.
	Files []File `json:"files,omitempty"`
	// Meta is the backend's own, and is led by a version.
	Meta []byte `json:"meta,omitempty"`
	// Tables describes it for people.
	Tables []TableSummary `json:"tables,omitempty"`
}

// TableSummary is a table's name, types and approximate size.
type TableSummary struct {
	Name    string `json:"name"`
	Key     string `json:"key"`
	Value   string `json:"value"`
	Entries int64  `json:"entries"`
}
