package jdbc

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-sql-driver/mysql"

	"github.com/millrace/millrace/connectors/internal/database"
	"github.com/millrace/millrace/vector"
)

// maxValues is the most that MySQL binds to one statement.
const maxValues = 1<<16 - 1

// mySQL is the dialect of MySQL and MariaDB.
type mySQL struct{}

func (mySQL) transient(err error) bool {
	if server, ok := errors.AsType[*mysql.MySQLError](err); ok {
		switch server.Number {
		case 1040, 1053, 1205, 1213, 1927, 4031: // too many connections, shutdown, lock timeout, deadlock, killed, idle
			return true
		}
		return false
	}
	return errors.Is(err, driver.ErrBadConn) || errors.Is(err, mysql.ErrInvalidConn) || database.Transient(err)
}

func (mySQL) bytesAs() database.BytesAs { return database.Raw }
func (mySQL) quote(name string) string  { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (d mySQL) selected(b database.Binding) string {
	switch name := d.quote(b.Column.Name); {
	case b.Type.Kind == vector.Bool:
		return name + " <> 0"
	case b.Column.Base == "bit":
		return "CAST(" + name + " AS UNSIGNED)"
	default:
		return name
	}
}

func (s *statement) add(c *database.Column, value []byte) {
	s.values = append(s.values, value)
	s.integers = append(s.integers, database.IsInteger(c.Type) || c.Type.Kind == vector.Bool)
}

func (d mySQL) bind(s *statement, c *database.Column, value []byte) string {
	s.add(c, value)
	switch {
	case c.Type.Kind == vector.Decimal: // text would be compared as a float
		return "CAST(? AS DECIMAL(65, " + strconv.Itoa(int(c.Type.Scale)) + "))"
	case c.Charset != "" && c.Charset != "utf8mb4": // text that the column cannot hold would be an error
		return "CONVERT(? USING " + d.quote(c.Charset) + ") COLLATE " + d.quote(c.Collation)
	case c.Type.Kind == vector.Bytes:
		return "CAST(? AS BINARY)"
	}
	return "?"
}

func (d mySQL) among(s *statement, columns []database.Binding, keys []byte) string {
	var rows []string
	for row := range rowsOf(keys) {
		rows = append(rows, "("+list(row, func(i int, cell []byte) string { return d.bind(s, columns[i].Column, cell) })+")")
	}
	return "(" + namesOf(d, columns) + ") IN (" + strings.Join(rows, ", ") + ")"
}

func (mySQL) searchable(c *database.Column, value []byte) bool {
	return c.Type.Kind == vector.Bytes || utf8.Valid(value)
}

// mysqlDriver is what this package needs of the driver's connections.
type mysqlDriver interface {
	driver.ConnPrepareContext
	driver.ExecerContext
	io.Closer
}

type mysqlConn struct {
	driver mysqlDriver
	// prepared is the last statement, with its text.
	prepared driver.Stmt
	sql      string

	// rows is the result of the last query, which cancel ends.
	rows   driver.Rows
	cancel context.CancelFunc
	values []driver.Value
	cells  [][]byte
	texts  [][]byte // of the numbers among the cells
}

// prepare makes a statement the current one, and returns its values.
func (c *mysqlConn) prepare(ctx context.Context, s *statement) (values []driver.NamedValue, err error) {
	if c.sql != s.sql {
		if c.sql = ""; c.prepared != nil {
			if err := c.prepared.Close(); err != nil {
				return nil, err
			}
		}
		if c.prepared, err = c.driver.PrepareContext(ctx, s.sql); err != nil {
			return nil, err
		}
		c.sql = s.sql
	}
	values = make([]driver.NamedValue, len(s.values))
	for i, text := range s.values {
		if values[i].Ordinal = i + 1; text == nil {
			continue
		}
		if i < len(s.integers) && s.integers[i] {
			if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
				values[i].Value = n
				continue
			}
			if n, err := strconv.ParseUint(string(text), 10, 64); err == nil {
				values[i].Value = n
				continue
			}
		}
		values[i].Value = text
	}
	return values, nil
}

func (c *mysqlConn) query(ctx context.Context, s *statement) (cursor, error) {
	values, err := c.prepare(ctx, s)
	if err != nil {
		return nil, err
	}
	ctx, c.cancel = context.WithCancel(ctx)
	rows, err := c.prepared.(driver.StmtQueryContext).QueryContext(ctx, values)
	if err != nil {
		c.cancel()
		return nil, err
	}
	width := len(rows.Columns())
	c.rows, c.values, c.cells, c.texts = rows, make([]driver.Value, width), make([][]byte, width), make([][]byte, width)
	return c, nil
}

func (c *mysqlConn) next() ([][]byte, error) {
	if err := c.rows.Next(c.values); err != nil {
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
			err = c.rows.Close()
		}
		c.cancel()
		c.rows = nil
		return nil, err
	}
	for i, value := range c.values {
		text := c.texts[i][:0]
		switch value := value.(type) {
		case nil:
			c.cells[i] = nil
			continue
		case []byte:
			c.cells[i] = value
			continue
		case int64:
			text = strconv.AppendInt(text, value, 10)
		case float32:
			text = strconv.AppendFloat(text, float64(value), 'g', -1, 32)
		case float64:
			text = strconv.AppendFloat(text, value, 'g', -1, 64)
		default:
			text = fmt.Append(text, value)
		}
		c.cells[i], c.texts[i] = text, text
	}
	return c.cells, nil
}

func (c *mysqlConn) exec(ctx context.Context, command string) error {
	_, err := c.driver.ExecContext(ctx, command, nil)
	return err
}

func (c *mysqlConn) close() {
	if c.rows != nil {
		c.cancel()
	}
	_ = c.driver.Close() // the socket is closed even so
}

func (c *mysqlConn) run(ctx context.Context, s *statement) error {
	values, err := c.prepare(ctx, s)
	if err == nil {
		_, err = c.prepared.(driver.StmtExecContext).ExecContext(ctx, values)
	}
	return err
}

func (c *mysqlConn) write(ctx context.Context, t *target, b block) error {
	// A longer list of keys makes the server scan, and so lock, the whole table.
	const deletedAtOnce, insertedAtOnce = 500, 8192
	d := mySQL{}
	table := nameOf(d, t.table)
	for keys := range chunksOf(b.deletes, deletedAtOnce) {
		var s statement
		s.sql = "DELETE FROM " + table + " WHERE " + d.among(&s, t.columns[:t.keys], keys)
		if err := c.run(ctx, &s); err != nil {
			return err
		}
	}
	var update string
	if t.keys > 0 {
		update = " ON DUPLICATE KEY UPDATE " + list(t.columns, func(_ int, b database.Binding) string {
			return fmt.Sprintf("%s = VALUES(%[1]s)", d.quote(b.Column.Name))
		})
	}
	places := ", (?" + strings.Repeat(", ?", len(t.columns)-1) + ")"
	for rows := range chunksOf(b.rows, insertedAtOnce) {
		var s statement
		for row := range rowsOf(rows) {
			for i, cell := range row {
				s.add(t.columns[i].Column, cell)
			}
		}
		s.sql = "INSERT INTO " + table + " (" + namesOf(d, t.columns) + ") VALUES" + strings.Repeat(places, len(s.values)/len(t.columns))[1:] + update
		if err := c.run(ctx, &s); err != nil {
			return err
		}
	}
	return nil
}
