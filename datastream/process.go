package datastream

import (
	"cmp"
	"errors"
	"time"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/operators/process"
	"github.com/millrace/millrace/vector"
)

// Input is a [DataStream] or a [Keyed] stream of T.
type Input[T any] interface {
	keyer
	holds(T) // lets T be inferred
}

type keyer interface{ keying() keying }

func (s DataStream[T]) keying() keying { return keying{stream: typed.Stream(s)} }
func (k Keyed[T]) keying() keying      { return k.by }
func (DataStream[T]) holds(T)          {}
func (Keyed[T]) holds(T)               {}

// keyingOf treats nil as the zero stream.
func keyingOf(in keyer) keying {
	if in == nil {
		return keying{}
	}
	return in.keying()
}

func init() {
	typed.InputOf = func(input any) (*typed.Relation, []*scalar.Expr) {
		in, _ := input.(keyer)
		k := keyingOf(in)
		return k.relation(), k.keyValues()
	}
}

// Processor is one subtask's process function. Only OnRecord must be set. An error
// fails the job, and emit is valid only during the call that is given it.
type Processor[T, U any] struct {
	// OnStart is called once state is restored, before all else.
	OnStart func() error
	// OnRecord's results have the record's timestamp.
	OnRecord func(record T, emit func(U)) error
	// OnTimer is called with the timer's key current. The results of an event-time timer have its time.
	OnTimer func(timer Timer, emit func(U)) error
	// OnEnd is called when bounded input has ended and the last event-time timer has fired. No key is current.
	OnEnd func(emit func(U)) error
}

// Timer is a timer that fires.
type Timer struct {
	Time time.Time
	// Processing is set for a processing-time timer, and not for an event-time one.
	Processing bool
}

// Process runs a function that can use time, side outputs and state, and on a [Keyed] stream
// timers and keyed state. Each subtask calls open once, which declares the state that it needs.
func Process[T, U any](in Input[T], open func(*Context) (Processor[T, U], error)) DataStream[U] {
	return processed([]keying{keyingOf(in)}, open != nil, true, func(c *Context) (process.Function[T, struct{}, U], error) {
		p, err := open(c)
		if err == nil && p.OnRecord == nil {
			err = errors.New("the Processor has no OnRecord")
		}
		return process.Function[T, struct{}, U]{Start: p.OnStart, First: p.OnRecord, Timer: onTimer(p.OnTimer), End: p.OnEnd}, err
	})
}

func onTimer[U any](f func(Timer, func(U)) error) func(int64, process.Domain, func(U)) error {
	if f == nil {
		return nil
	}
	return func(millis int64, domain process.Domain, emit func(U)) error {
		return f(Timer{timeOf(millis), domain == process.ProcessingTime}, emit)
	}
}

// Reduce emits, for each record, the result of combining it with the key's result
// so far, which is a. A key's first record is emitted as it is.
func (k Keyed[T]) Reduce(f func(a, b T) T) DataStream[T] {
	return DataStream[T](k.by.reduce(rowtype.For[T](), f != nil, func(in process.Input, key vector.Schema, t *typed.Layout) flow.Operator {
		return process.NewReduce(in, key, typed.CodecOf[T](t), f)
	}))
}

//go:noinline
func (k keying) reduce(of *rowtype.Go, present bool, newOperator func(process.Input, vector.Schema, *typed.Layout) flow.Operator) typed.Stream {
	return k.relation().Derive(func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		t, err := typed.LayoutOf(of)
		if err = cmp.Or(err, typed.RequireFunctions(present)); err != nil {
			return nil, err
		}
		in := inputOf(r, k.keyValues(), true, at)
		key := k.keySchema(in)
		op := plan.Stream{
			Title: at.Function, Detail: byKeys(in.node, in.Keys), Inputs: []plan.StreamInput{in.arrival()}, Out: t.Records(), Stateful: true,
			StateKind: "Reduce", New: func() flow.Operator { return newOperator(in.Input, key, t) },
		}
		return r.Of(at.Node(op, t.Schema, in.node), t.IsStruct), nil
	}).Stream()
}

// input is an input of a stateful function: the record's fields, and then any computed keys.
type input struct {
	process.Input
	node *plan.Node
}

