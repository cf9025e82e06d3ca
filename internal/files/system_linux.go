package files

import (
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const pollInterval = 50 * time.Millisecond

// openPipe does not wait for a writer; awaitInput does.
func openPipe(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
}

// awaitInput waits until a read of r would not block, or the context ends. It
// reports false if r is nothing that the system can wait for.
func awaitInput(ctx context.Context, r io.Reader) bool {
	file, ok := r.(*os.File)
	if !ok {
		return false
	}
	raw, err := file.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		wanted := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		for ctx.Err() == nil {
			if n, err := unix.Poll(wanted, int(pollInterval.Milliseconds())); n > 0 || err != nil && !errors.Is(err, unix.EINTR) {
				return
			}
		}
	}) == nil
}

// openDevice opens a device or a pipe for writing. It waits for a pipe's reader until the context ends.
func openDevice(ctx context.Context, name string, pipe bool) (*os.File, error) {
	if !pipe {
		return os.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
	}
	for {
		file, err := os.OpenFile(name, os.O_WRONLY|unix.O_NONBLOCK, 0)
		if !errors.Is(err, unix.ENXIO) {
			return file, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

// createUnnamed returns a file that vanishes with the process unless it is
// given a name, or nil if the folder's file system has none.
func createUnnamed(folder string, mode os.FileMode) *os.File {
	if _, err := os.Stat("/proc/self/fd"); err != nil {
		return nil
	}
	file, _ := os.OpenFile(folder, os.O_WRONLY|unix.O_TMPFILE, mode)
	return file
}

func giveName(file *os.File, name string) error {
	return unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(int(file.Fd())), unix.AT_FDCWD, name, unix.AT_SYMLINK_FOLLOW)
}

// renameIfAbsent and exchange are atomic, or return errors.ErrUnsupported.
func renameIfAbsent(from, to string) error { return renameWith(from, to, unix.RENAME_NOREPLACE) }

func exchange(a, b string) error { return renameWith(a, b, unix.RENAME_EXCHANGE) }

func renameWith(from, to string, flags uint) error {
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, flags)
	if errors.Is(err, unix.EINVAL) {
		return errors.ErrUnsupported
	}
	return err
}
