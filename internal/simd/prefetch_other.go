//go:build !amd64 && !arm64

package simd

func prefetchRows(*byte, int, []int32)        {}
func prefetchBuckets(*byte, []uint64, uint64) {}
