package simd

import (
	"math/rand/v2"
	"testing"
	"unsafe"
)

// A trial is one random input of n elements, in slices that touch a guard page.
type trial struct {
	*rand.Rand
	n       int
	atEnd   bool
	regions [][]byte
}

// eachForm runs a test or benchmark with each set of kernels that this machine has.
func eachForm[T interface{ Run(string, func(T)) bool }](t T, test func(T)) {
	t.Run("native", test)
	if avx512() {
		useAVX512.Store(false)
		defer useAVX512.Store(true)
		t.Run("avx2", test)
	}
	defer Portable()()
	t.Run("portable", test)
}

// trials checks a property in each form, for every small length and some
// large ones, with slices that start after and that end at a guard page.
func trials(t *testing.T, property func(*testing.T, *trial)) {
	var regions [][]byte
	for range 3 {
		regions = append(regions, guarded(t, 1<<20))
	}
	eachForm(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		for n := range 220 {
			if n >= 200 {
				n = 200 + random.IntN(2000)
			}
			property(t, &trial{random, n, false, regions})
			property(t, &trial{random, n, true, regions})
		}
	})
}

// fill returns n guarded elements made by next.
func fill[T any](tr *trial, n int, next func() T) []T {
	region := tr.regions[0]
	tr.regions = tr.regions[1:]
	var zero T
	size := int(unsafe.Sizeof(zero))
	all := unsafe.Slice((*T)(unsafe.Pointer(&region[0])), len(region)/size)
	s := all[:n:n]
	if tr.atEnd {
		s = all[len(all)-n:]
	}
	for i := range s {
		s[i] = next()
	}
	return s
}

func (tr *trial) anyByte() byte { return byte(tr.Uint32()) }

func (tr *trial) anyInt32() int32 { return int32(tr.Uint32()) }

func (tr *trial) anyPair() [2]uint64 { return [2]uint64{tr.Uint64(), tr.Uint64()} }

// matching returns the indexes below n for which keep holds.
func matching(n int, keep func(int) bool) []int32 {
	indexes := []int32{}
	for i := range n {
		if keep(i) {
			indexes = append(indexes, int32(i))
		}
	}
	return indexes
}

func isSet(bits []uint64, i int) bool { return i >= 0 && bits[i/64]>>(i%64)&1 != 0 }

func setIn(bits []uint64) []int32 {
	return matching(64*len(bits), func(i int) bool { return isSet(bits, i) })
}
