package join

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/rows"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/swiss"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Solution is the solution set of a delta iteration: one row per key, in
// memory. Its inputs are partitioned by the hash of the keys, and subtask i
// touches only partition i. Upserts must not overlap with lookups or scans.
type Solution struct {
	name       string
	account    *memory.Account
	keys       []int
	keyLayout  *swiss.Layout
	layout     *rows.Layout
	partitions []solutionPartition

	evicting sync.Mutex
	caches   []*Hash
}

type solutionPartition struct {
	ids     *swiss.Table
	rows    *rows.Buffer // by id
	garbage int          // heap bytes of replaced rows
}

// NewSolution returns an empty set, which must be closed. The name appears in errors.
// The caches are built tables that go to disk if the set needs their memory. No pass of them may overlap with an upsert.
func NewSolution(job *flow.Job, name string, schema vector.Schema, keys []int, partitions int, caches ...*Hash) *Solution {
	s := &Solution{
		name: name, account: job.Budget.NewAccount(name, memory.AnyNode), keys: keys, caches: caches,
		keyLayout: swiss.NewLayout(schema.Select(keys)), layout: rows.NewLayout(schema, 0),
	}
	s.account.ClaimShare()
	for range partitions {
		s.partitions = append(s.partitions, solutionPartition{ids: swiss.NewTable(s.account, s.keyLayout, 0), rows: rows.NewBuffer(s.account, s.layout)})
	}
	return s
}

// Close frees the set, once no operator of it is running. Closing twice does nothing.
func (s *Solution) Close() error {
	s.account.Close()
	return nil
}

