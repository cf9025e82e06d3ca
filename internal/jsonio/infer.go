package jsonio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/infer"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/vector"
)

const (
	maxColumns      = 10_000
	maxStructFields = 256 // an object with more keys in the sample is a map
)

func (f *format) Infer(ctx context.Context, files []connector.File) (vector.Schema, error) {
	schema, _, err := f.Learn(ctx, files)
	return schema, err
}

// Learn implements files.Learner. The files share the sample, and each gives at least one record.
func (f *format) Learn(ctx context.Context, files []connector.File) (vector.Schema, connector.Format, error) {
	if err := f.validate(); err != nil {
		return nil, nil, err
	}
	s := &sampler{}
	for _, file := range files {
		if err := f.sample(ctx, file, s, max(f.SampleBytes/len(files), 1)); err != nil {
			return nil, nil, err
		}
		if len(s.root.fields) > maxColumns {
			return nil, nil, fmt.Errorf("%s: the records have more than %d different keys; declare the fields to read", file.Name(), maxColumns)
		}
	}
	if len(s.root.fields) == 0 {
		return nil, nil, cmp.Or(s.firstFault, fmt.Errorf("%s has no record with a field, so its columns are unknown; declare them to read it", files[0].Name()))
	}
	settled := &format{Options: f.Options, dates: s.root.dateOrders(f.dateOrder())}
	var err error
	if settled.inferred, err = s.root.schema("", settled.dates); err != nil {
		return nil, nil, fmt.Errorf("%s, %w", files[0].Name(), err)
	}
	return settled.inferred, settled, nil
}

// sample adds the records that start in the first limit bytes of a file. Reading deals with the bad ones.
func (f *format) sample(ctx context.Context, file connector.File, s *sampler, limit int) (err error) {
	_, multiline, err := f.head(ctx, file)
	if err != nil {
		return err
	}
	chunks, before := textio.Sequential(ctx, file, f.cutting(multiline)), s.count
	defer func() { err = cmp.Or(err, chunks.Close()) }()
	var border border
	for read := 0; read < limit || s.count == before && read < defaultSampleBytes; {
		chunk, err := border.next(chunks)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if fault := s.add(chunk, multiline, limit-read); fault != nil && s.firstFault == nil {
			s.firstFault = placed(chunks, fault)
		}
		read += len(chunk)
	}
	return nil
}

// sampler gathers the shape of records.
type sampler struct {
	records
	root       shape
	count      int
	firstFault error
	scratch    []byte
}

// add notes the first record of a text and those that start before limit, and returns the first fault.
func (s *sampler) add(text []byte, multiline bool, limit int) (first *Fault) {
	s.multiline, s.chunked = multiline, multiline
	s.reset(nil, text)
	s.start()
	for before := s.count; (s.next < limit || s.count == before) && len(s.root.fields) <= maxColumns; {
		start, end, kind := s.seek(), broken, missing
		if start == len(text) {
			break
		} else if start != broken {
			end, kind = s.value(start, 0)
		}
		switch {
		case end == broken || !s.finish(end):
			if first == nil {
				first = s.syntaxFault()
			}
			if s.multiline {
				return first
			}
			s.skipLine()
		case kind == object:
			s.observe(&s.root, start, maxColumns)
			s.count++
		case first == nil:
			first = &Fault{At: start, Bad: textio.Bad{Text: s.excerpt(start), Err: errNotObject}}
		}
	}
	return first
}

// shape is what the values of one field show.
type shape struct {
	name             string
	seen             [array + 1]bool // by token; the strings for NaN and the infinities aside
	floatWords       bool
	numbers, strings infer.Column
	notTemporal      bool
	fields           []*shape
	byName           map[string]*shape
	element          *shape // of arrays
	values           *shape // of objects with too many keys
}

// observe adds the sound value at p, and returns its end.
func (s *sampler) observe(to *shape, p, maxFields int) int {
	switch s.at(p) {
	case '[':
		if to.seen[array] = true; to.element == nil {
			to.element = &shape{}
		}
		return s.elements(p, func(p int) int { return s.observe(to.element, p, maxStructFields) })
	case '{':
		to.seen[object] = true
		return s.members(p, func(key span, kind token, p int) int {
			return s.observe(to.field(s.textOf(&s.scratch, key, kind), maxFields), p, maxStructFields)
		})
	}
	end, kind := s.value(p, 0)
	switch text := s.textOf(&s.scratch, spanOf(kind, p, end), kind); {
	case isNumber(kind):
		to.seen[integer] = true
		to.numbers.Add(text)
	case kind != plainString && kind != escapedString:
		to.seen[kind] = true
	case isFloatWord(text):
		to.floatWords = true
		to.numbers.Add(text)
	case !to.notTemporal:
		to.seen[plainString] = true
		to.strings.Add(text)
		to.notTemporal = len(infer.Trim(text)) == 0 || to.strings.Type(infer.Spelling{}).Kind < vector.Date
	}
	return end
}

