package streamagg

import (
	"time"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
)

// sweepsPerTTL bounds how often all entries are visited, and so how long one outlives its TTL.
const sweepsPerTTL = 8

// expiry deletes the entries that have not been used for a while, by sweeps in processing time.
type expiry struct {
	ctx   *flow.Context
	ttl   int64 // 0 for never
	table state.Table
	at    int // the word with the time of the last use
	// The keys of dependents start with the keys columns of table, and go with those.
	dependents []state.Table
	keys       int
	due        int64
}

func millisOf(ttl time.Duration) int64 { return int64((ttl + time.Millisecond - 1) / time.Millisecond) }

// start asks for a sweep of what was restored.
func (e *expiry) start() {
	if e.due = flow.MaxTime; e.ttl > 0 && len(e.table.Namespaces()) > 0 {
		e.schedule(e.ctx.Stream.Now())
	}
}

func (e *expiry) schedule(time int64) {
	if e.due = min(e.due, time); e.due != flow.MaxTime {
		e.ctx.Stream.WakeAt(e.due)
	}
}

// use notes that the groups are used now.
func (e *expiry) use(g groups) {
	if e.ttl == 0 {
		return
	}
	now := e.ctx.Stream.Now()
	for _, id := range g.IDs {
		*g.word(id, e.at) = uint64(now)
	}
	e.schedule(now + e.ttl)
}

// Wake implements flow.Waker.
func (e *expiry) Wake(now int64) error {
	if now < e.due {
		e.schedule(e.due)
		return nil
	}
	next, deleted := int64(flow.MaxTime), false
	err := e.table.Scan(0, e.ctx.BatchRows, func(ids []int32) error {
		g := groupsOf(e.table, ids)
		for _, id := range ids {
			if end := int64(*g.word(id, e.at)) + e.ttl; end > now {
				next = min(next, end)
			} else {
				e.table.Delete(id)
				deleted = true
			}
		}
		return e.ctx.Err()
	})
	for i := 0; i < len(e.dependents) && deleted && err == nil; i++ {
		err = e.sweepOrphans(e.dependents[i])
	}
	e.due = flow.MaxTime
	e.schedule(max(next, now+e.ttl/sweepsPerTTL))
	return err
}

func (e *expiry) sweepOrphans(dependent state.Table) error {
	return dependent.Scan(0, e.ctx.BatchRows, func(ids []int32) error {
		owners, err := e.table.Find(0, dependent.Keys(ids)[:e.keys], nil, len(ids))
		for i, owner := range owners {
			if owner < 0 {
				dependent.Delete(ids[i])
			}
		}
		return err
	})
}
