package csv

import (
	"strconv"
	"unicode/utf8"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/csvio"
)

func init() { connector.RegisterFormat("csv", sqlFormat) }

func sqlFormat(options *connector.Options) (connector.Format, error) {
	o := csvio.Options{
		Plain:     true,
		Delimiter: character(options, "csv.field-delimiter"),
		Quote:     character(options, "csv.quote-character"),
		NoQuote:   options.Bool("csv.disable-quote-character", false),
	}
	if o.NoQuote {
		options.Refuse("csv.quote-character", "'csv.disable-quote-character' is true")
	}
	if options.Bool("csv.allow-comments", false) {
		o.Comment = '#'
	}
	if options.Bool("csv.ignore-parse-errors", false) {
		o.BadRecords.Action = connector.KeepWithNulls
	}
	if null, set := options.Lookup("csv.null-literal"); set {
		o.Nulls = []string{null}
	}
	o.ElementDelimiter, _ = options.Lookup("csv.array-element-delimiter")
	options.Bool("csv.write-bigdecimal-in-scientific-notation", true) // plain digits read back as the same number
	options.Refuse("csv.escape-character", "it is not supported; inside quotes, a quote is doubled")
	return csvio.Format(o), nil
}

// character returns an option that is one character or an escape such as \t or \u0001, or 0 if it is not set.
func character(options *connector.Options, key string) rune {
	text, _ := options.Lookup(key)
	if unescaped, err := strconv.Unquote(`"` + text + `"`); err == nil {
		text = unescaped
	}
	if len(text) != 1 || text[0] == 0 || text[0] >= utf8.RuneSelf {
		options.Refuse(key, "it must be one ASCII character")
		return 0
	}
	return rune(text[0])
}
