package process

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state/timers"
	"github.com/millrace/millrace/operators/closure"
	"github.com/millrace/millrace/vector"
)

// A slow function must not make a job that is stopping wait for a whole batch.
const recordsPerCheck = 32

// Spec describes the inputs of a process function.
type Spec struct {
	Inputs [2]Input
	Key    vector.Schema
	// Timed says that an input has event times and watermarks. All outputs then have times.
	Timed bool
}

// Input is one input. Unless it is Records, its first Width columns are the record.
type Input struct {
	Records   bool
	Width     int
	Keyed     bool
	Keys      []int
	Broadcast bool
}

// Function is a user's process function. Only First must be set, and Second if there is such an input.
type Function[A, B, U any] struct {
	Start  func() error
	First  func(record A, emit func(U)) error
	Second func(record B, emit func(U)) error
	Timer  func(time int64, domain Domain, emit func(U)) error
	End    func(emit func(U)) error
}

// New returns the operator of a process function, which open makes as it declares its state.
func New[A, B, U any](s Spec, first flow.Codec[A], second flow.Codec[B], out flow.Codec[U],
	open func(*Runtime) (flow.Instance[Function[A, B, U]], error),
) flow.Operator {
	return &operator[A, B, U]{
		Runtime: Runtime{spec: s, stamps: s.Timed, epoch: 1, keyed: map[string]keyedState{}},
		first:   reader[A]{Input: s.Inputs[0], codec: first}, other: reader[B]{Input: s.Inputs[1], codec: second},
		codec: out, open: open,
	}
}

type operator[A, B, U any] struct {
	Runtime
	first reader[A]
	other reader[B]
	codec flow.Codec[U]
	open  func(*Runtime) (flow.Instance[Function[A, B, U]], error)
	fn    flow.Instance[Function[A, B, U]]
	out   *closure.Emitter[U]
	ended bool // End was called, and no record has come since
}

// reader takes the records and keys out of an input's batches.
type reader[T any] struct {
	Input
	codec   flow.Codec[T]
	decode  func([]T, *vector.Batch) ([]T, error)
	fields  vector.Batch
	records []T
	keys    []*vector.Vector
}

func (in *reader[T]) read(batch *vector.Batch) (_ []T, err error) {
	if in.Records {
		return vector.Records[T](batch), nil
	}
	if in.decode == nil {
		in.decode = in.codec.NewDecoder()
	}
	in.fields, in.keys = *batch, pick(in.keys[:0], batch.Columns, in.Keys)
	in.fields.Columns = batch.Columns[:in.Width]
	in.records, err = in.decode(in.records[:0], &in.fields)
	return in.records, err
}

func (o *operator[A, B, U]) Open(ctx *flow.Context, out flow.Output) (err error) {
	defer o.caught(&err)
	o.Context, o.out, o.batch = ctx, closure.NewEmitter(ctx, o.codec, out), newKeyBatch(ctx.Memory, o.spec.Key)
	o.opening = true
	o.fn, err = o.open(&o.Runtime)
	if o.opening = false; err != nil || o.fn.Call.Timer == nil {
		return err
	}
	if !o.first.Keyed {
		o.requireKey("OnTimer")
	}
	for domain, name := range [...]string{EventTime: "event timers", ProcessingTime: "processing timers"} {
		o.timers[domain].queue, err = timers.Open(ctx, suffixMark+name, o.spec.Key, len(o.spec.Key))
		o.check(err)
	}
	return nil
}

func (o *operator[A, B, U]) Push(batch *vector.Batch) error {
	o.second = false
	return push(o, &o.first, o.fn.Call.First, batch)
}

func (o *operator[A, B, U]) PushSecond(batch *vector.Batch) error {
	o.second = true
	defer func() { o.second = false }()
	return push(o, &o.other, o.fn.Call.Second, batch)
}

