package csvio

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/infer"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/vector"
)

var errNoValue = errors.New("the field has no value, and the column cannot be NULL; declare it nullable (in a struct, as a pointer)")

// misfitError is the error for text that is no value of its column's type.
type misfitError struct {
	t        vector.Type
	inferred bool
	cause    error
}

func (e misfitError) Unwrap() error { return e.cause }

func (e misfitError) Error() string {
	if err := withOption(e.cause); err != nil {
		return err.Error()
	}
	if e.inferred {
		return fmt.Sprintf("the value does not fit %s, the type inferred from the start of the input (%v); declare the schema, or raise the option SampleBytes", e.t, e.cause)
	}
	return fmt.Sprintf("not a value of type %s (%v); correct it, or see the options Null and OnBadRecord", e.t, e.cause)
}

// columnDecoder makes one column's vectors.
type columnDecoder struct {
	columnPlan
	builder *vector.Builder
	parsers []*infer.Parser // for the type, or for each of its children
	fast    fastLoop        // may be nil
	buffers [2][]byte       // the chunk and the side buffer
}

func (r *reader) newColumn(p columnPlan) *columnDecoder {
	exact := r.learned != nil
	c := &columnDecoder{columnPlan: p, builder: vector.NewBuilder(r.account, p.Type), fast: fastLoopOf(p.Type)}
	if !p.Type.Kind.IsNested() {
		c.parsers = append(c.parsers, infer.NewParser(p.Type, p.spelling, exact))
	}
	for _, child := range p.Type.Fields {
		c.parsers = append(c.parsers, infer.NewParser(child.Type, p.spelling, exact))
	}
	return c
}

func (c *columnDecoder) holdsText() bool {
	return c.Type.Kind == vector.String || c.Type.Kind.IsNested()
}

func (r *reader) text(row int32) []byte { return r.data[r.bounds[2*row]:r.bounds[2*row+1]] }

// isQuoted looks at the byte before a row's text, which is otherwise a separator or a space.
func (r *reader) isQuoted(row int32) bool {
	start := r.bounds[2*row]
	return r.scanner.quoted && start > 0 && r.data[start-1] == r.quote
}

func (r *reader) fail(c *columnDecoder, row int32, text []byte, err error) {
	r.faults = append(r.faults, fault{row, c, text, err})
}

func (r *reader) setNull(c *columnDecoder, row int32) {
	if !c.Nullable {
		r.fail(c, row, nil, errNoValue)
	}
	c.builder.SetNull(int(row))
}

func (r *reader) decode(c *columnDecoder) *vector.Vector {
	c.builder.Reset()
	earlier := len(r.faults)
	r.findBounds(c)
	switch kind := c.Type.Kind; {
	case kind.IsView():
		r.decodeText(c)
	case kind.IsNested():
		r.decodeElements(c)
	default:
		r.decodeValues(c)
	}
	for _, f := range r.faults[earlier:] {
		c.builder.SetNull(int(f.row))
	}
	v := c.builder.Vector()
	if c.Type.Kind.IsView() {
		v.Buffers = c.buffers[:]
	}
	if !c.Nullable {
		v.Valid = nil // rows with faults are not selected
	}
	return v
}

// findBounds sets the bounds of a column's text in each row, inside any quotes.
func (r *reader) findBounds(c *columnDecoder) {
	r.bounds, r.escaped = textio.Resize(r.account, r.bounds, 2*len(r.first)), r.escaped[:0]
	pairs, separators, data := vector.Cast[uint64](r.bounds)[:len(r.first)], r.separators[c.field:], r.data
	gatherBounds(pairs, separators, r.first)
	for _, ragged := range r.ragged {
		if int(ragged.fields) <= c.field {
			pairs[ragged.row] = 0
		}
	}
	bounds := r.bounds
	if c.field == r.width-1 || len(r.ragged) > 0 {
		for row, last := range r.last {
			if end := bounds[2*row+1]; end == last && end > bounds[2*row] && data[end-1] == '\r' {
				bounds[2*row+1]--
			}
		}
	}
	for i := 0; r.spaced && i < len(bounds); i += 2 {
		for bounds[i] < bounds[i+1] && data[bounds[i]] == ' ' {
			bounds[i]++
		}
	}
	switch quote := r.quote; {
	case r.scanner.untidy:
		r.unquoteBounds(c)
	case r.scanner.quoted:
		for i, pair := range pairs {
			if data[uint32(pair)] == quote && uint32(pair) != uint32(pair>>32) {
				pairs[i] = pair + 1 - 1<<32
			}
		}
	}
}

// gatherBounds stays a function of its own, so that its loop keeps to registers.
//
//go:noinline
func gatherBounds(pairs []uint64, separators, first []int32) {
	pairs = pairs[:len(first)]
	for i, at := range first {
		pairs[i] = uint64(uint32(separators[at]+1)) | uint64(separators[int(at)+1])<<32
	}
}

func (r *reader) unquoteBounds(c *columnDecoder) {
	for row := range int32(len(r.first)) {
		field := r.text(row)
		if len(field) == 0 || field[0] != r.quote {
			continue
		}
		inner, escaped, err := r.unquote(field)
		r.bounds[2*row]++
		r.bounds[2*row+1] = r.bounds[2*row] + int32(len(inner))
		if err != nil {
			r.fail(c, row, field, err)
		} else if escaped {
			r.escaped = append(r.escaped, row)
		}
	}
}

