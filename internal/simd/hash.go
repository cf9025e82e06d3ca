package simd

// Seed is the hash of no values. It and the mixes are frozen: stored state is
// partitioned by them.
const Seed uint64 = 0x243f6a8885a308d3

// The multipliers are repeated in gen/simd/hash.go.
const (
	firstMultiplier  = 0x9e3779b97f4a7c15
	secondMultiplier = 0xd6e8feb86659fd93
)

// Mix folds value into hash. Every bit of the result depends on every input
// bit, and for a given hash no two values collide. It is not proof against
// chosen keys.
func Mix(hash, value uint64) uint64 {
	x := hash ^ value
	x = (x ^ x>>32) * firstMultiplier
	x = (x ^ x>>32) * secondMultiplier
	return x ^ x>>32
}

// Mix128 folds a 128-bit value into hash.
func Mix128(hash, lo, hi uint64) uint64 {
	x := hash ^ lo
	return Mix((x^x>>32)*secondMultiplier, hi)
}

// Hash64 sets hashes[i] to Mix(Seed, values[i]) or, when combine is set, to
// Mix(hashes[i], values[i]).
func Hash64(hashes, values []uint64, combine bool) {
	if n := len(values) &^ 3; n > 0 && AVX2() {
		hash64AVX2(room(hashes, n), values[:n], combine)
		hashes, values = hashes[n:], values[n:]
	}
	hashIntegers(hashes, values, combine)
}

// Hash32 is Hash64 of the sign-extended values.
func Hash32(hashes []uint64, values []int32, combine bool) {
	if n := len(values) &^ 3; n > 0 && AVX2() {
		hash32AVX2(room(hashes, n), values[:n], combine)
		hashes, values = hashes[n:], values[n:]
	}
	hashIntegers(hashes, values, combine)
}

func hashIntegers[T int32 | uint64](hashes []uint64, values []T, combine bool) {
	hashes = room(hashes, len(values))
	if combine {
		for i, v := range values {
			hashes[i] = Mix(hashes[i], uint64(v))
		}
		return
	}
	for i, v := range values {
		hashes[i] = Mix(Seed, uint64(v))
	}
}

// Hash128 is Hash64 with Mix128, for values given as low and high halves.
func Hash128(hashes []uint64, values [][2]uint64, combine bool) {
	if n := len(values) &^ 3; n > 0 && AVX2() {
		hash128AVX2(room(hashes, n), values[:n], combine)
		hashes, values = hashes[n:], values[n:]
	}
	hashes = room(hashes, len(values))
	if combine {
		for i := range values {
			hashes[i] = Mix128(hashes[i], values[i][0], values[i][1])
		}
		return
	}
	for i := range values {
		hashes[i] = Mix128(Seed, values[i][0], values[i][1])
	}
}
