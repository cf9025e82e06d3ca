package keyed

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// testFiles is a state.Files in a folder, which counts what is written.
type testFiles struct {
	t       testing.TB
	dir     string
	written int64
}

func newFiles(t testing.TB) *testFiles { return &testFiles{t: t, dir: t.TempDir()} }

func (f *testFiles) path(name string) string { return filepath.Join(f.dir, name) }

func (f *testFiles) describe(name string) (state.File, error) {
	file, err := os.Open(f.path(name))
	if err != nil {
		return state.File{}, err
	}
	sum := crc32.New(castagnoli)
	size, err := io.Copy(sum, bufio.NewReader(file))
	return state.File{Name: name, Size: size, Checksum: sum.Sum32()}, errors.Join(err, file.Close())
}

func (f *testFiles) Put(ctx context.Context, name string, write func(io.Writer) error) (state.File, error) {
	var data bytes.Buffer
	path := f.path("partial")
	if err := errors.Join(write(&data), os.WriteFile(path, data.Bytes(), 0o600)); err != nil {
		return state.File{}, err
	}
	file, err := f.PutLocal(ctx, name, path)
	return file, errors.Join(err, os.Remove(path))
}

func (f *testFiles) PutLocal(_ context.Context, name, path string) (state.File, error) {
	require.Regexp(f.t, `^[a-zA-Z0-9.-]+$`, name)
	if err := os.Link(path, f.path(name)); err != nil {
		return state.File{}, err
	}
	file, err := f.describe(name)
	f.written += file.Size
	return file, err
}

func (f *testFiles) Open(_ context.Context, file state.File) (io.ReadCloser, error) {
	return os.Open(f.path(file.Name))
}

func (f *testFiles) Fetch(_ context.Context, file state.File, path string) error {
	if found, err := f.describe(file.Name); err != nil || found != file {
		return errors.Join(err, errDamaged)
	}
	return os.Link(f.path(file.Name), path)
}

// keepOnly deletes all files but the handles', which must be there, and returns their size.
func (f *testFiles) keepOnly(handles ...state.Handle) (size int64) {
	needed := map[string]bool{}
	for _, handle := range handles {
		for _, file := range handle.Files {
			require.FileExists(f.t, f.path(file.Name))
			needed[file.Name] = true
			size += file.Size
		}
	}
	entries, err := os.ReadDir(f.dir)
	require.NoError(f.t, err)
	for _, entry := range entries {
		if !needed[entry.Name()] {
			require.NoError(f.t, os.Remove(f.path(entry.Name())))
		}
	}
	return size
}

// subject is a backend with a budget of its own.
type subject struct {
	*Backend
	t      testing.TB
	budget *memory.Budget
	tables []state.Table
	closed bool
}

func tryOpen(t testing.TB, config state.Config, budget int64, specs ...state.Spec) (*subject, error) {
	s := &subject{t: t, budget: memory.NewBudget(budget)}
	config.Memory, config.Share = s.budget.NewAccount("test", memory.AnyNode), budget/2
	if config.Dir == "" {
		config.Dir = filepath.Join(t.TempDir(), "state")
	}
	defer config.Memory.Close()
	var err error
	if s.Backend, err = New(context.Background(), config); err != nil {
		return nil, err
	}
	t.Cleanup(s.close)
	for _, spec := range specs {
		table, err := s.Table(spec)
		if err != nil {
			return nil, err
		}
		s.tables = append(s.tables, table)
	}
	return s, s.Opened()
}

func open(t testing.TB, config state.Config, budget int64, specs ...state.Spec) *subject {
	s, err := tryOpen(t, config, budget, specs...)
	require.NoError(t, err)
	return s
}

func (s *subject) close() {
	if s.closed {
		return
	}
	s.closed = true
	require.NoError(s.t, s.Close())
	require.NoError(s.t, s.budget.Leaks())
	require.NoDirExists(s.t, s.config.Dir)
}

func (s *subject) snapshot(files *testFiles) state.Handle {
	upload, err := s.Snapshot()
	require.NoError(s.t, err)
	handle, err := upload(context.Background(), files)
	require.NoError(s.t, err)
	return handle
}

var counters = state.Spec{Name: "counters", Key: vector.Schema{{Name: "id", Type: vector.Int64.Type()}}, Partition: 1, Words: 1, Layout: "v1 count"}

// numbers returns n keys of counters.
func numbers(first, step, n int) []*vector.Vector {
	b := vector.NewBuilder(nil, vector.Int64.Type())
	values := vector.Extend[int64](b, n)
	for i := range n {
		values[i] = int64(first + i*step)
	}
	return []*vector.Vector{b.Vector()}
}

// add counts n keys in the first table, and gives each the payload.
func (s *subject) add(namespace int64, first, step, n int, payload []byte) error {
	table := s.tables[0]
	for ; n > 0; first, n = first+1000*step, n-1000 {
		ids, err := table.Upsert(namespace, numbers(first, step, min(n, 1000)), nil, min(n, 1000))
		if err != nil {
			return err
		}
		words, stride := table.Words()
		for _, id := range ids {
			words[int(id)*stride]++
			table.SetBytes(id, payload)
		}
		if err := s.Settle(); err != nil {
			return err
		}
	}
	return nil
}

// total returns the number of entries in a namespace of the first table, and the sum of their counts.
func (s *subject) total(namespace int64) (entries, sum int) {
	require.NoError(s.t, s.tables[0].Scan(namespace, 1000, func(ids []int32) error {
		words, stride := s.tables[0].Words()
		for _, id := range ids {
			entries, sum = entries+1, sum+int(words[int(id)*stride])
		}
		return nil
	}))
	return entries, sum
}
