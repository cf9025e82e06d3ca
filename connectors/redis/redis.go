// Package redis keeps a table in Redis, a key for each row: as the sink of upserts, and for lookup joins.
//
//	redis.Sink("redis://localhost", "user:", redis.Key("id"))
//
// Importing the package also registers the SQL connector 'redis', which lookup joins need.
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

// Sink sets the key of each row, and deletes that of each row that is taken back. The uri is
// redis://user:password@host:port/database, or rediss:// for TLS. It needs the option [Key].
// By default a row is a hash, with a field of text for each column that is not NULL.
func Sink(uri, keyPrefix string, options ...Option) connector.Sink {
	t := table{uri: uri, keyPrefix: keyPrefix}
	for _, option := range options {
		if option.set != nil {
			option.set(&t)
		}
	}
	return sink{t}
}

// Option is a choice of [Sink].
type Option struct{ set func(*table) }

// Key names the columns that follow the prefix in a row's key, with colons between them.
func Key(columns ...string) Option { return Option{func(t *table) { t.primaryKey = columns }} }

// Strings makes each row a string of the columns outside the key: in the format, which is a
// [connector.MessageFormat], or for nil as the text of the only one.
func Strings(format connector.Format) Option {
	return Option{func(t *table) { t.asStrings, t.valueFormat = true, format }}
}

// TTL makes a key expire this long after it was last written.
func TTL(ttl time.Duration) Option { return Option{func(t *table) { t.ttl = ttl }} }

// TLS connects with these settings, whatever the uri's scheme.
func TLS(config *tls.Config) Option {
	return Option{func(t *table) { t.trust = func() (*tls.Config, error) { return config.Clone(), nil } }}
}

// table says where rows are, and in what form.
type table struct {
	uri   string
	trust func() (*tls.Config, error) // a function, since planning SQL reads no file

	keyPrefix   string
	primaryKey  []string
	asStrings   bool
	valueFormat connector.Format
	ttl         time.Duration
}

func (t table) String() string {
	options, err := t.parse()
	if err != nil {
		return t.keyPrefix + "* in Redis"
	}
	return fmt.Sprintf("%s* in Redis at %s", t.keyPrefix, options.Addr)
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
	for _, name := range t.primaryKey {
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
		if (isKey || t.valueFormat == nil) && (field.Type.Kind.IsNested() || field.Type.Kind == vector.Null) {
			return l, fmt.Errorf("column %s %s has no form as text; outside the key, a string with a format such as json can hold it", field.Name, field.Type)
		}
	}
	l.format, _ = t.valueFormat.(connector.MessageFormat)
	updating, _ := t.valueFormat.(connector.Updating)
	switch {
	case len(l.key) == 0:
		err = errors.New("a table in Redis needs a primary key, or in Go the option Key")
	case t.ttl != 0 && t.ttl < time.Millisecond:
		err = errors.New("the TTL must be at least 1 ms")
	case t.valueFormat != nil && (l.format == nil || updating != nil && updating.Changelog() != connector.Append):
		err = fmt.Errorf("the format %s cannot be a Redis value; use json, csv, avro or raw", t.valueFormat)
	case t.asStrings && (len(l.values) == 0 || len(l.values) > 1 && t.valueFormat == nil):
		err = errors.New("a table of strings needs one column beside its key, or several and a format")
	}
	return l, err
}
