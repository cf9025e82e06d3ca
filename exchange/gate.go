package exchange

import (
	"slices"
	"time"

	"github.com/millrace/millrace/internal/flow"
)

// dryAfter is how long a gate waits before it has its chain flush partial
// batches. Flushing at once would shred batches whenever a consumer outruns its producers.
const dryAfter = 2 * time.Millisecond

// Gate is one consumer's receiving end of any number of exchanges, and a flow.Input.
type Gate struct {
	channels []*channel // those that have not ended
	ordered  bool       // read only the first until it ends
	consumer *parker
	ctx      *flow.Context
	timer    *time.Timer
	turn     int
	flushed  bool // nothing came since the last Dry
	lent     *buffer
	lender   *channel
}

// NewGates returns the gates of a chain's subtasks, to be connected by New.
func NewGates(parallelism int) []*Gate {
	gates := make([]*Gate, parallelism)
	for i := range gates {
		gates[i] = &Gate{consumer: newParker(), flushed: true}
	}
	return gates
}

func (g *Gate) Open(ctx *flow.Context) error {
	g.ctx, g.timer = ctx, time.NewTimer(dryAfter)
	return nil
}

func (g *Gate) Next() (flow.Message, error) {
	g.giveBack()
	for len(g.channels) > 0 {
		if !g.findMessage() {
			if found, err := g.awaitMessage(); !found {
				g.flushed = true
				return flow.Message{Kind: flow.Dry}, err
			}
		}
		c := g.channels[g.turn]
		e, _ := c.sent.pop()
		if e.kind == flow.EndOfInput {
			g.channels = slices.Delete(g.channels, g.turn, g.turn+1)
			continue
		}
		return g.lend(c, e.buffer), nil
	}
	return flow.Message{Kind: flow.EndOfInput}, nil
}

func (g *Gate) lend(c *channel, b *buffer) flow.Message {
	g.lent, g.lender, g.flushed = b, c, false
	if receiver := g.ctx.Metrics.Receiver; receiver != nil {
		receiver.BytesReceived.Add(int64(b.size))
	}
	return flow.Message{Batch: b.batch(), Second: c.edge.spec.Second}
}

func (g *Gate) giveBack() {
	if g.lent != nil {
		g.lender.returned.push(g.lent)
		g.lender.producer.wake()
		g.lent = nil
	}
}

// findMessage moves the turn to the next channel that has a message, if any has.
func (g *Gate) findMessage() bool {
	readable := g.channels
	if g.ordered {
		readable = readable[:1]
	}
	for range readable {
		if g.turn++; g.turn >= len(readable) {
			g.turn = 0
		}
		if c := readable[g.turn]; !c.blocked && !c.sent.empty() {
			return true
		}
	}
	return false
}

func (g *Gate) awaitMessage() (bool, error) {
	if g.flushed {
		return g.consumer.await(g.ctx, flow.ForInput, nil, g.findMessage)
	}
	g.timer.Reset(dryAfter)
	defer g.timer.Stop()
	return g.consumer.await(g.ctx, flow.ForInput, g.timer.C, g.findMessage)
}

// Close tells the producers that are still running to stop sending.
func (g *Gate) Close() error {
	for _, c := range g.channels {
		c.closed.Store(true)
		c.producer.wake()
		if mail := c.mail.Load(); mail != nil {
			mail.Ring()
		}
	}
	return nil
}
