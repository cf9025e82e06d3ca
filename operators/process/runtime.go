// Package process holds the operators that run users' stateful functions on streams: process
// functions with their state and timers, and the rolling reduce.
//
// Keyed state is cached for one batch, of rows or of timers. Each distinct key of the batch has a
// slot; a state finds all their entries at its first use, decodes each at most once, and writes
// the changed ones back when the batch ends.
//
// The entry points take internal types: they serve the APIs, and are not for outside use.
package process

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/operators/closure"
	"github.com/millrace/millrace/vector"
)

// Runtime is what one subtask's function reaches its time, state, timers and side outputs through.
// Its methods and those of its states return no errors: a failure unwinds the user's function and fails the job.
type Runtime struct {
	Context *flow.Context
	spec    Spec
	opening bool
	err     error

	batch  keyBatch
	epoch  uint64 // changes with the batch
	slot   int32  // of the current key
	second bool   // the current record is from the second input
	now    int64  // processing time when the batch began, if any state expires

	time    int64 // of the current record or timer
	hasTime bool
	stamps  bool  // outputs carry times
	stamp   int64 // that they get

	names    []string
	keyed    map[string]keyedState
	used     []keyedState // in this batch
	expiring []keyedState
	local    []localState
	sides    []sender
	timers   [2]timerSet // by Domain
}

// sender is an emitter of any type.
type sender interface {
	Send() error
	Stop()
}

// Fail unwinds the user's function, up to a deferred caught.
func (r *Runtime) Fail(err error) {
	r.err = cmp.Or(r.err, err)
	panic(r.err)
}

func (r *Runtime) check(err error) {
	if err != nil {
		r.Fail(err)
	}
}

// caught turns a Fail into an error, also one that the user recovered from, and leaves other panics alone.
func (r *Runtime) caught(err *error) {
	if r.err != nil {
		_ = recover()
		*err = r.err
	}
}

// declare takes a state's name.
func (r *Runtime) declare(name string) {
	switch {
	case !r.opening:
		r.Fail(fmt.Errorf("state %q is declared too late; declare it in the function that opens the subtask", name))
	case name == "" || strings.Contains(name, suffixMark):
		r.Fail(fmt.Errorf("a state is named %q; a name must not be empty or contain %s", name, suffixMark))
	case slices.Contains(r.names, name):
		r.Fail(fmt.Errorf("two states are named %q; give each its own name", name))
	}
	r.names = append(r.names, name)
}

// suffixMark sets the names of further tables apart from those that users can choose.
const suffixMark = "#"

// Time returns the event time of the current record or timer, if it has one.
func (r *Runtime) Time() (int64, bool) { return r.time, r.hasTime }

// setTime sets the current event time. Where outputs need one and there is none, they get one that is not late.
func (r *Runtime) setTime(time int64, has bool) {
	r.time, r.hasTime, r.stamp = time, has, time
	if !has && r.stamps {
		if r.stamp = r.Context.Stream.Watermark(); r.stamp == flow.MinTime || r.stamp == flow.MaxTime {
			r.stamp = r.Context.Stream.Now()
		} else {
			r.stamp++
		}
	}
}

// Side returns the function that emits to a side output, or for port 0 to nowhere.
func Side[S any](r *Runtime, port int, codec flow.Codec[S]) func(S) {
	if !r.opening {
		r.Fail(errors.New("a side output's emitter is made too late; make it in the function that opens the subtask"))
	}
	if port == 0 {
		return func(S) {}
	}
	e := closure.NewEmitter(r.Context, codec, r.Context.Stream.SideOutput(port))
	r.sides = append(r.sides, e)
	return func(record S) {
		if r.opening {
			r.Fail(errors.New("a side output is emitted to while the subtask opens; emit from OnRecord"))
		}
		if r.stamps {
			e.SetTime(r.stamp)
		}
		e.Emit(record)
	}
}

// begin starts a batch whose keys are the rows in sel or, if sel is nil, n rows. It lends the slot of each.
func (r *Runtime) begin(keys []*vector.Vector, sel []int32, n int) []int32 {
	r.epoch++
	return r.batch.assign(keys, sel, n)
}

// end writes the batch's changes back. There is no current key until the next begin.
func (r *Runtime) end() {
	for _, s := range r.used {
		s.writeBack()
	}
	for i := range r.timers {
		r.check(r.timers[i].apply(&r.batch))
	}
	r.used, r.batch.rows = r.used[:0], r.batch.rows[:0]
	r.epoch++
}

// requireKey fails unless a key is current.
func (r *Runtime) requireKey(what string) {
	switch {
	case !r.spec.Inputs[0].Keyed:
		r.Fail(fmt.Errorf("%s needs a keyed stream; call KeyBy first, which with no fields gives all records one key", what))
	case len(r.batch.rows) == 0:
		r.Fail(fmt.Errorf("%s is used where there is no current key; use it for a keyed record or a timer", what))
	}
}

// expire drops the state whose time has passed. With mayYield it stops early for a checkpoint.
func (r *Runtime) expire(mayYield bool) {
	if len(r.expiring) == 0 {
		return
	}
	r.now = r.Context.Stream.Now()
	for _, s := range r.expiring {
		for s.nextExpiry() <= r.now {
			s.expire()
			if r.check(r.Context.Err()); mayYield && r.Context.Stream.Yield() {
				return
			}
		}
	}
}

// schedule asks to be woken for the earliest processing-time timer or expiry.
func (r *Runtime) schedule() {
	wake := r.timers[ProcessingTime].next()
	r.Context.Metrics.NoteClockFiring(wake)
	for _, s := range r.expiring {
		wake = min(wake, s.nextExpiry())
	}
	if wake < flow.MaxTime {
		r.Context.Stream.WakeAt(wake)
	}
	r.Context.Metrics.NoteFiring(r.timers[EventTime].next())
}

func (r *Runtime) close() (err error) {
	for _, side := range r.sides {
		side.Stop()
	}
	for _, s := range r.keyed {
		err = errors.Join(err, s.close())
	}
	return errors.Join(err, r.timers[EventTime].queue.Close(), r.timers[ProcessingTime].queue.Close())
}
