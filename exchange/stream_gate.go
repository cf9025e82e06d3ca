package exchange

import (
	"github.com/millrace/millrace/internal/flow"
)

// inlet is what a gate knows of one channel.
type inlet struct {
	second, untimed bool
	watermark       int64
	silent          bool // its producer is idle
	blocked         bool // its barrier has come, and those of others have not
}

// streamGate is a Gate in a streaming job: it merges watermarks, and aligns barriers.
type streamGate struct {
	*Gate
	watermark int64
	idle      bool
	arrived   int // barriers of the checkpoint being aligned
	ended     int
	// sparse is set if the last message suggests that its producer has run dry, so that waiting for more only adds latency.
	sparse  bool
	stopped bool
	queued  []flow.Message
}

// Streaming returns the gate as the input of a streaming task. After EndOfInput it gives barriers and Dry.
func (g *Gate) Streaming() flow.Input { return &streamGate{Gate: g, watermark: flow.MinTime} }

func (g *streamGate) Next() (flow.Message, error) {
	g.giveBack()
	for len(g.queued) == 0 {
		if !g.findMessage() {
			found, err := false, error(nil)
			if g.flushed || !g.sparse {
				found, err = g.awaitMessage()
			}
			if !found {
				g.flushed = true
				return flow.Message{Kind: flow.Dry}, err
			}
		}
		c := g.channels[g.turn]
		e, _ := c.sent.pop()
		if e.kind != flow.Data {
			c.producer.wake()
			g.receive(c, e)
			continue
		}
		message := g.lend(c, e.buffer)
		if !g.stopped {
			g.sparse = 2*message.Batch.Len < g.ctx.BatchRows
			return message, nil
		}
		g.giveBack()
	}
	message := g.queued[0]
	g.queued, g.flushed, g.sparse = g.queued[:copy(g.queued, g.queued[1:])], false, true
	return message, nil
}

func (g *streamGate) receive(c *channel, e envelope) {
	switch e.kind {
	case flow.Watermark:
		c.watermark, c.silent = max(c.watermark, e.time), false
	case flow.Idleness:
		c.silent = true
	case flow.EndOfInput:
		c.watermark, c.silent = flow.MaxTime, false
		if g.ended++; g.ended == len(g.channels) {
			g.queued = append(g.queued, flow.Message{Kind: flow.EndOfInput})
			return
		}
	default:
		g.align(c, e.time)
		return
	}
	g.merge()
}

func (g *streamGate) align(c *channel, checkpoint int64) {
	c.blocked = true
	if g.arrived++; g.arrived == 1 {
		g.ctx.Metrics.BeginAlignment()
	}
	if g.arrived < len(g.channels) {
		return
	}
	g.arrived = 0
	for _, c := range g.channels {
		c.blocked = false
	}
	g.queued = append(g.queued, flow.Message{Kind: flow.CheckpointBarrier, Time: checkpoint})
}

// merge queues what has changed in the watermark and idleness of all channels together.
func (g *streamGate) merge() {
	merged := flow.NewMerge()
	for _, c := range g.channels {
		if !c.untimed {
			merged.Add(c.watermark, c.silent)
		}
	}
	watermark, idle := merged.Result()
	if watermark > g.watermark || g.idle && !idle {
		g.watermark, g.idle = max(g.watermark, watermark), false
		g.queued = append(g.queued, flow.Message{Kind: flow.Watermark, Time: g.watermark})
	}
	if idle && !g.idle {
		g.idle = true
		g.queued = append(g.queued, flow.Message{Kind: flow.Idleness})
	}
}

// Stop implements flow.Stopper.
func (g *streamGate) Stop() error {
	g.stopped = true
	return g.Close()
}
