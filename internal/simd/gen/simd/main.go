// Command simd generates the amd64 assembly of package simd. Operands are in
// Go's order: sources first, reversed from Intel's, then the destination.
package main

import "github.com/mmcloughlin/avo/build"

func main() {
	declareSetBits()
	byteKernels()
	bitKernels()
	viewKernels()
	hashKernels()
	selectKernels()
	memoryKernels()
	sumKernels()
	avx512Kernels()
	build.Generate()
}
