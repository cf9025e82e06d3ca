package typed

import (
	"errors"
	"iter"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
)

// Root returns the empty relation from which the sources of an engine.Env derive.
func Root(program *plan.Program) *Relation {
	if program == nil || program.Runner() == nil {
		return &Relation{Err: Here().Wrap(errors.New("the environment must come from engine.NewEnv"))}
	}
	return &Relation{Program: program}
}

// Read adds a source, with the fields of a type for its schema if it takes one.
//
//go:noinline
func Read(of *rowtype.Go, program *plan.Program, source connector.Source) *Relation {
	return FromSource(of, program, 0, func() (connector.Source, error) {
		declarable, ok := source.(connector.Declarable)
		if source == nil {
			return nil, errors.New("the source is nil")
		}
		if !ok || IsRow(of) {
			return source, nil
		}
		t, err := LayoutOf(of)
		if err != nil {
			return nil, err
		}
		return declarable.Declare(t.Schema)
	})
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
//
//go:noinline
func FromRecords(of *rowtype.Go, program *plan.Program, parallelism int, newSource func(*Layout) (connector.Source, error)) *Relation {
	return Root(program).Derive(func(r *Relation, at Call) (*Relation, error) {
		t, err := LayoutOf(of)
		if err != nil {
			return nil, err
		}
		source, err := newSource(t)
		node := at.Node(plan.Source{Source: source, Schema: t.Schema, Columns: plan.Span(0, len(t.Schema)), Records: t.Records()}, t.Schema)
		node.Parallelism = parallelism
		return r.Of(node, t.IsStruct), err
	})
}

// FromSource adds a source of columns, from which the fields of a type are taken by name.
//
//go:noinline
func FromSource(of *rowtype.Go, program *plan.Program, parallelism int, newSource func() (connector.Source, error)) *Relation {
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
		return As(of, r.Of(node, true), at)
	})
}

// As takes the fields of a type, by name, from those of r.
func As(of *rowtype.Go, r *Relation, at Call) (*Relation, error) {
	if t, err := LayoutOf(of); IsRow(of) || err == nil && SameFields(t.Schema, r.Fields()) == nil {
		same := *r
		same.IsStruct = IsStruct(of)
		return &same, nil
	}
	projected, err := project(of, r, nil, at)
	if err != nil {
		return nil, err
	}
	projected.Operation = r.Operation
	return projected, nil
}
