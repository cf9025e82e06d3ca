package parquet_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/parquet"
	"github.com/millrace/millrace/formats/parquet/internal/meta"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/vector"
)

func footerOf(t testing.TB, file memFile) *meta.Footer {
	footer, err := meta.ReadFooter(bytes.NewReader(file), file.Size())
	require.NoError(t, err)
	return footer
}

func TestEveryTypeComesBack(t *testing.T) {
	schema := allTypes()
	for _, c := range []struct {
		rows, distinct, batchRows int
		budget                    int64
		codec                     parquet.Codec
	}{
		{0, 1, 0, 0, parquet.Snappy}, {40, 1, 1, 0, parquet.Gzip}, {300, 5, 7, 0, parquet.Zstd}, {2200, 200, 0, 0, parquet.Snappy}, {1000, 100_000, 0, 4 << 20, parquet.Uncompressed},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			job, rows := flowtest.NewJob(t, c.budget, c.batchRows), randomRows(schema, c.rows, c.distinct)
			file, err := tryWrite(t, job, schema, rows, parquet.Compression(c.codec), parquet.RowGroupRows(c.rows*2/3+1))
			require.NoError(t, err)
			assert.Equal(t, schema, infer(t, file))
			want := flowtest.Texts(rows)
			require.Equal(t, want, query{job: job}.texts(t, file))

			var again bytes.Buffer
			rewrite(t, flowtest.NewJob(t, 0, 0), file, &again)
			require.Equal(t, want, query{job: job}.texts(t, memFile(again.Bytes())))
		})
	}
}

func TestASmallBudgetMakesSmallRowGroups(t *testing.T) {
	const budget = 1 << 20
	schema := vector.Schema{field("n", vector.Int64), field("s", vector.String), {Name: "l", Type: vector.ListOf(vector.String.Type())}}
	job, rows := flowtest.NewJob(t, budget, 0), randomRows(schema, 40_000, 1<<40)
	file, err := tryWrite(t, job, schema, rows, parquet.Compression(parquet.Uncompressed))
	require.NoError(t, err)
	assert.Greater(t, len(footerOf(t, file).Groups), 1)
	require.Equal(t, flowtest.Texts(rows), query{job: job}.texts(t, file))
	assert.LessOrEqual(t, job.Budget.Peak(), int64(budget))
}

func TestDictionariesAreUsedWhileTheyPayAndKept(t *testing.T) {
	schema := vector.Schema{field("few", vector.String), field("many", vector.String)}
	rows := randomRows(schema, 30_000, 1<<40)
	for i, row := range randomRows(schema[:1], len(rows), 20) {
		rows[i][0] = row[0]
	}
	file := write(t, schema, rows, parquet.RowGroupRows(15_000))
	ids, encodings, n := map[uint64]bool{}, map[vector.Encoding]bool{}, 0
	require.NoError(t, query{}.each(t, file, func(batch *vector.Batch) error {
		assert.Equal(t, vector.Dictionary, batch.Columns[0].Encoding)
		assert.Equal(t, flowtest.Texts(rows[n:n+batch.Len]), flowtest.Texts(flowtest.Rows(batch)))
		ids[batch.Columns[0].DictID], encodings[batch.Columns[1].Encoding], n = true, true, n+batch.Len
		return nil
	}))
	assert.Len(t, ids, 2)
	assert.NotContains(t, ids, uint64(0))
	assert.Len(t, encodings, 2)
	stats := parquet.Format().(connector.FormatEstimator).Estimate(t.Context(), file, schema)
	assert.EqualValues(t, 30_000, stats.Rows)
	assert.Equal(t, []int64{20, 0}, stats.Distinct)
}

func TestEstimateUsesTheSpanOfIntegers(t *testing.T) {
	schema := columnX(vector.Int64.Type())
	var rows []flowtest.Row
	for i := range 40_000 {
		rows = append(rows, rowsOf(schema[0].Type, 100+i%20_000)...)
	}
	stats := parquet.Format().(connector.FormatEstimator).Estimate(t.Context(), write(t, schema, rows), schema)
	assert.Equal(t, []int64{20_000}, stats.Distinct)
	assert.Equal(t, "100 20099", fmt.Sprint(stats.Min[0], stats.Max[0]))
}

