package session

import (
	"context"
	"io"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/sql/binder"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

// constants is the source of a few rows that keep their order, and its only split.
type constants struct {
	schema  vector.Schema
	rows    [][]vector.Value
	columns []int
}

func constantRows(columns []types.Column, rows [][]vector.Value) binder.Relation {
	schema := types.Schema(columns)
	op := plan.Source{Source: &constants{schema: schema, rows: rows}, Schema: schema, Columns: plan.Span(0, len(schema))}
	return binder.Relation{Node: &plan.Node{Op: op, Schema: schema, Parallelism: 1}, Columns: columns}
}

// TextRow returns the relation of one text.
func TextRow(value string) binder.Relation { return list("result", []string{value}) }

func list(name string, values []string) binder.Relation {
	rows := make([][]vector.Value, len(values))
	for i, value := range values {
		rows[i] = []vector.Value{text(value)}
	}
	return constantRows(textColumns(name), rows)
}

func textColumns(names ...string) (columns []types.Column) {
	for _, name := range names {
		columns = append(columns, types.Column{Name: name, Type: types.Varchar.Type()})
	}
	return columns
}

func text(value string) vector.Value {
	return vector.Value{Type: vector.String.Type(), Valid: true, Text: value}
}

func textOrNull(value string) vector.Value {
	v := text(value)
	v.Valid = value != ""
	return v
}

func (*constants) String() string                   { return "catalog" }
func (c *constants) Schema() (vector.Schema, error) { return c.schema, nil }

func (c *constants) Splits(_ context.Context, scan connector.Scan) ([]connector.Split, error) {
	return []connector.Split{&constants{c.schema, c.rows, scan.Columns}}, nil
}

func (c *constants) Open(*connector.Task) (connector.Reader, error) { return c, nil }

func (c *constants) Read() (*vector.Batch, error) {
	if len(c.rows) == 0 {
		return nil, io.EOF
	}
	batch := &vector.Batch{Len: 1}
	for _, column := range c.columns {
		batch.Columns = append(batch.Columns, c.rows[0][column].Repeat(1))
	}
	c.rows = c.rows[1:]
	return batch, nil
}

func (*constants) Close() error { return nil }