func inputOf(r *typed.Relation, keys []*scalar.Expr, keyed bool, at typed.Call) input {
	node, columns := r.WithColumns(r.View, keys, at)
	return input{process.Input{Width: len(r.View), Keyed: keyed, Keys: columns}, node}
}

func (in input) arrival() plan.StreamInput {
	return plan.StreamInput{Keyed: in.Keyed, Keys: in.Keys, Broadcast: in.Broadcast}
}

// keySchema returns the key's columns in the inputs. Each can be NULL if it can in any of them.
func (k keying) keySchema(inputs ...input) vector.Schema {
	key := inputs[0].node.Schema.Select(inputs[0].Keys)
	for i := range key {
		key[i].Name = k.keys[i].Name
	}
	for _, in := range inputs[1:] {
		if in.Keyed {
			key = typed.EitherNullable(key, in.node.Schema.Select(in.Keys))
		}
	}
	return key
}

// processed adds a process function of one input or of two.
func processed[A, B, U any](inputs []keying, present, stateful bool, open func(*Context) (process.Function[A, B, U], error)) DataStream[U] {
	types := [3]*rowtype.Go{rowtype.For[A](), rowtype.For[B](), rowtype.For[U]()}
	return DataStream[U](addProcess(inputs, types, present, stateful, func(p *processing) flow.Operator {
		return process.New(p.spec, typed.CodecOf[A](p.in[0]), typed.CodecOf[B](p.in[1]), typed.CodecOf[U](p.out),
			func(rt *process.Runtime) (flow.Instance[process.Function[A, B, U]], error) {
				c := &Context{Subtask: Subtask{ctx: rt.Context}, runtime: rt, sides: &p.sides}
				return typed.Open(open, c, &c.closers)
			})
	}))
}

// processing is what the operator of a process function is made from.
type processing struct {
	spec  process.Spec
	in    [2]*typed.Layout
	out   *typed.Layout
	sides typed.Sides
}

// addProcess takes the types of the first input, of the second and of the output.
//
//go:noinline
func addProcess(from []keying, types [3]*rowtype.Go, present, stateful bool, newOperator func(*processing) flow.Operator) typed.Stream {
	a, relations := from[0], make([]*typed.Relation, len(from))
	for i, k := range from {
		relations[i] = k.relation()
	}
	return relations[0].Derive(func(r *typed.Relation, at typed.Call) (*typed.Relation, error) {
		p, last := &processing{}, relations[len(relations)-1]
		var firstErr, secondErr, outErr error
		p.in[0], firstErr = typed.LayoutIn(types[0], r)
		p.in[1], secondErr = typed.LayoutIn(types[1], last)
		p.out, outErr = typed.LayoutOf(types[2])
		err := cmp.Or(firstErr, outErr, typed.RequireFunctions(present), secondErr)
		if err != nil {
			return nil, err
		}
		op := plan.Stream{
			Title: at.Function, Out: p.out.Records(), Stateful: stateful, StateKind: "Process", New: func() flow.Operator { return newOperator(p) },
		}
		p.spec.Timed = r.Timed || last.Timed
		inputs := []input{inputOf(r, a.keyValues(), a.keyed, at)}
		if len(from) > 1 {
			if inputs, err = connectedInputs(a, from[1], at); err != nil {
				return nil, err
			}
		} else if !a.keyed {
			inputs[0].Records, op.In = true, p.in[0].Records()
		}
		node := at.Node(nil, p.out.Schema)
		for i, in := range inputs {
			arrival := in.arrival()
			arrival.Untimed = p.spec.Timed && !relations[i].Timed
			p.spec.Inputs[i], op.Inputs, node.Inputs = in.Input, append(op.Inputs, arrival), append(node.Inputs, in.node)
		}
		if a.keyed {
			p.spec.Key, op.Detail = a.keySchema(inputs...), byKeys(inputs[0].node, inputs[0].Keys)
		}
		node.Op = op
		result := r.Of(node, p.out.IsStruct)
		result.Timed, result.Sides = p.spec.Timed, &p.sides
		return result, nil
	}, relations[1:]...).Stream()
}
