package csvio

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

const surveyedRecords = 64

// table is what the start of a file shows of its layout.
type table struct {
	dialect
	skip    int      // bytes before the first row
	names   []string // nil if there is no header
	width   int      // fields in a record; 0 in an empty file
	padded  bool     // the last field is only a delimiter at the end of each line
	rows    []record // the first few
	matched int      // declared columns that the header names
	isUTF8  bool     // the start proves it
}

// columns returns the number of fields that hold values.
func (t *table) columns() int {
	if t.padded {
		return t.width - 1
	}
	return t.width
}

// survey finds a file's dialect and header. The schema is nil while it is being inferred.
func (f *format) survey(ctx context.Context, file connector.File, schema vector.Schema) (*table, error) {
	const firstBytes, growth, mostBytes = 32 << 10, 8, 16 << 20
	for size := firstBytes; ; size *= growth {
		head, whole, err := textio.Head(ctx, file, f.Encoding, size)
		if err != nil {
			return nil, err
		}
		if kind := foreignKind(head); kind != "" {
			return nil, fmt.Errorf("%s is not %s text: it looks like %s", file.Name(), f, kind)
		}
		t := f.chooseDialect(head, whole, schema)
		t.isUTF8 = provesUTF8(head)
		exhausted := size >= min(f.MaxRecordBytes, mostBytes)
		switch {
		case whole, len(t.rows) > 2, exhausted && t.width > 0:
			return t, nil
		case exhausted:
			return nil, &connector.BadRecord{File: file.Name(), Line: 1, Text: string(head[:firstBytes]), Err: fmt.Errorf(
				"no record ends in the first %s; look for a quote that never closes", memory.FormatSize(int64(size)))}
		}
	}
}

func foreignKind(head []byte) string {
	switch {
	case bytes.HasPrefix(head, []byte("PK\x03\x04")), bytes.HasPrefix(head, []byte("\xD0\xCF\x11\xE0")):
		return "a workbook or a ZIP archive; save or unpack it as CSV"
	case bytes.HasPrefix(head, []byte("PAR1\x15")):
		return "Parquet"
	case len(head) >= 4 && (head[0] == 0 && head[2] == 0 || head[1] == 0 && head[3] == 0):
		return "binary data, or UTF-16 with no byte-order mark, which needs the option Encoding"
	}
	return ""
}

func provesUTF8(head []byte) bool {
	head = head[:bytes.LastIndexAny(head, "\r\n")+1]
	return !simd.IsASCII(head) && utf8.Valid(head)
}

// findNewline goes by the first line end outside quotes.
func findNewline(head []byte, quote byte) byte {
	inside := false
	for i, c := range head {
		switch {
		case c == quote && quote != 0:
			inside = !inside
		case inside:
		case c == '\n', c == '\r' && bytes.HasPrefix(bytes.TrimLeft(head[i:], "\r"), []byte{'\n'}):
			return '\n'
		case c == '\r':
			return '\r'
		}
	}
	if bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head, '\r') >= 0 {
		return '\r'
	}
	return '\n'
}

// chooseDialect tries each delimiter, and keeps the one that makes the best table.
func (f *format) chooseDialect(head []byte, whole bool, schema vector.Schema) *table {
	d := dialect{quote: byte(f.Quote), comment: byte(f.Comment)}
	if f.NoQuote {
		d.quote = 0
	}
	d.newline = findNewline(head, d.quote)
	skip := 0
	for i := 0; i < f.SkipLines && skip < len(head); i++ {
		_, rest, _ := bytes.Cut(head[skip:], []byte{d.newline})
		skip = len(head) - len(rest)
	}
	delimiters := []byte(",\t;|")
	if f.Tabs {
		if delimiters = []byte("\t,;|"); bytes.IndexByte(head, '\t') >= 0 {
			delimiters = delimiters[:1]
		}
	}
	line, rest, _ := bytes.Cut(head[skip:], []byte{d.newline})
	if line = bytes.Trim(line, "\"\r"); len(line) == len("sep=;") && bytes.EqualFold(line[:4], []byte("sep=")) {
		delimiters, skip = line[4:], len(head)-len(rest)
	}
	if f.Delimiter != 0 {
		delimiters = []byte{byte(f.Delimiter)}
	}
	text := head[skip:]
	if whole && len(text) > 0 && text[len(text)-1] != d.newline {
		text = append(slices.Clip(text), d.newline)
	}
	var best *table
	var bestScore []int
	for _, d.delimiter = range delimiters {
		if best != nil && (d.delimiter == d.quote || bytes.IndexByte(text, d.delimiter) < 0) {
			continue
		}
		t, score := f.readTable(d, text, schema)
		if best == nil || slices.Compare(score, bestScore) > 0 {
			best, bestScore = t, score
		}
	}
	if best.width == 0 && whole && len(best.withoutEmptyEnd(text)) > 0 && d.quote != 0 && bytes.IndexByte(text, d.quote) >= 0 {
		best.width = max(len(schema), 1) // the reader reports the quote that never closes
	}
	best.skip = min(skip+best.skip, len(head))
	return best
}

