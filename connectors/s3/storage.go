package s3

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"
	"sync/atomic"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/objects"
)

// storage is a folder of checkpoints, or a savepoint.
type storage struct {
	store  *store
	folder string
	lease  atomic.Pointer[lease] // nil unless locked
}

func openStorage(address string) (connector.Storage, error) {
	if err := objects.CheckAddress(address); err != nil {
		return nil, err
	}
	return &storage{store: &store{reportOf: objects.StorageReportOf}, folder: objects.Folder(address)}, nil
}

func (s *storage) String() string { return strings.TrimSuffix(s.folder, "/") }

// Put checks the lease between the start of the upload and its completion. Whoever takes the lease over
// discards all uploads before it lists the folder, so a file is either in that listing or never appears.
func (s *storage) Put(ctx context.Context, name string, write func(io.Writer) error) (err error) {
	u, lease := s.store.Start(ctx, s.folder+name), s.lease.Load()
	complete := false
	defer func() {
		if !complete { // also if write panics
			err = errors.Join(err, u.Abort())
		}
	}()
	if err := write(u); err != nil {
		return err
	}
	pending, err := u.Finish()
	if err == nil {
		err = lease.check(ctx)
	}
	if err == nil {
		err = s.store.Complete(ctx, pending, true)
	}
	if complete = err == nil; !complete {
		return cmp.Or(lease.knownLoss(), err)
	}
	return lease.check(ctx) // for servers that list no uploads
}

func (s *storage) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	object, err := s.store.Stat(ctx, s.folder+name)
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: s.folder + name, Err: err}
	}
	return objects.Read(ctx, s.store, object), nil
}

// List fails for a run that has lost its lease, which thus cannot restart from its successor's checkpoints.
func (s *storage) List(ctx context.Context) (names []string, err error) {
	listed, err := s.store.List(ctx, s.folder, false)
	if err != nil {
		return nil, err
	}
	for _, object := range listed {
		if !strings.HasSuffix(object.Address, "/") {
			names = append(names, strings.TrimPrefix(object.Address, s.folder))
		}
	}
	return names, s.lease.Load().check(ctx)
}

func (s *storage) Remove(ctx context.Context, name string) error {
	if err := s.lease.Load().knownLoss(); err != nil {
		return err
	}
	return s.store.Remove(ctx, s.folder+name)
}

func (s *storage) Lock(ctx context.Context) (func() error, error) {
	if err := s.store.checkBucket(ctx, s.folder); err != nil {
		return nil, err
	}
	l, err := acquire(ctx, s.store, s.folder+lockName)
	if err != nil {
		return nil, err
	}
	if err := s.store.AbandonAll(ctx, s.folder, s.isOwn); err != nil {
		l.release()
		return nil, err
	}
	s.lease.Store(l)
	return func() error {
		s.lease.CompareAndSwap(l, nil)
		l.release()
		return nil
	}, nil
}

// isOwn spares the uploads of a sink, or another job, that writes inside this folder.
func (s *storage) isOwn(address string) bool {
	name := strings.TrimPrefix(address, s.folder)
	return strings.HasPrefix(name, "millrace-state/") || !strings.Contains(name, "/") && !strings.HasPrefix(name, "part-")
}
