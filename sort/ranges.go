package sort

import (
	"bytes"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// maxSampleSize is the length to which sampled keys are cut. A cut key still
// divides all keys in two, so only the balance can suffer.
const maxSampleSize = 256

// Ranges divides rows among partitions by ranges of keys, which it chooses from a sample.
type Ranges struct {
	spec       spec.Sort
	partitions int

	mu        sync.Mutex
	samples   []sample
	splitters [][]byte
}

type sample struct {
	key    []byte
	weight float64 // the rows that it stands for
}

// NewRanges returns the state that the samplers and partitioners of one exchange share.
func NewRanges(s spec.Sort, partitions int) *Ranges { return &Ranges{spec: s, partitions: partitions} }

// Sampler returns one subtask's operator, which passes batches on and samples their keys.
func (r *Ranges) Sampler() flow.Operator { return &sampler{ranges: r} }

// Partitioner returns a function, for one goroutine, that sets targets[i] to the
// partition of the i-th selected row. Partitions ascend with keys, and equal
// keys share one. All samplers must have ended.
func (r *Ranges) Partitioner(account *memory.Account) func(b *vector.Batch, targets []int32) {
	splitters, encoder := r.choose(), orderkey.NewEncoder(account, r.spec.Input, r.spec.Keys)
	return func(b *vector.Batch, targets []int32) {
		keys := encoder.Encode(b)
		for i := range keys.Len() {
			key := keys.At(i)
			targets[i] = int32(firstNot(len(splitters), func(j int) bool { return bytes.Compare(splitters[j], key) <= 0 }))
		}
	}
}

func (r *Ranges) choose() [][]byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	compare := func(a, b sample) int { return bytes.Compare(a.key, b.key) }
	for _, s := range chooseSplitters(r.samples, r.partitions, compare, func(s sample) float64 { return s.weight }) {
		r.splitters = append(r.splitters, s.key)
	}
	r.samples = nil
	return r.splitters
}

// sampler keeps a uniform sample in a reservoir. It draws the distance to the
// next row that enters, so that it reads no other.
type sampler struct {
	flow.Bounded
	ranges  *Ranges
	out     flow.Output
	encoder *orderkey.Encoder
	rng     *rand.Rand
	held    *memory.Reservation

	keys       [][]byte // the reservoir, whose capacity is its size
	bytes      int
	seen, next int64
	chance     float64 // that a row enters
	chosen     vector.Batch
}

func (s *sampler) Open(ctx *flow.Context, out flow.Output) error {
	r := s.ranges
	s.out, s.held, s.chance = out, ctx.Memory.Reserve(), 1
	s.encoder, s.rng = orderkey.NewEncoder(ctx.Memory, r.spec.Input, r.spec.Keys), rand.New(rand.NewPCG(0, uint64(ctx.Subtask)))
	s.keys = make([][]byte, 0, max(1, min(samplesPerRange*r.partitions, blockSize(ctx)/32)))
	return nil
}

func (s *sampler) Push(b *vector.Batch) error {
	list := b.Selected()
	s.chosen = vector.Batch{Columns: b.Columns, Len: b.Len, Sel: s.chosen.Sel[:0]}
	for s.next < s.seen+int64(len(list)) {
		s.chosen.Sel = append(s.chosen.Sel, list[s.next-s.seen])
		if s.next++; s.next >= int64(cap(s.keys)) {
			s.chance *= math.Pow(1-s.rng.Float64(), 1/float64(cap(s.keys)))
			s.next += int64(s.rng.ExpFloat64() / -math.Log1p(-s.chance))
		}
	}
	if s.seen += int64(len(list)); len(s.chosen.Sel) > 0 {
		s.keep(s.encoder.Encode(&s.chosen))
	}
	return s.out.Push(b)
}

func (s *sampler) keep(keys *orderkey.Keys) {
	for i := range keys.Len() {
		slot, key := len(s.keys), keys.At(i)
		if slot < cap(s.keys) {
			s.keys = s.keys[:slot+1]
		} else {
			slot = s.rng.IntN(slot)
		}
		s.bytes -= cap(s.keys[slot])
		s.keys[slot] = append(s.keys[slot][:0], key[:min(len(key), maxSampleSize)]...)
		s.bytes += cap(s.keys[slot])
	}
	const sliceSize = 24
	s.held.Resize(int64(s.bytes + sliceSize*cap(s.keys)))
}

func (s *sampler) Flush(reason flow.FlushReason) error {
	if reason != flow.End {
		return nil
	}
	s.ranges.mu.Lock()
	defer s.ranges.mu.Unlock()
	for _, key := range s.keys {
		s.ranges.samples = append(s.ranges.samples, sample{key, float64(s.seen) / float64(len(s.keys))})
	}
	return nil
}
