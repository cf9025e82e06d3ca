// Package redis keeps a table in Redis, a key for each row: as the sink of upserts, and for lookup joins.
//
//	redis.Table{URI: "redis://localhost", KeyPrefix: "user:", Key: []string{"id"}}.Sink()
//
// Importing the package also registers the SQL connector 'redis'.
package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/vector"
)

// Table says where rows are, and in what form. By default each is a hash, with a field of text for each column that is not NULL.
type Table struct {
	// URI is redis://user:password@host:port/database, or rediss:// for TLS.
	URI string
	// TLS, if set, applies whatever the URI's scheme.
	TLS *tls.Config

	// A row's key is KeyPrefix and then the columns of Key, with colons between them.
	KeyPrefix string
	Key       []string
	// Strings makes each row a string of the other columns: in Format, which is a
	// [connector.MessageFormat], or else as the text of the only one.
	Strings bool
	Format  connector.Format
	// TTL, unless zero, makes a key expire this long after it was last written.
	TTL time.Duration
}

// String describes the table without its password.
func (t Table) String() string { return table{Table: t}.String() }

// Sink returns a sink that sets the key of each row, and deletes that of each row that is taken back.
func (t Table) Sink() connector.Sink { return sink{table{Table: t}} }

// Lookup returns a [connector.Searchable] with these columns. It cannot be read whole.
func (t Table) Lookup(schema vector.Schema) connector.Source { return source{table{Table: t}, schema} }

type table struct {
	Table
	trust func() (*tls.Config, error) // in place of TLS, for SQL, whose planning reads no file
}

func (t table) String() string {
	options, err := t.parse()
	if err != nil {
		return t.KeyPrefix + "* in Redis"
	}
	return fmt.Sprintf("%s* in Redis at %s", t.KeyPrefix, options.Addr)
}

type source struct {
	table
	schema vector.Schema
}

func (s source) Schema() (vector.Schema, error) {
	_, err := s.layoutOf(s.schema)
	return s.schema, err
}

func (s source) Splits(context.Context, connector.Scan) ([]connector.Split, error) {
	return nil, fmt.Errorf("%s can only be looked up by key: join it FOR SYSTEM_TIME AS OF a processing time", s)
}

// layout is where a table's columns go.
type layout struct {
	schema      vector.Schema
	key, values []int
	format      connector.MessageFormat // nil if columns are stored as text
}

func (t table) layoutOf(schema vector.Schema) (l layout, err error) {
	l.schema = schema
	for _, name := range t.Key {
		column, err := schema.Find(name)
		if err != nil {
			return l, fmt.Errorf("the key of %s: %w", t, err)
		}
		l.key = append(l.key, column)
	}
	for column, field := range schema {
		isKey := slices.Contains(l.key, column)
		if !isKey {
			l.values = append(l.values, column)
		}
		if (isKey || t.Format == nil) && (field.Type.Kind.IsNested() || field.Type.Kind == vector.Null) {
			return l, fmt.Errorf("column %s %s has no form as text; outside the key, a string with a format such as json can hold it", field.Name, field.Type)
		}
	}
	l.format, _ = t.Format.(connector.MessageFormat)
	updating, _ := t.Format.(connector.Updating)
	switch {
	case len(l.key) == 0:
		err = errors.New("a table in Redis needs a primary key")
	case t.TTL != 0 && t.TTL < time.Millisecond:
		err = errors.New("the TTL must be at least 1 ms")
	case t.Format != nil && !t.Strings:
		err = errors.New("a format is for strings, and the table is of hashes")
	case t.Format != nil && (l.format == nil || updating != nil && updating.Changelog() != connector.Append):
		err = fmt.Errorf("the format %s cannot be a Redis value; use json, csv, avro or raw", t.Format)
	case t.Strings && (len(l.values) == 0 || len(l.values) > 1 && t.Format == nil):
		err = errors.New("a table of strings needs one column beside its key, or several and a format")
	}
	return l, err
}
