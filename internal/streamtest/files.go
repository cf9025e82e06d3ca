package streamtest

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/millrace/millrace/internal/state"
)

// Files is a state.Files in memory. The zero value is empty.
type Files struct{ contents sync.Map }

func (f *Files) Put(_ context.Context, name string, write func(io.Writer) error) (state.File, error) {
	var data bytes.Buffer
	if err := write(&data); err != nil {
		return state.File{}, err
	}
	if _, taken := f.contents.LoadOrStore(name, data.Bytes()); taken {
		return state.File{}, fs.ErrExist
	}
	return state.File{Name: name, Size: int64(data.Len())}, nil
}

func (f *Files) PutLocal(ctx context.Context, name, path string) (state.File, error) {
	return f.Put(ctx, name, func(w io.Writer) error {
		data, err := os.ReadFile(path)
		if err == nil {
			_, err = w.Write(data)
		}
		return err
	})
}

func (f *Files) Open(_ context.Context, file state.File) (io.ReadCloser, error) {
	data, found := f.contents.Load(file.Name)
	if !found {
		return nil, fs.ErrNotExist
	}
	return io.NopCloser(bytes.NewReader(data.([]byte))), nil
}

func (f *Files) Fetch(_ context.Context, file state.File, path string) error {
	data, found := f.contents.Load(file.Name)
	if !found {
		return fs.ErrNotExist
	}
	return os.WriteFile(path, data.([]byte), 0o600)
}
