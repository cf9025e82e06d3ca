//go:build !amd64

package swiss

// The assembly kernels are never called here, because simd.AVX2 is false.

func candidatesAVX2([]int32, []uint64, *int32, uint64) { panic("unreachable") }

func candidatesAheadAVX2([]int32, []uint64, *int32, uint64, *byte, int) { panic("unreachable") }

var guess1AVX2, guess2AVX2, guess3AVX2, guess4AVX2 func([]int32, []uint64, *int32, uint64, *byte, int, *uint64, *uint64, *byte, bool)
