package inmemory

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// projection imports some columns of Arrow records.
type projection struct {
	importer *vector.Importer
	columns  []int
	of       arrow.RecordBatch
	narrowed narrowedRecord
}

// narrowedRecord shows an importer some columns of a record, with no reference counts to keep.
type narrowedRecord struct {
	arrow.RecordBatch
	schema  *arrow.Schema
	columns []int
}

func (r *narrowedRecord) Schema() *arrow.Schema    { return r.schema }
func (r *narrowedRecord) Column(i int) arrow.Array { return r.RecordBatch.Column(r.columns[i]) }

func newProjection(account *memory.Account, schema vector.Schema, columns []int) *projection {
	return &projection{importer: vector.NewImporter(account, schema.Select(columns)), columns: columns}
}

// read lends rows of a record from an index on, up to end at most.
func (p *projection) read(record arrow.RecordBatch, from, end int64) (*vector.Batch, error) {
	if p.of == nil || record.Schema() != p.of.Schema() {
		fields := make([]arrow.Field, len(p.columns))
		for i, c := range p.columns {
			fields[i] = record.Schema().Field(c)
		}
		p.narrowed.schema, p.narrowed.columns = arrow.NewSchema(fields, nil), p.columns
	}
	p.of, p.narrowed.RecordBatch = record, record
	return p.importer.Import(&p.narrowed, int(from), int(min(end, record.NumRows())))
}

func checkSchema(record arrow.RecordBatch, first *arrow.Schema) error {
	if record == nil {
		return errors.New("an Arrow record is nil")
	}
	if schema := record.Schema(); schema != first && !slices.EqualFunc(schema.Fields(), first.Fields(), func(a, b arrow.Field) bool {
		return a.Name == b.Name && arrow.TypeEqual(a.Type, b.Type)
	}) {
		return fmt.Errorf("the Arrow records have different schemas: %s and %s", first, schema)
	}
	return nil
}

// ArrowRecords returns the source of at least one record. A column is nullable if it may hold a NULL, whatever its field says.
func ArrowRecords(records []arrow.RecordBatch) (connector.Source, error) {
	if records[0] == nil {
		return nil, checkSchema(nil, nil)
	}
	schema, err := vector.FromArrowSchema(records[0].Schema())
	if err != nil {
		return nil, err
	}
	records = slices.Clone(records)
	var rows int64
	ends := make([]int64, len(records))
	for i, record := range records {
		if err := checkSchema(record, records[0].Schema()); err != nil {
			return nil, err
		}
		rows += record.NumRows()
		ends[i] = rows
	}
	all := make([]int, len(schema))
	for c := range schema {
		all[c] = c
		schema[c].Nullable = slices.ContainsFunc(records, func(record arrow.RecordBatch) bool { return mayHoldNull(record.Column(c)) })
	}
	newReader := func(account *memory.Account, columns []int) rowsReader {
		p := newProjection(account, schema, columns)
		return func(from, end int64) (*vector.Batch, error) {
			i, _ := slices.BinarySearch(ends, from+1)
			start := ends[i] - records[i].NumRows()
			return p.read(records[i], from-start, end-start)
		}
	}
	return &source{
		name: fmt.Sprintf("Arrow records of %d rows", rows), schema: schema,
		estimate: sampled(rows, len(schema), func() rowsReader { return newReader(nil, all) }),
		splits: func(scan connector.Scan) ([]connector.Split, error) {
			return splitRows(rows, scan.Parallelism, func(task *connector.Task) rowsReader { return newReader(task.Memory, scan.Columns) }), nil
		},
	}, nil
}

func mayHoldNull(column arrow.Array) bool {
	switch column := column.(type) {
	case *array.Dictionary:
		return column.NullN() > 0 || mayHoldNull(column.Dictionary())
	case *array.RunEndEncoded, *array.Null, array.ExtensionArray:
		return true
	}
	return column.NullN() > 0
}

// ArrowReader returns the source of one split, which can be read once.
func ArrowReader(records array.RecordReader) (connector.Source, error) {
	if records == nil {
		return nil, errors.New("the Arrow reader is nil")
	}
	schema, err := vector.FromArrowSchema(records.Schema())
	if err != nil {
		return nil, err
	}
	for i := range schema {
		schema[i].Nullable = true
	}
	var used atomic.Bool
	return &source{name: "Arrow reader", schema: schema, splits: func(scan connector.Scan) ([]connector.Split, error) {
		if used.Swap(true) {
			return nil, errors.New("an earlier job has read this reader; declare all its sinks in one job")
		}
		return []connector.Split{splitFunc(func(task *connector.Task) (connector.Reader, error) {
			p := newProjection(task.Memory, schema, scan.Columns)
			var record arrow.RecordBatch
			var from int64
			return reader{read: func() (*vector.Batch, error) {
				for record == nil || from >= record.NumRows() {
					if !records.Next() {
						return nil, cmp.Or(records.Err(), io.EOF)
					}
					record, from = records.RecordBatch(), 0
					if err := checkSchema(record, records.Schema()); err != nil {
						return nil, err
					}
				}
				from += int64(task.BatchRows)
				return p.read(record, from-int64(task.BatchRows), from)
			}}, nil
		})}, nil
	}}, nil
}

// CopyToArrow is the Copier of columns into Arrow records.
func CopyToArrow(task *connector.Task, schema vector.Schema) func(*vector.Batch) ([]arrow.RecordBatch, error) {
	const mostBytes = 64 << 20 // rows may share one long string, which each then copies
	exporter := vector.NewExporter(task.Memory, schema)
	return func(batch *vector.Batch) (records []arrow.RecordBatch, err error) {
		part := *batch
		for rows := batch.Selected(); len(rows) > 0; {
			count, _ := batch.Fit(rows, mostBytes)
			if count < batch.Rows() {
				part.Sel = rows[:count]
			}
			record, err := exporter.Copy(&part)
			if err != nil {
				return nil, err
			}
			records, rows = append(records, record), rows[count:]
		}
		return records, nil
	}
}

// NewRecordReader returns a reader of a stream that has started. Its last Release stops the stream.
func NewRecordReader(stream *Stream[arrow.RecordBatch], schema vector.Schema) array.RecordReader {
	r := &recordReader{stream: stream, schema: schema.Arrow(false)}
	r.Retain()
	return r
}

type recordReader struct {
	stream     *Stream[arrow.RecordBatch]
	schema     *arrow.Schema
	references atomic.Int64
	current    arrow.RecordBatch
	rest       []arrow.RecordBatch
}

func (r *recordReader) Retain() { r.references.Add(1) }

func (r *recordReader) Release() {
	if r.references.Add(-1) == 0 {
		r.stream.Stop()
	}
}

func (r *recordReader) Next() bool {
	for len(r.rest) == 0 {
		var more bool
		if r.rest, more = r.stream.Next(); !more {
			r.current = nil
			return false
		}
	}
	r.current, r.rest = r.rest[0], r.rest[1:]
	return true
}

func (r *recordReader) Schema() *arrow.Schema          { return r.schema }
func (r *recordReader) RecordBatch() arrow.RecordBatch { return r.current }
func (r *recordReader) Record() arrow.RecordBatch      { return r.current }
func (r *recordReader) Err() error                     { return r.stream.Err() }