func (d dialect) firstRecords(text []byte) (records []record) {
	for r := range d.records(text) {
		if r.filled() == 0 && !r.cells[0].quoted && len(records) == 0 && len(r.cells) == 1 {
			continue
		}
		r.cells = slices.Clone(r.cells)
		if records = append(records, r); len(records) == surveyedRecords {
			break
		}
	}
	return records
}

// readTable reads text in one dialect. Better tables have greater scores.
func (f *format) readTable(d dialect, text []byte, schema vector.Schema) (t *table, score []int) {
	rows := d.firstRecords(text)
	if len(rows) == 0 {
		return &table{dialect: d}, nil
	}
	t = &table{dialect: d, rows: rows}
	header := f.findHeader(t, schema)
	if header >= 0 && isSpaced(rows[header]) || header < 0 && schema == nil && len(rows) > 1 && !slices.ContainsFunc(rows, isNotSpaced) {
		t.spaced = true
		t.rows = t.firstRecords(text)
		if len(t.rows) == 0 {
			return &table{dialect: d}, nil
		}
		header = f.findHeader(t, schema)
	}
	t.start(header, schema)
	regular := 0
	for _, r := range t.rows {
		if len(r.cells) == t.width && !r.malformed {
			regular++
		}
	}
	if header >= 0 {
		regular++
	}
	fits := schema != nil && header < 0 && t.columns() == len(schema)
	// 1,5;2,5 has commas in every record too.
	plausible := d.delimiter != ',' || !onlyBetweenDigits(text, ',')
	return t, []int{t.matched, count(fits), count(t.width > 1) * regular, count(plausible && t.width > 1), t.width}
}

// start sets the table's columns and first row from the index of its header, or -1.
func (t *table) start(header int, schema vector.Schema) {
	if header >= 0 {
		t.names, t.width, t.skip = t.rows[header].names(), len(t.rows[header].cells), t.rows[header].end
	} else if t.width = usualWidth(t.rows); slices.ContainsFunc(t.rows, func(r record) bool { return len(r.cells) == len(schema) }) {
		t.width = len(schema)
	}
	t.padded = t.width > 1 && (header >= 0 || t.width == len(schema)+1) && !slices.ContainsFunc(t.rows[max(header, 0):], func(r record) bool {
		return len(r.cells) == t.width && len(bytes.TrimSpace(r.cells[t.width-1].text)) > 0
	})
	if t.rows = t.rows[header+1:]; t.padded && header >= 0 {
		t.names = t.names[:t.columns()]
	}
}

func isSpaced(r record) bool {
	return len(r.cells) > 1 && r.cells[1].spaced && !slices.ContainsFunc(r.cells[1:], func(c cell) bool { return !c.spaced && !c.quoted && len(c.text) > 0 })
}

func isNotSpaced(r record) bool { return r.filled() > 0 && !isSpaced(r) }

// usualWidth returns the commonest number of fields in records that are not empty.
func usualWidth(rows []record) int {
	counts, usual := map[int]int{}, 0
	for _, r := range rows {
		if n := len(r.cells); r.filled() > 0 {
			if counts[n]++; counts[n] > counts[usual] || counts[n] == counts[usual] && n > usual {
				usual = n
			}
		}
	}
	return cmp.Or(usual, len(rows[0].cells))
}

func onlyBetweenDigits(text []byte, c byte) bool {
	for i := 1; i+1 < len(text); i++ {
		if text[i] == c && (text[i-1]-'0' > 9 || text[i+1]-'0' > 9) {
			return false
		}
	}
	return true
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}
