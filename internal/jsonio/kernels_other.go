//go:build !amd64

package jsonio

func classifyAVX2([]uint64, *byte) uint32 { panic("jsonio: no AVX2 on this architecture") }
