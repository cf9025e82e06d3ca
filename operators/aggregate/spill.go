package aggregate

import (
	"context"
	"math/bits"

	"github.com/millrace/millrace/internal/keys"
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/spill"
	"github.com/millrace/millrace/vector"
)

const (
	minFanOut, maxFanOut = 8, 128
	minBlock, maxBlock   = 4 << 10, 256 << 10
	// goodBlock is the least block size that is traded for a higher fan-out.
	goodBlock = 32 << 10
	// blocksPerWriter is the working memory of a spill.Writer.
	blocksPerWriter = 3
	// maxLevel ends the recursion for keys whose whole hashes are equal.
	maxLevel = 16
)

// partitions is one level's spilled states, divided by hash.
type partitions struct {
	writers []*spill.Writer
	ends    []int32
}

func (o *operator) newPartitions() *partitions {
	if o.file == nil {
		o.file = spill.NewFile(o.ctx)
	}
	// Elastic memory always leaves a sixteenth of the budget for working memory to grow.
	blocks := int(o.ctx.Share / 16 / int64(o.ctx.Parallelism) / blocksPerWriter)
	fanOut := min(max(blocks/goodBlock, minFanOut), maxFanOut)
	block := 1 << (bits.Len(uint(min(max(blocks/fanOut, minBlock), maxBlock))) - 1)
	p := &partitions{ends: make([]int32, fanOut)}
	for range fanOut {
		p.writers = append(p.writers, spill.NewWriter(o.file, o.account, o.stateSchema, block))
	}
	return p
}

// spill writes a batch of keys and states, which has no selection, to the partitions of the keys' hashes.
func (o *operator) spill(b *vector.Batch, hashes []uint64) error {
	if err := context.Cause(o.ctx); err != nil {
		return err
	}
	if o.partitions == nil {
		o.partitions = o.newPartitions()
	}
	scratch, ends, level := pages.Resize(o.account, &o.ids, 2*len(hashes)), o.partitions.ends, o.level
	targets, rows := scratch[:len(hashes)], scratch[len(hashes):]
	clear(ends)
	for i, hash := range hashes {
		target := keys.SpillPartition(hash, level, len(ends))
		targets[i] = int32(target)
		ends[target]++
	}
	start := int32(0)
	for p, count := range ends {
		ends[p], start = start, start+count
	}
	for i, target := range targets {
		rows[ends[target]] = int32(i)
		ends[target]++
	}
	start = 0
	for p, end := range ends {
		if end > start {
			if err := o.partitions.writers[p].Append(b, rows[start:end]); err != nil {
				return err
			}
		}
		start = end
	}
	return nil
}

// finish emits the results of the current level: those in the table or, if it has spilled, those of each partition.
func (o *operator) finish() error {
	o.governor.rest = 0
	if o.partitions == nil {
		defer o.reset()
		return o.emitAll(function.result, o.file == nil)
	}
	if err := o.evict(); err != nil {
		return err
	}
	var runs []*spill.Run
	for _, w := range o.partitions.writers {
		run, err := w.Finish()
		if err != nil {
			return err
		}
		runs = append(runs, run)
	}
	o.partitions = nil
	o.startMerging()
	next := o.level + 1
	for _, run := range runs {
		o.level = next
		if err := o.load(run); err != nil {
			return err
		}
		if err := o.finish(); err != nil {
			return err
		}
	}
	return nil
}

// load merges a run as if it were the input.
func (o *operator) load(run *spill.Run) error {
	defer run.Release()
	reader := run.Open(o.account)
	defer reader.Close()
	o.table.Expect(int(run.Rows()))
	for {
		if err := context.Cause(o.ctx); err != nil {
			return err
		}
		b, err := reader.Next()
		if b == nil || err != nil {
			return err
		}
		if err := o.Push(b); err != nil {
			return err
		}
		if err := o.ctx.Budget.Check(); err != nil {
			return err
		}
	}
}
