// Package csvio is the CSV format, and TSV: dialect detection, schema
// inference, a vectorized reader and a writer.
package csvio

import (
	"cmp"
	"errors"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"github.com/millrace/millrace/connector"
)

// Options are the format's choices. Reading detects what is left at zero.
type Options struct {
	// Tabs makes the format TSV, whose delimiter is a tab unless a file has none.
	Tabs      bool
	Delimiter rune
	// Header insists that files have a header, and NoHeader that they have none.
	Header, NoHeader bool
	// Quote is '"' by default. NoQuote makes every character but the delimiter and line ends text.
	Quote   rune
	NoQuote bool
	// Nulls are the unquoted texts that stand for NULL. The first is written.
	Nulls []string
	// ElementDelimiter parts the elements of lists and structs: ";" by default.
	ElementDelimiter string
	// DecimalMark is '.' or ','.
	DecimalMark rune

	// Plain writes no header and, given a schema, reads by position and detects nothing, as Flink does.
	Plain bool

	// For reading.
	Comment              rune
	SkipLines            int
	DayFirst, MonthFirst bool
	Encoding             encoding.Encoding
	SampleBytes          int
	MaxRecordBytes       int
	BadRecords           connector.BadRecordPolicy

	// For writing.
	GuardFormulas bool
	CRLF          bool

	chunkBytes int // for tests
}

const (
	defaultSampleBytes    = 1 << 20
	defaultMaxRecordBytes = 64 << 20
)

// Format returns the format with these options. Its methods report those that are invalid.
func Format(options Options) connector.Format {
	options.Quote = cmp.Or(options.Quote, '"')
	options.ElementDelimiter = cmp.Or(options.ElementDelimiter, ";")
	options.SampleBytes = cmp.Or(options.SampleBytes, defaultSampleBytes)
	options.MaxRecordBytes = cmp.Or(options.MaxRecordBytes, defaultMaxRecordBytes)
	return &format{Options: options}
}

type format struct {
	Options
	learned *learned // nil when the schema is declared
}

func (f *format) String() string { return f.name() }

func (o *Options) name() string {
	if o.Tabs {
		return "tsv"
	}
	return "csv"
}

// usualDelimiter is the one that is written, and tried first in reading.
func (o *Options) usualDelimiter() rune {
	if o.Tabs {
		return cmp.Or(o.Delimiter, '\t')
	}
	return cmp.Or(o.Delimiter, ',')
}

func (o *Options) validate() error {
	var err error
	switch {
	case !isSeparator(o.Delimiter):
		err = fmt.Errorf("the delimiter %q is not an ASCII character other than a line end", o.Delimiter)
	case !isSeparator(o.Quote) || o.Quote == o.usualDelimiter():
		err = fmt.Errorf("the quote %q is not an ASCII character other than a line end and the delimiter", o.Quote)
	case !isSeparator(o.Comment) || o.Comment == o.Quote || o.Comment == o.usualDelimiter():
		err = fmt.Errorf("the comment mark %q is not an ASCII character other than a line end, the quote and the delimiter", o.Comment)
	case o.DecimalMark != 0 && o.DecimalMark != '.' && o.DecimalMark != ',':
		err = fmt.Errorf("the decimal mark %q is neither a point nor a comma", o.DecimalMark)
	case o.Header && o.NoHeader:
		err = errors.New("the options Header and NoHeader contradict each other")
	case o.DayFirst && o.MonthFirst:
		err = errors.New("the options DayFirst and MonthFirst contradict each other")
	case o.SkipLines < 0 || o.SampleBytes < 0 || o.MaxRecordBytes < 0:
		err = errors.New("the options SkipLines, SampleBytes and MaxRecordBytes cannot be negative")
	default:
		return nil
	}
	return fmt.Errorf("%s: %w", o.name(), err)
}

func isSeparator(r rune) bool { return 0 <= r && r < utf8.RuneSelf && r != '\n' && r != '\r' }
