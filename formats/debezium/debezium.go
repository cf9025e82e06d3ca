// Package debezium is the changelog format debezium-json: Debezium's change
// events, one on each line of a file or in each message.
//
// It reads the operations c and r as inserts, u as the two halves of an update
// and d as a delete, into a declared schema. It writes c and d, as Flink does.
//
// Importing the package also registers the SQL format 'debezium-json'.
package debezium

import (
	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/jsonio"
)

// Format returns the format, which is a [connector.Updating] and a [connector.MessageFormat].
func Format(options ...Option) connector.Format {
	var s settings
	for _, option := range options {
		if option.set != nil {
			option.set(&s)
		}
	}
	return jsonio.Debezium(s.json, s.schemaIncluded)
}

// Option is a choice of [Format].
type Option struct{ set func(*settings) }

type settings struct {
	json           jsonio.Options
	schemaIncluded bool
}

// SchemaIncluded reads events that are the "payload" of an object with their "schema". It cannot write.
func SchemaIncluded() Option { return Option{func(s *settings) { s.schemaIncluded = true }} }

// OnBadRecord sets what becomes of malformed events, which otherwise fail the job.
func OnBadRecord(policy connector.BadRecordPolicy) Option {
	return Option{func(s *settings) { s.json.BadRecords = policy }}
}

func init() { connector.RegisterFormat("debezium-json", sqlFormat) }

func sqlFormat(options *connector.Options) (connector.Format, error) {
	o := jsonio.Options{ISOTimestamps: options.Choice("debezium-json.timestamp-format.standard", "SQL", "ISO-8601") == "ISO-8601"}
	if options.Bool("debezium-json.ignore-parse-errors", false) {
		o.BadRecords.Action = connector.KeepWithNulls
	}
	options.Choice("debezium-json.encode.ignore-null-fields", "false")
	options.Choice("debezium-json.map-null-key.mode", "FAIL")
	options.Bool("debezium-json.encode.decimal-as-plain-number", false) // changes no value
	return jsonio.Debezium(o, options.Bool("debezium-json.schema-include", false)), nil
}
