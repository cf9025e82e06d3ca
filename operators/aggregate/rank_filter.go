package aggregate

import (
	"math"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/rows"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/swiss"
	"github.com/millrace/millrace/vector"
)

// NewRankFilter returns one subtask's operator for s. It spills nothing: short of memory, it drops fewer rows.
func NewRankFilter(s spec.RankFilter) flow.Operator { return &rankFilter{spec: s} }

// The words that precede a held row.
const (
	heldGroup = iota
	heldScore
	heldWords
)

// rankFilter gives each row a score: a word that is never lower than that of a
// row after it in the order. A group's state is its N best scores, descending.
// Rows that reach the last of those are held, and tested again when they leave.
type rankFilter struct {
	flow.Bounded
	spec spec.RankFilter
	ctx  *flow.Context
	out  flow.Output

	table    *swiss.Table
	grouper  *grouper
	layout   *rows.Layout
	held     *rows.Buffer
	gatherer *rows.Gatherer
	seen     int // rows since the table was empty
	rest     int // rows that have yet to go past it

	keys      columns
	flat      *vector.Builder
	scores    []uint64
	kept, sel []int32
	batch     vector.Batch
}

func (f *rankFilter) Open(ctx *flow.Context, out flow.Output) error {
	account, keys := ctx.Memory, f.spec.Input.Select(f.spec.Partition)
	layout := swiss.NewLayout(keys)
	f.ctx, f.out, f.keys = ctx, out, make(columns, len(keys))
	f.table, f.layout = swiss.NewTable(account, layout, f.spec.N), rows.NewLayout(f.spec.Input, heldWords)
	f.grouper = newGrouper(account, keys, layout, f.table)
	f.held, f.gatherer = rows.NewBuffer(account, f.layout), rows.NewGatherer(account, f.layout)
	f.flat = vector.NewBuilder(account, f.spec.Input[f.spec.Key.Column].Type)
	return nil
}

func (f *rankFilter) Push(b *vector.Batch) error {
	if f.rest > 0 {
		f.rest -= b.Rows()
		return f.out.Push(b)
	}
	for i, c := range f.spec.Partition {
		f.keys[i] = b.Columns[c]
	}
	ids, _ := f.grouper.resolve(f.keys, b, false)
	if ids == nil {
		return f.giveUp(b)
	}
	f.seen += len(ids)
	scores := f.score(b)
	kept := f.contend(ids, scores)
	if len(kept) == 0 {
		return nil
	}
	sel, selected := pages.Resize(f.ctx.Memory, &f.sel, len(kept)), b.Selected()
	for i, k := range kept {
		sel[i] = selected[k]
	}
	if f.ctx.Memory.Pressed() || !f.held.Reserve(len(sel), f.layout.HeapBytes(b.Columns, sel)) {
		return f.giveUp(b)
	}
	words := f.held.Append(b.Columns, sel)
	for i, k := range kept {
		row := words[i*f.layout.Stride:]
		row[heldGroup], row[heldScore] = uint64(ids[k]), scores[k]
	}
	if f.table.Len() > maxPatience/f.spec.N || f.held.Len() > 2*maxPatience {
		return f.drain()
	}
	return nil
}

// giveUp empties the filter, and passes a batch on.
func (f *rankFilter) giveUp(b *vector.Batch) error {
	if err := f.drain(); err != nil {
		return err
	}
	return f.out.Push(b)
}

func (f *rankFilter) score(b *vector.Batch) []uint64 {
	key := f.spec.Key
	v, scores := f.flat.Flatten(b.Columns[key.Column], b.Sel), pages.Resize(f.ctx.Memory, &f.scores, b.Rows())
	orderkey.Leads(scores, v)
	if !key.Descending {
		for i := range scores {
			scores[i] = ^scores[i]
		}
	}
	if v.Valid != nil {
		for i := range scores {
			if !v.Valid.Get(i) {
				scores[i] = math.MaxUint64 * uint64(bit(key.NullsFirst))
			}
		}
	}
	return scores
}

// contend notes the scores, and returns the indexes of those that may be among the best.
func (f *rankFilter) contend(ids []int32, scores []uint64) []int32 {
	words, stride := f.table.State()
	g, n := groups{words: words, stride: stride}, f.spec.N
	worst, kept, count := g.slots(n-1), pages.Resize(f.ctx.Memory, &f.kept, len(ids)), 0
	for i, id := range ids {
		kept[count] = int32(i)
		count += bit(scores[i] >= *(*uint64)(worst.of(id)))
	}
	candidates := kept[:count]
	kept = kept[:0]
	for _, i := range candidates {
		best, score := g.row(ids[i], 0)[:n], scores[i]
		if score < best[n-1] {
			continue
		}
		if kept = append(kept, i); f.spec.Dense && slices.Contains(best, score) {
			continue
		}
		for j, held := range best {
			best[j], score = max(held, score), min(held, score)
		}
	}
	return kept
}

// drain emits the held rows that still reach their group's scores, and starts afresh.
func (f *rankFilter) drain() error {
	defer func() {
		f.held.Free()
		f.table.Free()
		f.grouper.forget()
		f.seen = 0
	}()
	if f.held.Len() == 0 {
		return nil
	}
	state, stride := f.table.State()
	worst, words, emitted := groups{words: state, stride: stride}.slots(f.spec.N-1), f.held.Words(), 0
	for stride := f.layout.Stride; len(words) > 0; {
		n, _ := f.layout.Fit(words[:min(len(words), f.ctx.BatchRows*stride)], f.ctx.BatchBytes)
		ids, count := pages.Resize(f.ctx.Memory, &f.sel, n), 0
		for i := range n {
			row := words[i*stride:]
			ids[count] = int32(i)
			count += bit(row[heldScore] >= *(*uint64)(worst.of(int32(row[heldGroup]))))
		}
		if count > 0 {
			f.batch = vector.Batch{Columns: f.gatherer.Gather(words, f.held.Pages(), ids[:count]), Len: count}
			if err := f.out.Push(&f.batch); err != nil {
				return err
			}
		}
		words, emitted = words[n*stride:], emitted+count
	}
	if 2*emitted > f.seen {
		f.rest = restFactor * f.seen
	}
	return nil
}

func (f *rankFilter) Flush(reason flow.FlushReason) error {
	if reason == flow.Idle {
		return nil
	}
	return f.drain()
}
