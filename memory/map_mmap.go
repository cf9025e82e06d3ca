//go:build unix

package memory

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

func mapAnonymous(size int) []byte {
	start, err := unix.MmapPtr(-1, 0, nil, uintptr(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	return mapped(start, size, err)
}

func unmapPage(bytes []byte) {
	_ = unix.MunmapPtr(unsafe.Pointer(unsafe.SliceData(bytes)), uintptr(len(bytes))) // fails only for a range we never mapped
}
