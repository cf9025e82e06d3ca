package flow

import (
	"sync"
	"sync/atomic"
)

// Mailbox holds work that other goroutines leave for a task's.
type Mailbox struct {
	mu      sync.Mutex
	queue   []func() error
	pending atomic.Bool
	bell    chan struct{}
}

// NewMailbox returns an empty mailbox.
func NewMailbox() *Mailbox { return &Mailbox{bell: make(chan struct{}, 1)} }

// Post adds work, and never waits.
func (m *Mailbox) Post(f func() error) {
	m.mu.Lock()
	m.queue = append(m.queue, f)
	m.pending.Store(true)
	m.mu.Unlock()
	m.Ring()
}

// Ring ends the task's wait for input.
func (m *Mailbox) Ring() {
	select {
	case m.bell <- struct{}{}:
	default:
	}
}

// Bell receives after a Ring, and at times without one. That of a nil mailbox never does.
func (m *Mailbox) Bell() <-chan struct{} {
	if m == nil {
		return nil
	}
	return m.bell
}

// Take removes and returns the work, in order.
func (m *Mailbox) Take() []func() error {
	if !m.pending.Load() {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	queue := m.queue
	m.queue = nil
	m.pending.Store(false)
	return queue
}
