package dataset

import (
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/files"
	"github.com/millrace/millrace/internal/inmemory"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/internal/typed"
)

// ReadTextFile reads the lines of a file, a folder, a glob, or standard input for "-".
func ReadTextFile(env *engine.Env, path string) DataSet[string] {
	return Read[string](env, files.NewSource(path, textio.Lines(), files.SourceOptions{}))
}

// Read reads a source, such as one of package filesystem. The fields of T are
// the declared schema, matched to the source's columns by name. With [Row], the
// source's own schema is used, which for text formats is inferred.
func Read[T any](env *engine.Env, source connector.Source) DataSet[T] {
	return DataSet[T](typed.Read(rowtype.For[T](), (*plan.Program)(env), source).Set())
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
	return fromRecords[T](env, 0, func(t *typed.Layout) (connector.Source, error) {
		return inmemory.Slice(records, t.Schema, typed.CodecOf[T](t)), nil
	})
}

// FromSeq ranges over records once per job, in one subtask. What a record
// refers to must not change once it is yielded. A job cannot stop while the
// iterator blocks, so one that may should watch the job's context.
func FromSeq[T any](env *engine.Env, records iter.Seq[T]) DataSet[T] {
	return FromSeq2(env, typed.Infallible(records))
}

// FromSeq2 is FromSeq for an iterator whose first error fails the job.
func FromSeq2[T any](env *engine.Env, records iter.Seq2[T, error]) DataSet[T] {
	return fromRecords[T](env, 1, func(t *typed.Layout) (connector.Source, error) {
		return inmemory.Seq(records, t.Schema, typed.CodecOf[T](t)), typed.RequireFunctions(records != nil)
	})
}

func fromRecords[T any](env *engine.Env, parallelism int, newSource func(*typed.Layout) (connector.Source, error)) DataSet[T] {
	return DataSet[T](typed.FromRecords(rowtype.For[T](), (*plan.Program)(env), parallelism, newSource).Set())
}

func fromSource[T any](env *engine.Env, parallelism int, newSource func() (connector.Source, error)) DataSet[T] {
	return DataSet[T](typed.FromSource(rowtype.For[T](), (*plan.Program)(env), parallelism, newSource).Set())
}
