// Package cep finds patterns of events in streams, after Flink's library for complex event processing.
//
//	guessed := cep.Begin[Login]("failures").Where(failed).Times(3).Consecutive().
//		Next("success").Where(succeeded).
//		Within(time.Minute)
//	alerts := cep.Select(cep.Detect(logins.KeyBy("User"), guessed), toAlert)
//
// Conditions and the functions over matches are called from several goroutines at once. They
// may keep the events that they are given, but must not change what those refer to.
//
// docs/cep.md is the manual.
package cep

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/operators/pattern"
)

// Pattern is a sequence of named steps over events of type T. Each method returns a new pattern, and
// those that describe a step apply to the last one. A mistake is kept, and returned by whatever runs the job.
type Pattern[T any] struct {
	whole pattern.Pattern // without its steps
	steps []step[T]
	err   error
}

type step[T any] struct {
	pattern.Step
	where, until condition[T]
	iterative    bool // they read earlier events
	counted      bool
}

var errZeroPattern = errors.New("the zero Pattern has no steps; start with Begin")

// Begin starts a pattern. A step takes one event, and any event, until its methods say otherwise.
func Begin[T any](name string) Pattern[T] {
	return Pattern[T]{steps: []step[T]{newStep[T](name, pattern.Next)}}
}

func newStep[T any](name string, after pattern.Contiguity) step[T] {
	return step[T]{Step: pattern.Step{Name: name, Contiguity: after, Inner: pattern.FollowedBy}}
}

// change applies f to a copy of the pattern and its last step.
func (p Pattern[T]) change(f func(p *Pattern[T], last *step[T]) error) Pattern[T] {
	if p.err != nil {
		return p
	}
	err := errZeroPattern
	if p.steps = slices.Clone(p.steps); len(p.steps) > 0 {
		err = f(&p, &p.steps[len(p.steps)-1])
	}
	if err != nil {
		p.err = typed.Here().Wrap(err)
	}
	return p
}

func (p Pattern[T]) then(name string, after pattern.Contiguity) Pattern[T] {
	return p.change(func(p *Pattern[T], _ *step[T]) error {
		p.steps = append(p.steps, newStep[T](name, after))
		return nil
	})
}

// Next adds a step for the key's very next event.
func (p Pattern[T]) Next(name string) Pattern[T] { return p.then(name, pattern.Next) }

// FollowedBy adds a step for the first later event that fits.
func (p Pattern[T]) FollowedBy(name string) Pattern[T] { return p.then(name, pattern.FollowedBy) }

// FollowedByAny adds a step for any later event that fits, each in a match of its own.
func (p Pattern[T]) FollowedByAny(name string) Pattern[T] { return p.then(name, pattern.FollowedByAny) }

// NotNext adds a step that the very next event must not fit.
func (p Pattern[T]) NotNext(name string) Pattern[T] { return p.then(name, pattern.NotNext) }

// NotFollowedBy adds a step that no event may fit before the next step's. At
// the end of a pattern it needs Within, and the match is found when that time is up.
func (p Pattern[T]) NotFollowedBy(name string) Pattern[T] { return p.then(name, pattern.NotFollowedBy) }

// Times has the step take exactly n events. Others may come between them, unless it is Consecutive.
func (p Pattern[T]) Times(n int) Pattern[T] { return p.count(n, n, true) }

// TimesBetween has the step take from least to most events, with a match for each number.
func (p Pattern[T]) TimesBetween(least, most int) Pattern[T] { return p.count(least, most, true) }

// TimesOrMore has the step take at least n events, with a match for each number.
func (p Pattern[T]) TimesOrMore(n int) Pattern[T] { return p.count(n, pattern.Unbounded, false) }

// OneOrMore is TimesOrMore(1).
func (p Pattern[T]) OneOrMore() Pattern[T] { return p.TimesOrMore(1) }

func (p Pattern[T]) count(least, most int, bounded bool) Pattern[T] {
	return p.change(func(_ *Pattern[T], s *step[T]) error {
		switch {
		case s.counted:
			return fmt.Errorf("the step %q already says how often it occurs", s.Name)
		case least < 0 || bounded && most < max(least, 1):
			return fmt.Errorf("the step %q cannot occur that often; a count is not negative, and the most is at least 1 and at least the least", s.Name)
		}
		s.Min, s.Max, s.Optional, s.counted = least, most, s.Optional || least == 0, true
		return nil
	})
}

