package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync/atomic"

	"github.com/millrace/millrace/internal/disk"
	"github.com/millrace/millrace/internal/objects"
)

// partsAt returns what opens the PartStore at a path or an address.
func partsAt(settings objects.Settings) func(address string) (PartStore, error) {
	return func(address string) (PartStore, error) {
		if !objects.IsAddress(address) {
			return DiskParts(disk.System{})(address)
		}
		store, err := objects.StoreAt(address, settings)
		if err == nil && isGlob(address) {
			err = errors.New("the path of part files must be a folder")
		}
		return &objectParts{store: store, folder: objects.Folder(address)}, err
	}
}

// objectParts keeps a part as an upload that is not complete. A listing of those gives only their names, so a name holds its owner.
type objectParts struct {
	store  objects.Store
	folder string
	report atomic.Pointer[func(trouble string)] // the latest writer's, for Publish
}

func (s *objectParts) String() string { return s.folder }

func (s *objectParts) pending(part Part) objects.Pending {
	return objects.Pending{Address: s.folder + part.Name, Token: part.Token}
}

func (s *objectParts) Create(ctx context.Context) error {
	if _, err := s.store.Stat(ctx, strings.TrimSuffix(s.folder, "/")); err == nil {
		return errors.New("it is a file, and must be a folder")
	}
	return s.store.CheckWritable(ctx, s.folder+emptyMarker)
}

func (s *objectParts) Start(ctx context.Context, owner, name string) (PartUpload, error) {
	s.report.Store(new(objects.ReportOf(ctx)))
	folder, base := path.Split(name)
	name = folder + strings.Replace(base, ".", "-"+owner+".", 1)
	return &objectUpload{s.store.Start(ctx, s.folder+name), Part{Name: name}}, nil
}

func (*objectParts) Persist(context.Context, []Part) error { return nil }

func (s *objectParts) Publish(ctx context.Context, parts []Part) error {
	if report := s.report.Load(); report != nil {
		ctx = objects.WithReport(ctx, *report)
	}
	for _, part := range parts {
		err := s.store.Complete(ctx, s.pending(part), true)
		if errors.Is(err, fs.ErrNotExist) {
			if _, err = s.store.Stat(ctx, s.folder+part.Name); errors.Is(err, fs.ErrNotExist) {
				err = fmt.Errorf("%s is neither published nor waiting to be: %w", part.Name, err)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *objectParts) Discard(ctx context.Context, parts []Part) (err error) {
	for i := 0; i < len(parts) && err == nil; i++ {
		err = cmp.Or(s.store.Abandon(ctx, s.pending(parts[i])), s.store.Remove(ctx, s.folder+parts[i].Name))
	}
	return err
}

func (s *objectParts) DiscardAll(ctx context.Context, owner string) error {
	return s.store.AbandonAll(ctx, s.folder, func(address string) bool { return strings.Contains(path.Base(address), "-"+owner+".") })
}

type objectUpload struct {
	objects.Upload
	part Part
}

func (u *objectUpload) Write(p []byte) (int, error) {
	n, err := u.Upload.Write(p)
	u.part.Size += int64(n)
	return n, err
}

func (*objectUpload) Pause() error { return nil }

func (u *objectUpload) Finish() (Part, error) {
	pending, err := u.Upload.Finish()
	u.part.Token = pending.Token
	return u.part, err
}
