package checkpoint

import (
	"context"
	"errors"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/state"
)

// Folder holds one job's checkpoints.
type Folder struct{}

// StorageAt returns the storage at a local path, a file:// address, or one with a registered scheme.
func StorageAt(address string) (connector.Storage, error) { return nil, errors.ErrUnsupported }

// OpenFolder locks a folder, which keeps the newest retain checkpoints.
func OpenFolder(ctx context.Context, storage connector.Storage, retain int) (*Folder, error) { return nil, errors.ErrUnsupported }

// Load reads a savepoint, or the newest checkpoint of a folder.
func Load(ctx context.Context, address string) (*Manifest, state.Files, error) { return nil, nil, errors.ErrUnsupported }

func (f *Folder) JobID() string { return "" }
func (f *Folder) Latest(ctx context.Context, fallBack bool) (*Manifest, error) { return nil, nil }
func (f *Folder) NextID() int64 { return 0 }
func (f *Folder) Files() state.Files { return nil }
func (f *Folder) Commit(ctx context.Context, m *Manifest) error { return nil }
func (f *Folder) Sweep(ctx context.Context) error { return nil }
func (f *Folder) Export(ctx context.Context, m *Manifest, target connector.Storage) error { return nil }
func (f *Folder) Close() error { return nil }
