package textio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/vector"
)

const (
	maxDecoders = 8
	maxLanes    = 2*maxDecoders + 2
)

// errDrained is what Chunks.Next returns when no more text has been handed over. A reader passes it on, and goes on later.
var errDrained = errors.New("the chunk has been read")

// Crew is the goroutines that decode ahead for one source. They serve one split at a time, which bounds their memory.
type Crew struct {
	size  int
	taken atomic.Bool
}

// NewCrew returns the crew for a parallelism.
func NewCrew(parallelism int) *Crew { return &Crew{size: min(parallelism, maxDecoders)} }

// Ordered is a whole file as one connector.Resumable split. Its positions are offsets in the text as [Open] gives it.
type Ordered struct {
	// Crew, if set, decodes chunks in parallel once a second batch is asked for.
	Crew *Crew

	file      connector.File
	options   *Options
	newReader NewReader
}

// ID implements connector.Resumable.
func (*Ordered) ID() string { return "" }

// Open implements connector.Split.
func (s *Ordered) Open(task *connector.Task) (connector.Reader, error) {
	return s.openFrom(task, position{}), nil
}

// Resume implements connector.Resumable.
func (s *Ordered) Resume(task *connector.Task, stored []byte) (connector.Reader, error) {
	from, err := parsePosition(stored)
	if err != nil {
		return nil, err
	}
	return s.openFrom(task, from), nil
}

func (s *Ordered) openFrom(task *connector.Task, from position) connector.Reader {
	r := &orderedReader{Ordered: s, task: *task, reached: from, free: make(chan *lane, maxLanes), filled: make(chan *lane, maxLanes)}
	r.task.Context, r.stop = context.WithCancel(task.Context)
	r.text = newSharedText(s.file, s.options)
	r.text.at = from
	r.addLane()
	return r
}

// orderedReader lends the batches of its lanes in the order of their chunks.
type orderedReader struct {
	*Ordered
	task    connector.Task
	stop    context.CancelFunc
	text    *sharedText
	lanes   []*lane
	free    chan *lane
	filled  chan *lane // in file order
	current *lane
	reached position

	lent     bool // a batch
	hasCrew  bool
	decoders sync.WaitGroup
}

// lane decodes one chunk at a time. Its first batch is decoded ahead, and any others when they are asked for.
type lane struct {
	sharedSource
	chunks  *Chunks
	reader  connector.Reader
	filled  chan<- *lane
	hungry  bool // it is to take a chunk
	decoded chan struct{}
	batch   *vector.Batch
	err     error
}

func (r *orderedReader) addLane() {
	l := &lane{sharedSource: sharedSource{sharedText: r.text}, filled: r.filled, decoded: make(chan struct{}, 1)}
	r.text.open.Add(1)
	l.chunks = newChunks(&r.task, r.file.Name(), r.options, l)
	l.chunks.holds = true
	l.reader = r.newReader(&r.task, l.chunks)
	r.lanes = append(r.lanes, l)
	r.free <- l
}

func (l *lane) next(c *Chunks) (int, error) {
	if !l.hungry {
		return 0, errDrained
	}
	if err := l.takeTurn(c); err != nil {
		return 0, err
	}
	defer func() { <-l.turn }()
	l.queue()
	return l.cut(c)
}

func (l *lane) queue() {
	if l.hungry {
		l.hungry = false
		l.filled <- l
	}
}

// fill takes the next chunk and decodes its first batch. It reports whether more may follow.
func (l *lane) fill() (more bool) {
	defer func() {
		if problem := recover(); problem != nil {
			cause, ok := problem.(error)
			if !ok {
				cause = fmt.Errorf("panic: %v", problem)
			}
			l.err = fmt.Errorf("decoding %s: %w", l.file.Name(), cause)
		}
		l.queue()
		l.decoded <- struct{}{}
	}()
	l.hungry = true
	l.batch, l.err = l.reader.Read()
	return l.err == nil || errors.Is(l.err, errDrained)
}

func (r *orderedReader) Read() (*vector.Batch, error) {
	for {
		if err := r.advance(); err != nil {
			return nil, err
		}
		l := r.current
		if err := l.chunks.settle(); err != nil {
			return nil, err
		}
		switch {
		case l.err == nil:
			r.reached, r.lent = l.chunks.reached, true
			return l.batch, nil
		case !errors.Is(l.err, errDrained):
			return nil, l.err
		}
		r.current = nil
		r.free <- l
	}
}

// advance makes current the lane that has the next batch or error.
func (r *orderedReader) advance() error {
	const leastChunkBytes = 16 << 10
	if r.lent && !r.hasCrew {
		r.hire()
	}
	if l := r.current; l != nil {
		if l.err != nil {
			return l.err
		}
		// Chunks of one batch leave nothing to decode here, in sequence.
		if l.batch, l.err = l.reader.Read(); l.err == nil && r.hasCrew && l.chunks.size > leastChunkBytes {
			l.chunks.size -= l.chunks.size / 8
		}
		return nil
	}
	if !r.hasCrew {
		(<-r.free).fill()
	}
	select {
	case r.current = <-r.filled:
		<-r.current.decoded
		return nil
	case <-r.task.Context.Done():
		return r.task.Context.Err()
	}
}

// hire starts to decode ahead if the crew is free and the file has more to give.
func (r *orderedReader) hire() {
	if r.Crew == nil || r.Crew.size < 2 || r.text.err != nil || !r.Crew.taken.CompareAndSwap(false, true) {
		return
	}
	r.hasCrew = true
	for len(r.lanes) < 2*r.Crew.size+2 {
		r.addLane()
	}
	for range r.Crew.size {
		r.decoders.Go(func() {
			for more := true; more; {
				select {
				case l := <-r.free:
					more = l.fill()
				case <-r.task.Context.Done():
					return
				}
			}
		})
	}
}

func (r *orderedReader) AppendPosition(dst []byte) []byte { return r.reached.appendTo(dst) }

func (r *orderedReader) Close() (err error) {
	r.stop()
	r.decoders.Wait()
	if r.hasCrew {
		r.Crew.taken.Store(false)
	}
	for _, l := range r.lanes {
		err = cmp.Or(l.reader.Close(), err)
	}
	r.lanes, r.hasCrew = nil, false
	return err
}
