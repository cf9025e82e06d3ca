//go:build !linux && !windows

package memory

import "os"

func createUnnamed(dir string) (*os.File, error) { return createAndUnlink(dir) }

func willRead(*os.File, int64, int64) {}
