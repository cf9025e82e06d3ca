package sort

import (
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/millrace/millrace/internal/rows"
)

// diskPhase ends a sort that spilled. All rows go to runs, which frees the
// memory for merging. Runs are merged into longer ones until a block of each
// fits in every subtask's arena, and then each subtask merges one range of all.
type diskPhase struct {
	group *Global
	// splitters holds the first key of each range after the first.
	splitters *rows.Buffer

	mu      sync.Mutex
	runs    []*run // oldest first
	need    int    // the arena that all runs need, with those being written
	largest int    // the arena that any one run, now or later, can need
	grant   int    // the smallest arena
	ready   bool
}

func arenaFor(r *run) int { return cursorStateSize + r.largestBlock() }

func (d *diskPhase) emit(s *subtask, out sink) error {
	if err := s.spill(); err != nil {
		return err
	}
	s.free()
	s.ctx.Memory.Free(s.scratch)
	s.scratch = nil
	meet := func(last func() error) error { return d.group.meeting.Meet(s.ctx, last) }
	if err := meet(func() error { d.collectRuns(s); return nil }); err != nil {
		return err
	}
	arena, err := d.claimArena(s)
	if err == nil {
		err = meet(nil)
	}
	for err == nil && !d.ready {
		if err = d.reduce(s, arena); err == nil {
			err = meet(func() error { return d.prepare(s, arena) })
		}
	}
	if err != nil {
		return err
	}

	m := d.newMerger(s, arena, d.runs, out)
	if m.lower = s.ctx.Subtask - 1; s.ctx.Subtask < d.splitters.Len() {
		m.upper = s.ctx.Subtask
	}
	for i, r := range d.runs {
		if err := m.narrow(i, r); err != nil {
			return err
		}
	}
	return m.merge()
}

func (d *diskPhase) collectRuns(s *subtask) {
	d.splitters = rows.NewBuffer(s.account, d.group.order.layout)
	d.grant, d.largest = math.MaxInt, cursorStateSize+s.blockSize
	for _, other := range d.group.subtasks {
		for _, r := range other.runs {
			d.runs, d.need, d.largest = append(d.runs, r), d.need+arenaFor(r), max(d.largest, arenaFor(r))
		}
		other.runs = nil
	}
}

// claimArena returns memory for merging all runs at once if that is granted,
// and for two at the least. It leaves half the budget to other operators.
func (d *diskPhase) claimArena(s *subtask) (arena []byte, err error) {
	share := max(1, s.ctx.Share/int64(2*s.ctx.Parallelism))
	least := min(2*d.largest, d.need)
	for size := min(d.need, 1<<(bits.Len64(uint64(share))-1)); size > least && arena == nil; size /= 2 {
		arena, _ = s.account.TryAlloc(size)
	}
	if arena == nil {
		if err := s.account.Require(least); err != nil {
			return nil, err
		}
		arena = s.account.Alloc(least)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.grant = min(d.grant, cap(arena))
	return arena[:cap(arena)], nil
}

// reduce merges runs into longer ones while there are too many, and enough at hand.
func (d *diskPhase) reduce(s *subtask, arena []byte) error {
	for {
		runs, estimate := d.take(s.blockSize)
		if runs == nil {
			return nil
		}
		merged, err := s.writeRun(func(out sink) error {
			m := d.newMerger(s, arena, runs, out)
			m.consume = true
			return m.merge()
		})
		if err != nil {
			return err
		}
		d.mu.Lock()
		d.runs, d.need = append(d.runs, merged), d.need+arenaFor(merged)-estimate
		d.mu.Unlock()
	}
}

// take removes the oldest runs, no more than must be merged or than can be, and
// estimates the arena that their merger will need.
func (d *diskPhase) take(blockSize int) (runs []*run, estimate int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.need <= d.grant || len(d.runs) < 2 {
		return nil, 0
	}
	n, taken, estimate := 0, 0, cursorStateSize+blockSize
	for ; n < len(d.runs); n++ {
		next := arenaFor(d.runs[n])
		if n >= 2 && (taken+next > d.grant || d.need-taken+estimate <= d.grant) {
			break
		}
		taken, estimate = taken+next, max(estimate, next)
	}
	runs, d.runs = d.runs[:n:n], d.runs[n:]
	d.need += estimate - taken
	return runs, estimate
}

// prepare chooses the splitters, once the runs are few enough: the heads at
// even distances in the order of all heads, so that ranges have equally many blocks.
func (d *diskPhase) prepare(s *subtask, arena []byte) error {
	if d.ready = d.need <= d.grant; !d.ready {
		return nil
	}
	total, seen, ranges, stride := 0, 0, s.ctx.Parallelism, d.group.order.layout.Stride
	// Of each run's last block whose head is below a key, about half is too.
	headsBelow := func(splitter int) int { return min((splitter+1)*total/ranges+len(d.runs)/2, total-1) }
	m := d.newMerger(s, arena, d.runs, func(words []uint64, pages [][]byte) error {
		for head := range slices.Chunk(words, stride) {
			for seen++; d.splitters.Len() < ranges-1 && headsBelow(d.splitters.Len()) < seen; {
				d.splitters.AppendRows(head, pages)
			}
		}
		return nil
	})
	for i, r := range d.runs {
		m.cursors[i].open(&r.heads, 0, r.heads.blocks)
		total += r.rows.blocks
	}
	return m.merge()
}

// newMerger returns a merger of the whole runs.
func (d *diskPhase) newMerger(s *subtask, arena []byte, runs []*run, out sink) *merger {
	t := &table{
		stride:  d.group.order.layout.Stride,
		sources: append(make([][]uint64, len(runs)), d.splitters.Words()),
		pages:   slices.Concat(d.splitters.Pages(), make([][]byte, len(runs))),
	}
	m := &merger{
		stage: s.newStage(t, out), plan: &d.group.plan, cursors: make([]cursor, len(runs)),
		pageBase: len(d.splitters.Pages()), lower: noBound, upper: noBound,
	}
	for i, r := range runs {
		c := &m.cursors[i]
		c.cursorState, c.room, arena = &cast[cursorState](arena)[0], arena[cursorStateSize:arenaFor(r)], arena[arenaFor(r):]
		c.open(&r.rows, 0, r.rows.blocks)
	}
	return m
}
