// Package postgrescdc registers the SQL connector 'postgres-cdc', which reads a table of PostgreSQL
// as a changelog: a consistent snapshot, and then its changes by logical replication.
//
//	import _ "github.com/millrace/millrace/connectors/postgrescdc"
//
// A Go program gets the changes from table.Changes or table.ToChangelogStream.
// docs/connectors/postgres-cdc.md is the manual.
package postgrescdc

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/database"
	"github.com/millrace/millrace/vector"
)

const (
	databaseKey = "database_name"
	schemaKey   = "schema_name"
	tableKey    = "table_name"
	timeKey     = "op_ts"
)

func init() {
	text := vector.String.Type()
	connector.Register("postgres-cdc", connector.Driver{Source: newSource, Metadata: vector.Schema{
		{Name: databaseKey, Type: text}, {Name: schemaKey, Type: text}, {Name: tableKey, Type: text},
		{Name: timeKey, Type: vector.Type{Kind: vector.Instant, Precision: 3}},
	}})
}

// The values of 'scan.startup.mode'.
const (
	fromSnapshot = "initial"
	fromNow      = "latest-offset"
	fromSlot     = "committed-offset"
)

var slotName = regexp.MustCompile(`^[a-z0-9_]{1,63}$`)

func newSource(table *connector.Table) (connector.Source, error) {
	o := table.Options
	var missing error
	required := func(key string) string {
		value, _ := o.Lookup(key)
		if value == "" && missing == nil {
			missing = fmt.Errorf("the option '%s' is missing", key)
		}
		return value
	}
	optional := func(key string) string {
		value, _ := o.Lookup(key)
		return value
	}
	s := &source{
		address: database.Address{
			Scheme: "postgresql", Host: required("hostname"), Port: strconv.FormatInt(o.Int("port", 5432, 1, math.MaxUint16), 10),
			Database: required("database-name"), User: required("username"), Password: optional("password"),
			Parameters: map[string]string{"connectTimeout": strconv.Itoa(int(math.Ceil(o.Duration("connect.timeout", 30*time.Second).Seconds())))},
		},
		namespace: optional("schema-name"), name: required("table-name"), slot: required("slot.name"),
		startup:       o.Choice("scan.startup.mode", fromSnapshot, fromNow, fromSlot),
		upserts:       o.Choice("changelog-mode", "all", "upsert") == "upsert",
		skipsTruncate: o.Choice("debezium.skipped.operations", "none", "t") == "t",
		patience:      o.Duration("connection.max-retry-timeout", time.Minute),
		schema:        table.Schema, metadata: table.Metadata, primaryKey: table.PrimaryKey,
	}
	s.publication = cmp.Or(optional("debezium.publication.name"), s.slot)
	for _, key := range []string{"sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword"} {
		s.address.Parameters[key] = optional("debezium.database." + key)
	}
	if !slotName.MatchString(s.slot) {
		o.Refuse("slot.name", "it must be up to 63 lower-case letters, digits and underscores")
	}
	o.Choice("decoding.plugin.name", "pgoutput")
	// What these ask for always holds: the snapshot is streamed and can be resumed, and the slot follows a quiet table.
	o.Bool("scan.incremental.snapshot.enabled", true)
	o.Int("scan.incremental.snapshot.chunk.size", 0, 1, math.MaxInt32)
	o.Int("scan.snapshot.fetch.size", 0, 1, math.MaxInt32)
	o.Duration("heartbeat.interval.ms", 0)
	switch {
	case missing != nil:
		return nil, missing
	case s.upserts && len(s.primaryKey) == 0:
		return nil, errors.New("'changelog-mode' = 'upsert' needs a PRIMARY KEY")
	}
	return s, s.address.Confine(table.Files)
}
