package connector

import (
	"context"
	"fmt"
	"io"
	"strings"
)

// Storage is a folder of files that never change, for checkpoints and savepoints. Names are
// paths with slashes, within the folder. It is safe for concurrent use, and its String is its address.
type Storage interface {
	fmt.Stringer
	// Put stores what write produces. When it returns nil the file is durable. Whatever happens, the
	// name holds all of it or what it held before.
	Put(ctx context.Context, name string, write func(w io.Writer) error) error
	// Get opens a file. The error for an absent one wraps fs.ErrNotExist.
	Get(ctx context.Context, name string) (io.ReadCloser, error)
	// List returns the names of all files, at any depth, in any order.
	List(ctx context.Context) ([]string, error)
	// Remove deletes a file. An absent one is no error.
	Remove(ctx context.Context, name string) error
}

// Locker is a Storage that can keep a second job out.
type Locker interface {
	// Lock fails if another holds the lock. A process that dies does not hold it for ever.
	Lock(ctx context.Context) (unlock func() error, err error)
}

var storages = registry[func(address string) (Storage, error)]{kind: "connector", builtIn: map[string]string{"s3": "s3"}}

// RegisterStorage makes addresses that start with scheme:// known. A connector's package calls it when imported.
func RegisterStorage(scheme string, open func(address string) (Storage, error)) {
	storages.add(scheme, open)
}

// OpenStorage returns the storage at an address with a registered scheme, such as s3://bucket/job.
func OpenStorage(address string) (Storage, error) {
	scheme, _, _ := strings.Cut(address, "://")
	open, err := storages.find(scheme)
	if err != nil {
		return nil, err
	}
	return open(address)
}
