package typed

import (
	"cmp"
	"context"
	"errors"
	"os"
	"reflect"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/files"
	"github.com/millrace/millrace/internal/inmemory"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/textio"
)

// Sink returns a sink of columns on r.
//
//go:noinline
func (r *Relation) Sink(op plan.Sink, mistake error) *Relation {
	return r.Derive(func(r *Relation, at Call) (*Relation, error) {
		if mistake == nil && op.Sink == nil {
			mistake = errors.New("the sink is nil")
		}
		return r.Through(at.Node(op, nil, r.Rows())), mistake
	})
}

// RecordSink returns a sink of Go values on r.
func (r *Relation) RecordSink(of *rowtype.Go, op plan.Sink, mistake error) *Relation {
	t, err := LayoutIn(of, r)
	if err == nil {
		op.Records = t.Records()
	}
	return r.Sink(op, cmp.Or(err, mistake))
}

// Planner returns what plans the job of a sink of Go values on r.
//
//go:noinline
func (r *Relation) Planner(of *rowtype.Go, streaming bool) inmemory.Planner {
	return func(sink connector.Sink) (func(context.Context) error, error) {
		planned := r.RecordSink(of, plan.Sink{Sink: sink, Streaming: streaming}, nil)
		return planned.Run, planned.Err
	}
}

// Printer returns the sink of a line for each record on standard output.
//
//go:noinline
func Printer() connector.Sink { return files.NewStreamSink(os.Stdout, textio.Lines()) }

// Destination returns the *[]T that a sink is to set, or the mistake of a nil one.
func Destination(records any) (reflect.Value, error) {
	pointer := reflect.ValueOf(records)
	if pointer.IsNil() {
		return pointer, errors.New("the pointer to the slice is nil")
	}
	return pointer, nil
}

// Declare adds a sink, or the failure to build it, to its environment.
//
//go:noinline
func (r *Relation) Declare() *Relation {
	if r.Program != nil {
		r.Program.Add(r.Node, r.Err)
	}
	return r
}

// Run runs the job of one sink.
//
//go:noinline
func (r *Relation) Run(ctx context.Context) error {
	if r.Err != nil {
		return r.Err
	}
	return r.Program.Runner().Run(ctx, []*plan.Node{r.Node})
}

// Explain returns the plans of the job of one sink. The format is an engine.PlanFormat.
//
//go:noinline
func (r *Relation) Explain(format uint8) (string, error) {
	if r.Err != nil {
		return "", r.Err
	}
	return r.Program.Runner().Explain([]*plan.Node{r.Node}, format)
}
