// Package datagen is the SQL connector that makes up rows: random values and
// sequences. Import it for its effect:
//
//	import _ "github.com/millrace/millrace/connectors/datagen"
package datagen

import (
	"errors"
	"math"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

func init() { connector.Register("datagen", connector.Driver{Source: newSource}) }

const (
	unlimited = math.MaxInt64
	// endlessRate is Flink's default. A table that ends has the same rows at any rate, and so has none.
	endlessRate = 10_000
)

type source struct {
	schema        vector.Schema
	fields        []field
	rows          int64
	rowsPerSecond int64
}

func newSource(table *connector.Table) (connector.Source, error) {
	if len(table.Schema) == 0 {
		return nil, errors.New("a datagen table needs columns")
	}
	s := &source{
		schema:        table.Schema,
		rows:          table.Options.Int("number-of-rows", unlimited, 0, unlimited-1),
		rowsPerSecond: table.Options.Int("rows-per-second", unlimited, 1, unlimited),
	}
	for i, column := range table.Schema {
		written, err := syntax.ParseType(table.SQLTypes[i])
		if err != nil {
			return nil, err
		}
		t, err := types.FromSyntax(written)
		if err != nil {
			return nil, err
		}
		options := fieldOptions{table.Options, "fields." + column.Name + ".", table.Zone}
		f, err := options.field(t.WithNullable(column.Nullable))
		if err != nil {
			return nil, err
		}
		s.fields, s.rows = append(s.fields, f), min(s.rows, f.rows)
	}
	if _, set := table.Options.Lookup("rows-per-second"); !set && table.Streaming && s.IsUnbounded() {
		s.rowsPerSecond = endlessRate
	}
	return s, nil
}

func (*source) String() string                   { return "datagen" }
func (s *source) Schema() (vector.Schema, error) { return s.schema, nil }
func (s *source) IsUnbounded() bool              { return s.rows == unlimited }
func (s *source) Estimate() connector.Statistics { return connector.Statistics{Rows: s.rows} }
