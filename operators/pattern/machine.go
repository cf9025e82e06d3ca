package pattern

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/streamop"
)

// dialect gives a pattern its conditions and its output.
type dialect interface {
	open(ctx *flow.Context, out flow.Output, key *matches) error
	// holds answers a condition for the key's newest event, which is not yet in the match.
	holds(c condition, m *match) (bool, error)
	found(m *match, time int64) error
	timedOut(m *match, time int64) error
	// forget says that the key's events from that index on have changed.
	forget(from int)
	// order sorts the rows of one key that have the same time.
	order(rows [][]byte) error
	flush() error
	close() error
}

// answer is a condition's, for as long as the machine is at that turn.
type answer struct {
	turn  uint64
	holds bool
}

// machine runs an automaton for one key at a time.
type machine struct {
	matches
	*automaton
	ctx     context.Context
	pattern *Pattern
	dialect dialect
	timed   bool

	answers         []answer
	turn, eventTurn uint64
	err             error // the first of a condition
	next            []match
	stack           []int32
	path            []span
	taken           bool
	compactAt       int
}

func newMachine(p *Pattern, d dialect) *machine {
	timed := p.Within > 0 || slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Gap > 0 || s.InnerGap > 0 })
	return &machine{automaton: compile(p), pattern: p, dialect: d, timed: timed, answers: make([]answer, 2*len(p.Steps))}
}

func (m *machine) open(ctx *flow.Context, out flow.Output) error {
	m.ctx = ctx
	return m.dialect.open(ctx, out, &m.matches)
}

// offer gives the key its next event.
func (m *machine) offer(e event) error {
	const many = 64 // partial matches, which make an event slow enough to look for cancellation
	if len(m.partial) > many && m.ctx.Err() != nil {
		return context.Cause(m.ctx)
	}
	m.dialect.forget(len(m.events))
	m.events, m.next, m.taken = append(m.events, e), m.next[:0], false
	m.eventTurn = m.turn + 1
	limit := cmp.Or(m.pattern.Limit, DefaultLimit)
	for i := 0; i <= len(m.partial); i++ {
		if i < len(m.partial) {
			m.branch(&m.partial[i], m.partial[i].node)
		} else {
			m.branch(&noMatch, m.start)
		}
		if m.err != nil {
			return m.err
		}
		if len(m.next)+len(m.complete) > limit {
			return fmt.Errorf("one key has more than %d partial matches; narrow the pattern's conditions, give it a time limit, or raise the limit with %s",
				limit, cmp.Or(m.pattern.LimitOption, "its option"))
		}
	}
	if m.partial, m.next = m.next, m.partial; !m.taken {
		m.events = m.events[:len(m.events)-1]
	}
	if err := m.release(e.time); err != nil {
		return err
	}
	if len(m.spans) > m.compactAt {
		m.compact()
		m.dialect.forget(0)
		m.compactAt = 2*len(m.spans) + 4096
	}
	return nil
}

func (m *machine) passes(g guard, from *match) bool {
	for _, t := range g {
		a, since := &m.answers[t.condition], m.eventTurn
		if m.pattern.Steps[t.condition.step()].remember {
			since = m.turn
		}
		if a.turn < since && m.err == nil {
			a.turn = m.turn
			a.holds, m.err = m.dialect.holds(t.condition, from)
		}
		if a.holds != t.want {
			return false
		}
	}
	return true
}

// branch follows every edge that the newest event opens for a match.
func (m *machine) branch(from *match, node int32) {
	m.turn++
	before, abandoned := len(m.next), false
	for m.stack = append(m.stack[:0], node); len(m.stack) > 0; {
		node, m.stack = m.stack[len(m.stack)-1], m.stack[:len(m.stack)-1]
		edges := m.nodes[node].edges
		for i := range edges {
			switch e := &edges[i]; {
			case e.action == pass && from == &noMatch || !m.passes(e.guard, from):
			case e.action == proceed:
				m.stack = append(m.stack, e.to)
			case e.action == abandon:
				abandoned = true
			case e.action == pass:
				m.arrive(*from, e.to)
			default:
				m.taken = true
				longer := m.extend(*from, e.step)
				if m.arrive(longer, e.to); m.mayEnd(e.to, from) {
					m.complete.push(longer)
				}
			}
		}
	}
	if abandoned {
		m.next = m.next[:before]
	}
}

