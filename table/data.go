package table

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/sql/session"
	"github.com/millrace/millrace/vector"
)

// FromDataSet returns a data set as a table, whose columns are its fields. The two are planned as one job.
func FromDataSet[T any](env *Env, d dataset.DataSet[T]) *Table {
	return (&Table{env: env}).derived(rowSet(d))
}

// FromSlice reads a slice without copying it. It must stay unchanged while jobs
// read it. The columns are the fields of a struct T, or one named "value".
func FromSlice[T any](env *Env, records []T) *Table {
	return FromDataSet(env, dataset.FromSlice(env.engine, records))
}

// FromArrow reads one or more records of one schema without copying them. They
// must stay unchanged and unreleased while jobs read them.
func FromArrow(env *Env, records ...arrow.RecordBatch) *Table {
	if len(records) == 0 {
		return &Table{env: env, err: located(errors.New("it needs a record, which may be empty, to know the columns"))}
	}
	return FromDataSet(env, dataset.FromArrow[dataset.Row](env.engine, records...))
}

// FromArrowReader reads a reader to its end, in one job, and does not release it.
func FromArrowReader(env *Env, reader array.RecordReader) *Table {
	return FromDataSet(env, dataset.FromArrowReader[dataset.Row](env.engine, reader))
}

// ToDataSet returns the table as a data set of the session's engine.Env, with
// records made as in [Collect]. Its jobs have that environment's options, whatever SET has said.
func ToDataSet[T any](t *Table) dataset.DataSet[T] {
	if t.Err() == nil && (session.Config{}).Streams(t.relation.Node) {
		t = t.failed(errors.New("the table is a streaming one; use ToDataStream or ToChangelogStream"))
	}
	return records[T](t, t.engineProgram())
}

// Collect runs a job and returns the rows, which are outside the memory budget. Of a
// streaming query it returns those that the changes leave in the end; see [Changes].
//
// Each field of a struct T takes the column of its name, or of that in its millrace or json tag,
// ignoring letter case and underscores unless that is ambiguous; other columns are not computed.
// Another T takes the only column, and a [dataset.Row] takes all. A missing column or
// a wrong type is an error before the job runs. A number that does not fit its field, or a NULL
// for a field that cannot hold one as a pointer can, fails the job.
func Collect[T any](ctx context.Context, t *Table) ([]T, error) {
	return records[T](t.final(), t.program()).Collect(ctx)
}

// All is [Collect] as an iterator, in bounded memory. If the job fails, its
// error is the last element. Leaving the loop early stops the job.
func All[T any](ctx context.Context, t *Table) iter.Seq2[T, error] {
	return records[T](t.final(), t.program()).All(ctx)
}

// CollectArrow runs a job and returns the rows as Arrow records, which are on the Go heap and need no Release.
func (t *Table) CollectArrow(ctx context.Context) ([]arrow.RecordBatch, error) {
	return t.final().rowsIn(t.program()).CollectArrow(ctx)
}

// Reader starts a job and returns a reader of Arrow records, which come in
// bounded memory. Its Err reports a failure of the job, and its last Release stops it.
func (t *Table) Reader(ctx context.Context) (array.RecordReader, error) {
	return t.final().rowsIn(t.program()).Reader(ctx)
}

func records[T any](t *Table, program *plan.Program) dataset.DataSet[T] {
	if mapping, err := rowtype.Of[T](); err == nil { // the projection judges a T that has none
		if err := checkWhole(mapping, t.Schema()); err != nil {
			t = t.failed(err)
		}
	}
	return dataset.Project[T](t.rowsIn(program))
}

// checkWhole refuses to read a column of fractions into integers, which a projection would cut.
func checkWhole[T any](mapping *rowtype.Type[T], columns vector.Schema) error {
	for _, field := range mapping.Schema() {
		i, err := columns.Find(field.Name)
		if !mapping.IsStruct() && len(columns) == 1 {
			i, err = 0, nil
		}
		if err == nil && cutsFraction(columns[i].Type, field.Type) {
			return fmt.Errorf("column %q is %s, whose fractions %s would lose as %s; use a float64 or a vector.Dec, or CAST the column",
				columns[i].Name, columns[i].Type, reflect.TypeFor[T](), field.Type)
		}
	}
	return nil
}

func cutsFraction(from, to vector.Type) bool {
	for i, field := range to.Fields {
		if j, err := from.Fields.Find(field.Name); err == nil {
			i = j
		}
		if i < len(from.Fields) && cutsFraction(from.Fields[i].Type, field.Type) {
			return true
		}
	}
	return (from.Kind.IsFloat() || from.Scale > 0) && (to.Kind.IsSigned() || to.Kind.IsUnsigned())
}

// program returns a program whose jobs have the session's settings, or nil if t has a mistake.
func (t *Table) program() *plan.Program {
	if t.Err() != nil {
		return nil
	}
	return plan.NewProgram(sessionRunner{(*plan.Program)(t.env.engine).Runner(), t.env})
}

type sessionRunner struct {
	plan.Runner
	env *Env
}

func (r sessionRunner) Run(ctx context.Context, sinks []*plan.Node) error {
	_, err := r.env.execute(ctx, job{config: r.env.session.Config(), sinks: sinks})
	return err
}
