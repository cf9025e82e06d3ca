package binder

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/vector"
)

// valuesTable binds VALUES. Each run of constant rows is a source, and any other row is a projection.
func (b *Binder) valuesTable(values *syntax.Values, outer *scope) table {
	scopes := make([]*scope, len(values.Rows))
	rows := make([][]functions.Value, len(values.Rows))
	for i, row := range values.Rows {
		scopes[i] = (&scope{parent: outer}).in("VALUES")
		rows[i] = b.values(row, scopes[i])
	}
	b.at(values)
	b.unifyRows(values, "VALUES", rows)

	var tables []table
	var run [][]vector.Value
	for i, row := range rows {
		constants, ok := constantRow(row)
		if ok {
			run = append(run, constants)
		}
		if len(run) > 0 && (!ok || i == len(rows)-1) {
			t, like := b.newFields(numbered(row))
			tables, run = append(tables, t.withColumns(b.constants(like, run))), nil
		}
		if !ok {
			tables = append(tables, b.selectFrom(scopes[i].steps.apply(b.unit()), numbered(row)))
		}
	}
	return b.unionAll(tables)
}

func constantRow(row []functions.Value) (constants []vector.Value, ok bool) {
	for _, v := range row {
		e := eval.Fold(v.Expr)
		if e.Op != scalar.Literal {
			return nil, false
		}
		constants = append(constants, e.Value)
	}
	return constants, true
}

func numbered(row []functions.Value) []output {
	outputs := make([]output, len(row))
	for i, v := range row {
		outputs[i] = output{generatedName(i), v}
	}
	return outputs
}

// constants returns the relation of some rows, with columns of the expressions' types.
func (b *Binder) constants(like []*scalar.Expr, rows [][]vector.Value) *rel {
	schema := make(vector.Schema, len(like))
	for c, e := range like {
		nullable := len(rows) == 0 || slices.ContainsFunc(rows, func(row []vector.Value) bool { return !row[c].Valid })
		schema[c] = vector.Field{Name: generatedName(c), Type: e.Type, Nullable: nullable}
	}
	node := b.node(plan.Source{Source: &rowSource{schema, rows}, Schema: schema, Columns: plan.Span(0, len(schema))}, schema)
	node.Parallelism = 1
	return b.leaf(node)
}

// unit returns the relation of one row and no columns.
func (b *Binder) unit() *rel { return b.constants(nil, [][]vector.Value{nil}) }

func isUnit(r *rel) bool {
	leaf, ok := r.op.(leafOp)
	if !ok || len(r.columns) > 0 {
		return false
	}
	source, _ := leaf.node.Op.(plan.Source)
	constants, ok := source.Source.(*rowSource)
	return ok && len(constants.rows) == 1
}

// rowSource is the source of rows that the statement holds.
type rowSource struct {
	schema vector.Schema
	rows   [][]vector.Value
}

func (s *rowSource) String() string                 { return "values" }
func (s *rowSource) Schema() (vector.Schema, error) { return s.schema, nil }

func (s *rowSource) Estimate() connector.Statistics {
	return connector.Statistics{Rows: int64(max(len(s.rows), 1))}
}

func (s *rowSource) Splits(_ context.Context, scan connector.Scan) ([]connector.Split, error) {
	return []connector.Split{rowSplit{*s, scan.Columns}}, nil
}

type rowSplit struct {
	rowSource
	columns []int
}

func (s rowSplit) Open(task *connector.Task) (connector.Reader, error) {
	return &rowReader{s, task, vector.NewBatchBuilder(task.Memory, s.schema.Select(s.columns))}, nil
}

func (rowSplit) ID() string { return "values" }

// Resume takes a version and the number of rows that are left.
func (s rowSplit) Resume(task *connector.Task, position []byte) (connector.Reader, error) {
	left, n := binary.Uvarint(position[min(len(position), 1):])
	if n <= 0 || position[0] != positionVersion || left > uint64(len(s.rows)) {
		return nil, errors.New("the checkpoint is of other VALUES, or of a newer release")
	}
	s.rows = s.rows[len(s.rows)-int(left):]
	return s.Open(task)
}

const positionVersion = 1

func (r *rowReader) AppendPosition(dst []byte) []byte {
	return binary.AppendUvarint(append(dst, positionVersion), uint64(len(r.rows)))
}

type rowReader struct {
	rowSplit // its rows are those not yet read
	task     *connector.Task
	builder  *vector.BatchBuilder
}

func (r *rowReader) Read() (*vector.Batch, error) {
	if len(r.rows) == 0 {
		return nil, io.EOF
	}
	r.builder.Reset()
	n := 0
	for ; n < min(len(r.rows), r.task.BatchRows) && (n == 0 || r.builder.Size() < r.task.BatchBytes); n++ {
		for i, c := range r.columns {
			r.builder.Columns[i].AppendValue(r.rows[n][c])
		}
	}
	r.rows = r.rows[n:]
	batch := r.builder.Batch()
	batch.Len = n // which no column tells if none is read
	return batch, nil
}

func (r *rowReader) Close() error { return nil }
