package timers

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/vector"
)

// The words of a key's entry in a TTL.
const (
	wordArmed = iota
	wordAccess
	ttlWords
)

// TTL finds the keys that have been idle for a time, so that their operator can free their state.
// A key has one timer, which is set again when it fires early. The operator calls Touch for
// the keys that it uses, Stream.WakeAt(Next()) afterwards and in Restore, and Expire in Wake.
type TTL struct {
	ttl      int64
	accesses state.Table
	queue    *Queue
	rows     []int32
	idle     []int32
	times    []int64
}

// OpenTTL is Open for keys that expire ttl milliseconds after their last use.
func OpenTTL(ctx *flow.Context, name string, key vector.Schema, partition int, ttl int64) (*TTL, error) {
	accesses, err := ctx.State.Table(state.Spec{Name: name, Key: key, Partition: partition, Words: ttlWords, Layout: "v1 armed last-access"})
	if err != nil {
		return nil, err
	}
	queue, err := Open(ctx, name+".timers", key, partition)
	if err != nil {
		return nil, err
	}
	return &TTL{ttl: ttl, accesses: accesses, queue: queue}, nil
}

// Close releases the timers' file. The TTL may be nil.
func (t *TTL) Close() error {
	if t == nil {
		return nil
	}
	return t.queue.Close()
}

// Next returns a time before which no key expires, or flow.MaxTime.
func (t *TTL) Next() int64 { return t.queue.Next() }

func (t *TTL) deadline(access int64) int64 { return min(access, flow.MaxTime-t.ttl) + t.ttl }

// Touch notes a use of the keys' rows in sel or, if sel is nil, of their n rows.
func (t *TTL) Touch(keys []*vector.Vector, sel []int32, n int, now int64) error {
	ids, err := t.accesses.Upsert(0, keys, sel, n)
	if err != nil {
		return err
	}
	if sel == nil {
		sel = vector.Sequence(n)
	}
	words, stride := t.accesses.Words()
	t.rows, t.times = t.rows[:0], t.times[:0]
	for i, id := range ids {
		entry := words[int(id)*stride:][:ttlWords]
		if entry[wordArmed] == 0 {
			t.rows, t.times = append(t.rows, sel[i]), append(t.times, t.deadline(now))
		}
		entry[wordArmed], entry[wordAccess] = 1, uint64(now)
	}
	return t.queue.Set(keys, t.rows, t.times)
}

// Expire forgets at most limit keys that have been idle for the TTL, and lends them until its
// next call, as the ascending rows sel of keys. It returns no rows only if no key has expired.
func (t *TTL) Expire(now int64, limit int) (keys []*vector.Vector, sel []int32, err error) {
	for t.idle = t.idle[:0]; len(t.idle) == 0; {
		due, err := t.queue.Due(now, limit)
		if err != nil || len(due.Times) == 0 {
			return nil, nil, err
		}
		if err := t.sift(due, now); err != nil {
			return nil, nil, err
		}
		keys = due.Keys
	}
	return keys, t.idle, nil
}

// sift lists the idle keys among those that are due, and sets the others' timers again.
func (t *TTL) sift(due Due, now int64) error {
	ids, err := t.accesses.Find(0, due.Keys, nil, len(due.Times))
	if err != nil {
		return err
	}
	words, stride := t.accesses.Words()
	t.rows, t.times = t.rows[:0], t.times[:0]
	for row, id := range ids {
		if deadline := t.deadline(int64(words[int(id)*stride+wordAccess])); deadline > now {
			t.rows, t.times = append(t.rows, int32(row)), append(t.times, deadline)
		} else {
			t.accesses.Delete(id)
			t.idle = append(t.idle, int32(row))
		}
	}
	return t.queue.Set(due.Keys, t.rows, t.times)
}
