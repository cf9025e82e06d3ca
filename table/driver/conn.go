package driver

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/millrace/millrace/table"
)

var errTransactions = errors.New("millrace: transactions are not supported; run each statement on the sql.DB")

// conn has no state of its own.
type conn struct{ env *table.Env }

func (c conn) Prepare(script string) (driver.Stmt, error) { return statement{c, script}, nil }

func (conn) Close() error { return nil }

func (conn) Begin() (driver.Tx, error) { return nil, errTransactions }

func (conn) BeginTx(context.Context, driver.TxOptions) (driver.Tx, error) {
	return nil, errTransactions
}

// CheckNamedValue passes on what database/sql cannot convert, such as decimals and slices, for table.Arg to judge.
func (conn) CheckNamedValue(arg *driver.NamedValue) error {
	if arg.Name != "" {
		return fmt.Errorf("millrace: the named argument %q is not supported; use ? and pass the values in order", arg.Name)
	}
	switch arg.Value.(type) {
	case driver.Valuer:
		return driver.ErrSkip
	case time.Duration:
		return nil
	}
	if value, err := driver.DefaultParameterConverter.ConvertValue(arg.Value); err == nil {
		arg.Value = value
	}
	return nil
}

func arguments(values []driver.NamedValue) []table.Argument {
	args := make([]table.Argument, len(values))
	for i, value := range values {
		var ready bool
		if args[i], ready = value.Value.(table.Argument); !ready {
			args[i] = table.Arg(value.Value)
		}
	}
	return args
}

// ExecContext counts the rows that INSERTs wrote. The rows of queries are computed and dropped.
func (c conn) ExecContext(ctx context.Context, script string, values []driver.NamedValue) (driver.Result, error) {
	var written int64
	for result, err := range c.env.Script(ctx, script, arguments(values)...) {
		if err != nil {
			return nil, err
		}
		written += result.RowsWritten()
		for _, err := range result.Batches(ctx) {
			if err != nil {
				return nil, err
			}
		}
	}
	return driver.RowsAffected(written), nil
}

func (c conn) QueryContext(ctx context.Context, script string, values []driver.NamedValue) (driver.Rows, error) {
	ctx, cancel := context.WithCancel(ctx)
	r := &rows{cancel: cancel, events: make(chan event), resume: make(chan struct{})}
	go r.produce(ctx, c.env.Script(ctx, script, arguments(values)...))
	if err := r.NextResultSet(); r.current.err != nil {
		r.stop()
		return nil, err
	}
	return r, nil
}

// statement is bound anew at each use, since its plan depends on the arguments and the catalog.
type statement struct {
	conn   conn
	script string
}

func (statement) Close() error { return nil }

// NumInput leaves counting the arguments to the session.
func (statement) NumInput() int { return -1 }

func (s statement) ExecContext(ctx context.Context, values []driver.NamedValue) (driver.Result, error) {
	return s.conn.ExecContext(ctx, s.script, values)
}

func (s statement) QueryContext(ctx context.Context, values []driver.NamedValue) (driver.Rows, error) {
	return s.conn.QueryContext(ctx, s.script, values)
}

func (s statement) Exec(values []driver.Value) (driver.Result, error) {
	return s.ExecContext(context.Background(), numbered(values))
}

func (s statement) Query(values []driver.Value) (driver.Rows, error) {
	return s.QueryContext(context.Background(), numbered(values))
}

func numbered(values []driver.Value) []driver.NamedValue {
	named := make([]driver.NamedValue, len(values))
	for i, value := range values {
		named[i] = driver.NamedValue{Ordinal: i + 1, Value: value}
	}
	return named
}
