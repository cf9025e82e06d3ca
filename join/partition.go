package join

import (
	"errors"
	"math/bits"
	"sync"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/keys"
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/spill"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

const (
	minPartitions = 4
	maxPartitions = 64
	minBlockBytes = 4 << 10
	maxBlockBytes = 256 << 10
	// blocksPerWriter is the memory that the writer of a partition holds.
	blocksPerWriter = 2
)

// fanOut is how a subtask partitions rows.
type fanOut struct{ partitions, blockBytes int }

// bufferBytes returns the working memory that one subtask may spend on partitioning.
func bufferBytes(ctx *flow.Context) int64 { return ctx.Share / 16 / int64(ctx.Parallelism) }

// newFanOut returns the fan-out of a subtask that got held bytes before it was
// refused. Those tell how many others compete for the budget.
func newFanOut(ctx *flow.Context, held int64) fanOut {
	blocks := min(bufferBytes(ctx), held/4) / blocksPerWriter
	partitions := min(max(blocks/minBlockBytes, minPartitions), maxPartitions)
	return fanOut{int(partitions), blockBytes(blocks / partitions)}
}

// within returns the same partitions, in blocks that a subtask of another parallelism can afford.
func (f fanOut) within(ctx *flow.Context) fanOut {
	return fanOut{f.partitions, min(f.blockBytes, blockBytes(bufferBytes(ctx)/blocksPerWriter/int64(f.partitions)))}
}

func blockBytes(most int64) int {
	return 1 << (bits.Len64(uint64(min(max(most, minBlockBytes), maxBlockBytes))) - 1)
}

// partitioner writes narrowed rows to runs by the hash of their keys.
type partitioner struct {
	account        *memory.Account
	fan            fanOut
	hasher         *keys.Hasher
	keys, level    int
	writers        []*spill.Writer
	targets, order []int32
}

func newPartitioner(ctx *flow.Context, file *spill.File, n *narrowing, fan fanOut) *partitioner {
	p := &partitioner{account: ctx.Memory, fan: fan, hasher: keys.NewHasher(ctx.Memory)}
	p.restart(file, n, fan.partitions, 0)
	return p
}

// restart begins new partitions. Each level divides the keys in its own way.
func (p *partitioner) restart(file *spill.File, n *narrowing, partitions, level int) {
	p.keys, p.level, p.writers = n.keys, level, nil
	for range partitions {
		p.writers = append(p.writers, spill.NewWriter(file, p.account, n.schema, p.fan.blockBytes))
	}
}

func (p *partitioner) Push(b *vector.Batch) error { return p.add(b, b.Selected()) }

func (p *partitioner) add(b *vector.Batch, rows []int32) error {
	if len(rows) == 0 {
		return nil
	}
	sel := rows
	if len(rows) == b.Len {
		sel = nil
	}
	targets, order := pages.Resize(p.account, &p.targets, len(rows)), pages.Resize(p.account, &p.order, len(rows))
	var ends [maxPartitions + 1]int32
	for i, hash := range p.hasher.Hash(b.Columns[:p.keys], sel, b.Len) {
		target := keys.SpillPartition(hash, p.level, len(p.writers))
		targets[i] = int32(target)
		ends[target+1]++
	}
	for i := range p.writers {
		ends[i+1] += ends[i]
	}
	for i, target := range targets {
		order[ends[target]] = rows[i]
		ends[target]++
	}
	from := int32(0)
	for i, w := range p.writers {
		if to := ends[i]; to > from {
			if err := w.Append(b, order[from:to]); err != nil {
				return err
			}
			from = to
		}
	}
	return nil
}

// finish returns a run for each partition. The partitioner needs a restart to go on.
func (p *partitioner) finish() (runs []*spill.Run, err error) {
	runs = make([]*spill.Run, len(p.writers))
	for i, w := range p.writers {
		if runs[i], err = w.Finish(); err != nil {
			return nil, err
		}
	}
	return runs, nil
}

// spilled is the partitions that the subtasks of one side wrote, with a file each.
type spilled struct {
	mu         sync.Mutex
	files      []*spill.File
	partitions [maxPartitions]partition
}

func (s *spilled) newFile(ctx *flow.Context) *spill.File {
	s.mu.Lock()
	defer s.mu.Unlock()
	file := spill.NewFile(ctx)
	s.files = append(s.files, file)
	return file
}

// collect finishes a partitioner, which may be nil, and adds its runs.
func (s *spilled) collect(p *partitioner) error {
	if p == nil {
		return nil
	}
	runs, err := p.finish()
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, run := range runs {
		s.partitions[i] = append(s.partitions[i], run)
	}
	return err
}

// close closes the files at once, since the system takes long to drop a large one.
func (s *spilled) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var closing sync.WaitGroup
	errs := make([]error, len(s.files))
	for i, file := range s.files {
		closing.Go(func() { errs[i] = file.Close() })
	}
	closing.Wait()
	s.files = nil
	return errors.Join(errs...)
}

// partition is the rows of one side whose keys hash alike.
type partition []*spill.Run

func (p partition) rows() (rows int64) {
	for _, run := range p {
		rows += run.Rows()
	}
	return rows
}

func (p partition) each(ctx *flow.Context, f flow.OutputFunc) error {
	for _, run := range p {
		reader := run.Open(ctx.Memory)
		err := each(ctx, reader, f)
		if reader.Close(); err != nil {
			return err
		}
	}
	return nil
}
