package csvio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/infer"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/vector"
)

// learned is what inference settled, by column.
type learned struct {
	schema    vector.Schema
	spellings []infer.Spelling
	headed    bool
}

func (f *format) Infer(ctx context.Context, files []connector.File) (vector.Schema, error) {
	schema, _, err := f.Learn(ctx, files)
	return schema, err
}

// Learn implements files.Learner. The first file names the columns, and all share the sample.
func (f *format) Learn(ctx context.Context, files []connector.File) (vector.Schema, connector.Format, error) {
	if err := f.validate(); err != nil {
		return nil, nil, err
	}
	settled := &format{Options: f.Options}
	var columns []infer.Column
	var delimiter byte
	for _, file := range files {
		t, err := settled.surveyAgain(ctx, file)
		if err != nil {
			return nil, nil, err
		}
		if t.width == 0 {
			continue
		}
		if settled.learned == nil {
			settled.learned = &learned{schema: t.unknownSchema(), headed: t.names != nil}
			columns, delimiter = make([]infer.Column, t.columns()), t.delimiter
		}
		fields, err := t.place(settled.learned.schema, true)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", file.Name(), err)
		}
		if err := f.sample(ctx, file, t, f.SampleBytes/len(files), func(r record) { f.observe(columns, fields, t, r) }); err != nil {
			return nil, nil, err
		}
	}
	if settled.learned == nil {
		return nil, nil, fmt.Errorf("%s is empty, so its columns are unknown; declare them to read it as no rows", files[0].Name())
	}
	l := settled.learned
	l.spellings = f.spell(columns, nil, nil, delimiter)
	for i := range columns {
		field := &l.schema[i]
		field.Type, field.Nullable = columns[i].Type(l.spellings[i]), true
		if text, err := columns[i].Unclear(field.Type.Kind, l.spellings[i]); err != nil {
			return nil, nil, &connector.BadRecord{File: files[0].Name(), Column: field.Name, Text: text, Err: withOption(err)}
		}
	}
	return l.schema, settled, nil
}

// surveyAgain is survey with what is known of an inferred schema.
func (f *format) surveyAgain(ctx context.Context, file connector.File) (*table, error) {
	switch {
	case f.learned == nil:
		return f.survey(ctx, file, nil)
	case f.learned.headed:
		// The same search as in the first file, unless this one needs the names to tell.
		t, err := f.survey(ctx, file, nil)
		if err != nil {
			return nil, err
		}
		if _, err := t.place(f.learned.schema, true); err == nil && t.names != nil {
			return t, nil
		}
		if named, err := f.survey(ctx, file, f.learned.schema); err != nil || named.names != nil || t.names == nil {
			return named, err
		}
		return t, nil
	}
	headless := *f
	headless.NoHeader = true
	return headless.survey(ctx, file, nil)
}

func (t *table) unknownSchema() vector.Schema {
	names := t.names
	for i := len(names); i < t.columns(); i++ {
		names = append(names, positionalName(i))
	}
	return schemaOf(names)
}

// sample visits the rows in about the first limit bytes of a file, or the surveyed ones if they are more.
func (f *format) sample(ctx context.Context, file connector.File, t *table, limit int, visit func(record)) (err error) {
	if len(t.rows) == 0 || limit <= t.rows[len(t.rows)-1].end {
		for _, r := range t.rows {
			visit(r)
		}
		return nil
	}
	chunks := textio.Sequential(ctx, file, f.cutting(t))
	defer func() { err = cmp.Or(err, chunks.Close()) }()
	for limit > 0 {
		chunk, err := chunks.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for r := range t.records(chunk) {
			if r.start < limit {
				visit(r)
			}
		}
		limit -= len(chunk)
	}
	return nil
}

// observe adds a record's values to the columns whose field is not -1.
func (f *format) observe(columns []infer.Column, fields []int, t *table, r record) {
	// A record of the wrong width is read too if the policy keeps it.
	if r.malformed || len(r.cells) != t.width && f.BadRecords.Action != connector.KeepWithNulls {
		return
	}
	if i := slices.Index(fields, 0); i >= 0 && isTotals(r.cells[0].text) && isTyped(&columns[i]) {
		return
	}
	for i, field := range fields {
		if 0 <= field && field < len(r.cells) && (r.cells[field].quoted || !f.isNull(r.cells[field].text)) {
			columns[i].Add(r.cells[field].text)
		}
	}
}

func (o *Options) isNull(text []byte) bool {
	return slices.ContainsFunc(o.Nulls, func(null string) bool { return string(text) == null })
}

// spell settles each column's spelling: by the options, else its own values,
// the other columns' if they agree, what inference found in other files, and
// the custom that goes with the delimiter. The schema is nil while it is being inferred.
func (f *format) spell(columns []infer.Column, schema vector.Schema, known []infer.Spelling, delimiter byte) []infer.Spelling {
	given := infer.Spelling{Mark: byte(f.DecimalMark), Grouped: f.DecimalMark != 0}
	if f.DayFirst {
		given.Order = infer.DayFirst
	} else if f.MonthFirst {
		given.Order = infer.MonthFirst
	}
	spellings := make([]infer.Spelling, len(columns))
	marks, orders := map[byte]bool{}, map[infer.Order]bool{}
	for i := range columns {
		spellings[i] = columns[i].Evidence(schema != nil)
		marks[spellings[i].Mark], orders[spellings[i].Order] = true, true
	}
	agreed := infer.Spelling{Mark: onlyKey(marks), Order: onlyKey(orders)}
	for i, own := range spellings {
		s := own.Or(agreed)
		if known != nil {
			s = s.Or(known[i])
		}
		unclear, _ := columns[i].Unclear(vector.Float64, s)
		switch {
		case s.Mark == 0 && delimiter != ';' && (delimiter == ',' || !slices.Contains([]byte(unclear), ',')):
			s.Mark = '.'
		case s.Mark == ',' && delimiter == ',' && schema == nil:
			s.Mark = '.' // "1,2" is as likely a list, and stays text
			if own.Mark == 0 && columns[i].Grouped('.') {
				s.Mark = 0
			}
		}
		s = given.Or(s)
		s.Grouped = s.Grouped || columns[i].Grouped(s.Mark)
		spellings[i] = s
	}
	return spellings
}

// onlyKey returns the one key that is not zero, or zero.
func onlyKey[K comparable](set map[K]bool) (only K) {
	if delete(set, only); len(set) == 1 {
		for only = range set {
			break
		}
	}
	return only
}

// withOption adds the option that settles an error of spelling.
func withOption(err error) error {
	switch {
	case errors.Is(err, infer.ErrAmbiguousDate):
		return fmt.Errorf("%w; say which with the option DayFirst or MonthFirst", err)
	case errors.Is(err, infer.ErrAmbiguousNumber), errors.Is(err, infer.ErrGrouped):
		return fmt.Errorf("%w; name the decimal mark with the option DecimalMark", err)
	}
	return nil
}