// Optional lets the step take no event.
func (p Pattern[T]) Optional() Pattern[T] {
	return p.change(func(_ *Pattern[T], s *step[T]) error {
		s.Optional = true
		return nil
	})
}

func (p Pattern[T]) repeating(f func(s *step[T]) error) Pattern[T] {
	return p.change(func(_ *Pattern[T], s *step[T]) error {
		if !s.counted {
			return fmt.Errorf("the step %q does not repeat; call Times or OneOrMore first", s.Name)
		}
		return f(s)
	})
}

// Greedy has a repeating step keep from the next step every event that fits it.
func (p Pattern[T]) Greedy() Pattern[T] {
	return p.repeating(func(s *step[T]) error {
		s.Greedy = true
		return nil
	})
}

// Consecutive lets no other event come between those of a repeating step.
func (p Pattern[T]) Consecutive() Pattern[T] { return p.inner(pattern.Next) }

// AllowCombinations lets a repeating step also pass over events that fit, so that each choice is a match.
func (p Pattern[T]) AllowCombinations() Pattern[T] { return p.inner(pattern.FollowedByAny) }

func (p Pattern[T]) inner(between pattern.Contiguity) Pattern[T] {
	return p.repeating(func(s *step[T]) error {
		if s.Inner != pattern.FollowedBy {
			return fmt.Errorf("the step %q takes only one of Consecutive and AllowCombinations", s.Name)
		}
		s.Inner = between
		return nil
	})
}

// Within times a partial match out d after its first event. Of several such limits the least counts.
func (p Pattern[T]) Within(d time.Duration) Pattern[T] {
	return p.change(func(p *Pattern[T], _ *step[T]) error { return shorten(&p.whole.Within, d) })
}

// WithinPrevious times a partial match out if this step has no event less than d after the previous step's last.
func (p Pattern[T]) WithinPrevious(d time.Duration) Pattern[T] {
	return p.change(func(p *Pattern[T], s *step[T]) error {
		if len(p.steps) == 1 {
			return errors.New("the first step has no previous one; use Within")
		}
		return shorten(&s.Gap, d)
	})
}

// WithinEach times a partial match out if a repeating step has no further event less than d after its last.
func (p Pattern[T]) WithinEach(d time.Duration) Pattern[T] {
	return p.repeating(func(s *step[T]) error { return shorten(&s.InnerGap, d) })
}

func shorten(limit *int64, d time.Duration) error {
	if d <= 0 || d%time.Millisecond != 0 {
		return fmt.Errorf("the time limit is %s; it must be positive, and whole milliseconds", d)
	}
	*limit = min(cmp.Or(*limit, d.Milliseconds()), d.Milliseconds())
	return nil
}

// SkipToNext has a match discard the others that start with the same event. By default a match discards none.
func (p Pattern[T]) SkipToNext() Pattern[T] { return p.skip(pattern.SkipToNext, "") }

// SkipPastLast has a match discard the others that start no later than its last event, so that none overlap.
func (p Pattern[T]) SkipPastLast() Pattern[T] { return p.skip(pattern.SkipPastLast, "") }

// SkipToFirst has a match discard the others that start before its first event of a step, if it has one.
func (p Pattern[T]) SkipToFirst(step string) Pattern[T] { return p.skip(pattern.SkipToFirst, step) }

// SkipToLast has a match discard the others that start before its last event of a step, if it has one.
func (p Pattern[T]) SkipToLast(step string) Pattern[T] { return p.skip(pattern.SkipToLast, step) }

func (p Pattern[T]) skip(strategy pattern.Skip, to string) Pattern[T] {
	return p.change(func(p *Pattern[T], _ *step[T]) error {
		if p.whole.Skip != pattern.NoSkip {
			return errors.New("the pattern already has a skip strategy")
		}
		p.whole.Skip, p.whole.SkipTo = strategy, to
		return nil
	})
}
