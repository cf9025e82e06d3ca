package enginetest

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/vector"
)

// script is an Input of any type.
type script interface {
	// rewind precedes each run of the job.
	rewind()
	// await returns once the job has read all that was sent, or has ended.
	await(ctx context.Context, ended <-chan struct{}) error
	end()
}

// Input is a source, in one subtask, of what a test sends. A restored job reads on from its checkpoint.
type Input[T any] struct {
	h         *Harness
	stream    datastream.DataStream[T]
	timestamp func(T) time.Time // nil unless it is timed

	mu      sync.Mutex
	events  []event[T]
	read    int
	ended   bool
	changed chan struct{} // closed and replaced at each change
}

// event is a record or a watermark.
type event[T any] struct {
	record      T
	time        int64
	isWatermark bool
}

// NewInput returns an input whose records have no timestamps, for a job that assigns its own.
func NewInput[T any](h *Harness) *Input[T] {
	h.t.Helper()
	return NewTimedInput[T](h, nil)
}

// NewTimedInput returns an input whose records have timestamps, and whose only watermarks are those that the test sends.
func NewTimedInput[T any](h *Harness, timestamp func(T) time.Time) *Input[T] {
	h.t.Helper()
	of := rowtype.For[T]()
	t, err := typed.LayoutOf(of)
	h.check(cmp.Or(err, h.declaring()))
	in := &Input[T]{h: h, timestamp: timestamp, changed: make(chan struct{})}
	node := &plan.Node{Schema: t.Schema, Parallelism: 1, Op: plan.Stream{
		Title: "Script", Out: t.Records(), Stateful: true, NewInput: func() flow.Input { return &reader[T]{Input: in} },
	}}
	in.stream = datastream.DataStream[T](typed.StreamOf(of, (*plan.Program)(h.env), node, timestamp != nil, nil))
	h.inputs = append(h.inputs, in)
	return in
}

func (h *Harness) declaring() error {
	if h.job != nil {
		return errors.New("the job has started; declare inputs and outputs before the first step")
	}
	return nil
}

// Stream returns the input, to build the job on.
func (in *Input[T]) Stream() datastream.DataStream[T] { return in.stream }

// Send is a step that gives the job some records.
func (in *Input[T]) Send(records ...T) {
	in.h.t.Helper()
	events := make([]event[T], len(records))
	for i, record := range records {
		if events[i].record = record; in.timestamp != nil {
			events[i].time = in.timestamp(record).UnixMilli()
		}
	}
	in.change(func() { in.events = append(in.events, events...) })
	in.h.step()
}

// Watermark is a step that moves event time to t. It needs an input from [NewTimedInput].
func (in *Input[T]) Watermark(t time.Time) {
	in.h.t.Helper()
	if in.timestamp == nil {
		in.h.check(errors.New("this input has no timestamps, and so no watermarks; make it with NewTimedInput"))
	}
	in.change(func() { in.events = append(in.events, event[T]{time: t.UnixMilli(), isWatermark: true}) })
	in.h.step()
}

func (in *Input[T]) change(f func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	f()
	close(in.changed)
	in.changed = make(chan struct{})
}

func (in *Input[T]) rewind() { in.change(func() { in.read = -1 }) }
func (in *Input[T]) end()    { in.change(func() { in.ended = true }) }

func (in *Input[T]) await(ctx context.Context, ended <-chan struct{}) error {
	for {
		in.mu.Lock()
		done, changed := in.read == len(in.events), in.changed
		in.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-changed:
		case <-ended:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// reader is an Input in one run.
type reader[T any] struct {
	*Input[T]
	ctx      *flow.Context
	position int
	resend   []int64 // the watermarks before the position of a restore
	dry      bool
	records  []T
	batch    vector.Batch
}

func (r *reader[T]) Open(ctx *flow.Context) error {
	r.ctx = ctx
	return nil
}

func (r *reader[T]) Close() error { return nil }

func (r *reader[T]) Next() (flow.Message, error) {
	if len(r.resend) > 0 {
		time := r.resend[0]
		r.resend = r.resend[1:]
		return flow.Message{Kind: flow.Watermark, Time: time}, nil
	}
	var rest []event[T]
	var ended bool
	r.change(func() { r.read, rest, ended = r.position, r.events[r.position:], r.ended })
	switch {
	case len(rest) > 0:
		r.dry = false
		return r.take(rest), nil
	case ended:
		return flow.Message{Kind: flow.EndOfInput}, nil
	case r.dry:
		r.wait()
	}
	r.dry = true
	return flow.Message{Kind: flow.Dry}, nil
}

func (r *reader[T]) wait() {
	r.mu.Lock()
	changed, idle := r.changed, r.position == len(r.events) && !r.ended
	r.mu.Unlock()
	if idle {
		select {
		case <-changed:
		case <-r.ctx.Mail.Bell():
		case <-r.ctx.Done():
		}
	}
}

func (r *reader[T]) take(events []event[T]) flow.Message {
	if events[0].isWatermark {
		r.position++
		return flow.Message{Kind: flow.Watermark, Time: events[0].time}
	}
	r.records, r.batch.Times = r.records[:0], nil
	var times []int64
	for i := 0; i < min(len(events), r.ctx.BatchRows) && !events[i].isWatermark; i++ {
		r.records, times = append(r.records, events[i].record), append(times, events[i].time)
	}
	if vector.SetRecords(&r.batch, &r.records); r.timestamp != nil {
		r.batch.Times = times
	}
	r.position += len(times)
	return flow.Message{Kind: flow.Data, Batch: &r.batch}
}

// position is how many events of the harness with that token were read.
type position struct{ Version, Token, Events uint64 }

const positionVersion = 1

func (r *reader[T]) Snapshot(w io.Writer) error {
	return binary.Write(w, binary.LittleEndian, position{positionVersion, r.h.token, uint64(r.position)})
}

func (r *reader[T]) Restore(parts [][]byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, part := range r.ctx.Mine(parts) {
		var p position
		if _, err := binary.Decode(part, binary.LittleEndian, &p); err != nil || p.Version != positionVersion {
			return errors.New("the script's position is not of version 1")
		}
		if p.Token == r.h.token {
			r.position = int(p.Events)
		}
	}
	for _, e := range r.events[:r.position] {
		if e.isWatermark {
			r.resend = append(r.resend, e.time)
		}
	}
	return nil
}
