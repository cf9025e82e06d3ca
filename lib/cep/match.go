package cep

import (
	"fmt"
	"iter"
	"time"

	"github.com/millrace/millrace/operators/pattern"
)

// Match is the events that a pattern's steps have taken. It is valid only during the call that is given
// it, but its events may be kept. Asking for a step that the pattern lacks fails the job.
type Match[T any] struct {
	of      *pattern.Pattern
	matched *pattern.Match[T]
}

// Time returns the time at which the match was found or timed out. In a condition it is that of the event being tested.
func (m Match[T]) Time() time.Time { return time.UnixMilli(m.matched.Time()).UTC() }

// All yields the time and value of each event of a step, in order.
func (m Match[T]) All(step string) iter.Seq2[time.Time, T] {
	events := m.events(step)
	return func(yield func(time.Time, T) bool) {
		events(func(millis int64, event T) bool { return yield(time.UnixMilli(millis).UTC(), event) })
	}
}

// Events returns the events of a step, in order.
func (m Match[T]) Events(step string) (events []T) {
	for _, event := range m.events(step) {
		events = append(events, event)
	}
	return events
}

// First returns the first event of a step, or the zero T if it has none.
func (m Match[T]) First(step string) (first T) {
	for _, event := range m.events(step) {
		return event
	}
	return first
}

// Last returns the last event of a step, or the zero T if it has none.
func (m Match[T]) Last(step string) (last T) {
	for _, event := range m.events(step) {
		last = event
	}
	return last
}

// Len returns the number of events of a step.
func (m Match[T]) Len(step string) (n int) {
	for range m.events(step) {
		n++
	}
	return n
}

func (m Match[T]) events(step string) iter.Seq2[int64, T] {
	i := m.of.Index(step)
	if i < 0 {
		panic(fmt.Sprintf("the pattern has no step %q", step)) // the task recovers, and names the user's line
	}
	return m.matched.Events(i)
}
