package typed

import (
	"errors"
	"iter"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
)

// Root returns the empty relation from which the sources of an engine.Env derive.
func Root(program *plan.Program) *Relation {
	if program == nil || program.Runner() == nil {
		return &Relation{Err: Here().Wrap(errors.New("the environment must come from engine.NewEnv"))}
	}
	return &Relation{Program: program}
}

// Declared returns the source with the fields of T for its schema, if it takes one.
func Declared[T any](source connector.Source) (connector.Source, error) {
	declarable, ok := source.(connector.Declarable)
	if source == nil {
		return nil, errors.New("the source is nil")
	}
	if !ok || IsRow[T]() {
		return source, nil
	}
	t, err := TypeOf[T]()
	if err != nil {
		return nil, err
	}
	return declarable.Declare(t.Schema)
}

// Infallible returns records, which may be nil, as an iterator that could fail.
func Infallible[T any](records iter.Seq[T]) iter.Seq2[T, error] {
	if records == nil {
		return nil
	}
	return func(yield func(T, error) bool) {
		records(func(record T) bool { return yield(record, nil) })
	}
}

// FromRecords adds a source of Go values. Its parallelism is 0 for the default.
func FromRecords[T any](program *plan.Program, parallelism int, newSource func(*Type[T]) (connector.Source, error)) *Relation {
	return Root(program).Derive(func(r *Relation, at Call) (*Relation, error) {
		t, err := TypeOf[T]()
		if err != nil {
			return nil, err
		}
		source, err := newSource(t)
		node := at.Node(plan.Source{Source: source, Schema: t.Schema, Columns: plan.Span(0, len(t.Schema)), Records: t.Records()}, t.Schema)
		node.Parallelism = parallelism
		return r.Of(node, t.IsStruct), err
	})
}

// FromSource adds a source of columns, from which the fields of T are taken by name.
func FromSource[T any](program *plan.Program, parallelism int, newSource func() (connector.Source, error)) *Relation {
	return Root(program).Derive(func(r *Relation, at Call) (*Relation, error) {
		var op plan.Source
		if err := flow.Guard(func() (err error) {
			if op.Source, err = newSource(); err == nil {
				op.Schema, err = op.Source.Schema()
			}
			return err
		}); err != nil {
			return nil, err
		}
		op.Columns = plan.Span(0, len(op.Schema))
		node := at.Node(op, op.Schema)
		node.Parallelism = parallelism
		return As[T](r.Of(node, true), at)
	})
}

// As takes the fields of T, by name, from those of r.
func As[T any](r *Relation, at Call) (*Relation, error) {
	if t, err := TypeOf[T](); IsRow[T]() || err == nil && SameFields(t.Schema, r.Fields()) == nil {
		same := *r
		same.IsStruct = IsStruct[T]()
		return &same, nil
	}
	projected, err := Project[T](r, nil, at)
	if err != nil {
		return nil, err
	}
	projected.Operation = r.Operation
	return projected, nil
}
