//go:build !amd64

package encoding

// These let the dispatch compile where simd.AVX2() is constantly false.

const noAVX2 = "encoding: AVX2 kernel called on another architecture"

func unpackAVX2([]int32, *byte, int, *[2][32]byte) { panic(noAVX2) }
func shortRunsAVX2([]int32, []byte) (int, int)     { panic(noAVX2) }
func largestAVX2([]int32, *[8]uint32)              { panic(noAVX2) }
