package cep

import (
	"cmp"
	"errors"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/operators/closure"
	"github.com/millrace/millrace/operators/pattern"
	"github.com/millrace/millrace/vector"
)

const mainPort = 0

// outlet is a user's function over matches in one subtask, with the buffer of its results.
type outlet[T any] struct {
	take func(Match[T]) error
	send func() error
	stop func()
}

type opener[T any] func(ctx *flow.Context, main flow.Output) outlet[T]

func emitting[T, U any](codec flow.Codec[U], port int, stamps bool, f func(Match[T], func(U)) error) opener[T] {
	return func(ctx *flow.Context, out flow.Output) outlet[T] {
		if port != mainPort {
			out = dispensable{ctx.Stream.SideOutput(port)}
		}
		e := closure.NewEmitter(ctx, codec, out)
		return outlet[T]{send: e.Send, stop: e.Stop, take: func(m Match[T]) error {
			if stamps {
				e.SetTime(m.matched.Time())
			}
			return cmp.Or(f(m, e.Emit), e.Err())
		}}
	}
}

// receiver returns what opens each subtask's outlets. timedOut may be nil.
func receiver[T any](p *pattern.Pattern, found, timedOut opener[T]) func(*flow.Context, flow.Output) (pattern.Receiver[T], error) {
	return func(ctx *flow.Context, out flow.Output) (r pattern.Receiver[T], _ error) {
		var outlets []outlet[T]
		open := func(o opener[T]) func(*pattern.Match[T]) error {
			opened := o(ctx, out)
			outlets = append(outlets, opened)
			return func(m *pattern.Match[T]) error { return opened.take(Match[T]{p, m}) }
		}
		if r.Found = open(found); timedOut != nil {
			r.TimedOut = open(timedOut)
		}
		r.Flush = func() (err error) {
			for _, o := range outlets {
				err = cmp.Or(err, o.send())
			}
			return err
		}
		r.Close = func() error {
			for _, o := range outlets {
				o.stop()
			}
			return nil
		}
		return r, nil
	}
}

func lateOutput(port int) func(*flow.Context) flow.Output {
	return func(ctx *flow.Context) flow.Output { return dispensable{ctx.Stream.SideOutput(port)} }
}

// dispensable is a side output, whose having had enough does not end the operator.
type dispensable struct{ flow.Output }

func (d dispensable) Push(batch *vector.Batch) error {
	if err := d.Output.Push(batch); !errors.Is(err, flow.ErrDone) {
		return err
	}
	return nil
}
