package state

import (
	"context"

	"github.com/millrace/millrace/memory"
)

// Kind says where keyed state lives.
type Kind uint8

const (
	// Auto is in memory while the budget allows, and then as Pebble.
	Auto Kind = iota
	// Memory fails the job when the budget is too small.
	Memory
	// Pebble is on disk, behind a cache.
	Pebble
)

// Config describes a backend.
type Config struct {
	Kind Kind
	// Memory is the backend's own account, and Share what it can expect of the budget.
	Memory *memory.Account
	Share  int64
	// Dir is a local folder that the backend may create, and removes when it closes.
	Dir                  string
	Subtask, Parallelism int
	// Restored has the handle of each subtask of the checkpoint to start from, which is in Files.
	Restored []Handle
	Files    Files
	// Continues is set if snapshots go to those same Files, and so may refer to the restored ones.
	Continues bool
}

// Backend is a Store, as the runtime sees it.
type Backend interface {
	Store
	// Opened follows the operator's Open. It fails if a restored table that has entries was not asked for.
	Opened() error
	// Settle is called often, between batches, when no id holds. It gives memory back if the budget is short.
	Settle() error
	// Snapshot is the short synchronous step of a checkpoint. There is one at a time, and the
	// backend is not used again if its upload fails.
	Snapshot() (Upload, error)
	// Stats may be called by any goroutine.
	Stats() Stats
	// Close is called when no upload is running. One may never have been run.
	Close() error
}

// Upload stores a snapshot, on another goroutine, while the backend goes on working.
type Upload func(ctx context.Context, files Files) (Handle, error)

// Stats are approximate.
type Stats struct {
	Entries, MemoryBytes, DiskBytes int64
}