func TestBatchesKeepToTheirBytes(t *testing.T) {
	text := vector.String.Type()
	var texts, lists []any
	for i := range 400 {
		texts = append(texts, fmt.Sprint(strings.Repeat("x", 1000), i))
		lists = append(lists, slices.Repeat([]any{i}, i/200*200))
	}
	for _, rows := range [][]flowtest.Row{rowsOf(text, texts...), rowsOf(vector.ListOf(vector.Int64.Type()), lists...)} {
		job := flowtest.NewJob(t, 4<<20, 0)
		require.NoError(t, query{job: job}.each(t, write(t, columnX(rows[0][0].Type), rows), func(batch *vector.Batch) error {
			n, _ := batch.Fit(batch.Selected(), 2*job.BatchBytes)
			assert.Equal(t, batch.Len, n)
			return nil
		}))
	}
}

func TestWritersShareAFile(t *testing.T) {
	schema := vector.Schema{field("n", vector.Int64), field("s", vector.String)}
	job, rows := flowtest.NewJob(t, 0, 0), randomRows(schema, 4000, 1000)
	var out bytes.Buffer
	encoder, err := parquet.Format(parquet.RowGroupRows(64)).NewEncoder(&out, schema)
	require.NoError(t, err)
	var group sync.WaitGroup
	for part := range slices.Chunk(rows, 1000) {
		task := flowtest.NewTask(t, job, 0, 1)
		group.Go(func() {
			writer, err := encoder.NewWriter(task)
			if assert.NoError(t, err) {
				assert.NoError(t, errors.Join(writer.Write(flowtest.Batch(schema, part)), writer.Close()))
			}
		})
	}
	group.Wait()
	require.NoError(t, encoder.Finish())
	assert.Equal(t, flowtest.SortedTexts(rows), slices.Sorted(slices.Values(query{}.texts(t, memFile(out.Bytes())))))
}

func TestAStreamIsReadThroughATemporaryFile(t *testing.T) {
	schema := columnX(vector.String.Type())
	job, rows, dir := flowtest.NewJob(t, 0, 0), randomRows(schema, 100, 50), t.TempDir()
	stream := struct{ connector.File }{write(t, schema, rows, parquet.RowGroupRows(30))}
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
	assert.Equal(t, flowtest.Texts(rows), query{job: job}.texts(t, stream))
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestWriterRefusals(t *testing.T) {
	job, text := flowtest.NewJob(t, 0, 0), vector.String.Type()
	deep := text
	for range 50 {
		deep = vector.ListOf(deep)
	}
	for want, c := range map[string]struct {
		schema  vector.Schema
		rows    []flowtest.Row
		options []parquet.Option
	}{
		`column x: "caf\xe9" is not UTF-8`:   {schema: columnX(text), rows: rowsOf(text, "a", "caf\xe9")},
		"column x: a NULL is in":             {schema: vector.Schema{{Name: "x", Type: text}}, rows: rowsOf(text, "a", nil)},
		"at least one column":                {},
		"a struct needs at least one field":  {schema: columnX(vector.StructOf())},
		"nested more than 100":               {schema: columnX(deep)},
		`unknown compression "lzo"`:          {options: []parquet.Option{parquet.Compression("lzo")}},
		"RowGroupRows is 0 and must be at l": {options: []parquet.Option{parquet.RowGroupRows(0)}},
	} {
		_, err := tryWrite(t, job, c.schema, c.rows, c.options...)
		assert.ErrorContains(t, err, want)
	}
}

// fullDisk takes that many bytes.
type fullDisk struct{ room int }

func (d *fullDisk) Write(data []byte) (int, error) {
	if d.room -= len(data); d.room < 0 {
		return 0, io.ErrShortWrite
	}
	return len(data), nil
}

func TestWriteErrorsAreReported(t *testing.T) {
	schema := columnX(vector.Int64.Type())
	batch := flowtest.Batch(schema, randomRows(schema, 100, 50))
	for _, room := range []int{0, 20, 400} {
		err := writeWith(t, flowtest.NewJob(t, 0, 0), &fullDisk{room}, schema, func(w connector.Writer) error { return w.Write(batch) })
		assert.ErrorIs(t, err, io.ErrShortWrite)
	}
}

func TestACancelledWriterAppendsNothing(t *testing.T) {
	schema := columnX(vector.Int64.Type())
	var out bytes.Buffer
	encoder, err := parquet.Format().NewEncoder(&out, schema)
	require.NoError(t, err)
	task := flowtest.NewTask(t, flowtest.NewJob(t, 0, 0), 0, 1)
	ctx, cancel := context.WithCancel(task.Context)
	task.Context = ctx
	writer, err := encoder.NewWriter(task)
	require.NoError(t, err)
	require.NoError(t, writer.Write(flowtest.Batch(schema, randomRows(schema, 100, 50))))
	cancel()
	assert.ErrorIs(t, writer.Close(), context.Canceled)
	assert.Equal(t, meta.Magic, out.String())
}
