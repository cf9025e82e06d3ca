package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"sync"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/disk"
	"github.com/millrace/millrace/internal/state"
)

// store is the manifests and state files of a checkpoint folder or a savepoint.
type store struct {
	storage connector.Storage
	local   *localStorage // nil unless storage is one
	disk    disk.FS       // of the backends' own files

	mu sync.Mutex
	// known has the state files that may exist, so that a sweep need not list them. It is nil in a store that is only read.
	known    map[string]bool
	unsynced bool // a local state file's name is not yet durable
}

func newStore(storage connector.Storage) *store {
	s := &store{storage: storage, disk: disk.System{}}
	if local, ok := storage.(*localStorage); ok {
		s.local, s.disk = local, local.disk
	}
	return s
}

// claim notes a new file before it is written, since a failure may leave it behind.
func (s *store) claim(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.known == nil:
		return fmt.Errorf("%s is not open for writing", s.storage)
	case !fileName.MatchString(name) || s.known[name]:
		return fmt.Errorf("the name %q of a state file is invalid or taken", name)
	}
	s.known[name] = true
	return nil
}

// added ends the writing of a file.
func (s *store) added(file state.File, err error) (state.File, error) {
	if err != nil {
		return state.File{}, fmt.Errorf("cannot store state in %s: %w", s.storage, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsynced = true
	return file, nil
}

func (s *store) Put(ctx context.Context, name string, write func(io.Writer) error) (state.File, error) {
	if err := s.claim(name); err != nil {
		return state.File{}, err
	}
	return s.added(s.write(ctx, name, write))
}

func (s *store) write(ctx context.Context, name string, write func(io.Writer) error) (state.File, error) {
	var out summingWriter
	summed := func(w io.Writer) error {
		out = summingWriter{ctx, w, state.File{Name: name}}
		return write(&out)
	}
	var err error
	if s.local != nil {
		// No manifest names the file yet, so it needs no temporary name.
		err = s.local.create(s.local.path(statePath(name)), summed)
	} else {
		err = s.storage.Put(ctx, statePath(name), summed)
	}
	return out.file, err
}

func (s *store) PutLocal(ctx context.Context, name, path string) (state.File, error) {
	if err := s.claim(name); err != nil {
		return state.File{}, err
	}
	copyTo := func(w io.Writer) error {
		r, err := s.disk.Open(path)
		if err != nil {
			return err
		}
		return copyAndClose(w, r)
	}
	if s.local == nil || s.disk.Link(path, s.local.path(statePath(name))) != nil {
		return s.added(s.write(ctx, name, copyTo))
	}
	out := summingWriter{ctx, io.Discard, state.File{Name: name}}
	file, err := s.disk.Append(path)
	if err == nil {
		err = cmp.Or(disk.SyncAndClose(file), copyTo(&out))
	}
	return s.added(out.file, err)
}

// syncNames makes the state files written so far durable, as a manifest that names them needs.
func (s *store) syncNames() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.local != nil && s.unsynced {
		if err := s.disk.SyncFolder(s.local.path(stateFolder)); err != nil {
			return err
		}
	}
	s.unsynced = false
	return nil
}

// syncManifests makes durable which manifests there are.
func (s *store) syncManifests() error {
	if s.local == nil {
		return nil
	}
	return s.disk.SyncFolder(s.local.root)
}

func (s *store) Open(ctx context.Context, file state.File) (io.ReadCloser, error) {
	where := fmt.Sprintf("%s in %s", statePath(file.Name), s.storage)
	r, err := s.storage.Get(ctx, statePath(file.Name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, s.advise(damaged(where, "it is missing"))
	}
	if err != nil {
		return nil, err
	}
	return &checkedReader{ReadCloser: r, seen: summingWriter{ctx, io.Discard, state.File{Name: file.Name}}, want: file,
		mismatch: s.advise(damaged(where, "its size or checksum does not match"))}, nil
}

// advise adds the remedy to the damage that a job finds as it restores from its own folder.
func (s *store) advise(damage error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil {
		return damage
	}
	return fmt.Errorf("%w; %s", damage, howToGoBack)
}

func (s *store) Fetch(ctx context.Context, file state.File, path string) (err error) {
	if s.local != nil && s.disk.Link(s.local.path(statePath(file.Name)), path) == nil {
		err = s.copyTo(ctx, io.Discard, file)
	} else {
		var out disk.File
		if out, err = s.disk.Create(path); err != nil {
			return err
		}
		err = cmp.Or(s.copyTo(ctx, out, file), out.Close())
	}
	if err != nil {
		_ = s.disk.Remove(path) // the caller's folder is scratch
	}
	return err
}

func (s *store) copyTo(ctx context.Context, w io.Writer, file state.File) error {
	r, err := s.Open(ctx, file)
	if err != nil {
		return err
	}
	return copyAndClose(w, r)
}

func copyAndClose(w io.Writer, r io.ReadCloser) error {
	// The wrappers hide ReadFrom and WriteTo, whose own buffers are small.
	_, err := io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{r}, make([]byte, writeBuffer))
	return cmp.Or(err, r.Close())
}

// summingWriter describes what passes through it, until its context ends.
type summingWriter struct {
	ctx  context.Context
	w    io.Writer
	file state.File
}

func (s *summingWriter) Write(p []byte) (int, error) {
	if s.ctx.Err() != nil {
		return 0, context.Cause(s.ctx)
	}
	n, err := s.w.Write(p)
	s.file.Size += int64(n)
	s.file.Checksum = crc32.Update(s.file.Checksum, castagnoli, p[:n])
	return n, err
}

// checkedReader withholds the last bytes of a damaged file, so a reader that knows the size and never sees io.EOF fails too.
type checkedReader struct {
	io.ReadCloser
	seen     summingWriter
	want     state.File
	mismatch error
}

func (r *checkedReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if _, err := r.seen.Write(p[:n]); err != nil {
		return 0, err
	}
	if (errors.Is(err, io.EOF) || r.seen.file.Size >= r.want.Size) && r.seen.file != r.want {
		return 0, r.mismatch
	}
	return n, err
}
