package arrowipc

import (
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/internal/block"
	"github.com/millrace/millrace/internal/conform"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// split is some record batches of a file, or one of several parts of their rows.
// With no layout, it is all messages in their order.
type split struct {
	format      *format
	file        connector.File
	wanted      vector.Schema
	columns     []int
	layout      *layout
	batches     []extent
	part, parts int
}

func (s split) Open(task *connector.Task) (connector.Reader, error) {
	in, err := openInput(task.Context, s.file, task.Memory)
	if err != nil {
		return nil, err
	}
	r := &reader{split: s, task: task, input: in, dictionaries: map[int64]*dictionary{}, window: pages{account: task.Memory}}
	if err := r.start(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", s.file.Name(), err), in.Close())
	}
	return r, nil
}

// reader loads a record batch a window of rows at a time, and lends each window in smaller batches.
type reader struct {
	split
	*input
	task         *connector.Task
	schema       *schema
	plan         *conform.Plan
	used         *arrow.Schema
	importer     *vector.Importer
	converter    *conform.Converter
	dictionaries map[int64]*dictionary // those in use
	ended        bool

	batch                 *batch
	next, end             int // its rows that are still to load
	windowRows, batchRows int

	window pages
	record arrow.RecordBatch
	lent   int // of the record's rows
}

type dictionary struct {
	values *array.Data
	pages  pages
	joined *memory.Reservation
}

func (r *reader) start() (err error) {
	if r.layout == nil {
		if r.schema, err = r.readSchema(); errors.Is(err, errUnframed) {
			if r.layout, err = r.readUnframed(); err == nil {
				r.batches = r.layout.batches
			}
		}
		if err != nil {
			return err
		}
	}
	if r.layout != nil {
		r.schema, r.hasFooter = r.layout.schema, true
	}
	if r.plan, err = r.schema.match(r.wanted, r.columns); err != nil {
		return err
	}
	stored, fields := r.schema.columns.Select(r.plan.Columns), make([]arrow.Field, len(r.plan.Columns))
	for i, c := range r.plan.Columns {
		stored[i].Nullable, fields[i] = true, r.schema.fields[c].Field
		r.useDictionaries(r.schema.fields[c])
	}
	r.used, r.importer, r.converter = arrow.NewSchema(fields, nil), vector.NewImporter(r.account, stored), r.plan.NewConverter(r.account)
	if r.layout == nil || len(r.dictionaries) == 0 {
		return nil
	}
	for _, e := range r.layout.dictionaries {
		m, err := r.readAt(e, dictionaryMessage)
		if err == nil {
			err = r.readDictionary(m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// useDictionaries starts each as empty, as rows that are all NULL may come before it.
func (r *reader) useDictionaries(f *field) {
	if f.values != nil {
		r.dictionaries[f.dictionaryID] = &dictionary{values: emptyData(f.values), pages: pages{account: r.account}, joined: r.account.Reserve()}
	}
	for _, child := range f.children {
		r.useDictionaries(child)
	}
}

func emptyData(f *field) *array.Data {
	data, _ := window{batch: &batch{codec: uncompressed}, into: &pages{}}.load(emptyNode(f), 0, 0) // reads nothing
	return data
}

func emptyNode(f *field) *node {
	n := &node{field: f, buffers: make([]buffer, 3)}
	for _, child := range f.children {
		n.children = append(n.children, emptyNode(child))
	}
	return n
}

func (r *reader) Read() (*vector.Batch, error) {
	b, err := r.read()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %w", r.file.Name(), err)
	}
	return b, err
}

func (r *reader) read() (*vector.Batch, error) {
	if r.record == nil || int64(r.lent) == r.record.NumRows() {
		r.window.free()
		for r.record = nil; r.next == r.end; {
			if err := r.nextBatch(); err != nil {
				return nil, err
			}
		}
		if err := r.loadWindow(); err != nil {
			return nil, err
		}
	}
	from := r.lent
	r.lent = min(from+r.batchRows, int(r.record.NumRows()))
	b, err := r.importer.Import(r.record, from, r.lent)
	if err != nil {
		return nil, err
	}
	return r.converter.Convert(b)
}

func (r *reader) nextMessage() (m message, err error) {
	switch {
	case r.ended, r.layout != nil && len(r.batches) == 0:
		return m, io.EOF
	case r.layout != nil:
		e := r.batches[0]
		r.batches = r.batches[1:]
		return r.readAt(e, batchMessage)
	}
	m, err = r.input.next()
	if err == nil && m.kind == endMessage {
		err, r.ended = r.checkEnd(), true
	} else if errors.Is(err, errNoEnd) && r.format.allowMissingEnd {
		err, r.ended = nil, true
	}
	return m, err
}

// nextBatch reads one message, which may give no rows.
func (r *reader) nextBatch() error {
	const batchesPerWindow, viewBytes = 4, 16
	if r.batch != nil {
		r.batch.kept.free()
	}
	if err := r.task.Context.Err(); err != nil {
		return err
	}
	m, err := r.nextMessage()
	switch {
	case err != nil || m.kind == endMessage:
		return err
	case m.kind == dictionaryMessage:
		return r.readDictionary(m)
	case m.kind == schemaMessage:
		return block.Corrupt("it has a second schema")
	}
	if r.batch, err = parseBatch(r.account, m, m.header, r.schema.fields); err != nil {
		return err
	}
	rows := r.batch.rows
	from, to := rows*r.part/r.parts, rows*(r.part+1)/r.parts
	if r.batch.codec != uncompressed { // buffers are compressed whole, so the first part takes all rows
		if from, to = 0, rows; r.part > 0 {
			return nil
		}
	}
	size := 0
	for _, c := range r.plan.Columns {
		n, err := r.batch.size(r.batch.columns[c])
		if err != nil {
			return err
		}
		if size += n; r.schema.columns[c].Type.Kind.IsView() {
			size += rows * viewBytes
		}
	}
	fit := max(r.task.BatchBytes/(size/max(rows, 1)+1), 1)
	r.next, r.end, r.batchRows = from, to, min(fit, r.task.BatchRows)
	r.windowRows = batchesPerWindow * fit / r.batchRows * r.batchRows
	return nil
}

func (r *reader) loadWindow() error {
	from := r.next
	r.next, r.lent = min(from+r.windowRows, r.end), 0
	columns := make([]arrow.Array, len(r.plan.Columns))
	for i, c := range r.plan.Columns {
		data, err := window{r.batch, &r.window, r.dictionaries}.load(r.batch.columns[c], from, r.next)
		if err == nil {
			columns[i], err = makeArray(data)
		}
		if err != nil {
			return fmt.Errorf("column %q: %w", r.schema.columns[c].Name, err)
		}
	}
	r.record = array.NewRecordBatch(r.used, columns, int64(r.next-from))
	return nil
}

// makeArray reports what Arrow refuses by a panic, such as a NULL key in a map.
func makeArray(data *array.Data) (_ arrow.Array, err error) {
	defer func() {
		if refusal := recover(); refusal != nil {
			err = block.Corrupt("%v", refusal)
		}
	}()
	return array.MakeFromData(data), nil
}

func (r *reader) readDictionary(m message) error {
	id, isDelta := m.header.number(0, 8, 0), m.header.number(2, 1, 0) != 0
	if r.schema.dictionaries[id] == nil {
		return block.Corrupt("no column has the dictionary %d", id)
	}
	d := r.dictionaries[id]
	if d == nil {
		return nil
	}
	b, err := parseBatch(r.account, m, m.header.child(1), []*field{r.schema.dictionaries[id]})
	if err != nil {
		return err
	}
	if !isDelta {
		d.pages.free()
		d.joined.Resize(0)
	}
	values, err := window{batch: b}.loadWhole(b.columns[0])
	d.pages.held = append(d.pages.held, b.kept.held...)
	if err != nil || !isDelta || d.values.Len() == 0 {
		d.values = values
		return err
	}
	parts := make([]arrow.Array, 2)
	for i, data := range []*array.Data{d.values, values} {
		if parts[i], err = makeArray(data); err != nil {
			return err
		}
	}
	// Arrays of NULLs and of runs have any length for a few bytes.
	if err := r.account.Require(d.values.Len() + values.Len()); err != nil {
		return err
	}
	joined, err := array.Concatenate(parts, arrowmemory.NewGoAllocator())
	if err != nil {
		return fmt.Errorf("extending a dictionary: %w", err)
	}
	d.values = joined.Data().(*array.Data)
	d.joined.Resize(int64(d.values.SizeInBytes()))
	return nil
}
