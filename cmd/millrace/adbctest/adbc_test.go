// Package adbctest runs the Go ADBC Flight SQL driver against the command. It is
// a module of its own, so that Millrace does not depend on the driver.
package adbctest

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-adbc/go/adbc"
	"github.com/apache/arrow-adbc/go/adbc/driver/flightsql"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const token = "t0ken"

// startServer builds the command, unless $MILLRACE_BIN names it, and returns its Flight address.
func startServer(t *testing.T) string {
	binary := os.Getenv("MILLRACE_BIN")
	if binary == "" {
		binary = filepath.Join(t.TempDir(), "millrace")
		output, err := exec.Command("go", "build", "-C", "..", "-pgo=off", "-ldflags=-w", "-o", binary).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	server := exec.Command(binary, "serve", "--listen", "0", "--flight", "0", "--data", t.TempDir(), "--while-stdin")
	server.Env = append(os.Environ(), "MILLRACE_TOKEN="+token)
	input, err := server.StdinPipe()
	require.NoError(t, err)
	log, err := server.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	t.Cleanup(func() {
		assert.NoError(t, input.Close())
		assert.NoError(t, server.Wait())
	})
	for lines := bufio.NewScanner(log); lines.Scan(); t.Log(lines.Text()) {
		if _, address, found := strings.Cut(lines.Text(), "Flight SQL is at "); found {
			return address
		}
	}
	require.Fail(t, "the server did not start")
	return ""
}

type connection struct {
	adbc.Connection
	t *testing.T
}

func connect(t *testing.T, options map[string]string) connection {
	database, err := flightsql.NewDriver(memory.DefaultAllocator).NewDatabase(options)
	require.NoError(t, err)
	c, err := database.Open(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() {
		c.Close()
		database.Close()
	})
	return connection{c, t}
}

func (c connection) statement(sql string) adbc.Statement {
	s, err := c.NewStatement()
	require.NoError(c.t, err)
	c.t.Cleanup(func() { s.Close() })
	require.NoError(c.t, s.SetSqlQuery(sql))
	return s
}

// decode reads all rows as JSON would give them.
func decode[T any](t *testing.T, reader array.RecordReader) (all []T) {
	defer reader.Release()
	for reader.Next() {
		text, err := reader.RecordBatch().MarshalJSON()
		require.NoError(t, err)
		var rows []T
		require.NoError(t, json.Unmarshal(text, &rows))
		all = append(all, rows...)
	}
	require.NoError(t, reader.Err())
	return all
}

func record(t *testing.T, rows string, fields ...arrow.Field) arrow.RecordBatch {
	r, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), strings.NewReader(rows))
	require.NoError(t, err)
	return r
}

type catalog struct {
	Name      string `json:"catalog_name"`
	Databases []struct {
		Name   string `json:"db_schema_name"`
		Tables []struct {
			Name    string `json:"table_name"`
			Type    string `json:"table_type"`
			Columns []struct {
				Name string `json:"column_name"`
			} `json:"table_columns"`
		} `json:"db_schema_tables"`
	} `json:"catalog_db_schemas"`
}

func (c connection) tables(depth adbc.ObjectDepth) (tables []string) {
	reader, err := c.GetObjects(c.t.Context(), depth, nil, nil, nil, nil, nil)
	require.NoError(c.t, err)
	for _, catalog := range decode[catalog](c.t, reader) {
		for _, database := range catalog.Databases {
			for _, table := range database.Tables {
				text := table.Type + " " + catalog.Name + "." + database.Name + "." + table.Name
				for _, column := range table.Columns {
					text += " " + column.Name
				}
				tables = append(tables, text)
			}
		}
	}
	return tables
}

func TestTheDriverQueriesTheServerAndListsItsTables(t *testing.T) {
	address := startServer(t)
	for _, cookies := range []string{adbc.OptionValueDisabled, adbc.OptionValueEnabled} {
		t.Run("cookies="+cookies, func(t *testing.T) {
			c := connect(t, map[string]string{adbc.OptionKeyURI: address, flightsql.OptionAuthorizationHeader: "Bearer " + token, flightsql.OptionCookieMiddleware: cookies})
			require.Empty(t, c.tables(adbc.ObjectDepthTables))
			write(t, c)
			list(t, c)
			query(t, c)
		})
	}
	_, _, err := connect(t, map[string]string{adbc.OptionKeyURI: address}).statement("SELECT 1").ExecuteQuery(t.Context())
	assert.Equal(t, adbc.StatusUnauthenticated, statusOf(t, err))
}

