package join

import (
	"cmp"
	"errors"
	"sync/atomic"

	"github.com/millrace/millrace/internal/rows"
	"github.com/millrace/millrace/internal/spill"
	"github.com/millrace/millrace/vector"
)

// errFull stops the loading of a partition that is better split.
var errFull = errors.New("the partition does not fit")

// partitionJoiner joins pairs of partitions, one at a time, in a table of its own.
type partitionJoiner struct {
	*prober
	table   *table
	heap    *rows.Heap
	indexer *indexer
	history history // of the left rows, when the right ones come in chunks
}

// joinSpilled joins the partitions that this prober claims.
func (p *prober) joinSpilled() error {
	h := p.hash
	t := newTable(h.job, p.elastic, h.table.layout, h.right.keys)
	j := &partitionJoiner{prober: p, table: t, heap: t.newHeap(0, 1), indexer: newIndexer(p.ctx, t, 0, 1), history: history{account: p.ctx.Memory}}
	for {
		i := int(p.pass.claimed.Add(1)) - 1
		if i >= p.partitioner.fan.partitions {
			return nil
		}
		if err := j.join(p.pass.spilled.partitions[i], h.spilled.partitions[i], 1, h.rows); err != nil {
			return err
		}
	}
}

// join joins two partitions, the right of which was split from parentRows rows.
// A right one that does not fit is split again or, if the last split hardly
// shrank it, loaded in chunks that each meet the whole left.
func (j *partitionJoiner) join(left, right partition, level int, parentRows int64) error {
	rules, t, total := j.hash.rules, j.table, right.rows()
	if left.rows() == 0 && rules.right != unmatched || total == 0 && rules.left != unmatched {
		return nil
	}
	t.reset()
	j.history.forget()
	chunked := false
	err := right.each(j.ctx, func(b *vector.Batch) error {
		for !t.reserveIndex(t.len()+b.Len) || !t.append(j.heap, b, b.Selected()) {
			if 4*total <= 3*parentRows {
				return errFull
			}
			chunked = true
			if err := j.joinTable(left, chunked, false); err != nil {
				return err
			}
			if t.reset(); t.account.Pressed() {
				t.free()
			}
		}
		return nil
	})
	if errors.Is(err, errFull) {
		return j.split(left, right, level)
	} else if err != nil {
		return err
	}
	return j.joinTable(left, chunked, true)
}

// split joins the parts of two partitions. They have a file of their own,
// because closing one costs far less than releasing its runs.
func (j *partitionJoiner) split(left, right partition, level int) (err error) {
	file := spill.NewFile(j.ctx)
	defer func() { err = cmp.Or(file.Close(), err) }()
	// Aim at parts half as large as what fitted.
	parts := int(min(max(2*right.rows()/int64(j.table.len()), minPartitions), int64(j.partitioner.fan.partitions)))
	j.table.free()
	divide := func(whole partition, n *narrowing) ([]*spill.Run, error) {
		j.partitioner.restart(file, n, parts, level)
		if err := whole.each(j.ctx, j.partitioner.Push); err != nil {
			return nil, err
		}
		return j.partitioner.finish()
	}
	lefts, err := divide(left, &j.hash.left)
	if err != nil {
		return err
	}
	rights, err := divide(right, &j.hash.right)
	if err != nil {
		return err
	}
	for i := range parts {
		if err := j.join(lefts[i:i+1], rights[i:i+1], level+1, right.rows()); err != nil {
			return err
		}
	}
	return nil
}

// joinTable joins the left partition to the rows in the table, which are the last or only chunk if last is set.
func (j *partitionJoiner) joinTable(left partition, chunked, last bool) error {
	t, e := j.table, j.emitter
	if err := j.index(); err != nil {
		return err
	}
	t.show(j.stored)
	if e.rules.right != neither {
		e.rightMarks = clearMarks(j.ctx.Memory, &e.rightScratch, t.len())
	}
	j.history.rewind()
	err := left.each(j.ctx, func(b *vector.Batch) error {
		rows := b.Selected()
		if err := j.probe(t, b, j.finder.present(b.Columns[:len(t.keys)], rows)); err != nil {
			return err
		}
		if chunked && e.rules.left != neither {
			j.history.merge(rows, e.leftMarks)
		}
		if !last {
			return nil
		}
		return e.finishLeft(rows)
	})
	if err != nil {
		return err
	}
	return j.finishRight(t, new(atomic.Int64))
}

// index needs no more memory than was reserved before each append.
func (j *partitionJoiner) index() error {
	t := j.table
	if t.seal(); t.len() == 0 {
		return nil
	}
	t.next, t.hashes = t.next[:t.len()], t.hashes[:t.len()]
	t.index.Init(t.account, t.len(), true)
	if err := j.indexer.prepare(nil); err != nil {
		return err
	}
	err := j.indexer.insert()
	j.indexer.insertLate()
	return err
}
