package jdbc

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/database"
	"github.com/millrace/millrace/connectors/internal/retry"
)

// dialect is a kind of server.
type dialect interface {
	connect(ctx context.Context, address database.Address) (conn, error)
	transient(err error) bool
	bytesAs() database.BytesAs
	quote(name string) string
	// selected returns the expression that reads a column.
	selected(b database.Binding) string
	// bind adds a value that is to be compared with a column, and returns its place in the statement.
	bind(s *statement, c *database.Column, value []byte) string
	// among returns the condition that the columns equal one of the rows of keys, which are cells.
	among(s *statement, columns []database.Binding, keys []byte) string
	// searchable reports whether among can take a value for a column. One that it cannot matches no row.
	searchable(c *database.Column, value []byte) bool
}

// conn is a connection, for one goroutine.
type conn interface {
	describe(ctx context.Context, namespace, name string) (*database.Table, error)
	query(ctx context.Context, s *statement) (cursor, error)
	exec(ctx context.Context, command string) error
	// write applies a block, within a transaction.
	write(ctx context.Context, t *target, b block) error
	close()
}

// cursor is the result of a query. To leave one early, close its connection.
type cursor interface {
	// next lends the text of a row, with nil for NULL. It returns nil at the end.
	next() ([][]byte, error)
}

// statement is SQL with its bound values.
type statement struct {
	sql    string
	values [][]byte
	// integers marks the values that MySQL must get as numbers.
	integers []bool
}

// list joins a text for each item with commas.
func list[T any](items []T, text func(i int, item T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(i, item)
	}
	return strings.Join(texts, ", ")
}

func nameOf(d dialect, t *database.Table) string { return d.quote(t.Namespace) + "." + d.quote(t.Name) }

func namesOf(d dialect, columns []database.Binding) string {
	return list(columns, func(_ int, b database.Binding) string { return d.quote(b.Column.Name) })
}

func selectFrom(d dialect, t *database.Table, columns []database.Binding) string {
	if len(columns) == 0 {
		return "SELECT 1 FROM " + nameOf(d, t)
	}
	return "SELECT " + list(columns, func(_ int, b database.Binding) string { return d.selected(b) }) + " FROM " + nameOf(d, t)
}

// drain lends each row of a result to use.
func drain(rows cursor, use func(cells [][]byte) error) error {
	for {
		cells, err := rows.next()
		if cells == nil {
			return err
		}
		if err := use(cells); err != nil {
			return err
		}
	}
}

// fetch returns the few rows of a query. NULL is empty.
func fetch(ctx context.Context, c conn, s *statement) (all [][]string, err error) {
	rows, err := c.query(ctx, s)
	if err != nil {
		return nil, err
	}
	err = drain(rows, func(cells [][]byte) error {
		all = append(all, database.Strings(cells))
		return nil
	})
	return all, err
}

// inspect describes the table, on a connection that lasts while use runs. It does not retry, so that a wrong address fails at once.
func (s *settings) inspect(ctx context.Context, use func(conn, *database.Table) error) error {
	if s.err != nil {
		return s.err
	}
	c, err := s.dialect.connect(ctx, s.address)
	if err != nil {
		return fmt.Errorf("connecting to %s: %w", s.address, err)
	}
	defer c.close()
	namespace, name := database.SplitName(s.name)
	table, err := c.describe(ctx, namespace, name)
	if err != nil {
		return fmt.Errorf("%s: %w", s.address, err)
	}
	return use(c, table)
}

// link is a connection that is made when it is needed, and again after a failure.
type link struct {
	*settings
	conn    conn // or nil
	backoff retry.Backoff
	retries int
}

func (s *settings) newLink(task *connector.Task, doing string, retries int) *link {
	return &link{settings: s, retries: retries, backoff: retry.Backoff{Task: task, What: doing + " " + s.String(), Limit: s.patience}}
}

// finalError is a failure after which work must not be repeated.
type finalError struct{ error }

func (f finalError) Unwrap() error { return f.error }

// busyError is a failure that passes when another session has ended.
type busyError struct{ error }

func (b busyError) Unwrap() error { return b.error }

// do calls work until it succeeds, or fails in a way that is final or not transient.
func (l *link) do(work func(ctx context.Context, c conn) error) error {
	ctx, failures := l.backoff.Task.Context, 0
	return l.backoff.Do(func(err error) bool {
		_, final := err.(finalError) //nolint:errorlint // work returns it bare
		_, busy := errors.AsType[busyError](err)
		failures++
		return !final && (busy || l.dialect.transient(err)) && (l.retries == unlimited || failures <= l.retries)
	}, func() (err error) {
		if l.conn == nil {
			if l.conn, err = l.dialect.connect(ctx, l.address); err != nil {
				return err
			}
		}
		if err = work(ctx, l.conn); err != nil {
			l.close()
		}
		return err
	})
}

func (l *link) close() {
	if l.conn != nil {
		l.conn.close()
		l.conn = nil
	}
}
