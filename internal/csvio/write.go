package csvio

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/vector"
)

func (f *format) NewEncoder(w io.Writer, schema vector.Schema) (connector.Encoder, error) {
	if err := f.validate(); err != nil {
		return nil, err
	}
	var header []byte
	if !f.NoHeader && !f.Plain {
		e := newRowEncoder(&f.Options, schema)
		for i, field := range schema {
			if i > 0 {
				header = append(header, e.delimiter)
			}
			header = e.appendText(header, []byte(field.Name), f.GuardFormulas)
		}
		if header = append(header, e.lineEnd...); e.err != nil {
			return nil, e.err
		}
	}
	return textio.NewEncoder(w, textio.Framing{Header: string(header)}, func(*connector.Task) textio.AppendRows {
		return newRowEncoder(&f.Options, schema).appendRows
	}), nil
}

// rowEncoder belongs to one writer.
type rowEncoder struct {
	*Options
	delimiter byte
	lineEnd   string
	null      string
	special   [256]bool // bytes that need quotes
	cells     []convert.AppendFunc
	typed     int // the first column that is not text, or -1
	scratch   []byte
	err       error
}

func newRowEncoder(o *Options, schema vector.Schema) *rowEncoder {
	e := &rowEncoder{Options: o, delimiter: byte(o.usualDelimiter()), lineEnd: "\n"}
	if o.CRLF {
		e.lineEnd = "\r\n"
	}
	if len(o.Nulls) > 0 {
		e.null = o.Nulls[0]
	}
	e.special[e.delimiter], e.special['\n'], e.special['\r'], e.special[o.Quote] = true, true, true, !o.NoQuote
	for _, field := range schema {
		e.cells = append(e.cells, e.cell(field))
	}
	e.typed = slices.IndexFunc(schema, func(f vector.Field) bool { return !o.NoQuote && !f.Type.Kind.IsView() && !f.Type.Kind.IsNested() })
	return e
}

func (e *rowEncoder) appendRows(block []byte, batch *vector.Batch, rows []int32) ([]byte, error) {
	columns := batch.Columns
	cells := e.cells[:len(columns)]
	for _, row := range rows {
		start := len(block)
		for i, v := range columns {
			if v.IsNull(int(row)) {
				block = append(block, e.null...)
			} else {
				block = cells[i](block, v, int(row))
			}
			block = append(block, e.delimiter)
		}
		if len(block)-start == len(columns) && e.typed >= 0 {
			// Readers skip lines that look empty. Outside text columns, "" is NULL too.
			block = slices.Insert(block, start+e.typed, byte(e.Quote), byte(e.Quote))
		}
		if block = block[:len(block)-min(len(columns), 1)]; e.CRLF {
			block = append(block, '\r')
		}
		block = append(block, '\n')
	}
	return block, e.err
}

// cell returns the function that writes a field's values.
func (e *rowEncoder) cell(field vector.Field) convert.AppendFunc {
	kind := field.Type.Kind
	text := e.plain(field.Type)
	// Numbers and dates need no quotes unless the dialect uses their characters.
	unquoted := len(e.Nulls) == 0 && e.DecimalMark != ',' && e.Comment == 0 &&
		strings.IndexByte(",;\t|", e.delimiter) >= 0 && e.Quote == '"'
	switch {
	case kind.IsView():
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return e.appendText(dst, v.Bytes(row), e.GuardFormulas)
		}
	case hasElements(field.Type):
		text = e.elements(field)
	case kind == vector.Int64 && unquoted:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			v, row = v.Resolve(row)
			return strconv.AppendInt(dst, vector.Values[int64](v)[row], 10)
		}
	case !kind.IsNested() && unquoted:
		return text
	}
	return func(dst []byte, v *vector.Vector, row int) []byte {
		e.scratch = text(e.scratch[:0], v, row)
		return e.appendText(dst, e.scratch, e.GuardFormulas && kind.IsNested())
	}
}

// plain returns the function that writes the text of values, with no quotes.
func (e *rowEncoder) plain(t vector.Type) convert.AppendFunc {
	text := convert.Appender(t)
	switch {
	case t.Kind == vector.Instant:
		return func(dst []byte, v *vector.Vector, row int) []byte { return append(text(dst, v, row), 'Z') }
	case e.DecimalMark == ',' && (t.Kind.IsFloat() || t.Kind == vector.Decimal):
		return func(dst []byte, v *vector.Vector, row int) []byte {
			start := len(dst)
			dst = text(dst, v, row)
			if i := bytes.IndexByte(dst[start:], '.'); i >= 0 {
				dst[start+i] = ','
			}
			return dst
		}
	}
	return text
}

// hasElements reports a list or struct of values that are not nested, which a field holds parted by ElementDelimiter.
func hasElements(t vector.Type) bool {
	return (t.Kind == vector.List || t.Kind == vector.Struct) &&
		!slices.ContainsFunc(t.Fields, func(f vector.Field) bool { return f.Type.Kind.IsNested() })
}

func (e *rowEncoder) elements(field vector.Field) convert.AppendFunc {
	var texts []convert.AppendFunc
	for _, f := range field.Type.Fields {
		texts = append(texts, e.plain(f.Type))
	}
	return func(dst []byte, v *vector.Vector, row int) []byte {
		v, row = v.Resolve(row)
		count := len(texts)
		if v.Type.Kind == vector.List {
			offsets := vector.Values[int32](v)
			row, count = int(offsets[row]), int(offsets[row+1]-offsets[row])
		}
		for i := range count {
			if i > 0 {
				dst = append(dst, e.ElementDelimiter...)
			}
			child, at, start := i, row, len(dst)
			if v.Type.Kind == vector.List {
				child, at = 0, row+i
			}
			if v.Children[child].IsNull(at) {
				dst = append(dst, e.null...)
			} else if dst = texts[child](dst, v.Children[child], at); bytes.Contains(dst[start:], []byte(e.ElementDelimiter)) {
				e.err = fmt.Errorf("%s: an element of column %s holds %q, which parts elements; choose another ElementDelimiter",
					e.name(), field.Name, e.ElementDelimiter)
			}
		}
		return dst
	}
}

// appendText writes a value that is not NULL, in quotes if it would otherwise read as something else.
func (e *rowEncoder) appendText(dst, text []byte, guard bool) []byte {
	quoted := len(text) == 0 && !e.NoQuote || e.Comment != 0 && len(text) > 0 && rune(text[0]) == e.Comment
	for _, c := range text {
		if e.special[c] {
			quoted = true
			break
		}
	}
	for _, null := range e.Nulls {
		quoted = quoted || len(text) > 0 && string(text) == null
	}
	guard = guard && looksLikeFormula(text)
	if !quoted && !guard {
		return append(dst, text...)
	}
	quote := byte(e.Quote)
	if quoted && e.NoQuote {
		e.err = fmt.Errorf("%s: the value %.80q needs quotes, which the option NoQuote forbids", e.name(), text)
	}
	if quoted {
		dst = append(dst, quote)
	}
	if guard {
		if dst = append(dst, '\''); quoted && quote == '\'' {
			dst = append(dst, quote)
		}
	}
	if !quoted {
		return append(dst, text...)
	}
	for i := bytes.IndexByte(text, quote); i >= 0; i = bytes.IndexByte(text, quote) {
		dst, text = append(append(dst, text[:i+1]...), quote), text[i+1:]
	}
	return append(append(dst, text...), quote)
}

func looksLikeFormula(text []byte) bool {
	text = bytes.TrimLeft(text, " ")
	return len(text) > 0 && strings.IndexByte("=+-@\t\r", text[0]) >= 0
}
