package simd

import "unsafe"

// PrefetchRows asks for the cache line at base + id*stride for each id. It
// never faults, whatever the addresses, and does nothing on processors other
// than amd64 and arm64.
func PrefetchRows(base unsafe.Pointer, stride int, ids []int32) {
	prefetchRows((*byte)(base), stride, ids)
}

// PrefetchBuckets is PrefetchRows for the lines at base + (hash&mask)*64.
func PrefetchBuckets(base unsafe.Pointer, hashes []uint64, mask uint64) {
	prefetchBuckets((*byte)(base), hashes, mask)
}
