package join

import (
	"fmt"
	"math/bits"
	"sync/atomic"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

const (
	// maxBloomKeys keeps the filter in the last-level cache. A larger one costs as much as the probe it spares.
	maxBloomKeys = 1 << 21
	keysPerWord  = 6

	// After trialRows rows of which it keeps over three quarters, a filter passes restRows unchecked.
	trialRows = 1 << 13
	restRows  = 32 * trialRows
)

// bloom is a Bloom filter in which a key sets four bits of one word. A nil one is absent.
type bloom []uint64

func newBloom(account *memory.Account, keys int) bloom {
	var words []uint64
	if keys > maxBloomKeys || !pages.Grow(account, &words, 1<<bits.Len(uint(keys/keysPerWord)), false) {
		return nil
	}
	clear(words)
	return words
}

func bloomBits(hash uint64) uint64 {
	return 1<<(hash>>24&63) | 1<<(hash>>30&63) | 1<<(hash>>36&63) | 1<<(hash>>42&63)
}

// add may be called by many goroutines at once.
func (b bloom) add(hashes []uint64) {
	if b == nil {
		return
	}
	for _, hash := range hashes {
		atomic.OrUint64(&b[hash&uint64(len(b)-1)], bloomBits(hash))
	}
}

// keep writes to dst, which may be rows, those whose hash may have been added.
func (b bloom) keep(dst, rows []int32, hashes []uint64) []int32 {
	n, mask := 0, uint64(len(b)-1)
	for i, hash := range hashes[:len(rows)] {
		dst[n] = rows[i]
		n += below(bloomBits(hash)&^b[hash&mask], 1)
	}
	return dst[:n]
}

// Filter returns an operator that drops rows which cannot match, for a join
// that does not emit those. The columns hold the left keys, in order. It waits
// for Ready, and checks the keys' bounds and, if it was asked for before the
// build ended and the table is not huge, a Bloom filter.
func (h *Hash) Filter(columns []int) flow.Operator {
	h.wantsFilter.Store(true)
	return &filter{hash: h, columns: columns}
}

type filter struct {
	flow.Bounded
	hash     *Hash
	columns  []int
	ctx      *flow.Context
	out      flow.Output
	narrower *narrower
	reader   *keyReader
	kept     []int32
	batch    vector.Batch

	tried, passed, resting int // rows
}

func (f *filter) Open(ctx *flow.Context, out flow.Output) error {
	h := f.hash
	if h.err != nil {
		return h.err
	}
	if h.rules.left == unmatched || len(f.columns) != h.left.keys {
		return fmt.Errorf("a %s join on %d keys has no runtime filter on %d columns", h.Kind, h.left.keys, len(f.columns))
	}
	keys := keyNarrowing(h.Left, h.LeftKeys, true)
	f.ctx, f.out, f.narrower, f.reader = ctx, out, newNarrower(ctx.Memory, &keys), newKeyReader(ctx.Memory)
	keys.columns = f.columns // the same types, in other places
	return nil
}

func (f *filter) Push(batch *vector.Batch) error {
	if err := f.ctx.Wait(f.hash.ready); err != nil {
		return err
	}
	if f.hash.barren() {
		return flow.ErrDone
	}
	if f.resting > 0 {
		f.resting -= batch.Rows()
		return f.out.Push(batch)
	}
	rows := f.check(f.narrower.narrow(batch).Columns, batch.Selected())
	f.tried, f.passed = f.tried+batch.Rows(), f.passed+len(rows)
	if f.tried >= trialRows {
		if 4*f.passed > 3*f.tried {
			f.resting = restRows
		}
		f.tried, f.passed = 0, 0
	}
	switch len(rows) {
	case 0:
		return nil
	case batch.Rows():
		return f.out.Push(batch)
	}
	f.batch = *batch
	f.batch.Sel = rows
	return f.out.Push(&f.batch)
}

func (f *filter) Flush(flow.FlushReason) error { return nil }

// check lends those of the rows that may match.
func (f *filter) check(keys []*vector.Vector, rows []int32) []int32 {
	rows = f.reader.present(keys, rows)
	kept := pages.Resize(f.ctx.Memory, &f.kept, len(rows))
	for key, b := range f.hash.bounds {
		if !b.known() {
			continue
		}
		n, span := 0, uint64(b.high)-uint64(b.low)
		for i, value := range f.reader.integers(f.reader.flatten(keys[:key+1], rows)[key], len(rows)) {
			kept[n] = rows[i]
			n += 1 - below(span, uint64(value-b.low))
		}
		rows = kept[:n]
	}
	if f.hash.filter == nil || len(rows) == 0 {
		return rows
	}
	return f.hash.filter.keep(kept, rows, f.reader.hasher.Hash(f.reader.flatten(keys, rows), nil, len(rows)))
}
