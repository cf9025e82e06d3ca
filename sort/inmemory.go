package sort

import (
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/millrace/millrace/internal/rows"
)

const (
	samplesPerRange = 1024
	maxSamples      = 16 << 10
)

// memoryPhase ends a sort whose rows are all in memory. Each subtask divides its
// entries among the ranges, and then sorts one range of all subtasks, so nothing is merged.
type memoryPhase struct {
	group     *Global
	table     table
	splitters []entry
	segments  [][][]entry // by range, then by subtask
}

func newMemoryPhase(g *Global) *memoryPhase {
	m := &memoryPhase{group: g, table: table{stride: g.order.layout.Stride}}
	var buffers []*rows.Buffer
	total, ranges := 0, len(g.subtasks)
	for _, s := range g.subtasks {
		buffers, total = append(buffers, s.buffer), total+s.buffer.Len()
		m.table.sources = append(m.table.sources, s.buffer.Words())
		m.segments = append(m.segments, make([][]entry, ranges))
	}
	m.table.pages = rows.MemberPages(buffers)

	var samples []entry
	rng, step := rand.New(rand.NewPCG(0, 0)), 1+total/min(samplesPerRange*ranges, maxSamples)
	for source, b := range buffers {
		for start := 0; start < b.Len() && ranges > 1; start += step {
			samples = append(samples, refer(source, start+rng.IntN(min(step, b.Len()-start))))
		}
	}
	g.plan.fill(&m.table, samples, position{})
	m.splitters = chooseSplitters(samples, ranges, m.compare, func(entry) float64 { return 1 })
	return m
}

// chooseSplitters sorts samples and returns the first key of each range after
// the first, so that the ranges weigh as nearly the same as equal keys allow.
// It returns none for ranges at the end that stay empty.
func chooseSplitters[T any](samples []T, ranges int, compare func(a, b T) int, weight func(T) float64) (splitters []T) {
	slices.SortFunc(samples, compare)
	var total, before float64
	for _, sample := range samples {
		total += weight(sample)
	}
	for len(samples) > 0 {
		first, equal := samples[0], 0.0
		for ; len(samples) > 0 && compare(first, samples[0]) == 0; samples = samples[1:] {
			equal += weight(samples[0])
		}
		for len(splitters) < ranges-1 && total*float64(len(splitters)+1) <= (before+equal/2)*float64(ranges) {
			splitters = append(splitters, first)
		}
		before += equal
	}
	return splitters
}

// compare orders entries that hold their first words.
func (m *memoryPhase) compare(a, b entry) int {
	switch {
	case a.key < b.key:
		return -1
	case a.key > b.key:
		return 1
	case m.group.plan.exact:
		return 0
	}
	return m.group.plan.compare(&m.table, a, b, 0)
}

func (m *memoryPhase) emit(s *subtask, out sink) error {
	g, i := m.group, s.ctx.Subtask
	entries, err := s.makeEntries(&g.plan, &m.table, i)
	if err != nil {
		return err
	}
	m.divide(entries, i, 0, len(m.splitters))
	if err := g.meeting.Meet(s.ctx, nil); err != nil {
		return err
	}
	return s.sortSegments(&g.plan, &m.table, m.segments[i], out)
}

// divide parts a subtask's entries among the ranges from first to last.
func (m *memoryPhase) divide(entries []entry, subtask, first, last int) {
	if first == last {
		m.segments[first][subtask] = entries
		return
	}
	middle := (first + last) / 2
	n := m.partition(entries, m.splitters[middle])
	m.divide(entries[:n], subtask, first, middle)
	m.divide(entries[n:], subtask, middle+1, last)
}

// partition moves the entries below the splitter to the front and counts them.
// Entries that are in order stay so.
func (m *memoryPhase) partition(entries []entry, splitter entry) int {
	low, high := 0, len(entries)
	for low < high && m.compare(entries[low], splitter) < 0 {
		low++
	}
	for low < high && m.compare(entries[high-1], splitter) >= 0 {
		high--
	}
	for i := low; i < high; i++ {
		e := entries[i]
		_, below := bits.Sub64(e.key, splitter.key, 0)
		if e.key == splitter.key && m.compare(e, splitter) < 0 {
			below = 1
		}
		entries[i], entries[low] = entries[low], e
		low += int(below)
	}
	return low
}
