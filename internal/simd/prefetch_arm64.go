package simd

//go:noescape
func prefetchRows(base *byte, stride int, ids []int32)

//go:noescape
func prefetchBuckets(base *byte, hashes []uint64, mask uint64)
