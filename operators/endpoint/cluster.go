package endpoint

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"sync/atomic"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/spread"
)

// Peers are the workers that run a source's subtasks, if there are several.
type Peers struct {
	Place *spread.Placement
	// Gather is called once by each, and returns what all of them passed to it, the leader's first.
	Gather func(ctx context.Context, listing []string) ([][]string, error)
}

var errOtherSplits = errors.New("the workers see different splits of this source; its files or partitions must be the same on every machine, and not change while the job starts")

func allEqual(listings [][]string) bool {
	return !slices.ContainsFunc(listings, func(other []string) bool { return !slices.Equal(other, listings[0]) })
}

// Share returns the part of a batch job's source that this worker reads.
func (p *Peers) Share(source connector.Source) connector.Source { return sharedSource{source, p} }

type sharedSource struct {
	connector.Source
	peers *Peers
}

func (s sharedSource) Splits(ctx context.Context, scan connector.Scan) (own []connector.Split, _ error) {
	if spread.TraitsOf(s.Source).Volatile {
		if !s.peers.Place.Here(0) {
			return nil, nil
		}
		return s.Source.Splits(ctx, scan)
	}
	// What a join has learnt by now differs between workers, so it must not shape the list.
	var listed atomic.Bool
	ranges := scan.Ranges
	scan.Ranges = func() []connector.Range {
		if !listed.Load() {
			return nil
		}
		return ranges()
	}
	splits, err := s.Source.Splits(ctx, scan)
	if listed.Store(true); err != nil {
		return nil, err
	}
	sum := sha256.New()
	for i, split := range splits {
		name, turn := "", i
		if known, ok := split.(spread.Listed); ok {
			if name, turn = known.Origin(); turn < 0 {
				turn = i
			}
		}
		sum.Write(append([]byte(name), 0))
		if s.peers.Place.Here(turn % scan.Parallelism) {
			own = append(own, split)
		}
	}
	all, err := s.peers.Gather(ctx, []string{fmt.Sprintf("%x", sum.Sum(nil))})
	if err == nil && !allEqual(all) {
		err = errOtherSplits
	}
	return own, err
}

// dealer picks the subtask of each split of a streaming source, so that all workers pick the same.
type dealer struct {
	peers   *Peers
	places  map[string]int // of the leader's first splits; nil until they are agreed
	leaders []int          // the leader's subtasks
	staged  bool
}

// ShareWith is called while the job is being built.
func (s *StreamSource) ShareWith(peers *Peers) {
	s.peers = peers
	for subtask := range s.subtasks {
		if peers.Place.Owner(subtask) == 0 {
			s.leaders = append(s.leaders, subtask)
		}
	}
}

// agree compares the first splits that the workers found. Those of a source that gains splits may differ.
func (s *StreamSource) agree(ctx context.Context, found []*cursor) error {
	if s.peers == nil || s.places != nil {
		return nil
	}
	ids := make([]string, len(found))
	for i, c := range found {
		ids[i] = fmt.Sprintf("%d %x", stageOf(c), c.id) // an id need not be text
	}
	all, err := s.peers.Gather(ctx, ids)
	if err != nil {
		return err
	}
	if s.interval == 0 && !allEqual(all) {
		return errOtherSplits
	}
	s.places = map[string]int{}
	for i, id := range all[0] {
		s.places[id], s.staged = i, s.staged || id[0] != '0'
	}
	return nil
}

// ownerOf deals a split that is number turn of this worker's.
func (s *StreamSource) ownerOf(c *cursor, turn int) int {
	if s.peers == nil {
		return turn % len(s.subtasks)
	}
	place, first := s.places[fmt.Sprintf("%d %x", stageOf(c), c.id)]
	if c.id == "" {
		place = turn
	} else if !first {
		hash := fnv.New32a()
		_, _ = hash.Write([]byte(c.id)) // it never fails
		place = int(hash.Sum32() >> 1)
	}
	// Only within a process does a stage wait for the one before, and a watermark for a split that has just been found.
	if s.staged || !first && len(s.timing) > 0 {
		return s.leaders[place%len(s.leaders)]
	}
	return place % len(s.subtasks)
}