func (s *Solution) evictCaches(ctx *flow.Context) error {
	s.evicting.Lock()
	defer s.evicting.Unlock()
	for _, cache := range s.caches {
		if err := cache.evict(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Scan returns the rows of the subtask's partition, as they are at its first Next.
func (s *Solution) Scan(ctx *flow.Context) flow.Cursor {
	return &solutionScan{
		partition: &s.partitions[ctx.Subtask],
		rowCursor: rowCursor{rowSide: newRowSide(ctx.Memory, s.layout), batchRows: ctx.BatchRows, batchBytes: ctx.BatchBytes},
	}
}

type solutionScan struct {
	rowCursor
	partition *solutionPartition // nil once started
}

func (c *solutionScan) Next() (*vector.Batch, error) {
	if p := c.partition; p != nil {
		c.words, c.pages, c.partition = p.rows.Words(), p.rows.Pages(), nil
	}
	return c.rowCursor.Next()
}

// solutionTask is what the operators of a solution set have in common.
type solutionTask struct {
	flow.Bounded
	set        *Solution
	ctx        *flow.Context
	partition  *solutionPartition
	packer     *swiss.Packer
	keyColumns []*vector.Vector
}

func (t *solutionTask) Open(ctx *flow.Context, _ flow.Output) error {
	if ctx.Subtask >= len(t.set.partitions) {
		return fmt.Errorf("%s has no partition for subtask %d", t.set.name, ctx.Subtask)
	}
	t.ctx, t.partition, t.packer = ctx, &t.set.partitions[ctx.Subtask], swiss.NewPacker(ctx.Memory, t.set.keyLayout)
	return nil
}

func (t *solutionTask) Flush(flow.FlushReason) error { return nil }

// pack lends the keys of the ascending rows of a batch.
func (t *solutionTask) pack(b *vector.Batch, keys []int, list []int32) *swiss.Keys {
	if len(list) == b.Len {
		list = nil
	}
	return t.packer.Pack(pick(&t.keyColumns, b, keys), list, b.Len)
}

// Upsert returns an operator that adds each row, or replaces the row with its
// key, where NULL is a key like any other. It passes nothing on.
func (s *Solution) Upsert() flow.Operator { return &upsert{solutionTask: solutionTask{set: s}} }

type upsert struct {
	solutionTask
	staged []uint64
}

func (u *upsert) Push(batch *vector.Batch) error {
	s, p, stride := u.set, u.partition, u.set.layout.Stride
	for list := range slices.Chunk(batch.Selected(), u.ctx.BatchRows) {
		if p.garbage > u.ctx.BatchBytes && 2*p.garbage > p.rows.Size() {
			u.compact()
		}
		if err := u.reserve(len(list), s.layout.HeapBytes(batch.Columns, list)); err != nil {
			return err
		}
		ids := p.ids.FindOrInsert(u.pack(batch, s.keys, list))
		clear(p.rows.Extend(p.ids.Len() - p.rows.Len()))
		staged, words := pages.Resize(u.ctx.Memory, &u.staged, len(list)*stride), p.rows.Words()
		s.layout.Prefetch(words, ids)
		s.layout.Scatter(staged, p.rows.Heap(), batch.Columns, list)
		for i, id := range ids {
			row, update := words[int(id)*stride:][:stride], staged[i*stride:][:stride]
			for w := range row {
				row[w], update[w] = update[w], row[w]
			}
		}
		p.garbage += s.layout.StoredBytes(staged) // which now holds the replaced rows
	}
	return nil
}

// reserve makes room for n more rows.
func (u *upsert) reserve(n, heapBytes int) error {
	s, p := u.set, u.partition
	fits := func() bool {
		return p.ids.Reserve(n, false) && (p.rows.Reserve(n, heapBytes) || u.compact() && p.rows.Reserve(n, heapBytes))
	}
	if fits() {
		return nil
	}
	if err := s.evictCaches(u.ctx); err != nil || fits() {
		return err
	}
	return fmt.Errorf("%w: it is %s, and %s, which cannot spill, needs more than %s; "+
		"raise the budget, or keep fewer or smaller records (in a graph, the vertices: integer IDs take less than strings)",
		memory.ErrBudget, memory.FormatSize(u.ctx.Budget.Limit()), s.name, memory.FormatSize(s.account.Used()))
}

// compact copies the rows without the garbage, and reports whether there was any and it could.
func (u *upsert) compact() bool {
	s, p := u.set, u.partition
	if p.garbage == 0 {
		return false
	}
	fresh := rows.NewBuffer(s.account, s.layout)
	if !fresh.Reserve(p.rows.Len(), s.layout.StoredBytes(p.rows.Words())) {
		fresh.Free()
		return false
	}
	fresh.AppendRows(p.rows.Words(), p.rows.Pages())
	p.rows.Free()
	p.rows, p.garbage = fresh, 0
	return true
}

// Lookup returns a join whose right side is the set: s.Right is its schema and
// s.RightKeys its keys. The kind is inner, left outer, left semi or left anti.
func (s *Solution) Lookup(j spec.Join) flow.Operator {
	return &lookup{solutionTask: solutionTask{set: s}, shape: newShape(j, false)}
}

type lookup struct {
	solutionTask
	*shape
	narrower *narrower
	finder   finder
	stored   *rowSide
	emitter  *emitter
}

func (l *lookup) Open(ctx *flow.Context, out flow.Output) error {
	switch {
	case l.err != nil:
		return l.err
	case l.rules.right != neither || l.Kind == spec.LeftNotIn:
		return fmt.Errorf("a solution set cannot be the right side of a %s join", l.Kind)
	case !slices.Equal(l.RightKeys, l.set.keys):
		return errors.New("a solution set can be joined only on its own keys")
	}
	l.narrower, l.finder.keyReader, l.stored = newNarrower(ctx.Memory, &l.left), newKeyReader(ctx.Memory), newRowSide(ctx.Memory, l.set.layout)
	l.stored.fields = l.right.columns
	l.emitter = newEmitter(ctx, l.shape, l.stored, out)
	return l.solutionTask.Open(ctx, out)
}

func (l *lookup) Push(batch *vector.Batch) error {
	e, p := l.emitter, l.partition
	e.setLeft(l.narrower.narrow(batch))
	l.stored.words, l.stored.pages = p.rows.Words(), p.rows.Pages()
	if present := l.finder.present(pick(&l.keyColumns, batch, l.LeftKeys), batch.Selected()); len(present) > 0 {
		if err := e.match(l.finder.hits(present, p.ids.Find(l.pack(batch, l.LeftKeys, present)))); err != nil {
			return err
		}
	}
	return e.finishLeft(batch.Selected())
}