func statusOf(t *testing.T, err error) adbc.Status {
	var failure adbc.Error
	require.ErrorAs(t, err, &failure)
	return failure.Code
}

var city, total = arrow.Field{Name: "city", Type: arrow.BinaryTypes.String}, arrow.Field{Name: "total", Type: arrow.PrimitiveTypes.Int64}

func write(t *testing.T, c connection) {
	orders := record(t, `[{"city": "Oslo", "total": 3}, {"city": "Rome", "total": 5}, {"city": "Oslo", "total": 4}]`, city, total)
	ingest := func(mode string) (int64, error) {
		reader, err := array.NewRecordReader(orders.Schema(), []arrow.RecordBatch{orders})
		require.NoError(t, err)
		return adbc.IngestStream(t.Context(), c.Connection, reader, "orders", mode, adbc.IngestStreamOptions{})
	}
	for _, mode := range []string{adbc.OptionValueIngestModeCreate, adbc.OptionValueIngestModeAppend} {
		rows, err := ingest(mode)
		require.NoError(t, err)
		assert.EqualValues(t, 3, rows)
	}
	_, err := ingest(adbc.OptionValueIngestModeCreate)
	assert.Equal(t, adbc.StatusAlreadyExists, statusOf(t, err))

	nothing, _, err := c.statement("CREATE TABLE hole (n BIGINT) WITH ('connector' = 'blackhole')").ExecuteQuery(t.Context())
	require.NoError(t, err)
	assert.Empty(t, decode[struct{}](t, nothing))
	rows, err := c.statement("INSERT INTO hole SELECT total FROM orders").ExecuteUpdate(t.Context())
	require.NoError(t, err)
	assert.EqualValues(t, 6, rows)
}

func list(t *testing.T, c connection) {
	const hole, orders = "TABLE default_catalog.default_database.hole", "VIEW default_catalog.default_database.orders"
	assert.Equal(t, []string{hole, orders}, c.tables(adbc.ObjectDepthTables))
	assert.Equal(t, []string{hole + " n", orders + " city total"}, c.tables(adbc.ObjectDepthAll))
	schema, err := c.GetTableSchema(t.Context(), nil, nil, "orders")
	require.NoError(t, err)
	assert.Equal(t, arrow.INT64, schema.Field(1).Type.ID())
	types, err := c.GetTableTypes(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []map[string]string{{"table_type": "TABLE"}, {"table_type": "VIEW"}}, decode[map[string]string](t, types))
	info, err := c.GetInfo(t.Context(), []adbc.InfoCode{adbc.InfoVendorName})
	require.NoError(t, err)
	assert.Contains(t, string(decode[json.RawMessage](t, info)[0]), "Millrace")
	database, err := c.Connection.(adbc.GetSetOptions).GetOption(adbc.OptionKeyCurrentDbSchema)
	require.NoError(t, err)
	assert.Equal(t, "default_database", database)
}

func query(t *testing.T, c connection) {
	type sum struct {
		City  string
		Total int
	}
	s := c.statement("SELECT city, SUM(total) AS total FROM orders WHERE total > ? GROUP BY city ORDER BY city")
	require.NoError(t, s.Prepare(t.Context()))
	require.NoError(t, s.Bind(t.Context(), record(t, `[{"total": 3}]`, total)))
	sums, _, err := s.ExecuteQuery(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []sum{{"Oslo", 8}, {"Rome", 10}}, decode[sum](t, sums))

	_, _, err = c.statement("SELECT town FROM orders").ExecuteQuery(t.Context())
	assert.Equal(t, adbc.StatusInvalidArgument, statusOf(t, err))
	assert.ErrorContains(t, err, "town")

	changes, _, err := c.statement("CREATE TABLE ticks (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '100'); SELECT COUNT(*) FROM ticks").ExecuteQuery(t.Context())
	require.NoError(t, err)
	defer changes.Release()
	var kinds []string
	for len(kinds) < 3 {
		require.True(t, changes.Next(), "%v", changes.Err())
		for row := range int(changes.RecordBatch().NumRows()) {
			kinds = append(kinds, changes.RecordBatch().Column(0).ValueStr(row))
		}
	}
	assert.Equal(t, []string{"+I", "-U", "+U"}, kinds[:3])
}
