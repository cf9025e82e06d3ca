package sort

import (
	"context"
	"math"
	"math/bits"
	"slices"
)

const (
	// Ties of up to comparedRows rows, and ties deeper than comparedOffset in a
	// text, are settled by comparing whole values.
	comparedRows   = 8
	comparedOffset = 16 * textBytes
)

// sorter puts the rows of a table in order on a stage. Its input is segments of
// entries, such as one from each subtask. It splits them in place by their top
// digits until a bucket fits its scratch, so it needs no second copy of them.
type sorter struct {
	*stage
	plan    *plan
	radix   radix
	scratch []entry
}

// sort stages the rows of the segments, whose keys are the words at a position.
func (s *sorter) sort(segments [][]entry, at position) error {
	segments = slices.DeleteFunc(segments, func(segment []entry) bool { return len(segment) == 0 })
	total := 0
	for _, segment := range segments {
		total += len(segment)
	}
	if total <= len(s.scratch) {
		bucket := s.scratch[:0]
		for _, segment := range segments {
			bucket = append(bucket, segment...)
		}
		s.radix.sort(bucket)
		return s.stageSorted(bucket, at)
	}
	ascending := make([]bool, len(segments))
	for more := true; more; {
		if err := context.Cause(s.ctx); err != nil {
			return err
		}
		varying := uint64(0)
		for i, segment := range segments {
			var here uint64
			here, ascending[i] = scan(segment, segments[0][0].key)
			varying |= here
		}
		if varying != 0 {
			width := digitBits(total / 64)
			return s.split(segments, ascending, max(bits.Len64(varying)-width, 0), width, at)
		}
		if at, more = s.plan.next(at, s.table.row(segments[0][0])); more {
			for _, segment := range segments {
				s.plan.fill(s.table, segment, at)
			}
		}
	}
	for _, segment := range segments {
		if err := s.add(segment); err != nil {
			return err
		}
	}
	return nil
}

// split sorts each bucket of one digit, above which all keys agree.
func (s *sorter) split(segments [][]entry, ascending []bool, shift, width int, at position) error {
	for i, segment := range segments {
		if err := context.Cause(s.ctx); err != nil {
			return err
		}
		if !ascending[i] {
			distribute(segment, shift, width)
		}
	}
	bucket := make([][]entry, len(segments))
	for {
		top, found := uint64(math.MaxUint64), false
		for _, segment := range segments {
			if len(segment) > 0 {
				top, found = min(top, segment[0].key>>shift), true
			}
		}
		if !found {
			return nil
		}
		for i, segment := range segments {
			end := firstNot(len(segment), func(j int) bool { return segment[j].key>>shift == top })
			bucket[i], segments[i] = segment[:end], segment[end:]
		}
		if err := s.sort(bucket, at); err != nil {
			return err
		}
	}
}

// firstNot returns the end of the leading indexes below n for which a condition holds.
func firstNot(n int, holds func(int) bool) int {
	low := 0
	for low < n {
		if middle := (low + n) / 2; holds(middle) {
			low = middle + 1
		} else {
			n = middle
		}
	}
	return low
}

// stageSorted stages entries that are in order but for their ties, a chunk at
// a time, so that one fetch of a row serves both to settle ties and to copy it.
func (s *sorter) stageSorted(entries []entry, at position) error {
	if s.plan.exact {
		return s.add(entries)
	}
	var addresses [chunkRows]row
	for len(entries) > 0 {
		n := min(len(entries), chunkRows)
		chunk := entries[:endOfTie(entries, n-1)]
		if start := findTie(chunk); start < len(chunk) {
			s.table.locate(&addresses, chunk[:n])
			s.settle(chunk[start:], at)
		}
		if err := s.add(chunk); err != nil {
			return err
		}
		entries = entries[len(chunk):]
	}
	return nil
}

// findTie returns the first entry whose key the next one shares, or len(entries).
func findTie(entries []entry) int {
	for i := 1; i < len(entries); i++ {
		if entries[i].key == entries[i-1].key {
			return i - 1
		}
	}
	return len(entries)
}

func endOfTie(entries []entry, i int) int {
	for key := entries[i].key; i < len(entries) && entries[i].key == key; {
		i++
	}
	return i
}

// settle orders each group of entries that tie on the word at a position.
func (s *sorter) settle(entries []entry, at position) {
	for entries = entries[findTie(entries):]; len(entries) > 0; entries = entries[findTie(entries):] {
		tie := entries[:endOfTie(entries, 0)]
		entries = entries[len(tie):]
		switch next, more := s.plan.next(at, s.table.row(tie[0])); {
		case !more:
		case len(tie) <= comparedRows || next.offset > comparedOffset:
			slices.SortFunc(tie, func(a, b entry) int { return s.plan.compare(s.table, a, b, next.piece) })
		default:
			s.plan.fill(s.table, tie, next)
			s.radix.sort(tie)
			s.settle(tie, next)
		}
	}
}