// field returns the shape for a key. Past the limit, all further keys share one.
func (s *shape) field(key []byte, limit int) *shape {
	if field := s.byName[string(key)]; field != nil {
		return field
	}
	if len(s.fields) > limit {
		if s.values == nil {
			s.values = &shape{}
		}
		return s.values
	}
	if s.byName == nil {
		s.byName = map[string]*shape{}
	}
	field := &shape{name: string(key)}
	s.fields, s.byName[field.name] = append(s.fields, field), field
	return field
}

// dateOrders says whether the day or the month comes first: by a field's own values, else by the others' if they agree.
type dateOrders struct {
	byPath map[string]infer.Order
	agreed infer.Order
}

func (s *shape) dateOrders(given infer.Order) dateOrders {
	if given != 0 {
		return dateOrders{agreed: given}
	}
	orders := dateOrders{byPath: map[string]infer.Order{}}
	s.collectOrders("", orders.byPath)
	for _, order := range orders.byPath {
		if orders.agreed != 0 && orders.agreed != order {
			return dateOrders{byPath: orders.byPath}
		}
		orders.agreed = order
	}
	return orders
}

func (s *shape) collectOrders(path string, orders map[string]infer.Order) {
	if order := s.strings.Evidence(false).Order; order != 0 {
		orders[path] = order
	}
	if s.element != nil {
		s.element.collectOrders(path, orders)
	}
	for _, field := range s.fields {
		field.collectOrders(joinPath(path, field.name), orders)
	}
}

func (s *shape) schema(path string, dates dateOrders) (schema vector.Schema, err error) {
	schema = make(vector.Schema, len(s.fields))
	for i, field := range s.fields {
		schema[i] = vector.Field{Name: field.name, Nullable: true}
		if schema[i].Type, err = field.commonType(joinPath(path, field.name), dates); err != nil {
			return nil, err
		}
	}
	return schema, nil
}

// only reports whether the values that are not null are all of one kind, or there are none.
func (s *shape) only(kind token) bool {
	for other := plainString; other <= array; other++ {
		if s.seen[other] && other != kind {
			return false
		}
	}
	return !s.floatWords || kind == integer
}

// commonType returns the type that keeps every value: STRING if no other does.
func (s *shape) commonType(path string, dates dateOrders) (vector.Type, error) {
	text := vector.String.Type()
	switch {
	case s.only(null):
	case s.only(boolean):
		return vector.Bool.Type(), nil
	case s.only(integer):
		return s.numbers.Type(infer.Spelling{Mark: '.'}), nil
	case s.only(plainString) && !s.notTemporal:
		spelling := infer.Spelling{Order: cmp.Or(dates.byPath[path], dates.agreed)}
		t := s.strings.Type(spelling)
		if value, err := s.strings.Unclear(t.Kind, spelling); err != nil {
			return t, fmt.Errorf("column %s: %q: %w", path, value, errDateOrder)
		}
		return t, nil
	case s.only(array):
		element, err := s.element.commonType(path, dates)
		return vector.ListOf(element), err
	case s.only(object) && len(s.fields) > maxStructFields:
		return vector.MapOf(text, s.valueType(path, dates)), nil
	case s.only(object) && len(s.fields) > 0:
		fields, err := s.schema(path, dates)
		return vector.StructOf(fields...), err
	}
	return text, nil
}

// valueType returns the type of a map's values: the one that all its keys have, or STRING.
func (s *shape) valueType(path string, dates dateOrders) vector.Type {
	common, found := vector.String.Type(), false
	for _, field := range append(s.fields, cmp.Or(s.values, &shape{})) {
		if field.only(null) {
			continue
		}
		t, err := field.commonType(joinPath(path, "value"), dates)
		if err != nil || found && !t.Equal(common) {
			return vector.String.Type()
		}
		common, found = t, true
	}
	return common
}
