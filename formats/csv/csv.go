// Package csv is the format of comma-separated and tab-separated values.
//
// Reading needs no options for most files: the delimiter, the header, line
// ends, the encoding and the spelling of numbers and dates are detected, and
// what stays ambiguous is an error that names the option for it. Columns match
// a declared schema by name, or by position in a file with no header.
//
// Importing the package also registers the SQL formats 'csv' and 'tsv'.
package csv

import (
	"golang.org/x/text/encoding"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/csvio"
)

// Format returns the CSV format. It writes a header, commas and LF, with quotes only where needed.
func Format(options ...Option) connector.Format { return build(csvio.Options{}, options) }

// TSV is [Format] with tabs between fields. In a file that has none, it looks for another delimiter.
func TSV(options ...Option) connector.Format {
	return build(csvio.Options{Tabs: true}, options)
}

// Option is a choice of [Format] or [TSV]. An invalid one is reported when the format is first used.
type Option struct{ set func(*csvio.Options) }

func build(o csvio.Options, options []Option) connector.Format {
	for _, option := range options {
		if option.set != nil {
			option.set(&o)
		}
	}
	return csvio.Format(o)
}

// Delimiter sets the ASCII character between fields. Reading otherwise picks a comma, tab, semicolon or bar.
func Delimiter(delimiter rune) Option {
	return Option{func(o *csvio.Options) { o.Delimiter = delimiter }}
}

// Header says that files have a header, even if it looks like data.
func Header() Option { return Option{func(o *csvio.Options) { o.Header = true }} }

// NoHeader reads and writes files with no header. Inferred columns are named f0, f1 and so on.
func NoHeader() Option { return Option{func(o *csvio.Options) { o.NoHeader = true }} }

// Quote sets the ASCII character that encloses fields, in place of ".
func Quote(quote rune) Option { return Option{func(o *csvio.Options) { o.Quote = quote }} }

// NoQuote reads quotes as text. Writing a value that holds the delimiter or a line end then fails.
func NoQuote() Option { return Option{func(o *csvio.Options) { o.NoQuote = true }} }

// Null adds texts that stand for NULL when not in quotes. The first is written.
// With Null(""), an empty field is NULL in a declared STRING column too.
func Null(texts ...string) Option {
	return Option{func(o *csvio.Options) { o.Nulls = append(o.Nulls, texts...) }}
}

// ElementDelimiter sets the text between the elements of a list or struct, in place of ";".
func ElementDelimiter(delimiter string) Option {
	return Option{func(o *csvio.Options) { o.ElementDelimiter = delimiter }}
}

// DecimalMark says whether '.' or ',' marks decimals. In reading, the other may then separate thousands.
func DecimalMark(mark rune) Option { return Option{func(o *csvio.Options) { o.DecimalMark = mark }} }

// DayFirst reads 01/02/2024 as the first of February.
func DayFirst() Option { return Option{func(o *csvio.Options) { o.DayFirst = true }} }

// MonthFirst reads 01/02/2024 as the second of January.
func MonthFirst() Option { return Option{func(o *csvio.Options) { o.MonthFirst = true }} }

// Comment skips lines that start with this ASCII character.
func Comment(mark rune) Option { return Option{func(o *csvio.Options) { o.Comment = mark }} }

// SkipLines skips the first n lines of each file.
func SkipLines(n int) Option { return Option{func(o *csvio.Options) { o.SkipLines = n }} }

// Encoding reads files that have no byte-order mark in this encoding, such as
// charmap.Windows1251. Without it they are UTF-8 or Windows-1252. Output is always UTF-8.
func Encoding(e encoding.Encoding) Option { return Option{func(o *csvio.Options) { o.Encoding = e }} }

// SampleBytes sets how much of the input decides types and spellings: 1 MiB by
// default, shared among the files. math.MaxInt reads all of it first.
func SampleBytes(n int) Option { return Option{func(o *csvio.Options) { o.SampleBytes = n }} }

// MaxRecordBytes sets the length at which a record fails the job: 64 MiB by default.
func MaxRecordBytes(n int) Option { return Option{func(o *csvio.Options) { o.MaxRecordBytes = n }} }

// OnBadRecord sets what becomes of malformed records, which otherwise fail the job.
func OnBadRecord(policy connector.BadRecordPolicy) Option {
	return Option{func(o *csvio.Options) { o.BadRecords = policy }}
}

// GuardFormulas writes an apostrophe before text that a spreadsheet would run
// as a formula: text that starts with =, +, -, @, a tab or a carriage return.
func GuardFormulas() Option { return Option{func(o *csvio.Options) { o.GuardFormulas = true }} }

// CRLF ends written lines with a carriage return and a line feed.
func CRLF() Option { return Option{func(o *csvio.Options) { o.CRLF = true }} }
