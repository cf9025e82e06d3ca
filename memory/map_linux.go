package memory

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const canRemap = !checked

func mapPage(size, node int) []byte {
	bytes := mapAnonymous(size)
	if size >= hugePageSize {
		_ = unix.Madvise(bytes, unix.MADV_HUGEPAGE) // only a hint
	}
	preferNode(bytes, node)
	return bytes
}

func remapPage(old []byte, size int) []byte {
	start, err := unix.MremapPtr(unsafe.Pointer(unsafe.SliceData(old)), uintptr(len(old)), nil, uintptr(size), unix.MREMAP_MAYMOVE)
	if err != nil {
		unmapPage(old)
	}
	return mapped(start, size, err)
}

// preferNode asks for the page to live on a NUMA node. A full node falls back
// to another, and a system that refuses leaves the page unbound.
func preferNode(bytes []byte, node int) {
	const mpolPreferred = 1
	var mask [16]uint64
	if node < 0 || node >= 64*len(mask) {
		return
	}
	mask[node/64] = 1 << (node % 64)
	_, _, _ = unix.Syscall6(unix.SYS_MBIND, uintptr(unsafe.Pointer(unsafe.SliceData(bytes))), uintptr(len(bytes)),
		mpolPreferred, uintptr(unsafe.Pointer(&mask)), uintptr(64*len(mask)+1), 0)
}
