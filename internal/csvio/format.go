package csvio

import (
	"context"
	"fmt"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/infer"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/vector"
)

// plan is how one file is read. Its splits share it.
type plan struct {
	*format
	*table
	columns   []columnPlan // those in use
	noTotals  bool         // a record that starts with "Total" cannot be a row
	skipEmpty bool         // a record of empty fields cannot be a row
	doubtful  []byte       // the first record, unquoted, if it is taken for data but may be a header
}

type columnPlan struct {
	vector.Field
	field    int // in the record
	spelling infer.Spelling
}

func (f *format) Splits(ctx context.Context, file connector.File, schema vector.Schema, scan connector.Scan) ([]connector.Split, error) {
	if err := f.validate(); err != nil {
		return nil, err
	}
	if err := f.checkTypes(schema); err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	p := f.plainPlan(schema, scan.Columns)
	for seen := 0; p == nil; {
		start, length, all, err := textio.Glance(ctx, file, f.Encoding, seen)
		if err == nil {
			p, err = f.plan(ctx, start, schema, scan.Columns)
		}
		if seen = length; err != nil || p == nil && all {
			return nil, err
		}
	}
	return textio.Splits(ctx, file, scan, f.cutting(p.table), func(task *connector.Task, chunks *textio.Chunks) connector.Reader {
		return p.newReader(task, chunks)
	})
}

func (f *format) checkTypes(schema vector.Schema) error {
	for _, field := range schema {
		if field.Type.Kind.IsNested() && !hasElements(field.Type) {
			return fmt.Errorf("column %s has the type %s, which %s cannot hold; read it as STRING", field.Name, field.Type, f)
		}
	}
	return nil
}

// plainPlan returns nil if the file has a say in how it is read.
func (f *format) plainPlan(schema vector.Schema, used []int) *plan {
	if !f.Plain || f.learned != nil {
		return nil
	}
	d := dialect{delimiter: byte(f.usualDelimiter()), newline: '\n', quote: byte(f.Quote), comment: byte(f.Comment)}
	if f.NoQuote {
		d.quote = 0
	}
	p := &plan{format: f, table: &table{dialect: d, width: max(len(schema), 1)}}
	for _, column := range used {
		p.columns = append(p.columns, columnPlan{schema[column], column, infer.Spelling{Mark: '.'}})
	}
	return p
}

// plan returns nil for an empty file.
func (f *format) plan(ctx context.Context, file connector.File, schema vector.Schema, used []int) (p *plan, err error) {
	p = &plan{format: f, skipEmpty: slices.ContainsFunc(schema, func(f vector.Field) bool { return !f.Nullable })}
	// An inferred schema comes back without the columns that partition folders supply.
	all, known := schema, []infer.Spelling(nil)
	if f.learned != nil {
		all, known = f.learned.schema, f.learned.spellings
		p.table, err = f.surveyAgain(ctx, file)
	} else {
		p.table, err = f.survey(ctx, file, schema)
	}
	if err != nil || p.width == 0 {
		return nil, err
	}
	fields, err := p.place(all, f.learned != nil)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	spellings, err := p.spellings(ctx, file, all, fields, known)
	if err != nil {
		return nil, err
	}
	if i := slices.Index(fields, 0); i >= 0 {
		p.noTotals = !all[i].Type.Kind.IsView() && !all[i].Type.Kind.IsNested()
	}
	for _, column := range used {
		i := column
		if f.learned != nil {
			if i, err = all.Find(schema[column].Name); err != nil {
				return nil, err
			}
		}
		p.columns = append(p.columns, columnPlan{schema[column], fields[i], spellings[i]})
	}
	if p.names == nil && !f.NoHeader && len(p.rows) > 0 && p.rows[0].isWords() {
		p.doubtful = p.firstText()
	}
	p.rows = nil
	return p, nil
}

// spellings goes by the file's first records or, if they leave a doubt, by a whole sample.
func (p *plan) spellings(ctx context.Context, file connector.File, schema vector.Schema, fields []int, known []infer.Spelling) (spellings []infer.Spelling, err error) {
	fields = slices.Clone(fields)
	for i, field := range schema {
		if field.Type.Kind.IsView() || field.Type.Kind.IsNested() {
			fields[i] = -1
		}
	}
	for _, limit := range []int{0, p.SampleBytes} {
		columns := make([]infer.Column, len(schema))
		if err := p.sample(ctx, file, p.table, limit, func(r record) { p.observe(columns, fields, p.table, r) }); err != nil {
			return nil, err
		}
		// What other files show is used only when this one has no say.
		spellings = p.spell(columns, schema, nil, p.delimiter)
		settled := true
		for i, s := range spellings {
			_, doubt := columns[i].Unclear(schema[i].Type.Kind, s)
			settled = settled && doubt == nil
		}
		if spellings = p.spell(columns, schema, known, p.delimiter); settled {
			break
		}
	}
	return spellings, nil
}

// dropsEmptyEnd reports that a file's last records are no rows if they hold only delimiters and spaces.
func (f *format) dropsEmptyEnd(t *table) bool {
	return !f.isNull(nil) && (!f.Plain || f.learned != nil || t.width == 1)
}

func (f *format) cutting(t *table) textio.Options {
	c := &cutter{scanner: newScanner(t.dialect), holdEmpty: f.dropsEmptyEnd(t)}
	return textio.Options{
		Skip: int64(t.skip), Encoding: f.Encoding, Newline: t.newline, Cut: c.cut, ChunkBytes: f.chunkBytes,
		MaxRecordBytes: f.MaxRecordBytes, Remedy: "look for a quote that never closes, or raise the option MaxRecordBytes",
	}
}

func (f *format) Estimate(ctx context.Context, file connector.File, _ vector.Schema) connector.Statistics {
	return textio.EstimateLines(ctx, file)
}
