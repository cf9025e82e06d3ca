package files

import (
	"cmp"
	"context"
	"io"
	"io/fs"

	"github.com/millrace/millrace/connector"
)

// storedFile can be opened any number of times. It holds no descriptor.
type storedFile struct {
	fsys fs.FS
	name string
}

func (f storedFile) Name() string { return f.name }

func (f storedFile) Open(context.Context) (io.ReadCloser, error) { return f.fsys.Open(f.name) }

type randomFile struct {
	storedFile
	size int64
}

func (f randomFile) Size() int64 { return f.size }

func (f randomFile) OpenAt(context.Context) (connector.ReaderAtCloser, error) {
	file, err := f.fsys.Open(f.name)
	if err != nil {
		return nil, err
	}
	if at, ok := file.(connector.ReaderAtCloser); ok {
		return at, nil
	}
	return nil, cmp.Or[error](file.Close(), &fs.PathError{Op: "read at an offset of", Path: f.name, Err: fs.ErrInvalid})
}

// probe looks at a regular file to see whether it is compressed, and whether it can be read at any offset.
func probe(fsys fs.FS, e entry) (_ connector.File, err error) {
	stored := storedFile{fsys, e.name}
	file, err := fsys.Open(e.name)
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, file.Close()) }()
	head, err := io.ReadAll(io.LimitReader(file, magicBytes))
	if err != nil {
		return nil, err
	}
	if err := refuseOtherCodecs(e.name, head); err != nil {
		return nil, err
	}
	if detect(head) != Uncompressed {
		return decompressed{stored}, nil
	}
	at, ok := file.(io.ReaderAt)
	size := e.info.Size()
	if !ok || size < int64(len(head)) {
		return stored, nil
	}
	// Files that the kernel makes up state a size that they do not have.
	if size > 0 {
		if n, _ := at.ReadAt(head[:1], size-1); n == 0 {
			return stored, nil
		}
	}
	return randomFile{stored, size}, nil
}
