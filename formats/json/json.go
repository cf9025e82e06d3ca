// Package json is the format of JSON Lines, and of JSON files that hold an
// array of objects or a sequence of them, however they are laid out.
//
// Each object is a row. Reading detects the layout, the encoding and the
// spelling of dates, matches keys to columns by name, and skips the fields that
// a job does not use. Integers and decimals keep every digit.
//
// Importing the package also registers the SQL format 'json'.
package json

import (
	"golang.org/x/text/encoding"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/jsonio"
)

// Format returns the JSON format. It writes JSON Lines: one object on each line.
func Format(options ...Option) connector.Format {
	var o jsonio.Options
	for _, option := range options {
		if option.set != nil {
			option.set(&o)
		}
	}
	return jsonio.Format(o)
}

// Option is a choice of [Format]. An invalid one is reported when the format is first used.
type Option struct{ set func(*jsonio.Options) }

// DayFirst reads "01/02/2024" as the first of February.
func DayFirst() Option { return Option{func(o *jsonio.Options) { o.DayFirst = true }} }

// MonthFirst reads "01/02/2024" as the second of January.
func MonthFirst() Option { return Option{func(o *jsonio.Options) { o.MonthFirst = true }} }

// Encoding reads files that have no byte-order mark in this encoding, such as
// charmap.Windows1251. Without it they are UTF-8 or Windows-1252. Output is always UTF-8.
func Encoding(e encoding.Encoding) Option { return Option{func(o *jsonio.Options) { o.Encoding = e }} }

// SampleBytes sets how much of the input decides the fields and their types: 1 MiB
// by default, shared among the files. math.MaxInt reads all of it first.
func SampleBytes(n int) Option { return Option{func(o *jsonio.Options) { o.SampleBytes = n }} }

// MaxRecordBytes sets the length at which a record fails the job: 64 MiB by default.
func MaxRecordBytes(n int) Option { return Option{func(o *jsonio.Options) { o.MaxRecordBytes = n }} }

// OnBadRecord sets what becomes of malformed records, which otherwise fail the
// job. Bad syntax in a file that is not JSON Lines fails it whatever the policy.
func OnBadRecord(policy connector.BadRecordPolicy) Option {
	return Option{func(o *jsonio.Options) { o.BadRecords = policy }}
}

// Array writes each file as one array of objects.
func Array() Option { return Option{func(o *jsonio.Options) { o.Array = true }} }

// ISOTimestamps writes timestamps as 2024-03-10T02:00:00, and so instants as Go's encoding/json reads them. Reading takes either form.
func ISOTimestamps() Option { return Option{func(o *jsonio.Options) { o.ISOTimestamps = true }} }
