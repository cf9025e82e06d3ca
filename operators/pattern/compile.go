package pattern

import (
	"fmt"
	"hash/crc32"
	"slices"
)

// condition numbers a step's own condition and, next to it, the one that ends its repeats.
type condition int

func whereOf(step int) condition { return condition(2 * step) }
func untilOf(step int) condition { return condition(2*step + 1) }

func (c condition) step() int     { return int(c / 2) }
func (c condition) isUntil() bool { return c%2 == 1 }

// test asks a condition for an answer. A guard holds if all its tests do.
type test struct {
	condition condition
	want      bool
}

type guard []test

type action uint8

const (
	take    action = iota // add the event to the match
	pass                  // let the event go by
	proceed               // offer the event to another state too
	abandon               // give the partial match up
)

type edge struct {
	action action
	guard  guard
	to     int32
	step   int32 // that takes the event, or forbids it
}

// node is a state of the automaton.
type node struct {
	edges []edge
	final bool
	// awaits is set if a match is complete once its time runs out here.
	awaits bool
	gap    int64
}

// automaton is a compiled pattern. Checkpoints refer to its nodes by number.
type automaton struct {
	nodes []node
	start int32
}

// fingerprint changes if the nodes do.
func (a *automaton) fingerprint() uint32 {
	hash := crc32.NewIEEE()
	for _, n := range a.nodes {
		for _, e := range n.edges {
			_, _ = hash.Write(fmt.Appendf(nil, "%d %d %d,", e.action, e.to, e.step))
		}
		_, _ = hash.Write([]byte{';'})
	}
	return hash.Sum32()
}

// compile builds a checked pattern's nodes from the last step to the first.
func compile(p *Pattern) *automaton {
	a := &automaton{nodes: []node{{final: true}}}
	for i, s := range slices.Backward(p.Steps) {
		switch s.Contiguity {
		case NotNext:
			a.start = a.notNext(i, s, a.start)
		case NotFollowedBy:
			a.start = a.notFollowedBy(i, s, a.start)
		default:
			if i == 0 {
				s.Contiguity = Next
			}
			a.start = newStepBuilder(a, p, i, s).build(a.start)
		}
	}
	return a
}

func (a *automaton) add(n node) int32 {
	a.nodes = append(a.nodes, n)
	return int32(len(a.nodes) - 1)
}

func (a *automaton) link(from int32, edges ...edge) {
	a.nodes[from].edges = append(a.nodes[from].edges, edges...)
}

// vary returns a copy of a node with the edges that change keeps.
func (a *automaton) vary(from int32, change func(e *edge) (keep bool)) int32 {
	n := a.nodes[from]
	edges := n.edges
	n.edges = nil
	id := a.add(n)
	for _, e := range edges {
		if e.to == from {
			e.to = id
		}
		if change(&e) {
			a.link(id, e)
		}
	}
	return id
}

func forbid(step int) edge {
	return edge{action: abandon, guard: guard{{whereOf(step), true}}, step: int32(step)}
}

func (a *automaton) notNext(step int, s Step, next int32) int32 {
	onward := edge{action: proceed, guard: guard{{whereOf(step), false}}, to: next}
	if a.nodes[next].final {
		onward.action = pass // the match must wait to see the event
	}
	return a.add(node{edges: []edge{onward, forbid(step)}, gap: s.Gap})
}

// notFollowedBy has a node only at the end of a pattern. Elsewhere the steps after it carry its ban.
func (a *automaton) notFollowedBy(step int, s Step, next int32) int32 {
	if a.nodes[next].final {
		next = a.add(node{awaits: true, gap: s.Gap})
		a.link(next, edge{action: pass, to: next})
	} else if !a.isLastWait(next) {
		return next
	}
	a.link(next, forbid(step))
	return next
}

func (a *automaton) isLastWait(id int32) bool {
	n := a.nodes[id]
	return n.awaits && n.edges[0].action == pass && n.edges[0].to == id
}

// stepBuilder makes the nodes of a step that takes events.
type stepBuilder struct {
	*automaton
	Step
	index int
	takes guard
	// before are the bans that hold until its first event, and after the one that holds from then on.
	before, after []edge
}

