// Package simd holds the batch kernels that the engine's hot paths share.
//
// Each kernel has a portable form and, on amd64, an AVX2 form that gives the
// same result and is chosen at run time. The byte kernels have a NEON form too, and
// those between bytes, bits and indexes one for AVX-512.
// Setting MILLRACE_SIMD=off forces the portable forms, and avx2 leaves out AVX-512.
//
// The assembly takes the part of the input that it can reach
// in whole blocks and the portable form finishes the rest, so no kernel reads
// or writes outside its slices. A destination that is too short panics.
package simd

import (
	"os"
	"runtime"
	"sync/atomic"

	"github.com/klauspost/cpuid/v2"
)

//go:generate go run -C gen ./simd -out ../kernels_amd64.s -stubs ../kernels_amd64.go -pkg simd

var useAssembly, useAVX512 atomic.Bool

func init() {
	// Go itself requires NEON of an arm64 processor.
	useAssembly.Store(os.Getenv("MILLRACE_SIMD") != "off" &&
		(runtime.GOARCH == "arm64" || cpuid.CPU.Supports(cpuid.AVX, cpuid.AVX2, cpuid.BMI1, cpuid.BMI2, cpuid.POPCNT)))
	// VBMI2 also rules out the early processors, whose clock drops on wide instructions.
	useAVX512.Store(os.Getenv("MILLRACE_SIMD") != "avx2" &&
		cpuid.CPU.Supports(cpuid.AVX512F, cpuid.AVX512BW, cpuid.AVX512VL, cpuid.AVX512VBMI, cpuid.AVX512VBMI2))
}

func avx512() bool { return AVX2() && useAVX512.Load() }

// AVX2 reports whether the kernels that exist only for amd64 are in use.
func AVX2() bool { return runtime.GOARCH == "amd64" && useAssembly.Load() }

// Vectors reports whether those that exist for both AVX2 and NEON are.
func Vectors() bool {
	return (runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64") && useAssembly.Load()
}

// Portable forces the portable kernels, in the whole process, until restore
// is called. It is for tests and benchmarks.
func Portable() (restore func()) {
	was := useAssembly.Swap(false)
	return func() { useAssembly.Store(was) }
}

// bit compiles to a flag move, not a branch.
func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// room returns s[:n] and, unlike that expression, panics when only the
// capacity of s reaches n.
func room[T any](s []T, n int) []T { return s[:len(s):len(s)][:n] }
