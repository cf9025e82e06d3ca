package cep

import (
	"fmt"

	"github.com/millrace/millrace/internal/typed"
)

// condition tests an event for a step.
type condition[T any] func(event T, earlier Match[T]) bool

func ofEvent[T any](f func(T) bool) condition[T] {
	if f == nil {
		return nil
	}
	return func(event T, _ Match[T]) bool { return f(event) }
}

// Where has the step take only events that fit, as well as any condition that it has.
func (p Pattern[T]) Where(fits func(event T) bool) Pattern[T] { return p.and(ofEvent(fits), false) }

// WhereWith is Where with the events that the match has so far, among which the one being tested is not.
// It is called once for each partial match, so it costs more.
func (p Pattern[T]) WhereWith(fits func(event T, earlier Match[T]) bool) Pattern[T] {
	return p.and(fits, true)
}

// Or has the step take events that fit, besides those that its conditions so far take.
func (p Pattern[T]) Or(fits func(event T) bool) Pattern[T] { return p.or(ofEvent(fits), false) }

// OrWith is to Or what WhereWith is to Where.
func (p Pattern[T]) OrWith(fits func(event T, earlier Match[T]) bool) Pattern[T] {
	return p.or(fits, true)
}

// Until ends a repeating step at the first event that fits, which it does not take.
func (p Pattern[T]) Until(fits func(event T) bool) Pattern[T] { return p.until(ofEvent(fits), false) }

// UntilWith is to Until what WhereWith is to Where.
func (p Pattern[T]) UntilWith(fits func(event T, earlier Match[T]) bool) Pattern[T] {
	return p.until(fits, true)
}

func (p Pattern[T]) and(c condition[T], iterative bool) Pattern[T] {
	return p.where(c, iterative, func(before condition[T]) condition[T] {
		return func(event T, earlier Match[T]) bool { return before(event, earlier) && c(event, earlier) }
	})
}

func (p Pattern[T]) or(c condition[T], iterative bool) Pattern[T] {
	return p.where(c, iterative, func(before condition[T]) condition[T] {
		return func(event T, earlier Match[T]) bool { return before(event, earlier) || c(event, earlier) }
	})
}

// where makes c the step's condition or, if it has one, combines the two.
func (p Pattern[T]) where(c condition[T], iterative bool, combine func(before condition[T]) condition[T]) Pattern[T] {
	return p.change(func(_ *Pattern[T], s *step[T]) error {
		if s.iterative = s.iterative || iterative; s.where == nil {
			s.where = c
		} else {
			s.where = combine(s.where)
		}
		return typed.RequireFunctions(c != nil)
	})
}

func (p Pattern[T]) until(c condition[T], iterative bool) Pattern[T] {
	return p.repeating(func(s *step[T]) error {
		if s.until != nil {
			return fmt.Errorf("the step %q already has a condition to stop at", s.Name)
		}
		s.until, s.iterative = c, s.iterative || iterative
		return typed.RequireFunctions(c != nil)
	})
}
