// Package timers keeps keyed timers in a state table, so that they are checkpointed, rescaled and can exceed memory.
//
// The table is the truth: a timer is an entry whose namespace is a bucket of time. When time
// reaches a bucket it is scanned, once, into an ordered index that spills. Deleting a timer leaves
// the index alone, since whatever comes out of that is checked against the table.
package timers

import (
	"cmp"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/vector"
)

// bucketShift is part of the stored layout. A bucket is about a minute.
const bucketShift = 16

func bucketOf(time int64) int64 { return time >> bucketShift }

// Queue is a set of timers in one domain of time. A timer is a time and a key.
type Queue struct {
	ctx     *flow.Context
	table   state.Table
	encoder *rowcodec.Encoder
	decoder *rowcodec.Decoder

	index    index
	indexed  int64           // the last bucket whose timers are all in the index
	earliest map[int64]int64 // for later buckets, a time that none of their timers precedes

	gathered []*vector.Builder
	entries  entryKeys
	order    []int32
	fresh    []int32
	times    []int64

	due  dueBuffers
	held held
}

// Open returns the queue of that name, while an operator opens. The first partition columns
// of the key are those by which rows reach the operator. Close must follow.
func Open(ctx *flow.Context, name string, key vector.Schema, partition int) (*Queue, error) {
	table, err := ctx.State.Table(state.Spec{
		Name: name, Key: append(slices.Clip(key), vector.Field{Name: "timer", Type: vector.Int64.Type()}),
		Partition: partition, Words: 1, Layout: "v1 timers",
	})
	if err != nil {
		return nil, err
	}
	return &Queue{
		ctx: ctx, table: table, encoder: rowcodec.NewEncoder(ctx.Memory, key), decoder: rowcodec.NewDecoder(key),
		index: newIndex(ctx), indexed: flow.MinTime, earliest: map[int64]int64{},
		gathered: vector.NewBatchBuilder(ctx.Memory, key).Columns,
		due:      dueBuffers{popped: vector.NewBatchBuilder(ctx.Memory, key), live: vector.NewBatchBuilder(ctx.Memory, key)},
	}, nil
}

// Close releases the queue's file. The queue may be nil.
func (q *Queue) Close() error {
	if q == nil {
		return nil
	}
	return q.index.file.Close()
}

// Set adds a timer for each time, unless it is there already. The key of times[i] is at row
// sel[i], or at row i if sel is nil. Rows may repeat and come in any order, and times may be due.
func (q *Queue) Set(keys []*vector.Vector, sel []int32, times []int64) error {
	return q.byBucket(keys, sel, times, q.add)
}

// Delete removes timers, given as for Set. Absent ones are ignored.
func (q *Queue) Delete(keys []*vector.Vector, sel []int32, times []int64) error {
	return q.byBucket(keys, sel, times, q.remove)
}

// Next returns a time that no timer precedes, or flow.MaxTime if there is none. It is that of the
// earliest, but may be less after a Delete or a restore, until Due has been asked for that time.
func (q *Queue) Next() int64 {
	if time, found := q.index.next(); found {
		return time
	}
	_, time, _ := q.nextBucket()
	return time
}

// nextBucket returns the first bucket that is not indexed, and a bound on its times.
func (q *Queue) nextBucket() (bucket, earliest int64, found bool) {
	buckets := q.table.Namespaces()
	i, _ := slices.BinarySearch(buckets, q.indexed+1)
	if i == len(buckets) {
		return 0, flow.MaxTime, false
	}
	if earliest, found = q.earliest[buckets[i]]; !found {
		earliest = buckets[i] << bucketShift
	}
	return buckets[i], earliest, true
}

// entryKeys joins key columns and times into the keys of the table.
type entryKeys struct {
	columns []*vector.Vector
	times   vector.Vector
}

func (e *entryKeys) of(keys []*vector.Vector, times []int64) []*vector.Vector {
	e.times = vector.Vector{Type: vector.Int64.Type(), Len: len(times), Data: vector.Cast[byte](times)}
	e.columns = append(append(e.columns[:0], keys...), &e.times)
	return e.columns
}

// byBucket calls apply with the ascending rows of each bucket, in columns that have one row for each time.
func (q *Queue) byBucket(keys []*vector.Vector, sel []int32, times []int64,
	apply func(bucket int64, columns []*vector.Vector, rows []int32, times []int64) error,
) error {
	if len(times) == 0 {
		return nil
	}
	columns, rows := q.entries.of(keys, times), vector.Sequence(len(times))
	for i, key := range keys {
		if sel != nil {
			columns[i] = q.gathered[i].Take(key, sel)
		} else if key.Len != len(times) {
			columns[i] = q.gathered[i].Take(key, rows)
		}
	}
	q.supersedeHeld(columns, times)
	if !slices.IsSortedFunc(times, func(a, b int64) int { return cmp.Compare(bucketOf(a), bucketOf(b)) }) {
		q.order = append(q.order[:0], rows...)
		rows = q.order
		slices.SortFunc(rows, func(a, b int32) int {
			return cmp.Or(cmp.Compare(bucketOf(times[a]), bucketOf(times[b])), cmp.Compare(a, b))
		})
	}
	for len(rows) > 0 {
		bucket, n := bucketOf(times[rows[0]]), 1
		for n < len(rows) && bucketOf(times[rows[n]]) == bucket {
			n++
		}
		if err := apply(bucket, columns, rows[:n], times); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

func (q *Queue) exists(bucket int64) bool {
	_, found := slices.BinarySearch(q.table.Namespaces(), bucket)
	return found
}

func (q *Queue) add(bucket int64, columns []*vector.Vector, rows []int32, times []int64) error {
	if bucket > q.indexed {
		q.noteEarliest(bucket, rows, times)
	}
	ids, err := q.table.Upsert(bucket, columns, rows, len(times))
	if err != nil {
		return err
	}
	words, stride := q.table.Words()
	q.fresh, q.times = q.fresh[:0], q.times[:0]
	for i, id := range ids {
		if isSet := &words[int(id)*stride]; *isSet == 0 {
			*isSet = 1
			q.fresh, q.times = append(q.fresh, rows[i]), append(q.times, times[rows[i]])
		}
	}
	if bucket > q.indexed || len(q.fresh) == 0 {
		return nil
	}
	return q.index.add(q.encoder.Encode(columns, q.fresh, 0), q.times)
}

func (q *Queue) noteEarliest(bucket int64, rows []int32, times []int64) {
	earliest, known := q.earliest[bucket]
	if !known {
		if q.exists(bucket) {
			return // it was restored
		}
		earliest = flow.MaxTime
	}
	for _, row := range rows {
		earliest = min(earliest, times[row])
	}
	q.earliest[bucket] = earliest
}

func (q *Queue) remove(bucket int64, columns []*vector.Vector, rows []int32, times []int64) error {
	q.fresh = q.fresh[:0]
	return q.take(bucket, columns, rows, len(times))
}

// take deletes timers, and appends the rows of those that were set to q.fresh.
func (q *Queue) take(bucket int64, columns []*vector.Vector, rows []int32, n int) error {
	if !q.exists(bucket) {
		return nil
	}
	ids, err := q.table.Find(bucket, columns, rows, n)
	if err != nil {
		return err
	}
	words, stride := q.table.Words()
	for i, id := range ids {
		if id >= 0 && words[int(id)*stride] != 0 {
			q.table.Delete(id)
			q.fresh = append(q.fresh, rows[i])
		}
	}
	return nil
}
