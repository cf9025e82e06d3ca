package timers

import (
	"encoding/binary"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/memory"
)

const (
	groupSize     = 24 // of a group in the heap
	blockSize     = 8 << 10
	minIndexBytes = 16 << 10
	maxIndexBytes = 64 << 20
)

// index orders encoded keys by time: in a heap, and in the sorted runs that the heap spills.
type index struct {
	heap  []group
	keys  []byte // each led by its length
	live  int    // bytes of keys that groups refer to
	limit int
	runs  []run
	out   []byte // the keys that pop lent

	file     *memory.SpillFile
	reserved *memory.Reservation
}

// group is consecutive keys with one time.
type group struct {
	time       int64
	start, end int
}

func (g group) before(h group) bool { return g.time < h.time || g.time == h.time && g.start < h.start }

// run is spilled timers in order, each a time and a key. Its block is never empty.
type run struct {
	block  []byte
	blocks []memory.Extent
}

func (r *run) time() int64 { return int64(binary.LittleEndian.Uint64(r.block)) }

func newIndex(ctx *flow.Context) index {
	limit := min(max(ctx.Share/int64(64*ctx.Parallelism), minIndexBytes), maxIndexBytes)
	return index{limit: int(limit), file: memory.NewSpillFile(ctx.SpillDir), reserved: ctx.Memory.Reserve()}
}

// keySize returns the size of the first key with its length, and of that length.
func keySize(keys []byte) (size, lead int) {
	n, lead := binary.Uvarint(keys)
	return lead + int(n), lead
}

func (x *index) add(keys [][]byte, times []int64) error {
	before, held := len(x.keys), cap(x.keys)+cap(x.heap)
	for i := 0; i < len(keys); {
		g := group{time: times[i], start: len(x.keys)}
		for ; i < len(keys) && times[i] == g.time; i++ {
			x.keys = append(binary.AppendUvarint(x.keys, uint64(len(keys[i]))), keys[i]...)
		}
		g.end = len(x.keys)
		x.push(g)
	}
	x.live += len(x.keys) - before
	if held != cap(x.keys)+cap(x.heap) {
		x.reserve()
	}
	if x.live+groupSize*len(x.heap) > x.limit {
		return x.spill()
	}
	if len(x.keys) > 2*x.live+minIndexBytes {
		x.compact()
	}
	return nil
}

func (x *index) reserve() {
	x.reserved.Resize(int64(cap(x.keys) + groupSize*cap(x.heap) + blockSize*len(x.runs)))
}

// compact closes the gaps that popped keys have left.
func (x *index) compact() {
	slices.SortFunc(x.heap, func(g, h group) int { return g.start - h.start })
	groups, end := x.heap, 0
	x.heap = x.heap[:0]
	for _, g := range groups {
		start := end
		end += copy(x.keys[start:], x.keys[g.start:g.end])
		x.push(group{g.time, start, end})
	}
	x.keys = x.keys[:end]
}

func (x *index) push(g group) {
	i := len(x.heap)
	x.heap = append(x.heap, g)
	for ; i > 0 && g.before(x.heap[(i-1)/2]); i = (i - 1) / 2 {
		x.heap[i] = x.heap[(i-1)/2]
	}
	x.heap[i] = g
}

// popKey removes the heap's first key, and lends it with its length until the next add.
func (x *index) popKey() []byte {
	first := &x.heap[0]
	size, _ := keySize(x.keys[first.start:])
	key := x.keys[first.start:][:size]
	x.live -= size
	if first.start += size; first.start < first.end {
		return key
	}
	n := len(x.heap) - 1
	last, i := x.heap[n], 0
	for child := 1; child < n; child = 2*i + 1 {
		if child+1 < n && x.heap[child+1].before(x.heap[child]) {
			child++
		}
		if !x.heap[child].before(last) {
			break
		}
		x.heap[i], i = x.heap[child], child
	}
	x.heap[i] = last
	if x.heap = x.heap[:n]; n == 0 {
		x.keys = x.keys[:0]
	}
	return key
}

// spill makes a run of the heap.
func (x *index) spill() error {
	var r run
	block := make([]byte, 0, blockSize)
	for len(x.heap) > 0 {
		block = binary.LittleEndian.AppendUint64(block, uint64(x.heap[0].time))
		if block = append(block, x.popKey()...); len(block) < blockSize*7/8 && len(x.heap) > 0 {
			continue
		}
		if r.block == nil {
			r.block = slices.Clone(block)
		} else {
			extent, err := x.file.Write(block)
			if err != nil {
				return err
			}
			r.blocks = append(r.blocks, extent)
		}
		block = block[:0]
	}
	x.runs = append(x.runs, r)
	x.raiseRun(len(x.runs) - 1)
	x.reserve()
	return nil
}

// raiseRun moves the last run to its place in order of time.
func (x *index) raiseRun(i int) {
	for ; i > 0 && x.runs[i].time() < x.runs[i-1].time(); i-- {
		x.runs[i], x.runs[i-1] = x.runs[i-1], x.runs[i]
	}
}

// advanceRun removes the first run's first timer, which has that size.
func (x *index) advanceRun(size int) error {
	r := &x.runs[0]
	if r.block = r.block[size:]; len(r.block) == 0 {
		if len(r.blocks) == 0 {
			x.runs = slices.Delete(x.runs, 0, 1)
			x.reserve()
			return nil
		}
		block := make([]byte, r.blocks[0].Size)
		if err := x.file.Read(r.blocks[0], block); err != nil {
			return err
		}
		x.file.Release(r.blocks[0])
		r.block, r.blocks = block, r.blocks[1:]
	}
	for i := 1; i < len(x.runs) && x.runs[i].time() < x.runs[i-1].time(); i++ {
		x.runs[i], x.runs[i-1] = x.runs[i-1], x.runs[i]
	}
	return nil
}

func (x *index) runIsNext() bool {
	return len(x.runs) > 0 && (len(x.heap) == 0 || x.runs[0].time() <= x.heap[0].time)
}

func (x *index) next() (time int64, found bool) {
	switch {
	case x.runIsNext():
		return x.runs[0].time(), true
	case len(x.heap) > 0:
		return x.heap[0].time, true
	}
	return 0, false
}

// pop removes the earliest timers and appends them. The keys are lent until its next call.
func (x *index) pop(keys [][]byte, times []int64, upTo int64, limit int) ([][]byte, []int64, error) {
	x.out = x.out[:0]
	for len(times) < limit && len(x.out) < x.limit {
		time, found := x.next()
		if !found || time > upTo {
			break
		}
		times = append(times, time)
		if !x.runIsNext() {
			x.out = append(x.out, x.popKey()...)
			continue
		}
		key := x.runs[0].block[8:]
		size, _ := keySize(key)
		x.out = append(x.out, key[:size]...)
		if err := x.advanceRun(8 + size); err != nil {
			return keys, times, err
		}
	}
	for rest := x.out; len(rest) > 0; {
		size, lead := keySize(rest)
		keys, rest = append(keys, rest[lead:size]), rest[size:]
	}
	return keys, times, nil
}
