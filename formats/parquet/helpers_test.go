package parquet_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/parquet"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/signal.loop")) }

// memFile is a connector.RandomFile.
type memFile []byte

type openFile struct{ *bytes.Reader }

func (openFile) Close() error { return nil }

func (memFile) Name() string  { return "test.parquet" }
func (f memFile) Size() int64 { return int64(len(f)) }

func (f memFile) Open(context.Context) (io.ReadCloser, error) {
	return openFile{bytes.NewReader(f)}, nil
}

func (f memFile) OpenAt(context.Context) (connector.ReaderAtCloser, error) {
	return openFile{bytes.NewReader(f)}, nil
}

// query reads a file. Its zero value reads all columns, in their inferred types.
type query struct {
	job     *flow.Job
	schema  vector.Schema
	columns []int
	ranges  func() []connector.Range
}

func newTask(t testing.TB, job *flow.Job) *connector.Task {
	return &connector.Task{
		Context: t.Context(), Parallelism: 1, BatchRows: job.BatchRows, BatchBytes: job.BatchBytes,
		Memory: job.Budget.NewAccount("test", memory.AnyNode),
	}
}

func infer(t testing.TB, file connector.File) vector.Schema {
	schema, err := parquet.Format().Infer(t.Context(), []connector.File{file})
	require.NoError(t, err)
	return schema
}

func (q query) each(t testing.TB, file connector.File, visit func(*vector.Batch) error) (err error) {
	format := parquet.Format()
	if q.job == nil {
		q.job = flowtest.NewJob(t, 0, 0)
	}
	if q.schema == nil {
		if q.schema, err = format.Infer(t.Context(), []connector.File{file}); err != nil {
			return err
		}
	}
	if q.columns == nil {
		for i := range q.schema {
			q.columns = append(q.columns, i)
		}
	}
	splits, err := format.Splits(t.Context(), file, q.schema, connector.Scan{Columns: q.columns, Parallelism: 1, Ranges: q.ranges})
	for i := 0; i < len(splits) && err == nil; i++ {
		err = drain(newTask(t, q.job), splits[i], visit)
	}
	return err
}

func drain(task *connector.Task, split connector.Split, visit func(*vector.Batch) error) error {
	defer task.Memory.Close()
	reader, err := split.Open(task)
	if err != nil {
		return err
	}
	for err == nil {
		var batch *vector.Batch
		if batch, err = reader.Read(); err == nil && (batch.Len == 0 || batch.Len > task.BatchRows) {
			err = fmt.Errorf("a batch has %d rows", batch.Len)
		} else if err == nil {
			err = visit(batch)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return cmp.Or(err, reader.Close())
}

func (q query) try(t testing.TB, file connector.File) (rows []flowtest.Row, err error) {
	err = q.each(t, file, func(batch *vector.Batch) error {
		rows = append(rows, flowtest.Rows(batch)...)
		return nil
	})
	return rows, err
}

func (q query) texts(t testing.TB, file connector.File) []string {
	rows, err := q.try(t, file)
	require.NoError(t, err)
	return flowtest.Texts(rows)
}

// writeWith writes a file through one writer.
func writeWith(t testing.TB, job *flow.Job, out io.Writer, schema vector.Schema, fill func(connector.Writer) error, options ...parquet.Option) error {
	encoder, err := parquet.Format(options...).NewEncoder(out, schema)
	if err != nil {
		return err
	}
	task := newTask(t, job)
	defer task.Memory.Close()
	writer, err := encoder.NewWriter(task)
	require.NoError(t, err)
	return cmp.Or(fill(writer), writer.Close(), encoder.Finish())
}

func tryWrite(t testing.TB, job *flow.Job, schema vector.Schema, rows []flowtest.Row, options ...parquet.Option) (memFile, error) {
	var out bytes.Buffer
	err := writeWith(t, job, &out, schema, func(w connector.Writer) (err error) {
		for _, batch := range flowtest.Batches(rand.New(rand.NewPCG(1, 2)), schema, rows, job.BatchRows) {
			err = cmp.Or(err, w.Write(batch))
		}
		return err
	}, options...)
	return out.Bytes(), err
}

func write(t testing.TB, schema vector.Schema, rows []flowtest.Row, options ...parquet.Option) memFile {
	file, err := tryWrite(t, flowtest.NewJob(t, 0, 0), schema, rows, options...)
	require.NoError(t, err)
	return file
}

// rewrite passes the batches of a file straight to a writer.
func rewrite(t testing.TB, job *flow.Job, file connector.File, out io.Writer, options ...parquet.Option) {
	require.NoError(t, writeWith(t, job, out, infer(t, file), func(w connector.Writer) error {
		return query{job: job}.each(t, file, w.Write)
	}, options...))
}

func field(name string, kind vector.Kind) vector.Field {
	return vector.Field{Name: name, Type: kind.Type(), Nullable: true}
}

// allTypes has a nullable and a required column of every type.
func allTypes() (schema vector.Schema) {
	deep := vector.ListOf(vector.StructOf(field("n", vector.Int16), vector.Field{
		Name: "m", Type: vector.MapOf(vector.Int32.Type(), vector.ListOf(vector.Bool.Type())), Nullable: true,
	}))
	for i, t := range append(flowtest.Types(), deep, vector.DecimalOf(7, 1), vector.Type{Kind: vector.Timestamp, Precision: 9}, vector.Type{Kind: vector.Instant, Precision: 3}) {
		schema = append(schema, vector.Field{Name: fmt.Sprint("n", i), Type: t, Nullable: true}, vector.Field{Name: fmt.Sprint("r", i), Type: t})
	}
	return append(schema, field("untyped", vector.Null), vector.Field{Name: "empties", Type: vector.ListOf(vector.Null.Type())})
}

func randomRows(schema vector.Schema, n, distinct int) []flowtest.Row {
	return flowtest.RandomRows(rand.New(rand.NewPCG(uint64(n), uint64(distinct))), schema, n, distinct)
}

// valueOf makes a value of type t from nil, an int, a float64, a string, or a []any of items.
func valueOf(t vector.Type, from any) vector.Value {
	value := vector.Value{Type: t, Valid: from != nil}
	switch from := from.(type) {
	case int:
		if value.Int = vector.Widen(int64(from)); t.Kind.IsUnsigned() {
			value.Int.Hi = 0
		}
	case float64:
		value.Float = from
	case string:
		value.Text = from
	case []any:
		for i, item := range from {
			value.Items = append(value.Items, valueOf(t.Fields[min(i, len(t.Fields)-1)].Type, item))
		}
	}
	return value
}

func rowsOf(t vector.Type, values ...any) (rows []flowtest.Row) {
	for _, value := range values {
		rows = append(rows, flowtest.Row{valueOf(t, value)})
	}
	return rows
}

func columnX(t vector.Type) vector.Schema { return vector.Schema{{Name: "x", Type: t, Nullable: true}} }
