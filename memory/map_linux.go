package memory

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

const canRemap = !checked

// mapPage panics if the system has no memory to give; the task boundary makes that the job's error.
func mapPage(size, node int) []byte {
	start, err := unix.MmapPtr(-1, 0, nil, uintptr(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	bytes := mapped(start, size, err)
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

func mapped(start unsafe.Pointer, size int, err error) []byte {
	if err != nil {
		panic(fmt.Errorf("the system refused %s of memory (%w); lower the memory budget", FormatSize(int64(size)), err))
	}
	return unsafe.Slice((*byte)(start), size)
}

func unmapPage(bytes []byte) {
	_ = unix.MunmapPtr(unsafe.Pointer(unsafe.SliceData(bytes)), uintptr(len(bytes))) // fails only for a range we never mapped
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
