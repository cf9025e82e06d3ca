//go:build unix || windows

package memory

import (
	"fmt"
	"unsafe"
)

// mapped panics if the system had no memory to give; the task boundary makes that the job's error.
func mapped(start unsafe.Pointer, size int, err error) []byte {
	if err != nil {
		panic(fmt.Errorf("the system refused %s of memory (%w); lower the memory budget", FormatSize(int64(size)), err))
	}
	return unsafe.Slice((*byte)(start), size)
}
