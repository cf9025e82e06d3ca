package exchange

import (
	"strings"
	"time"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/vector"
)

const (
	samplesPerBatch = 16
	samplesPerRound = 256
	// A key is worth its name once it has this many of a round's samples.
	notable = samplesPerRound / 8
	// After a round that took less than quickRound, the sampler passes over restingBatches.
	quickRound     = 20 * time.Millisecond
	restingBatches = 64
)

// keySampler looks for a key that has many of a producer's rows. It works in rounds over a few random rows of each
// batch: Misra and Gries's counters elect a suspect, whose rows the next round counts.
type keySampler struct {
	report   *flow.HotKey // nil if none is wanted
	random   uint64
	counters [4]counter
	suspect  uint64
	found    flow.KeyShare
	named    bool

	samples, hits int
	resting       int       // batches still to pass over
	began         time.Time // of the round; zero for the first, which only elects
}

type counter struct {
	hash  uint64
	count int
}

// sample takes the hashes and targets of a batch's selected rows.
func (s *keySampler) sample(batch *vector.Batch, key []*vector.Vector, hashes []uint64, targets []int32) {
	if s.report == nil {
		return
	}
	if s.found.Rows += int64(len(hashes)); s.resting > 0 {
		if s.resting--; s.resting == 0 {
			s.began = time.Now()
		}
		return
	}
	for range min(samplesPerBatch, len(hashes)) {
		s.random = s.random*6364136223846793005 + 1442695040888963407
		i := s.random >> 32 * uint64(len(hashes)) >> 32
		s.vote(hashes[i])
		if hashes[i] == s.suspect {
			if s.hits++; s.hits == notable && !s.named {
				s.found.Key, s.found.Target, s.named = nameOf(key, int(batch.Selected()[i])), int(targets[i]), true
			}
		}
		if s.samples++; s.samples == samplesPerRound {
			s.endRound()
		}
	}
}

func (s *keySampler) vote(hash uint64) {
	var free *counter
	for i := range s.counters {
		if c := &s.counters[i]; c.hash == hash {
			c.count++
			return
		} else if c.count == 0 {
			free = c
		}
	}
	if free != nil {
		*free = counter{hash, 1}
		return
	}
	for i := range s.counters {
		s.counters[i].count--
	}
}

func (s *keySampler) endRound() {
	if s.found.Share = 0; s.hits >= notable {
		s.found.Share = float64(s.hits) / samplesPerRound
	}
	s.report.Store(s.found)
	var leader counter
	for _, c := range s.counters {
		if c.count > leader.count {
			leader = c
		}
	}
	// Keys of about equal weight would take turns, and each turn costs an allocation.
	if leader.hash != s.suspect && (s.hits < notable || leader.count > 2*s.hits) {
		s.suspect, s.named = leader.hash, false
	}
	s.counters, s.samples, s.hits = [len(s.counters)]counter{}, 0, 0
	now := time.Now()
	if now.Sub(s.began) < quickRound {
		s.resting = restingBatches
	}
	s.began = now
}

func nameOf(key []*vector.Vector, row int) string {
	const longest = 80
	parts := make([]string, len(key))
	for i, column := range key {
		if parts[i] = column.Value(row).String(); len(parts[i]) > longest {
			parts[i] = strings.ToValidUTF8(parts[i][:longest], "") + "…"
		}
	}
	return strings.Join(parts, ", ")
}
