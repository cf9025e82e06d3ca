package flow

import (
	"sync"
	"sync/atomic"
	"time"
)

// Wait is what a task can wait for.
type Wait uint8

const (
	// ForInput is idle time.
	ForInput Wait = iota
	// ForCredit is backpressured time.
	ForCredit
)

// Waits adds up a task's waits. A nil one does nothing.
type Waits struct {
	mu     sync.Mutex
	totals [2]time.Duration
	reason Wait
	since  time.Time // zero while the task works
	inside atomic.Pointer[Metrics]
}

// Enter notes the operator whose code the task runs.
func (w *Waits) Enter(operator *Metrics) {
	if w != nil {
		w.inside.Store(operator)
	}
}

// Inside returns what Enter was last given, or nil.
func (w *Waits) Inside() *Metrics { return w.inside.Load() }

// Begin starts a wait.
func (w *Waits) Begin(reason Wait) {
	if w != nil {
		w.mu.Lock()
		w.reason, w.since = reason, time.Now()
		w.mu.Unlock()
	}
}

// End ends the wait.
func (w *Waits) End() {
	if w != nil {
		w.mu.Lock()
		w.totals[w.reason] += time.Since(w.since)
		w.since = time.Time{}
		w.mu.Unlock()
	}
}

// Totals returns the time spent for each reason, with a wait that is still going on.
func (w *Waits) Totals() [2]time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	totals := w.totals
	if !w.since.IsZero() {
		totals[w.reason] += time.Since(w.since)
	}
	return totals
}
