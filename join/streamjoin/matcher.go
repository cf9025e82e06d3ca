package streamjoin

import (
	"cmp"
	"math"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// matcher applies the condition and the kind of join to the candidate pairs of an incoming batch. It works
// in rounds of about a batch of pairs, in each of which a stored row is decoded once. Output keeps the incoming order.
type matcher struct {
	*emitter
	// eager is set if a stored row's fate is emitted, and taken back, as soon as it changes.
	eager bool
	// deferred is set if the incoming rows' fates are the caller's to emit.
	deferred bool
	// plain replaces the kinds of updates by Insert and Delete.
	plain bool

	input *vector.Batch
	// inputTimes, if set, and matches are by physical row.
	inputTimes, matches []int64
	// undecided are the incoming rows that may still get a match.
	undecided []int32

	slots                 []slot // the stored rows of this round
	repeats               bool   // one of them has several copies
	candidates, theirSlot []int32
	predicate             *eval.Predicate
	testBuilders          []*vector.Builder
	testBatch             vector.Batch
}

type slot struct{ copies, matches, time int64 }

// allRows follows every row of a batch.
const allRows = math.MaxInt32

func (sh *shape) newMatcher(ctx *flow.Context, out flow.Output, side int) *matcher {
	m := &matcher{emitter: sh.newEmitter(ctx, out, side)}
	if sh.condition != nil {
		m.predicate, m.testBuilders = eval.NewPredicate(ctx.Memory, sh.condition), sh.newBuilders(ctx, sh.tested)
	}
	return m
}

// begin starts on a narrowed batch.
func (m *matcher) begin(batch *vector.Batch, times []int64) {
	m.input, m.incoming, m.inputTimes, m.undecided = batch, batch.Columns, times, nil
	m.matches = streamop.Resize(m.matches, batch.Len)
	clear(m.matches)
	if !m.deferred && m.fates[m.side] != neither {
		m.undecided = batch.Selected()
	}
}

// offer pairs an incoming row with a copy of a payload.
func (m *matcher) offer(row int32, payload []byte) {
	m.decoder.Add(payload)
	m.pair(row, int32(len(m.slots)))
	m.slots = append(m.slots, slot{copies: 1, time: flow.MinTime})
}

// pair adds a candidate. Within a round, the rows ascend.
func (m *matcher) pair(row, slot int32) {
	m.candidates, m.theirSlot = append(m.candidates, row), append(m.theirSlot, slot)
}

func (m *matcher) full() bool { return len(m.candidates) >= m.ctx.BatchRows || m.decoder.Full() }

// round emits what comes of the candidates, and the fates of the rows before next. The slots then have their new matches.
func (m *matcher) round(next int32) (err error) {
	if m.stored, err = m.decoder.Take(); err != nil {
		return err
	}
	passed := vector.Sequence(len(m.candidates))
	if m.predicate != nil && len(passed) > 0 {
		m.gather(&m.testBatch, m.testBuilders, m.tested, lines{m.candidates, m.candidates, m.theirSlot})
		if passed, err = m.predicate.Select(&m.testBatch); err != nil {
			return err
		}
	}
	if m.fates == [2]fate{} && m.input.Kinds == nil && !m.stamp && !m.repeats {
		m.emitPairs(passed)
		passed = nil
	}
	for _, i := range passed {
		row := m.candidates[i]
		if len(m.undecided) > 0 {
			if err := m.decide(row); err != nil {
				return err
			}
		}
		if err := m.match(row, m.theirSlot[i]); err != nil {
			return err
		}
	}
	m.candidates, m.theirSlot, m.repeats = m.candidates[:0], m.theirSlot[:0], false
	if err := m.decide(next); err != nil {
		return err
	}
	return cmp.Or(m.flush(), m.ctx.Err())
}

// emitPairs is match, for an inner join of inserts.
func (m *matcher) emitPairs(passed []int32) {
	n := len(passed)
	rows, slots := streamop.Resize(m.lines.own, n), streamop.Resize(m.lines.slot, n)
	for at, i := range passed {
		rows[at], slots[at] = m.candidates[i], m.theirSlot[i]
	}
	m.lines, m.kinds = lines{rows, append(m.lines.key[:0], rows...), slots}, streamop.Resize(m.kinds, n)
}

// finish is round for a caller that does not keep the slots.
func (m *matcher) finish(next int32) error {
	err := m.round(next)
	m.slots = m.slots[:0]
	return err
}

func (m *matcher) describe(row int32) (kind vector.RowKind, time int64) {
	if kind = streamop.KindOf(m.input, row); m.plain && kind != vector.Insert {
		if kind = vector.Insert; streamop.Retracts(m.input.Kinds[row]) {
			kind = vector.Delete
		}
	}
	if m.inputTimes != nil {
		time = m.inputTimes[row]
	}
	return kind, time
}

func (m *matcher) decide(next int32) error {
	for ; len(m.undecided) > 0 && m.undecided[0] < next; m.undecided = m.undecided[1:] {
		if row := m.undecided[0]; m.fates[m.side].emits(m.matches[row] > 0) {
			if err := m.emitIncoming(row); err != nil {
				return err
			}
		}
	}
	return nil
}

// emitIncoming emits an incoming row with no partner.
func (m *matcher) emitIncoming(row int32) error {
	kind, time := m.describe(row)
	return m.emit(row, -1, -1, kind, time, 1)
}

func (m *matcher) match(row, at int32) error {
	s, tracked := &m.slots[at], m.fates[1-m.side] != neither
	kind, time := m.describe(row)
	m.matches[row] += s.copies
	if tracked && !streamop.Retracts(kind) {
		if s.matches++; s.matches == 1 {
			if err := m.flip(row, at); err != nil {
				return err
			}
		}
	}
	if m.pairs {
		if err := m.emit(row, row, at, kind, max(time, s.time), s.copies); err != nil {
			return err
		}
	}
	if tracked && streamop.Retracts(kind) && s.matches > 0 {
		if s.matches--; s.matches == 0 {
			return m.flip(row, at)
		}
	}
	return nil
}

// flip acts on a stored row that has got its first match, or lost its last.
func (m *matcher) flip(row, at int32) error {
	s := &m.slots[at]
	switch {
	case m.fates[1-m.side].emits(s.matches > 0):
		return m.emit(-1, row, at, vector.Insert, s.time, s.copies)
	case m.eager:
		return m.emit(-1, row, at, vector.Delete, s.time, s.copies)
	}
	return nil
}
