// Package driver registers the database/sql driver "millrace", which runs Flink SQL in the process.
//
//	import _ "github.com/millrace/millrace/table/driver"
//
//	db, err := sql.Open("millrace", "parallelism=4&memory=256MiB&spill=/var/tmp")
//
// The data source name is a URL query. It may be empty, and its options are
// [engine.Parallelism], [engine.Memory] and [engine.SpillDir]. All the connections of
// one sql.DB share a catalog, settings and a memory budget. There are no transactions.
//
// Each ? takes an argument as a value, which is never read as SQL. Rows come
// while the job runs, in bounded memory; closing them, or cancelling the
// context, stops the job. A script gives a result set for each statement that
// has rows, and stops where its rows are closed.
//
// Integers are read as int64, FLOAT and DOUBLE as float64, DATE and timestamps
// as time.Time in UTC, DECIMAL and TIME as text, intervals as an int64 of months
// or nanoseconds, and ARRAY, MAP, MULTISET and ROW as JSON text.
package driver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/table"
)

func init() { sql.Register("millrace", millrace{}) }

// NewConnector returns a connector, for [sql.OpenDB], to the tables, views and functions of env.
func NewConnector(env *table.Env) driver.Connector { return connector{env} }

type connector struct{ env *table.Env }

func (c connector) Connect(context.Context) (driver.Conn, error) {
	if c.env == nil {
		return nil, errors.New("millrace: the table.Env is nil")
	}
	return conn(c), nil
}

func (connector) Driver() driver.Driver { return millrace{} }

type millrace struct{}

func (d millrace) Open(name string) (driver.Conn, error) {
	c, err := d.OpenConnector(name)
	if err != nil {
		return nil, err
	}
	return c.Connect(context.Background())
}

func (millrace) OpenConnector(name string) (driver.Connector, error) {
	options, err := parseOptions(name)
	env := table.NewEnv(engine.NewEnv(options...))
	if err == nil {
		_, err = env.Query("SELECT 1").Explain(engine.Text) // the engine checks its options when it plans
	}
	if err != nil {
		return nil, fmt.Errorf("millrace: data source name: %w", err)
	}
	return connector{env}, nil
}

func parseOptions(name string) (options []engine.Option, err error) {
	query, err := url.ParseQuery(name)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(query)) {
		if len(query[key]) > 1 {
			return nil, fmt.Errorf("the option %q is given more than once", key)
		}
		switch value := query.Get(key); key {
		case "parallelism":
			n, err := strconv.Atoi(value)
			if err != nil {
				return nil, fmt.Errorf("the parallelism %q is not a whole number", value)
			}
			options = append(options, engine.Parallelism(n))
		case "memory":
			size, err := memory.ParseSize(value)
			if err != nil {
				return nil, fmt.Errorf("memory: %w", err)
			}
			options = append(options, engine.Memory(size))
		case "spill":
			options = append(options, engine.SpillDir(value))
		default:
			return nil, fmt.Errorf("there is no option %q; the options are parallelism, memory and spill", key)
		}
	}
	return options, nil
}
