package json

import (
	"math"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/jsonio"
)

func init() { connector.RegisterFormat("json", sqlFormat) }

func sqlFormat(options *connector.Options) (connector.Format, error) {
	o := jsonio.Options{ISOTimestamps: options.Choice("json.timestamp-format.standard", "SQL", "ISO-8601") == "ISO-8601"}
	o.DayFirst, o.MonthFirst = options.Bool("json.day-first", false), options.Bool("json.month-first", false)
	o.SampleBytes = int(options.Int("json.sample-bytes", 0, 1, math.MaxInt))
	if options.Bool("json.ignore-parse-errors", false) {
		o.BadRecords.Action = connector.KeepWithNulls
	}
	options.Choice("json.fail-on-missing-field", "false")
	options.Choice("json.encode.ignore-null-fields", "false")
	options.Choice("json.map-null-key.mode", "FAIL")
	// Neither changes a value.
	options.Bool("json.encode.decimal-as-plain-number", false)
	options.Bool("json.decode.json-parser.enabled", true)
	return jsonio.Format(o), nil
}
