package pattern

import "slices"

// matchHeap orders matches by their first events. Where several start with the same one, a skip keeps
// only that which comes out first; a plain binary heap picks the one that Flink does.
type matchHeap []match

func (h *matchHeap) push(m match) {
	*h = append(*h, m)
	for s, i := *h, len(*h)-1; i > 0 && m.start < s[(i-1)/2].start; i = (i - 1) / 2 {
		s[i], s[(i-1)/2] = s[(i-1)/2], s[i]
	}
}

func (h *matchHeap) pop() {
	s, last := *h, len(*h)-1
	s[0], *h = s[last], s[:last]
	h.sink(0)
}

func (h *matchHeap) sink(i int) {
	s := *h
	for child := 2*i + 1; child < len(s); i, child = child, 2*child+1 {
		if child+1 < len(s) && s[child+1].start < s[child].start {
			child++
		}
		if s[i].start <= s[child].start {
			return
		}
		s[i], s[child] = s[child], s[i]
	}
}

func (h *matchHeap) discardBefore(event int32) {
	if len(*h) == 0 || (*h)[0].start >= event {
		return
	}
	*h = slices.DeleteFunc(*h, func(m match) bool { return m.start < event })
	for i := len(*h)/2 - 1; i >= 0; i-- {
		h.sink(i)
	}
}
