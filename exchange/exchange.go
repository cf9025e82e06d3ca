// Package exchange moves batches between subtasks.
//
// Each producer and consumer pair has its own lock-free ring. The producer
// compacts rows into a buffer that then moves by pointer and comes back for
// reuse. Credit, in buffers and in bytes, makes a slow consumer slow its producers.
//
// The entry points take internal types: they serve the engine, and are not for outside use.
package exchange

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/spread"
	"github.com/millrace/millrace/memory"
)

// Exchange is one edge of a running job.
type Exchange struct {
	spec     spec.Exchange
	channels [][]*channel      // by producer, then by target
	accounts []*memory.Account // by producer; buffers outlive their writer
	remotes  []*Remote
}

// New connects producers to the gates of the consumers.
func New(s spec.Exchange, producers int, gates []*Gate) *Exchange {
	return NewPlaced(s, producers, gates, nil)
}

// NewPlaced is New for one worker's part of an edge. See [Exchange.Remotes] for the channels that leave it.
func NewPlaced(s spec.Exchange, producers int, gates []*Gate, place *spread.Placement) *Exchange {
	x := &Exchange{spec: s, channels: make([][]*channel, producers), accounts: make([]*memory.Account, producers)}
	for p := range producers {
		first, targets := 0, gates
		if s.Ship == spec.Forward {
			first, targets = p%len(gates), gates[p%len(gates):][:1]
		}
		producer := newParker()
		for i, gate := range targets {
			from, to := place.Here(p), place.Here(first+i)
			if !from && !to {
				continue
			}
			c := newChannel(s.Capacity, producer, gate.consumer)
			c.edge = x
			if from != to {
				x.remotes = append(x.remotes, newRemote(x, c, p, first+i, from))
			}
			x.channels[p] = append(x.channels[p], c)
			gate.channels = append(gate.channels, c)
			gate.ordered = s.Ship == spec.Concatenate
		}
	}
	return x
}

// Writer returns the operator that ends one producer's chain.
func (x *Exchange) Writer() flow.Operator { return &writer{exchange: x} }

// Close frees the buffers, after the tasks on both sides have ended.
func (x *Exchange) Close() {
	for _, account := range x.accounts {
		account.Close()
	}
	for _, remote := range x.remotes {
		remote.account.Close()
	}
}
