package keyed

import (
	"context"
	"sync/atomic"

	"github.com/millrace/millrace/internal/state"
)

type stored struct {
	id              uint64
	uncached, bytes int64
}
type onDisk struct{ bytes atomic.Int64 }
type imageReader struct{}
type image struct{}

func (*onDisk) close() error      { return nil }
func (*imageReader) close() error { return nil }
func (*image) upload(context.Context, state.Files) ([]string, []state.File, error) {
	return nil, nil, nil
}
func (b *Backend) takeImage() (*image, error)                    { return nil, nil }
func (b *Backend) openDisk() error                               { return nil }
func (b *Backend) makeRoom(*space, int) error                    { return nil }
func (b *Backend) maintain() error                               { b.untidy = nil; return b.err }
func (*source) adoptImage() error                                { return nil }
func (*source) discard(*tableMeta)                               {}
func (*loader) restoreStored(*space, spaceMeta) error            { return nil }
func (*space) partlyCached() bool                                { return false }
func (*space) small() bool                                       { return true }
func (*space) load(int) error                                    { return nil }
func (*space) dropStored()                                       {}
func (*table) recall(*space) error                               { return nil }
func (*table) scanStored(*space, int, func([]int32) error) error { return nil }
