package jdbc

import (
	"cmp"
	"fmt"
	"math"

	"github.com/millrace/millrace/connector"
)

func init() { connector.Register("jdbc", connector.Driver{Source: sqlSource, Sink: sqlSink}) }

func sqlSource(table *connector.Table) (connector.Source, error) {
	s := readOptions(table)
	return &source{settings: s, schema: table.Schema}, s.err
}

func sqlSink(table *connector.Table) (connector.Sink, error) {
	s := readOptions(table)
	return &sink{settings: s, schema: table.Schema}, s.err
}

func readOptions(table *connector.Table) *settings {
	o := table.Options
	var missing error
	required := func(key string) string {
		value, set := o.Lookup(key)
		if !set && missing == nil {
			missing = fmt.Errorf("the option '%s' is missing", key)
		}
		return value
	}
	options := []Option{Key(table.PrimaryKey...)}
	if _, set := o.Lookup("password"); set {
		options = append(options, Login(required("username"), required("password")))
	} else if user, set := o.Lookup("username"); set {
		options = append(options, Option{func(s *settings) { s.address.User = user }})
	}
	s := newSettings(required("url"), required("table-name"), options)

	const prefix = "scan.partition."
	for _, key := range []string{"column", "num", "lower-bound", "upper-bound"} {
		if _, set := o.Lookup(prefix + key); set {
			required(prefix + "num")
			s.partitions = &partitions{
				column: required(prefix + "column"), count: int(o.Int(prefix+"num", 1, 1, maxPartitions)),
				lower: required(prefix + "lower-bound"), upper: required(prefix + "upper-bound"),
			}
		}
	}
	s.patience = o.Duration("connection.max-retry-timeout", s.patience)
	s.lookupRetries = int(o.Int("lookup.max-retries", unlimited, 0, math.MaxInt32))
	s.sinkRetries = int(o.Int("sink.max-retries", unlimited, 0, math.MaxInt32))
	s.flushRows = int(o.Int("sink.buffer-flush.max-rows", 0, 0, math.MaxInt32))
	s.exactlyOnce = o.Choice("sink.delivery-guarantee", "at-least-once", "exactly-once") == "exactly-once"

	// What these ask for always holds: results are streamed, and rows are flushed as soon as the input runs dry.
	o.Choice("driver", "org.postgresql.Driver", "com.mysql.cj.jdbc.Driver", "com.mysql.jdbc.Driver", "org.mariadb.jdbc.Driver")
	o.Int("scan.fetch-size", 0, math.MinInt32, math.MaxInt32)
	o.Bool("scan.auto-commit", true)
	o.Duration("sink.buffer-flush.interval", 0)
	s.err = cmp.Or(missing, s.err, s.address.Confine(table.Files))
	return s
}
