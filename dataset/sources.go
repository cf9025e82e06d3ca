package dataset

import (
	"errors"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/files"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/inmemory"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/textio"
)

// ReadTextFile reads the lines of a file, a folder, a glob, or standard input for "-".
func ReadTextFile(env *engine.Env, path string) DataSet[string] {
	return Read[string](env, files.NewSource(path, textio.Lines(), files.SourceOptions{}))
}

// Read reads a source, such as one of package filesystem. The fields of T are
// the declared schema, matched to the source's columns by name. With [Row], the
// source's own schema is used, which for text formats is inferred.
func Read[T any](env *engine.Env, source connector.Source) DataSet[T] {
	return fromSource[T](env, 0, func() (connector.Source, error) {
		declarable, ok := source.(connector.Declarable)
		if source == nil {
			return nil, errors.New("the source is nil")
		}
		if !ok || isRow[T]() {
			return source, nil
		}
		t, err := typeOf[T]()
		if err != nil {
			return nil, err
		}
		return declarable.Declare(t.schema)
	})
}

// Range gives the integers from first up to, but not including, end.
func Range(env *engine.Env, first, end int64) DataSet[int64] {
	return Read[int64](env, inmemory.Range(first, end))
}

// FromArrow reads records of one schema without copying them. They must stay
// unchanged and unreleased while jobs read them.
func FromArrow[T any](env *engine.Env, records ...arrow.RecordBatch) DataSet[T] {
	if len(records) == 0 {
		return FromSlice[T](env, nil)
	}
	return fromSource[T](env, 0, func() (connector.Source, error) { return inmemory.ArrowRecords(records) })
}

// FromArrowReader reads a reader to its end, in one subtask of one job, and does not release it.
func FromArrowReader[T any](env *engine.Env, reader array.RecordReader) DataSet[T] {
	return fromSource[T](env, 1, func() (connector.Source, error) { return inmemory.ArrowReader(reader) })
}

// FromSlice reads a slice without copying it. It must stay unchanged while jobs read it.
func FromSlice[T any](env *engine.Env, records []T) DataSet[T] {
	return fromRecords(env, 0, func(t *recordType[T]) (connector.Source, error) {
		return inmemory.Slice(records, t.schema, t.Codec), nil
	})
}

// FromSeq ranges over records once per job, in one subtask. What a record
// refers to must not change once it is yielded. A job cannot stop while the
// iterator blocks, so one that may should watch the job's context.
func FromSeq[T any](env *engine.Env, records iter.Seq[T]) DataSet[T] {
	if records == nil {
		return FromSeq2[T](env, nil)
	}
	return FromSeq2(env, func(yield func(T, error) bool) {
		records(func(record T) bool { return yield(record, nil) })
	})
}

// FromSeq2 is FromSeq for an iterator whose first error fails the job.
func FromSeq2[T any](env *engine.Env, records iter.Seq2[T, error]) DataSet[T] {
	return fromRecords(env, 1, func(t *recordType[T]) (connector.Source, error) {
		return inmemory.Seq(records, t.schema, t.Codec), requireFunctions(records != nil)
	})
}

// root returns the empty data set from which an environment's sources derive.
func root(env *engine.Env) Set {
	if env == nil || (*plan.Program)(env).Runner() == nil {
		return DataSet[Row]{&relation{err: here().wrap(errors.New("the environment must come from engine.NewEnv"))}}
	}
	return DataSet[Row]{&relation{program: (*plan.Program)(env)}}
}

// fromRecords adds a source of Go values. Its parallelism is 0 for the default.
func fromRecords[T any](env *engine.Env, parallelism int, newSource func(*recordType[T]) (connector.Source, error)) DataSet[T] {
	return derive[T](root(env), func(r *relation, at call) (*relation, error) {
		t, err := typeOf[T]()
		if err != nil {
			return nil, err
		}
		source, err := newSource(t)
		node := at.node(plan.Source{Source: source, Schema: t.schema, Columns: plan.Span(0, len(t.schema)), Records: t.records()}, t.schema)
		node.Parallelism = parallelism
		return r.of(node, t.isStruct), err
	})
}

// fromSource adds a source of columns, from which the fields of T are taken by name.
func fromSource[T any](env *engine.Env, parallelism int, newSource func() (connector.Source, error)) DataSet[T] {
	return derive[T](root(env), func(r *relation, at call) (*relation, error) {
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
		node := at.node(op, op.Schema)
		node.Parallelism = parallelism
		if t, err := typeOf[T](); isRow[T]() || err == nil && sameFields(t.schema, op.Schema) == nil {
			return r.of(node, isStruct[T]()), nil
		}
		typed, err := project[T](r.of(node, true), nil, at)
		if err != nil {
			return nil, err
		}
		typed.operation = node
		return typed, nil
	})
}
