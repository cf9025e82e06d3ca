package connector

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/millrace/millrace/vector"
)

// Driver makes the sources and sinks of SQL tables. Its functions only read
// options and build values: they may be called for a job that never runs.
type Driver struct {
	// Source and Sink are nil where the connector cannot read, or cannot write.
	Source func(table *Table) (Source, error)
	Sink   func(table *Table) (Sink, error)
	// Metadata lists, by key, the columns that a source can add to its rows.
	Metadata vector.Schema
	// WritableMetadata lists, by key, the columns that a sink can take beside its rows.
	WritableMetadata vector.Schema
	// Overwrites reports that sinks honour Table.Overwrite.
	Overwrites bool
}

// Table is a SQL table, as its [Driver] sees it for one statement.
type Table struct {
	Name string
	// Schema has the physical columns. It is empty if a source is to infer them.
	Schema vector.Schema
	// SQLTypes spells the type of each physical column, as in VARCHAR(10).
	SQLTypes []string
	// Metadata is the part of Driver.Metadata that a source adds after the physical
	// columns, or of Driver.WritableMetadata that a sink is given there.
	Metadata      vector.Schema
	PartitionKeys []string
	PrimaryKey    []string
	Options       *Options
	Streaming     bool // the statement runs in streaming mode

	// Overwrite makes a sink replace the table's rows or, if it has partitions,
	// those that get rows and the one that Partition names in full.
	Overwrite bool
	// Partition has the values that the statement gives to partition keys.
	Partition map[string]vector.Value

	Zone   *time.Location // the session's
	Output io.Writer      // the session's standard output
	// Files must allow each file that the connector opens. It may be nil.
	Files *Confinement
}

var (
	drivers = registry[Driver]{kind: "connector", builtIn: map[string]string{
		"blackhole": "blackhole", "datagen": "datagen", "filesystem": "filesystem", "print": "print", "socket": "socket",
		"hybrid": "hybrid", "jdbc": "jdbc", "kafka": "kafka", "postgres-cdc": "postgrescdc", "rabbitmq": "rabbitmq", "redis": "redis", "upsert-kafka": "kafka",
	}}
	formats = registry[func(*Options) (Format, error)]{kind: "format", builtIn: map[string]string{
		"arrow": "arrowipc", "avro": "avro", "csv": "csv", "debezium-json": "debezium", "json": "json", "parquet": "parquet", "raw": "text", "tsv": "csv",
	}}
)

// Register makes a driver known to SQL as 'connector' = name. A connector's
// package calls it when imported. It panics if the name is taken.
func Register(name string, driver Driver) { drivers.add(name, driver) }

// RegisterFormat is [Register] for 'format' = name. The keys of its options start with the name and a dot.
func RegisterFormat(name string, build func(options *Options) (Format, error)) {
	formats.add(name, build)
}

// Lookup returns a registered driver. For one of this module, its error names the package to import.
func Lookup(name string) (Driver, error) { return drivers.find(name) }

// NewFormat returns a registered format, with its options.
func NewFormat(name string, options *Options) (Format, error) {
	build, err := formats.find(name)
	if err != nil {
		return nil, err
	}
	return build(options)
}

type registry[T any] struct {
	kind    string
	builtIn map[string]string // the package of each

	mu      sync.RWMutex
	entries map[string]T
}

func (r *registry[T]) add(name string, entry T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, taken := r.entries[name]; taken {
		panic(fmt.Sprintf("connector: the %s %q is registered twice", r.kind, name))
	}
	if r.entries == nil {
		r.entries = map[string]T{}
	}
	r.entries[name] = entry
}

func (r *registry[T]) find(name string) (T, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	entry, ok := r.entries[name]
	if ok {
		return entry, nil
	}
	if pkg, ours := r.builtIn[name]; ours {
		return entry, fmt.Errorf(`the %s '%s' is not linked into this program; add import _ "github.com/millrace/millrace/%ss/%s"`, r.kind, name, r.kind, pkg)
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(r.builtIn)), maps.Keys(r.entries))
	slices.Sort(names)
	return entry, fmt.Errorf("the %s '%s' is not supported; the %ss are %s", r.kind, name, r.kind, strings.Join(slices.Compact(names), ", "))
}
