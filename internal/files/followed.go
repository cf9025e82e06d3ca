package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

var errTruncated = errors.New("the file was truncated")

// followed is an open file that grows. It ends when another file, with some text, has taken its name.
type followed struct {
	name  string
	file  *os.File
	stamp fingerprint // of all that has been read
}

func (f *followed) Name() string { return f.name }

func (f *followed) Open(ctx context.Context) (io.ReadCloser, error) {
	return io.NopCloser(f.from(ctx, 0)), nil
}

func (f *followed) from(ctx context.Context, offset int64) io.Reader {
	return &follower{followed: f, ctx: ctx, offset: offset}
}

// isReplaced waits for text in the new file, since until then the writer may still be appending to the old one.
func (f *followed) isReplaced() bool {
	now, err := os.Stat(f.name)
	if err != nil || now.Size() == 0 {
		return false
	}
	own, err := f.file.Stat()
	return err == nil && !os.SameFile(own, now)
}

// cover checks that what was read before is still there, and extends the fingerprint to end.
func (f *followed) cover(end int64) error {
	next, err := fingerprintOf(f.file, max(end, f.stamp.size))
	if err != nil {
		return err
	}
	if now, err := fingerprintOf(f.file, f.stamp.size); err != nil {
		return err
	} else if now != f.stamp {
		return errTruncated
	}
	f.stamp = next
	return nil
}

type follower struct {
	*followed
	ctx    context.Context
	offset int64
}

func (r *follower) Read(p []byte) (int, error) {
	for wait := (backoff{}); len(p) > 0; {
		last := r.isReplaced()
		n, err := r.file.ReadAt(p, r.offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		if r.offset == 0 && detect(p[:n]) != Uncompressed {
			return 0, fmt.Errorf("%s is compressed, and so cannot be tailed; watch the folder instead", r.name)
		}
		end := r.stamp.size
		if n > 0 {
			end = r.offset + int64(n)
		}
		if err := r.cover(end); err != nil {
			return 0, err
		}
		if r.offset += int64(n); n > 0 {
			return n, nil
		} else if last {
			return 0, io.EOF
		}
		if err := wait.sleep(r.ctx); err != nil {
			return 0, err
		}
	}
	return 0, nil
}
