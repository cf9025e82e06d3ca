package timers

import (
	"context"
	"slices"

	"github.com/millrace/millrace/vector"
)

const scanRows = 1024

// Due is a run of timers in order of time: flat key columns, and a time for each of their rows.
type Due struct {
	Keys  []*vector.Vector
	Times []int64
}

type dueBuffers struct {
	popped, live *vector.BatchBuilder
	entries      entryKeys
	rows         [][]byte
	times        []int64
}

// Due removes at most limit of the earliest timers that are not after upTo, and lends them until the
// next Due or Hold. It returns none only if none is due. Timers may be set and deleted meanwhile, but
// that does not affect these; see [Queue.Hold] for callers to whom it matters.
func (q *Queue) Due(upTo int64, limit int) (Due, error) {
	for q.Next() <= upTo {
		if _, found := q.index.next(); !found {
			bucket, _, found := q.nextBucket()
			if !found {
				break
			}
			if err := q.load(bucket); err != nil {
				return Due{}, err
			}
			continue
		}
		if due, err := q.pop(upTo, limit); err != nil || len(due.Times) > 0 {
			return due, err
		}
	}
	return Due{}, nil
}

// load indexes a bucket.
func (q *Queue) load(bucket int64) error {
	q.indexed = bucket
	delete(q.earliest, bucket)
	err := q.table.Scan(bucket, scanRows, func(ids []int32) error {
		if len(ids) == 0 || q.ctx.Err() != nil {
			return context.Cause(q.ctx)
		}
		columns := q.table.Keys(ids)
		return q.index.add(q.encoder.Encode(columns, nil, len(ids)), vector.Values[int64](columns[len(columns)-1]))
	})
	if err != nil {
		return err
	}
	return q.dropEmpty(bucket<<bucketShift | (1<<bucketShift - 1))
}

// dropEmpty drops the indexed buckets that time has passed, and that have no timers left.
func (q *Queue) dropEmpty(now int64) error {
	if next, found := q.index.next(); found {
		if bucketOf(next) <= bucketOf(now) {
			now = next &^ (1<<bucketShift - 1)
		}
	}
	last := min(bucketOf(now), q.indexed)
	if last == bucketOf(now) && bucketOf(now+1) == last {
		last--
	}
	for buckets := q.table.Namespaces(); len(buckets) > 0 && buckets[0] <= last; buckets = q.table.Namespaces() {
		if err := q.table.Drop(buckets[0]); err != nil {
			return err
		}
	}
	return nil
}

// pop takes timers from the index, and returns those that are still set.
func (q *Queue) pop(upTo int64, limit int) (_ Due, err error) {
	d := &q.due
	if d.rows, d.times, err = q.index.pop(d.rows[:0], d.times[:0], upTo, limit); err != nil {
		return Due{}, err
	}
	d.popped.Reset()
	if err := q.decoder.Decode(d.popped.Columns, d.rows); err != nil {
		return Due{}, err
	}
	keys, n := d.popped.Batch(), len(d.times)
	columns := d.entries.of(keys.Columns, d.times)
	q.fresh = q.fresh[:0]
	for start := 0; start < n; {
		bucket := bucketOf(d.times[start])
		end, _ := slices.BinarySearchFunc(d.times, bucket+1, func(time, next int64) int { return int(min(max(bucketOf(time)-next, -1), 1)) })
		if err := q.take(bucket, columns, vector.Sequence(n)[start:end], n); err != nil {
			return Due{}, err
		}
		start = end
	}
	if len(q.fresh) < n {
		d.live.Reset()
		d.live.AppendRows(keys, q.fresh)
		for i, row := range q.fresh {
			d.rows[i], d.times[i] = d.rows[row], d.times[row]
		}
		keys, d.times = d.live.Batch(), d.times[:len(q.fresh)]
	}
	return Due{keys.Columns, d.times}, q.dropEmpty(upTo)
}
