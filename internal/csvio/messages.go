package csvio

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/vector"
)

// forMessages returns the format that matches fields by position and detects nothing.
func (f *format) forMessages() (*format, error) {
	if f.Header || f.SkipLines > 0 || f.Encoding != nil || f.DayFirst || f.MonthFirst || f.DecimalMark == ',' {
		return nil, fmt.Errorf("%s: the options Header, SkipLines, Encoding, DayFirst, MonthFirst and DecimalMark are for files, not messages", f)
	}
	plain := &format{Options: f.Options}
	plain.Plain = true
	return plain, f.validate()
}

func (f *format) NewMessageDecoder(task *connector.Task, schema vector.Schema, columns []int) (connector.MessageDecoder, error) {
	plain, err := f.forMessages()
	if err == nil {
		err = f.checkTypes(schema)
	}
	if err != nil {
		return nil, err
	}
	p := plain.plainPlan(schema, columns)
	var bitmaps []uint64
	closesQuotes := func(message []byte) error {
		if p.quote == 0 || bytes.IndexByte(message, p.quote) < 0 {
			return nil
		}
		n, s := bitmapWords(message), newScanner(p.dialect)
		bitmaps = slices.Grow(bitmaps, 3*n)
		if s.scan(bitmaps[:n], bitmaps[n:2*n], bitmaps[2*n:3*n], message); s.inside != 0 {
			return errUnclosedQuote
		}
		return nil
	}
	return textio.Messages{Policy: f.BadRecords, RowsEach: 1, Confine: closesQuotes, NewReader: p.newReader}.NewDecoder(task), nil
}

func (f *format) NewMessageEncoder(task *connector.Task, schema vector.Schema) (connector.MessageEncoder, error) {
	plain, err := f.forMessages()
	if err != nil {
		return nil, err
	}
	e := newRowEncoder(&plain.Options, schema)
	return textio.NewMessageEncoder(task, e.appendRows, e.lineEnd), nil
}
