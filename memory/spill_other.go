//go:build !linux && !windows

package memory

import "os"

func createUnnamed(dir string) (*os.File, error) { return createAndUnlink(dir) }

// punchHole leaves the space to return when the file closes.
func punchHole(*os.File, int64, int64) {}
