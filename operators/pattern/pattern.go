// Package pattern finds sequences of events in keyed streams, for MATCH_RECOGNIZE and for
// the typed pattern API. It is internal to the engine, and may change in any release.
//
// A [Pattern] compiles to an automaton with Flink's semantics. Each key's partial matches, and
// the events that they hold, are in keyed state. [NewRows] and [NewValues] supply the conditions
// and make the output.
package pattern

import (
	"errors"
	"fmt"
	"slices"
)

// Contiguity says how an event follows the one before it in a match.
type Contiguity uint8

const (
	// Next takes the very next event.
	Next Contiguity = iota
	// FollowedBy takes the first event that fits.
	FollowedBy
	// FollowedByAny takes any later event that fits, each in a match of its own.
	FollowedByAny
	// NotNext forbids that the very next event fits.
	NotNext
	// NotFollowedBy forbids an event that fits before the next step's, or else before time runs out.
	NotFollowedBy
)

func (c Contiguity) negates() bool { return c == NotNext || c == NotFollowedBy }

// Unbounded is the Max of a step that repeats any number of times.
const Unbounded = -1

// Step is a named part of a pattern. Times are in milliseconds, and 0 is no limit.
type Step struct {
	Name       string
	Contiguity Contiguity // that of the first step is ignored
	// Min and Max bound the number of events; 0 stands for 1. An Optional step may also have none.
	Min, Max int
	Optional bool
	// Inner is the contiguity of the events after the first.
	Inner Contiguity
	// Greedy keeps from the next step any event that fits this one.
	Greedy bool
	// Gap limits the time from the previous step's event to this one's first, and InnerGap that between its own.
	Gap, InnerGap int64

	until    bool // it has a second condition, which ends its repeats
	remember bool // its conditions read earlier events
}

// Skip says which other matches a match discards, by where they start.
type Skip uint8

const (
	// NoSkip discards none.
	NoSkip Skip = iota
	// SkipToNext discards those that start with the same event.
	SkipToNext
	// SkipPastLast discards those that start no later than its last event.
	SkipPastLast
	// SkipToFirst discards those that start before the first event of a step.
	SkipToFirst
	// SkipToLast discards those that start before the last event of a step.
	SkipToLast
)

const (
	// DefaultLimit is the Limit of a pattern that has none.
	DefaultLimit = 100_000
	maxRepeats   = 10_000
)

// Pattern is a sequence of steps.
type Pattern struct {
	Steps []Step
	// Within, unless 0, is the milliseconds after its first event at which a partial match times out.
	Within int64
	Skip   Skip
	// SkipTo names the step of SkipToFirst and SkipToLast. MustSkip fails the job if
	// that has no event in a match, or if it leads to the match's first event.
	SkipTo   string
	MustSkip bool
	// Limit is the most partial matches that a key may have before the job fails.
	// LimitOption names, for that error, the option that sets it.
	Limit       int
	LimitOption string
}

// Index returns the position of a step, or -1.
func (p *Pattern) Index(name string) int {
	return slices.IndexFunc(p.Steps, func(s Step) bool { return s.Name == name })
}

// Check says what is wrong with a pattern, if anything.
func (p *Pattern) Check() error {
	switch {
	case len(p.Steps) == 0:
		return errors.New("a pattern needs a step")
	case p.Within < 0 || p.Limit < 0:
		return errors.New("a pattern's time limit and its limit on partial matches cannot be negative")
	case (p.Skip == SkipToFirst || p.Skip == SkipToLast) && p.Index(p.SkipTo) < 0:
		return fmt.Errorf("the pattern has no step %q to skip to", p.SkipTo)
	}
	repeats := 0
	for i, s := range p.Steps {
		if problem := p.problem(i); problem != "" {
			return fmt.Errorf("the pattern's step %q %s", s.Name, problem)
		}
		if repeats += min(max(s.Min, s.Max, 1), maxRepeats+1); repeats > maxRepeats {
			return fmt.Errorf("the pattern counts more than %d events; use an unbounded step with a condition on its count", maxRepeats)
		}
	}
	return nil
}

func (p *Pattern) problem(i int) string {
	s := p.Steps[i]
	repeats, negates := s.Max > 1 || s.Max == Unbounded, s.Contiguity.negates()
	switch {
	case p.Index(s.Name) != i:
		return "appears twice; give each step its own name"
	case s.Min < 0 || s.Max < Unbounded || s.Max != Unbounded && s.Min > max(s.Max, 1):
		return fmt.Sprintf("cannot occur from %d to %d times", s.Min, s.Max)
	case s.Gap < 0 || s.InnerGap < 0 || p.Within > 0 && max(s.Gap, s.InnerGap) > p.Within:
		return "has a time limit that is negative, or longer than the whole pattern's"
	case s.Inner.negates():
		return "cannot have a negation between its own events"
	case s.until && !repeats:
		return "does not repeat, so it takes no condition to stop at"
	case s.Optional && i > 0 && p.Steps[i-1].Greedy:
		return "is optional, so it cannot follow a greedy step; make that one reluctant"
	case negates && (repeats || s.Optional || s.Greedy):
		return "is a negation, so it cannot repeat or be optional"
	case negates && (i == 0 || p.Steps[i-1].Optional):
		return "is a negation, so it must follow a step that is not optional"
	case s.Contiguity == NotFollowedBy && i == len(p.Steps)-1 && p.Within == 0 && s.Gap == 0:
		return "forbids an event at the end of the pattern, which needs a time limit"
	}
	return ""
}
