//go:build !linux

package files

import (
	"context"
	"errors"
	"io"
	"os"
)

func openPipe(name string) (*os.File, error) { return os.Open(name) }

func awaitInput(context.Context, io.Reader) bool { return false }

func openDevice(_ context.Context, name string, _ bool) (*os.File, error) {
	return os.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
}

func createUnnamed(string, os.FileMode) *os.File { return nil }

func giveName(*os.File, string) error { return errors.ErrUnsupported }

func renameIfAbsent(_, _ string) error { return errors.ErrUnsupported }

func exchange(_, _ string) error { return errors.ErrUnsupported }
