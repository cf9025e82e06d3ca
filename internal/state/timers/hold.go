package timers

import (
	"bytes"
	"slices"

	"github.com/millrace/millrace/vector"
)

// held is the run of timers that Hold lent.
type held struct {
	Due
	next       int
	superseded []bool
	pace       int // bounds the next run, so that little is put back when runs are often cut short
	rest       []int32
	restTimes  []int64
}

// Hold is Due for callers that fire timers one by one, and set and delete others as they do. The
// timers count as set until Take returns them. Call Take until it returns -1, or else Release, before
// the next Due or Hold and before returning to the runtime.
func (q *Queue) Hold(upTo int64, limit int) (Due, error) {
	h := &q.held
	if h.pace > 0 {
		limit = min(limit, h.pace)
	}
	due, err := q.Due(upTo, limit)
	h.Due, h.next, h.pace = due, 0, 2*limit
	h.superseded = slices.Grow(h.superseded[:0], len(due.Times))[:len(due.Times)]
	clear(h.superseded)
	return due, err
}

// Take returns the index of the next held timer to fire, skipping deleted ones. It returns -1 when
// there is none, or when an earlier timer has been set: the rest then come again from Hold.
func (q *Queue) Take() (int, error) {
	h := &q.held
	for h.next < len(h.Times) && h.superseded[h.next] {
		h.next++
	}
	if h.next == len(h.Times) {
		return -1, nil
	}
	if next, found := q.index.next(); found && next < h.Times[h.next] {
		h.pace = 2 * max(h.next, 1)
		return -1, q.Release()
	}
	h.next++
	return h.next - 1, nil
}

// Release puts back the held timers that Take has not returned.
func (q *Queue) Release() error {
	h := &q.held
	h.rest, h.restTimes = h.rest[:0], h.restTimes[:0]
	for ; h.next < len(h.Times); h.next++ {
		if !h.superseded[h.next] {
			h.rest, h.restTimes = append(h.rest, int32(h.next)), append(h.restTimes, h.Times[h.next])
		}
	}
	return q.Set(h.Keys, h.rest, h.restTimes)
}

// supersedeHeld forgets the held copies of timers that are being set or deleted in the table.
func (q *Queue) supersedeHeld(columns []*vector.Vector, times []int64) {
	h := &q.held
	waiting := h.Times[h.next:]
	if len(waiting) == 0 {
		return
	}
	for row, time := range times {
		i, found := slices.BinarySearch(waiting, time)
		if !found {
			continue
		}
		key := q.encoder.Encode(columns, vector.Sequence(row + 1)[row:], 0)[0]
		for i += h.next; i < len(h.Times) && h.Times[i] == time; i++ {
			if bytes.Equal(q.due.rows[i], key) {
				h.superseded[i] = true
			}
		}
	}
}
