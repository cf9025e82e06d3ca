package memory

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

func mapPage(size, _ int) []byte {
	address, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	return mapped(unsafe.Add(nil, address), size, err)
}

func unmapPage(bytes []byte) {
	_ = windows.VirtualFree(uintptr(unsafe.Pointer(unsafe.SliceData(bytes))), 0, windows.MEM_RELEASE) // fails only for a range we never mapped
}
