package simd

import "unsafe"

func prefetchRows(unsafe.Pointer, int, []int32)        {}
func prefetchBuckets(unsafe.Pointer, []uint64, uint64) {}
