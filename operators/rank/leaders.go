package rank

import (
	"bytes"
	"fmt"
	"slices"
	"sort"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// leaders keeps, of each partition's inserts, the sorted list of those whose rank is within End.
// An entry's word is 0 or, if its list is full, one more than the offset of the list's last entry.
type leaders struct {
	streamop.Keyed
	ranking  Ranking
	lastWins bool

	order                  *orderkey.Encoder
	offered                vector.Batch
	groups                 streamop.Groups
	hopeful, chosen, rows  []int32 // the first two are positions among the rows that are offered
	ends                   []int
	before, after, arrived []entry
	list                   []byte
}

func (l *leaders) open(ctx *flow.Context, out flow.Output, ttl int64) error {
	s := &l.ranking
	if err := s.check(); err != nil {
		return err
	}
	l.order = orderkey.NewEncoder(ctx.Memory, s.Input, s.Order)
	layout := fmt.Sprintf("v1 last written top %d of function %d %s", s.End, s.Function, describeOrder(s.Input, s.Order))
	return l.Init(ctx, out, s.Input, s.Partition, ttl, state.Spec{Name: "leaders", Words: 1, Layout: layout})
}

// offer ranks the listed rows. If emit is set it emits the changes.
func (l *leaders) offer(namespace int64, batch *vector.Batch, rows []int32, emit bool) error {
	if l.ranking.End <= l.ranking.Offset {
		return nil
	}
	ids, err := l.Upsert(namespace, batch, rows)
	if err != nil {
		return err
	}
	l.offered = vector.Batch{Columns: batch.Columns, Len: batch.Len}
	if len(rows) < batch.Len {
		l.offered.Sel = rows
	}
	keys := l.order.Encode(&l.offered)
	l.screen(ids, keys)
	if len(l.hopeful) == 0 {
		return nil
	}
	l.choose(ids, keys)
	l.rows = l.rows[:0]
	for _, i := range l.chosen {
		l.rows = append(l.rows, rows[i])
	}
	encoded, at := l.Encoder.Encode(batch.Columns, l.rows, batch.Len), 0
	for _, end := range l.ends {
		id := ids[l.chosen[at]]
		for l.arrived = l.arrived[:0]; at < end; at++ {
			l.arrived = append(l.arrived, entry{key: keys.At(int(l.chosen[at])), row: encoded[at]})
		}
		l.merge(id)
		if emit {
			l.ranking.emitDifference(l.Changes, l.before, l.after)
		}
		l.store(id)
	}
	return l.Changes.Flush()
}

// screen lists the rows that a full list does not rule out.
func (l *leaders) screen(ids []int32, keys *orderkey.Keys) {
	worst := -1
	if l.lastWins || l.ranking.Function != RowNumber {
		worst = 0
	}
	words, stride := l.Table.Words()
	l.hopeful = l.hopeful[:0]
	var last entry
	for i, id := range ids {
		if at := words[int(id)*stride]; at > 0 {
			if last.read(l.Table.Bytes(id)[at-1:]); bytes.Compare(keys.At(i), last.key) > worst {
				continue
			}
		}
		l.hopeful = append(l.hopeful, int32(i))
	}
}

// precedes reports whether a row comes before one that arrived earlier.
func (l *leaders) precedes(later, earlier []byte) bool {
	order := bytes.Compare(later, earlier)
	return order < 0 || order == 0 && l.lastWins
}

// choose lists, partition by partition and in order, the hopeful rows that the batch's others do not rule out.
func (l *leaders) choose(ids []int32, keys *orderkey.Keys) {
	most := len(ids)
	if l.ranking.Function == RowNumber {
		most = int(min(int64(most), l.ranking.End))
	}
	l.chosen, l.ends = l.chosen[:0], l.ends[:0]
	for group := range l.groups.Group(l.hopeful, func(i int32) int64 { return int64(ids[i]) }) {
		start := len(l.chosen)
		for _, i := range l.groups.At(group) {
			best, key := l.chosen[start:], keys.At(int(i))
			if len(best) == most {
				if !l.precedes(key, keys.At(int(best[most-1]))) {
					continue
				}
				best, l.chosen = best[:most-1], l.chosen[:start+most-1]
			}
			at := sort.Search(len(best), func(j int) bool { return l.precedes(key, keys.At(int(best[j]))) })
			l.chosen = slices.Insert(l.chosen, start+at, i)
		}
		l.ends = append(l.ends, len(l.chosen))
	}
}

// merge sets before to a partition's list, and after to what the rows that arrived make of it.
func (l *leaders) merge(id int32) {
	l.before, l.after = l.ranking.ranked(l.before[:0], l.Table.Bytes(id)), l.after[:0]
	for old, arrived := l.before, l.arrived; len(old)+len(arrived) > 0; {
		if len(old) == 0 || len(arrived) > 0 && l.precedes(arrived[0].key, old[0].key) {
			l.after, arrived = append(l.after, arrived[0]), arrived[1:]
		} else {
			l.after, old = append(l.after, old[0]), old[1:]
		}
		if !l.ranking.rankLast(l.after) {
			l.after = l.after[:len(l.after)-1]
			return
		}
	}
}

func (l *leaders) store(id int32) {
	l.list = l.list[:0]
	for i := range l.after {
		l.list = appendEntry(l.list, &l.after[i])
	}
	if l.ranking.isFull(l.after) {
		l.Words(id)[0] = uint64(len(l.list)-l.after[len(l.after)-1].size()) + 1
	}
	l.Table.SetBytes(id, l.list)
}
