// Package socket reads and writes lines of text, CSV or JSON as a TCP client.
//
//	socket.Source("localhost:9999", text.Format())
//
// A first connection that fails is an error. One that breaks later is made again, with
// backoff, and the job's status says so. A socket cannot be replayed, so rows in
// flight when a connection or the job fails may be lost, or written twice.
//
// Importing the package also registers the SQL connector 'socket'.
package socket

import (
	"fmt"
	"math"
	"net"
	"strconv"

	"github.com/millrace/millrace/connector"
)

// Source reads from the server at a host:port, until that closes the connection.
// Formats other than text need a declared schema.
func Source(address string, format connector.Format, options ...SourceOption) connector.Source {
	s := source{endpoint: endpoint{address, format}}
	for _, option := range options {
		if option.set != nil {
			option.set(&s)
		}
	}
	return s
}

// SourceOption is a choice of [Source].
type SourceOption struct{ set func(*source) }

// Reconnect makes the source connect again when the server closes the connection, and so never end.
func Reconnect() SourceOption { return SourceOption{func(s *source) { s.reconnects = true }} }

// Sink writes to the server at a host:port, over one connection that all subtasks share.
func Sink(address string, format connector.Format) connector.Sink {
	return sink{endpoint{address, format}}
}

func init() { connector.Register("socket", connector.Driver{Source: sqlSource, Sink: sqlSink}) }

func sqlSource(table *connector.Table) (connector.Source, error) {
	s, err := readOptions(table.Options)
	s.schema = table.Schema
	return s, err
}

func sqlSink(table *connector.Table) (connector.Sink, error) {
	s, err := readOptions(table.Options)
	return sink{s.endpoint}, err
}

func readOptions(o *connector.Options) (s source, err error) {
	for _, key := range []string{"hostname", "port", "format"} {
		if _, set := o.Lookup(key); !set {
			return s, fmt.Errorf("the option '%s' is missing", key)
		}
	}
	host, _ := o.Lookup("hostname")
	format, _ := o.Lookup("format")
	s.address = net.JoinHostPort(host, strconv.FormatInt(o.Int("port", 0, 1, math.MaxUint16), 10))
	s.reconnects = o.Bool("reconnect", false)
	s.format, err = connector.NewFormat(format, o)
	return s, err
}
