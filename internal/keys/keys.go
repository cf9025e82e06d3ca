// Package keys hashes key columns and maps hashes to partitions.
//
// The hash is frozen, because stored state is partitioned by it. Its users
// divide its bits: exchanges take the top ones, hash tables the low 40, and
// spill partitions a fresh mix of all of them.
package keys

import (
	"math"

	"github.com/millrace/millrace/internal/simd"
)

// Partition maps a hash to one of n partitions by its top bits.
func Partition(hash uint64, n int) int { return int(hash >> 32 * uint64(n) >> 32) }

// Groups is the number of key groups, the units in which keyed state moves
// between subtasks, and so the most subtasks that a keyed operator can have.
const Groups = 1024

// Group returns the key group of a hash.
func Group(hash uint64) int { return Partition(hash, Groups) }

// Owner returns the one of n subtasks that owns a key group. Each owns a range.
func Owner(group, n int) int { return group * n / Groups }

// SpillPartition maps a hash to one of n partitions, independently of
// [Partition], of a table's buckets and of every other level.
func SpillPartition(hash uint64, level, n int) int {
	return Partition(simd.Mix(hash, uint64(level+1)*0x9e3779b97f4a7c15), n)
}

// Float64Bits returns bits that are the same for both zeros and for all NaNs.
func Float64Bits(f float64) uint64 {
	if f != f {
		return 0x7ff8 << 48
	}
	return math.Float64bits(f + 0) // adding zero turns -0 into 0
}

// Float32Bits is Float64Bits for a float32.
func Float32Bits(f float32) uint32 {
	if f != f {
		return 0x7fc0 << 16
	}
	return math.Float32bits(f + 0)
}
