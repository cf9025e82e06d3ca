package binder

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/inmemory"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/vector"
)

// views is a catalog of queries.
type views map[string]string

var catalog = views{
	"r": "SELECT * FROM (VALUES (1,1,10),(1,2,NULL),(2,2,3),(2,2,3),(3,NULL,1),(NULL,1,2),(NULL,NULL,NULL),(4,0,0)) v(a,b,c)",
	"s": "SELECT * FROM (VALUES (1,2,1),(1,NULL,2),(2,2,3),(2,2,3),(2,0,4),(NULL,3,1),(5,1,NULL),(NULL,NULL,NULL)) v(a,b,c)",
	"t": "SELECT * FROM (VALUES (0,1,1),(1,1,2),(2,3,2),(3,3,0),(3,4,5)) v(a,b,c)",
	"events": `SELECT k, CAST('2024-01-01 00:' || m || ':00' AS TIMESTAMP(3)) AS ts
		FROM (VALUES ('x','01'),('x','01'),('x','06'),('x','12'),('y','09'),('y',NULL)) v(k,m)`,
}

func (v views) Table(name *syntax.TableName) (Relation, bool, error) {
	sql, found := v[name.Path.String()]
	if !found {
		return Relation{}, false, nil
	}
	r, err := bind(sql)
	return r, true, err
}

func (v views) File(f *syntax.File) (Relation, error) { return bind(v[f.Path]) }
func (views) Function(string) (Function, bool)        { return Function{}, false }
func (v views) Names() (tables, functions []string)   { return slices.Sorted(maps.Keys(v)), nil }

func bind(sql string, parameters ...vector.Value) (Relation, error) {
	statements, err := syntax.Parse(sql)
	if err != nil {
		return Relation{}, err
	}
	query, _ := statements[0].Command.(*syntax.Query)
	return New(catalog, functions.Context{}, sql, parameters).Query(query)
}

// run returns a query's rows as text, which it sorts unless the query ends with ORDER BY.
func run(t *testing.T, sql string, options ...engine.Option) (string, error) {
	t.Helper()
	r, err := bind(sql)
	if err != nil {
		return "", err
	}
	var rows []flowtest.Row
	sink := inmemory.Collect(func(*connector.Task, vector.Schema) func(*vector.Batch) ([]flowtest.Row, error) {
		return func(b *vector.Batch) ([]flowtest.Row, error) { return flowtest.Rows(b), nil }
	}, &rows)
	root := &plan.Node{Op: plan.Sink{Sink: sink}, Inputs: []*plan.Node{r.Node}}
	if err := (*plan.Program)(engine.NewEnv(options...)).Runner().Run(t.Context(), []*plan.Node{root}); err != nil {
		return "", err
	}
	texts := mapSlice(rows, func(row flowtest.Row) string {
		for c, v := range row {
			require.True(t, v.Valid || r.Columns[c].Type.Nullable, "NULL in NOT NULL column %d of %s", c, sql)
		}
		return strings.Join(mapSlice(row, vector.Value.String), ",")
	})
	if !strings.Contains(sql[strings.LastIndex(sql, ")")+1:], "ORDER BY") {
		slices.Sort(texts)
	}
	return strings.Join(texts, "; "), nil
}