func (r *reader) isNullText(row int32) bool { return r.isNull(r.text(row)) && !r.isQuoted(row) }

func (r *reader) decodeValues(c *columnDecoder) {
	n := len(r.first)
	for row := int32(0); len(r.Nulls) > 0 && int(row) < n; row++ {
		if r.isNullText(row) {
			r.bounds[2*row+1] = r.bounds[2*row]
		}
	}
	values, misses := vector.Extend[byte](c.builder, n), vector.Sequence(n)
	if c.fast != nil {
		r.misses = textio.Resize(r.account, r.misses, n)
		misses = c.fast(notation{c.spelling.Mark, c.Type.Precision, c.Type.Scale, r.learned != nil}, values, r.data, vector.Cast[uint64](r.bounds), r.misses[:0])
	}
	for _, row := range misses {
		if text := infer.Trim(r.text(row)); len(text) == 0 || c.parsers[0] == nil {
			r.setNull(c, row)
		} else if err := c.parsers[0].Parse(values, int(row), text); err != nil {
			r.fail(c, row, text, misfitError{c.Type, r.learned != nil, err})
		}
	}
}

func (r *reader) decodeText(c *columnDecoder) {
	views := vector.Extend[simd.View](c.builder, len(r.first))
	simd.MakeViews(views, r.data, 0, r.bounds)
	rewritten := r.escaped
	if r.invalid && c.holdsText() {
		rewritten = vector.Sequence(len(views))
	}
	for _, row := range rewritten {
		start := len(r.side)
		if text, ok := r.rewrite(c, row); ok && len(r.side) > start {
			views[row] = vector.MakeView(text, 1, len(r.side)-len(text))
		}
	}
	if emptyIsNull := c.Nullable && (r.learned != nil || r.isNull(nil)); emptyIsNull {
		for row := range views {
			if uint32(views[row][0]) == 0 && !r.isQuoted(int32(row)) {
				c.builder.SetNull(row)
			}
		}
	}
	for row := int32(0); len(r.Nulls) > 0 && int(row) < len(views); row++ {
		if uint32(views[row][0]) > 0 && r.isNullText(row) {
			r.setNull(c, row)
		}
	}
	for _, ragged := range r.ragged {
		if int(ragged.fields) <= c.field {
			r.setNull(c, ragged.row)
		}
	}
}

// rewrite returns a row's text with its quotes undoubled and in UTF-8. If that
// changes it, it is at the end of the side buffer. Otherwise it notes a fault.
func (r *reader) rewrite(c *columnDecoder, row int32) (text []byte, ok bool) {
	text = r.text(row)
	_, escaped := slices.BinarySearch(r.escaped, row)
	foreign := r.invalid && c.holdsText() && !utf8.Valid(text)
	if !escaped && !foreign {
		return text, true
	}
	var err error
	if need := len(r.side) + len(text)*(1+3*count(foreign)); need > cap(r.side) {
		if err = r.account.Require(need); err == nil {
			r.side = r.account.Grow(r.side, need)[:len(r.side)]
		}
	}
	if foreign && r.isUTF8 {
		err = errEncoding
	}
	if start := len(r.side); escaped && err == nil {
		r.side = r.appendUnescaped(r.side, text)
		text = r.side[start:]
	}
	if start := len(r.side); foreign && err == nil {
		r.side, err = appendWindows1252(r.side, text)
		text = r.side[start:]
	}
	if err != nil {
		r.fail(c, row, r.text(row), err)
	}
	return text, err == nil
}

// decodeElements reads lists and structs, a row at a time.
func (r *reader) decodeElements(c *columnDecoder) {
	for row := range int32(len(r.first)) {
		text, ok := r.rewrite(c, row)
		absent := len(text) == 0 && !r.isQuoted(row) && (c.Nullable || c.Type.Kind == vector.Struct)
		if !ok || absent || len(text) > 0 && r.isNullText(row) {
			c.builder.AppendNull()
			r.setNull(c, row)
		} else if err := r.appendElements(c, text); err != nil {
			c.builder.Truncate(int(row))
			c.builder.AppendNull()
			r.fail(c, row, r.text(row), misfitError{t: c.Type, cause: err})
		}
	}
}

func (r *reader) appendElements(c *columnDecoder, text []byte) error {
	isStruct, delimiter := c.Type.Kind == vector.Struct, []byte(r.ElementDelimiter)
	if n := bytes.Count(text, delimiter) + 1; isStruct && n != len(c.Type.Fields) {
		return fmt.Errorf("it has %d elements", n)
	}
	for i, more := 0, isStruct || len(text) > 0; more; i += count(isStruct) {
		var element []byte
		element, text, more = bytes.Cut(text, delimiter)
		field, child := c.Type.Fields[i], c.builder.Child(i)
		isText := field.Type.Kind.IsView()
		if !isText {
			element = infer.Trim(element)
		}
		switch null := r.isNull(element) || !isText && (len(element) == 0 || c.parsers[i] == nil); {
		case null && field.Nullable:
			child.AppendNull()
		case isText:
			child.AppendBytes(element)
		case null:
			return errNoValue
		default:
			if err := c.parsers[i].Parse(vector.Extend[byte](child, 1), 0, element); err != nil {
				return err
			}
		}
	}
	c.builder.EndRow()
	return nil
}
