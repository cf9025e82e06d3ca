//go:build !unix

package simd

import "testing"

// guarded has no guard pages on this system, so only results are checked.
func guarded(_ *testing.T, size int) []byte { return make([]byte, size) }
