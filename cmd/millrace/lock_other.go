//go:build !unix

package main

import (
	"errors"
	"io/fs"
	"os"
)

// lockFile relies on Windows, which does not remove a file that is open.
func lockFile(path string) (*os.File, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
}
