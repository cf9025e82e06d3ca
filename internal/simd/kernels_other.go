//go:build !amd64

package simd

// These let the dispatch compile where AVX2() is constantly false.

const noAVX2 = "simd: AVX2 kernel called on another architecture"

func densePositionsAVX2([]int32, []uint64) (int, int)  { panic(noAVX2) }
func sparsePositionsAVX2([]int32, []uint64) (int, int) { panic(noAVX2) }
func edgesAVX2([]uint64)                               { panic(noAVX2) }

func classifyWordsAVX512([]uint64, []byte)              { panic(noAVX2) }
func classifyByteAVX512([]uint64, []byte, byte)         { panic(noAVX2) }
func densePositionsAVX512([]int32, []uint64) (int, int) { panic(noAVX2) }

func makeViewsAVX2([]View, []byte, int32, []int32) int { panic(noAVX2) }
func longViewsAVX2([]int32, []View) int                { panic(noAVX2) }

func hash32AVX2([]uint64, []int32, bool)      { panic(noAVX2) }
func hash64AVX2([]uint64, []uint64, bool)     { panic(noAVX2) }
func hash128AVX2([]uint64, [][2]uint64, bool) { panic(noAVX2) }

func selectConstInt32AVX2([]int32, []int32, uint8, int32) int        { panic(noAVX2) }
func selectConstInt64AVX2([]int32, []int64, uint8, int64) int        { panic(noAVX2) }
func selectConstFloat64AVX2([]int32, []float64, uint8, float64) int  { panic(noAVX2) }
func selectPairInt32AVX2([]int32, []int32, uint8, []int32) int       { panic(noAVX2) }
func selectPairInt64AVX2([]int32, []int64, uint8, []int64) int       { panic(noAVX2) }
func selectPairFloat64AVX2([]int32, []float64, uint8, []float64) int { panic(noAVX2) }

func gather4AVX2(_, _ *byte, _ int32, _ []int32) int  { panic(noAVX2) }
func gather8AVX2(_, _ *byte, _ int32, _ []int32) int  { panic(noAVX2) }
func gather16AVX2(_, _ *byte, _ int32, _ []int32) int { panic(noAVX2) }

func sumInt64AVX2([]int64) (uint64, int64)  { panic(noAVX2) }
func sumFloat64AVX2(*[8]float64, []float64) { panic(noAVX2) }
