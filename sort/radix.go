package sort

import "math/bits"

const (
	maxDigitBits = 11
	maxDigits    = 4
	// Up to insertionRows entries are sorted by insertion.
	insertionRows = 24
)

// scan returns the bits in which any key differs from first, and whether the keys ascend.
func scan(entries []entry, first uint64) (varying uint64, ascending bool) {
	i, previous := 0, uint64(0)
	for ; i < len(entries) && entries[i].key >= previous; i++ {
		previous = entries[i].key
		varying |= previous ^ first
	}
	for _, e := range entries[i:] {
		varying |= e.key ^ first
	}
	return varying, i == len(entries)
}

// radix sorts entries that fit in the cache.
type radix struct {
	spare  []entry
	counts []uint32 // maxDigits histograms
}

func digitBits(n int) int { return min(max(bits.Len(uint(n))-1, 1), maxDigitBits) }

// sort orders entries by key. It takes digits from the top until they are
// likely to tell all entries apart, sorts by those from the lowest up, and
// finishes the few groups that agree in them.
func (r *radix) sort(entries []entry) {
	n := len(entries)
	if n <= insertionRows {
		insertionSort(entries)
		return
	}
	varying, ascending := scan(entries, entries[0].key)
	if ascending {
		return
	}
	width := digitBits(n)
	var shifts [maxDigits]int
	digits := 0
	for distinct := 1; digits < maxDigits && varying != 0 && distinct < 16*n; digits++ {
		shifts[digits] = max(bits.Len64(varying)-width, 0)
		varying &= 1<<shifts[digits] - 1
		distinct *= findStarts(r.counts[digits<<width:][:1<<width], entries, shifts[digits])
	}
	from, to := entries, r.spare[:n]
	for digit := digits - 1; digit >= 0; digit-- {
		scatter(to, from, r.counts[digit<<width:][:1<<width], shifts[digit])
		from, to = to, from
	}
	if digits%2 == 1 {
		copy(entries, from)
	}
	if varying == 0 {
		return
	}
	shift := shifts[digits-1] & 63
	for start := 0; start < n-1; start++ {
		if top := entries[start].key >> shift; entries[start+1].key>>shift == top {
			end := start + 2
			for end < n && entries[end].key>>shift == top {
				end++
			}
			r.sort(entries[start:end])
			start = end - 1
		}
	}
}

// findStarts sets where each digit's entries begin once sorted, and returns how many digits occur.
func findStarts(starts []uint32, entries []entry, shift int) (distinct int) {
	clear(starts)
	mask := uint64(len(starts) - 1)
	for i := range entries {
		starts[entries[i].key>>(shift&63)&mask]++
	}
	total := uint32(0)
	for digit, count := range starts {
		starts[digit], total = total, total+count
		distinct += int(-count >> 31)
	}
	return distinct
}

func scatter(to, from []entry, starts []uint32, shift int) {
	mask := uint64(len(starts) - 1)
	for _, e := range from {
		next := &starts[e.key>>(shift&63)&mask]
		to[*next] = e
		*next++
	}
}

func insertionSort(entries []entry) {
	for i := 1; i < len(entries); i++ {
		e, j := entries[i], i
		for ; j > 0 && entries[j-1].key > e.key; j-- {
			entries[j] = entries[j-1]
		}
		entries[j] = e
	}
}

// distribute orders entries by one digit, in place. Every swap puts an entry
// in its final place, and none waits for the one before, so their cache misses overlap.
func distribute(entries []entry, shift, width int) {
	var heads, ends [1 << maxDigitBits]uint32
	digits := 1 << width
	findStarts(heads[:digits], entries, shift)
	copy(ends[:], heads[1:digits])
	ends[digits-1] = uint32(len(entries))
	mask := uint64(digits-1) % uint64(len(heads))
	for unfinished := true; unfinished; {
		unfinished = false
		for digit, end := range ends[:digits] {
			rest := entries[heads[digit]:end]
			for i, e := range rest {
				head := &heads[e.key>>(shift&63)&mask]
				rest[i], entries[*head] = entries[*head], e
				*head++
			}
			unfinished = unfinished || heads[digit] < end
		}
	}
}