func (m *machine) arrive(at match, node int32) {
	if at.node = node; m.nodes[node].final {
		m.complete.push(at)
	} else {
		m.next = append(m.next, at)
	}
}

// mayEnd reports whether all that follows a node is optional.
func (m *machine) mayEnd(node int32, from *match) bool {
	for _, e := range m.nodes[node].edges {
		if e.action == proceed && m.passes(e.guard, from) && (m.nodes[e.to].final || m.mayEnd(e.to, from)) {
			return true
		}
	}
	return false
}

// release emits the complete matches that no earlier one can discard any more.
func (m *machine) release(time int64) error {
	for len(m.complete) > 0 {
		done := &m.complete[0]
		if m.pattern.Skip != NoSkip && len(m.partial) > 0 && m.partial[0].start < done.start {
			break
		}
		resume, err := m.resumeAt(done)
		if err == nil {
			err = m.dialect.found(done, time)
		}
		if err != nil {
			return err
		}
		skipped := 0
		for skipped < len(m.partial) && m.partial[skipped].start < resume {
			skipped++
		}
		m.partial = slices.Delete(m.partial, 0, skipped)
		m.complete.pop()
		m.complete.discardBefore(resume)
	}
	return nil
}

// resumeAt returns the first event with which another match may start.
func (m *machine) resumeAt(done *match) (int32, error) {
	p := m.pattern
	switch p.Skip {
	case NoSkip:
		return 0, nil
	case SkipToNext:
		return done.start + 1, nil
	case SkipPastLast:
		return done.latest.last + 1, nil
	}
	target, step := int32(none), int32(p.Index(p.SkipTo))
	m.path = m.appendSpans(m.path[:0], done)
	for _, s := range m.path {
		if s.step == step && p.Skip == SkipToLast {
			target = s.last
		} else if s.step == step && target == none {
			target = s.first
		}
	}
	switch {
	case p.MustSkip && target == none:
		return 0, fmt.Errorf("cannot skip to %s, which has no event in a match; skip to a step that is not optional", p.SkipTo)
	case p.MustSkip && target == done.start:
		return 0, fmt.Errorf("cannot skip to %s, which starts the match and so would find it again; skip to a later step", p.SkipTo)
	}
	return target, nil
}

// deadlineOf returns when a partial match times out, if it ever does.
func (m *machine) deadlineOf(p *match) (deadline int64, has bool) {
	deadline = flow.MaxTime
	if m.pattern.Within > 0 {
		deadline, has = streamop.Shift(m.events[p.start].time, m.pattern.Within), true
	}
	if gap := m.nodes[p.node].gap; gap > 0 {
		deadline, has = min(deadline, streamop.Shift(m.events[p.latest.last].time, gap)), true
	}
	return deadline, has
}

// deadline returns the earliest of the key's.
func (m *machine) deadline() (earliest int64, has bool) {
	earliest = flow.MaxTime
	for i := 0; m.timed && i < len(m.partial); i++ {
		if deadline, ok := m.deadlineOf(&m.partial[i]); ok {
			earliest, has = min(earliest, deadline), true
		}
	}
	return earliest, has
}

// advance passes each deadline up to a time in turn, so that results do not depend on how time jumps.
func (m *machine) advance(time int64) error {
	for now, has := m.deadline(); has && now <= time; now, has = m.deadline() {
		kept := m.partial[:0]
		for i := range m.partial {
			p := &m.partial[i]
			if deadline, ok := m.deadlineOf(p); !ok || deadline > now {
				kept = append(kept, *p)
			} else if m.nodes[p.node].awaits {
				m.complete.push(*p)
			} else if err := m.dialect.timedOut(p, now); err != nil {
				return err
			}
		}
		m.partial = kept
		if err := m.release(now); err != nil {
			return err
		}
	}
	return nil
}
