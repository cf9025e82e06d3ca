package exchange

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/spec"
)

// inlet is what a gate knows of one channel.
type inlet struct {
	edge *Exchange
	reading
	blocked bool // its barrier has come, and those of others have not
}

// reading is how far event time has come on some channels.
type reading struct {
	watermark int64
	last      int64 // the latest watermark before flow.MaxTime
	silence   flow.Silence
}

// streamGate is a Gate in a streaming job: it merges watermarks, and aligns barriers.
type streamGate struct {
	*Gate
	watermark int64
	silence   flow.Silence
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
		if c.watermark, c.silence = max(c.watermark, e.time), flow.Active; c.watermark != flow.MaxTime {
			c.last = c.watermark
		}
	case flow.Idleness:
		c.silence = flow.Silence(e.time)
	case flow.EndOfInput:
		c.watermark, c.silence = flow.MaxTime, flow.Active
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
	all := newTally()
	for rest := g.channels; len(rest) > 0; {
		first, edge := rest[0], newTally()
		for ; len(rest) > 0 && rest[0].edge == first.edge; rest = rest[1:] {
			edge.add(rest[0].reading)
		}
		merged := edge.result()
		// A vacant subtask defers only to its peers, and this gate hears from all of those.
		if merged.silence == flow.Vacant && first.edge.spec.Ship != spec.Forward {
			merged.silence = flow.Active
		}
		if !first.edge.spec.Untimed {
			all.add(merged)
		}
	}
	merged := all.result()
	if merged.watermark > g.watermark || g.silence != flow.Active && merged.silence == flow.Active {
		g.watermark, g.silence = max(g.watermark, merged.watermark), flow.Active
		g.queued = append(g.queued, flow.Message{Kind: flow.Watermark, Time: g.watermark})
	}
	if merged.silence != g.silence {
		g.silence = merged.silence
		g.queued = append(g.queued, flow.Message{Kind: flow.Idleness, Time: int64(g.silence)})
	}
}

// tally merges readings.
type tally struct {
	merge   flow.Merge
	ended   int64 // the greatest last watermark of those that have ended
	silence flow.Silence
}

func newTally() tally { return tally{merge: flow.NewMerge(), ended: flow.MinTime} }

func (t *tally) add(r reading) {
	t.merge.Add(r.watermark, r.silence != flow.Active)
	if t.silence = max(t.silence, r.silence); r.watermark == flow.MaxTime {
		t.ended = max(t.ended, r.last)
	}
}

// result does not depend on whether a channel ended before or after the others fell silent.
func (t *tally) result() reading {
	watermark, silent := t.merge.Result()
	if !silent {
		return reading{watermark: watermark, last: t.ended}
	}
	return reading{watermark: max(watermark, t.ended), silence: t.silence}
}

// Stop implements flow.Stopper.
func (g *streamGate) Stop() error {
	g.stopped = true
	return g.Close()
}
