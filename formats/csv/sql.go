package csv

import (
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/csvio"
)

func init() {
	for _, name := range []string{"csv", "tsv"} {
		connector.RegisterFormat(name, func(options *connector.Options) (connector.Format, error) {
			o := csvio.Options{Tabs: name == "tsv"}
			readFlinkOptions(&o, options, name+".")
			readDetectionOptions(&o, options, name+".")
			return csvio.Format(o), nil
		})
	}
}

func readFlinkOptions(o *csvio.Options, options *connector.Options, prefix string) {
	o.Delimiter, o.Quote = character(options, prefix+"field-delimiter"), character(options, prefix+"quote-character")
	if o.NoQuote = options.Bool(prefix+"disable-quote-character", false); o.NoQuote {
		options.Refuse(prefix+"quote-character", "'"+prefix+"disable-quote-character' is true")
	}
	if options.Bool(prefix+"allow-comments", false) {
		o.Comment = '#'
	}
	if options.Bool(prefix+"ignore-parse-errors", false) {
		o.BadRecords.Action = connector.KeepWithNulls
	}
	if null, set := options.Lookup(prefix + "null-literal"); set {
		o.Nulls = []string{null}
	}
	o.ElementDelimiter, _ = options.Lookup(prefix + "array-element-delimiter")
	options.Bool(prefix+"write-bigdecimal-in-scientific-notation", true) // plain digits read back as the same number
	options.Refuse(prefix+"escape-character", "it is not supported; inside quotes, a quote is doubled")
}

// readDetectionOptions reads the options that Flink lacks. Any of them turns detection on for declared columns too.
func readDetectionOptions(o *csvio.Options, options *connector.Options, prefix string) {
	o.Header, o.NoHeader = options.Bool(prefix+"header", false), !options.Bool(prefix+"header", true)
	o.DayFirst, o.MonthFirst = options.Bool(prefix+"day-first", false), options.Bool(prefix+"month-first", false)
	o.DecimalMark = character(options, prefix+"decimal-mark")
	o.SkipLines = int(options.Int(prefix+"skip-lines", 0, 0, math.MaxInt))
	o.SampleBytes = int(options.Int(prefix+"sample-bytes", 0, 1, math.MaxInt))
	o.Plain = !o.Header && !o.NoHeader && !o.DayFirst && !o.MonthFirst && o.DecimalMark == 0 && o.SkipLines == 0 && o.SampleBytes == 0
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
