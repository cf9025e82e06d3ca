//go:build !windows

package memory

import (
	"errors"
	"os"
)

// createAndUnlink returns a new file of mode 0600 whose name is already gone.
func createAndUnlink(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "millrace-spill-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
