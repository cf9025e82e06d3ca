package kafka

import (
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/memory"
)

// affordable returns the bytes that all subtasks may have in transit, given the most that one needs. At
// worst they hold double that, charged twice, which is then a quarter of what the budget has left.
func affordable(task *connector.Task, each int) int {
	bytes := each * task.Parallelism
	for bytes > task.BatchBytes && task.Memory.Require(16*bytes) != nil {
		bytes /= 2
	}
	return bytes
}

type fetchLimits struct {
	bytes, partitionBytes, minBytes int
	wait                            time.Duration
}

// feed is the fetched bytes of one partition, on their way to its reader. The session's lock guards it.
//
// While the session's feeds together hold more than its limit, none is fetched ahead. Above double
// that, a reader that holds more than its share drops what it has not decoded, to fetch it again.
// No reader waits for another's memory, so none that has messages is taken for idle.
type feed struct {
	partition
	session  *session
	report   func(string)
	reserved *memory.Reservation
	ready    chan struct{}

	broker    *broker // nil until its leader is found, and after a failure
	next, end int64   // of fetching
	queue     []chunk
	queued    int // bytes
	inHand    int // the reader's bytes
	largest   int // record batch
	served    int // the session's turn when it last got bytes
	starving  bool
	answered  bool // a fetch has succeeded since it was attached
	err       error
}

func (s *session) newFeed(task *connector.Task, p partition, span span) *feed {
	f := &feed{
		partition: p, session: s, next: span.next, end: span.end, report: task.Report, reserved: task.Memory.Reserve(), ready: make(chan struct{}, 1),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.feeds[f] = true; s.limit == 0 {
		s.limit = min(affordable(task, 16<<20), s.fetch.bytes)
	}
	return f
}

func ring(bell chan struct{}) {
	select {
	case bell <- struct{}{}:
	default:
	}
}

func (f *feed) share() int {
	return min(max(f.session.limit/2/max(len(f.session.feeds), 1), 1<<10), f.session.fetch.partitionBytes)
}

func (f *feed) isWanted() bool {
	return f.next < f.end && (f.starving && len(f.queue) == 0 || f.queued <= f.share()/2 && f.session.held < f.session.limit)
}

// hold charges the bytes twice, as all that is on the Go heap.
func (f *feed) hold(queued, inHand int) {
	f.session.held += queued + inHand - f.queued - f.inHand
	f.queued, f.inHand = queued, inHand
	f.reserved.Resize(2 * int64(queued+inHand))
}

func (f *feed) detach() {
	if f.broker != nil {
		delete(f.broker.feeds, f)
	}
	f.broker, f.answered = nil, false
}

func (f *feed) fail(err error) {
	f.detach()
	f.err = err
	ring(f.ready)
}

// The reader calls the methods below, which take the lock.

func (f *feed) attach(leader int32) {
	s := f.session
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.brokers[leader]
	if b == nil {
		b = &broker{session: s, id: leader, feeds: map[*feed]bool{}, bell: make(chan struct{}, 1)}
		s.brokers[leader] = b
		s.start(b.keepFetching)
	}
	f.broker, f.err, b.feeds[f], b.joined = b, nil, true, time.Now()
	ring(b.bell)
}

// delivery is a feed's next chunk, or else why there is none.
type delivery struct {
	chunk
	err                error
	attached, answered bool
}

// take never waits. A starving reader has no message left, and will wait for ready if it gets no chunk.
func (f *feed) take(starving bool) (d delivery) {
	f.session.mu.Lock()
	defer f.session.mu.Unlock()
	d.attached, d.answered = f.broker != nil, f.answered
	if len(f.queue) > 0 {
		d.chunk, f.queue[0] = f.queue[0], chunk{}
		f.queue = f.queue[1:]
		f.hold(f.queued-len(d.batches), f.inHand+len(d.batches))
	} else if starving {
		d.err, f.err = f.err, nil
		f.hold(0, 0)
	}
	f.starving = starving && d.batches == nil
	if f.broker != nil && f.isWanted() {
		ring(f.broker.bell)
	}
	return d
}

// keep says how many bytes the reader holds, and reports whether it may. If not, it must rewind.
func (f *feed) keep(inHand int) bool {
	f.session.mu.Lock()
	defer f.session.mu.Unlock()
	f.hold(f.queued, inHand)
	return f.session.held <= 2*f.session.limit || f.queued+inHand <= 4*f.share()
}

func (f *feed) rewind(offset int64) {
	f.session.mu.Lock()
	defer f.session.mu.Unlock()
	f.next, f.queue = offset, nil
	f.hold(0, 0)
}

func (f *feed) close() {
	f.session.mu.Lock()
	defer f.session.mu.Unlock()
	f.detach()
	f.hold(0, 0)
	delete(f.session.feeds, f)
}