func push[T, A, B, U any](o *operator[A, B, U], in *reader[T], f func(T, func(U)) error, batch *vector.Batch) (err error) {
	defer o.caught(&err)
	records, err := in.read(batch)
	if err != nil {
		return err
	}
	var slots []int32
	if o.expire(false); in.Keyed {
		slots = o.begin(in.keys, batch.Sel, batch.Len)
	}
	o.ended, o.stamps = false, o.stamps || batch.Times != nil
	if batch.Times == nil {
		o.withoutTime()
	}
	emit := o.out.Emit
	for i, row := range batch.Selected() {
		if slots != nil {
			o.slot = slots[i]
		}
		if batch.Times != nil {
			time := batch.Times[row]
			o.time, o.stamp, o.hasTime = time, time, true
			o.out.SetTime(time)
		}
		if err := f(records[i], emit); err != nil || o.err != nil {
			return err
		}
		if i%recordsPerCheck == recordsPerCheck-1 {
			if err := cmp.Or(o.downstream(o.out.Err()), o.Context.Err()); err != nil {
				return err
			}
		}
	}
	o.end()
	o.schedule()
	return o.send()
}

func (o *operator[A, B, U]) withoutTime() {
	if o.setTime(0, false); o.stamps {
		o.out.SetTime(o.stamp)
	}
}

// downstream drops an ErrDone while there are other outputs to serve.
func (o *operator[A, B, U]) downstream(err error) error {
	if len(o.sides) > 0 && errors.Is(err, flow.ErrDone) {
		return nil
	}
	return err
}

func (o *operator[A, B, U]) send() error {
	err := o.downstream(o.out.Send())
	for _, side := range o.sides {
		err = cmp.Or(err, o.downstream(side.Send()))
	}
	for _, s := range o.local {
		s.charge()
	}
	return err
}

func (o *operator[A, B, U]) fireTimers(domain Domain, upTo int64, mayYield bool) (complete bool, err error) {
	defer o.caught(&err)
	complete, err = o.fire(domain, upTo, mayYield, func(time int64) error {
		if o.stamps {
			o.out.SetTime(o.stamp)
		}
		return cmp.Or(o.fn.Call.Timer(time, domain, o.out.Emit), o.downstream(o.out.Err()))
	}, o.send)
	o.schedule()
	return complete, err
}

func (o *operator[A, B, U]) Advance(watermark int64) error {
	complete, err := o.fireTimers(EventTime, watermark, true)
	if complete && err == nil && watermark == flow.MaxTime && o.Context.FinalOnly {
		o.timers[ProcessingTime].quiesced = true // or a periodic timer would never stop
		_, err = o.fireTimers(ProcessingTime, flow.MaxTime, false)
	}
	if err != nil {
		return err
	}
	if !complete {
		watermark = max(o.timers[EventTime].next(), flow.MinTime+1) - 1
	}
	return o.Context.Stream.EmitWatermark(watermark)
}

func (o *operator[A, B, U]) Wake(now int64) (err error) {
	defer o.caught(&err)
	o.expire(true)
	_, err = o.fireTimers(ProcessingTime, now, true)
	return err
}

func (o *operator[A, B, U]) Flush(reason flow.FlushReason) (err error) {
	if reason != flow.End {
		return nil
	}
	defer o.caught(&err)
	// An input without watermarks may have set timers after the other one ended.
	if _, err := o.fireTimers(EventTime, o.Context.Stream.Watermark(), false); err != nil || o.fn.Call.End == nil || o.ended {
		return err
	}
	o.ended = true
	o.withoutTime()
	if err := cmp.Or(o.fn.Call.End(o.out.Emit), o.err); err != nil {
		return err
	}
	return o.send()
}

func (o *operator[A, B, U]) Snapshot(w io.Writer) error { return o.snapshot(w, o.ended) }

func (o *operator[A, B, U]) Restore(parts [][]byte) (err error) {
	defer o.caught(&err)
	if o.ended, err = o.restore(parts); err != nil {
		return err
	}
	if o.schedule(); o.fn.Call.Start != nil {
		return o.fn.Call.Start()
	}
	return nil
}

// Query implements flow.Queryable.
func (o *operator[A, B, U]) Query(name string, key []*vector.Vector) (value vector.Value, found bool, err error) {
	defer o.caught(&err)
	s := o.keyed[name]
	if s == nil {
		return value, false, fmt.Errorf("there is no keyed state named %q; there are %q", name, slices.Sorted(maps.Keys(o.keyed)))
	}
	o.expire(false)
	o.slot = o.begin(key, nil, 1)[0]
	value, found, err = s.query()
	o.end()
	return value, found, err
}

func (o *operator[A, B, U]) Close() (err error) {
	if o.out != nil {
		o.out.Stop()
	}
	if o.fn.Close != nil {
		err = o.fn.Close()
	}
	return errors.Join(err, o.close())
}
