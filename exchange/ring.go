package exchange

import (
	"context"
	"math/bits"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/internal/flow"
)

const cacheLine = 64

// ring is a bounded lock-free queue for one producer and one consumer.
type ring[T any] struct {
	slots []T
	_     [cacheLine]byte
	head  atomic.Uint64 // next to pop; only the consumer writes it
	_     [cacheLine]byte
	tail  atomic.Uint64 // next to push; only the producer writes it
	_     [cacheLine]byte
}

func (r *ring[T]) init(capacity int) { r.slots = make([]T, 1<<bits.Len(uint(capacity-1))) }

// push reports false if the ring is full.
func (r *ring[T]) push(value T) bool {
	tail := r.tail.Load()
	if tail-r.head.Load() == uint64(len(r.slots)) {
		return false
	}
	r.slots[tail&uint64(len(r.slots)-1)] = value
	r.tail.Store(tail + 1)
	return true
}

// pop reports false if the ring is empty.
func (r *ring[T]) pop() (value T, ok bool) {
	head := r.head.Load()
	if head == r.tail.Load() {
		return value, false
	}
	value = r.slots[head&uint64(len(r.slots)-1)]
	r.head.Store(head + 1)
	return value, true
}

func (r *ring[T]) empty() bool { return r.head.Load() == r.tail.Load() }

// parker lets one goroutine sleep until others have changed what it waits for.
// The sleeper sets parked before its last look, and a waker reads it after its
// change, so one of them always sees the other.
type parker struct {
	parked atomic.Bool
	signal chan struct{}
}

func newParker() *parker { return &parker{signal: make(chan struct{}, 1)} }

func (p *parker) wake() {
	if p.parked.Load() {
		select {
		case p.signal <- struct{}{}:
		default:
		}
	}
}

// await returns true once ready holds. A wait for input returns false when timeout, which may be nil, or the task's mail comes first.
func (p *parker) await(ctx *flow.Context, reason flow.Wait, timeout <-chan time.Time, ready func() bool) (bool, error) {
	// Yielding, unlike a bare spin, gives the core to the peer when tasks outnumber cores.
	const yields = 4
	for range yields {
		if ready() {
			return true, nil
		}
		runtime.Gosched()
	}
	var bell <-chan struct{}
	if reason == flow.ForInput {
		bell = ctx.Mail.Bell()
	}
	ctx.Waits.Begin(reason)
	defer ctx.Waits.End()
	p.parked.Store(true)
	defer p.parked.Store(false)
	for !ready() {
		select {
		case <-p.signal:
		case <-bell:
			return false, nil
		case <-timeout:
			return false, nil
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
	}
	return true, nil
}