func newStepBuilder(a *automaton, p *Pattern, index int, s Step) *stepBuilder {
	b := &stepBuilder{automaton: a, Step: s, index: index}
	b.takes = b.unlessUntil(guard{{whereOf(index), true}})
	for i := index - 1; i >= 0 && (p.Steps[i].Optional || p.Steps[i].Contiguity.negates()); i-- {
		if p.Steps[i].Contiguity == NotFollowedBy {
			b.before = append(b.before, forbid(i))
		}
	}
	if index+1 < len(p.Steps) && p.Steps[index+1].Contiguity == NotFollowedBy {
		b.after = []edge{forbid(index + 1)}
	}
	return b
}

func (b *stepBuilder) unlessUntil(g guard) guard {
	if !b.until {
		return g
	}
	return append(guard{{untilOf(b.index), false}}, g...)
}

// build returns the step's first node, given that of the next step.
func (b *stepBuilder) build(next int32) int32 {
	least := max(b.Min, 1)
	taken := next
	if b.Optional && len(b.before) > 0 {
		taken = b.withoutBans(next, map[int32]int32{})
	}
	exits, target := b.exits(taken)
	if b.Max == Unbounded {
		target = b.add(node{})
		b.fill(target, target, exits, false)
	}
	for count := max(b.Max, least) - 1; count > 0; count-- {
		if count < least {
			exits = nil
		}
		target = b.fill(b.add(node{}), target, exits, false)
	}
	if exits = nil; b.Optional {
		exits, _ = b.exits(next)
	}
	return b.fill(b.add(node{}), target, exits, true)
}

// withoutBans copies the nodes that can be reached with no event, less the bans that this step's event lifts.
func (b *stepBuilder) withoutBans(from int32, copies map[int32]int32) int32 {
	if _, copied := copies[from]; !copied {
		copies[from] = b.vary(from, func(e *edge) bool {
			if e.action == proceed {
				e.to = b.withoutBans(e.to, copies)
			}
			return e.action != abandon || int(e.step) > b.index
		})
	}
	return copies[from]
}

// exits returns the edges that leave the step early, and the node that follows its last event.
func (b *stepBuilder) exits(next int32) ([]edge, int32) {
	if !b.Greedy || b.Max != Unbounded && max(b.Min, 1) == max(b.Max, 1) {
		return []edge{{action: proceed, to: next}}, next
	}
	leftovers := b.vary(next, func(e *edge) bool {
		e.guard = append(slices.Clip(e.guard), test{whereOf(b.index), false})
		return true
	})
	exits := []edge{{action: proceed, guard: b.unlessUntil(nil), to: leftovers}}
	if b.until {
		exits = append(exits, edge{action: proceed, guard: guard{{untilOf(b.index), true}}, to: next})
	}
	return exits, leftovers
}

// fill makes a node wait for one event, and then go to the target.
func (b *stepBuilder) fill(id, target int32, exits []edge, first bool) int32 {
	contiguity, bans, gap := b.Inner, b.after, b.InnerGap
	if first {
		contiguity, bans, gap = b.Contiguity, b.before, b.Gap
	}
	taking := edge{action: take, guard: b.takes, to: target, step: int32(b.index)}
	b.nodes[id].gap = gap
	b.link(id, taking)
	b.link(id, exits...)
	b.link(id, bans...)
	for _, exit := range exits {
		b.nodes[id].awaits = b.nodes[id].awaits || b.nodes[exit.to].awaits
	}
	if contiguity == Next {
		return id
	}
	passing := edge{action: pass, to: id}
	if contiguity == FollowedBy {
		passing.guard = guard{{whereOf(b.index), false}}
	}
	if !first {
		passing.guard = b.unlessUntil(passing.guard)
	}
	if len(exits) > 0 {
		// The exits are offered one event only, or each match would be found again for every event let by.
		passing.to = b.add(node{gap: gap})
		b.link(passing.to, taking, passing)
		b.link(passing.to, bans...)
	}
	b.link(id, passing)
	return id
}
