package jsonio

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/infer"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/vector"
)

var (
	errOtherKind = errors.New("another kind of value is expected")
	errDateOrder = fmt.Errorf("%w; say which with the option DayFirst or MonthFirst", infer.ErrAmbiguousDate)
)

// convertScalars runs a loop that takes the type's usual spelling, and leaves any other to coerce.
func (d *Decoder) convertScalars(c *column, spans []span, kinds []token) {
	switch c.Type.Kind {
	case vector.String:
		d.convertStrings(c, spans, kinds)
	case vector.Int8:
		convertIntegers[int8](d, c, spans, kinds)
	case vector.Int16:
		convertIntegers[int16](d, c, spans, kinds)
	case vector.Int32:
		convertIntegers[int32](d, c, spans, kinds)
	case vector.Int64:
		convertIntegers[int64](d, c, spans, kinds)
	case vector.Uint8:
		convertIntegers[uint8](d, c, spans, kinds)
	case vector.Uint16:
		convertIntegers[uint16](d, c, spans, kinds)
	case vector.Uint32:
		convertIntegers[uint32](d, c, spans, kinds)
	case vector.Uint64:
		convertIntegers[uint64](d, c, spans, kinds)
	case vector.Float64:
		d.convertFloats(c, spans, kinds)
	case vector.Bool:
		for row, kind := range kinds {
			if kind == boolean {
				c.out.Data[row] = uint8(len("false") - int(spans[row].end-spans[row].start))
			} else {
				d.coerce(c, row)
			}
		}
	case vector.Decimal:
		d.convertDecimals(c, spans, kinds)
	case vector.Timestamp, vector.Instant:
		d.convertTimestamps(c, spans, kinds)
	case vector.Date:
		d.convertDates(c, spans, kinds)
	default:
		for row := range kinds {
			d.coerce(c, row)
		}
	}
}

func (d *Decoder) convertStrings(c *column, spans []span, kinds []token) {
	plain := bytes.Count(kinds, []byte{plainString}) == len(kinds)
	if !plain {
		for row, kind := range kinds {
			if kind == missing {
				spans[row] = span{}
			}
		}
	}
	bounds := unsafe.Slice((*int32)(unsafe.Pointer(unsafe.SliceData(spans))), 2*len(spans))
	simd.MakeViews(vector.Values[simd.View](&c.out), d.text, inputBuffer, bounds)
	if plain && d.isUTF8() {
		return
	}
	views := vector.Values[vector.View](&c.out)
	for row, kind := range kinds {
		if at := spans[row]; kind <= null {
			d.setNull(c, row)
		} else if !d.isVerbatim(at, kind) {
			views[row] = d.keep(d.appendText(d.room(d.textBound(at)), at, kind))
		}
	}
}

// room returns an empty slice with capacity for n bytes, which keep can then make a value.
func (d *Decoder) room(n int) []byte {
	buffer := d.buffers[rewrittenBuffer]
	if used := len(buffer); used+n > cap(buffer) {
		buffer = d.account.Grow(buffer, max(used+n, used+used/2))[:used]
		d.buffers[rewrittenBuffer] = buffer
	}
	return buffer[len(buffer):]
}

func (d *Decoder) keep(value []byte) vector.View {
	buffer := d.buffers[rewrittenBuffer]
	d.buffers[rewrittenBuffer] = buffer[:len(buffer)+len(value)]
	return vector.MakeView(value, rewrittenBuffer, len(buffer))
}

// digitsValue returns the value of the first n bytes of a word, which are 1 to 8 digits.
func digitsValue(word uint64, n int) int64 {
	word = word << (uint(64-8*n) & 63) & (0x0F * eachByte)
	word = (word*10 + word>>8) & 0x00FF00FF00FF00FF
	word = (word*100 + word>>16) & 0x0000FFFF0000FFFF
	return int64(uint32(word*10000 + word>>32))
}

func convertIntegers[T convert.Integer](d *Decoder, c *column, spans []span, kinds []token) {
	const mostDigits = 18
	base, out := d.base, vector.Values[T](&c.out)[:len(spans)]
	kinds = kinds[:len(spans)]
	for row, at := range spans {
		start, end := int(at.start), int(at.end)
		if kinds[row] == integer && end-start <= mostDigits {
			var negative int64
			if byteAt(base, start) == '-' {
				negative = 1
			}
			start += int(negative)
			n := (end-start-1)&7 + 1
			value := digitsValue(wordAt(base, start), n)
			for start += n; start < end; start += 8 {
				value = value*1e8 + digitsValue(wordAt(base, start), 8)
			}
			value = value ^ -negative + negative
			if out[row] = T(value); int64(T(value)) == value && (T(value) < 0) == (value < 0) {
				continue
			}
		}
		d.coerce(c, row)
	}
}

func isNumber(kind token) bool { return kind == integer || kind == fraction }

func (d *Decoder) convertFloats(c *column, spans []span, kinds []token) {
	const alwaysKept = 15 // digits, away from the ends of the range
	out, exact := vector.Values[float64](&c.out), d.config.inferred != nil
	for row, at := range spans {
		if isNumber(kinds[row]) {
			text := d.text[at.start:at.end]
			f, err := convert.ParseFloat64(text)
			out[row] = f
			if err == nil && (!exact || len(text) <= alwaysKept && 1e-300 < math.Abs(f) && math.Abs(f) < 1e300 || infer.FitsFloat(text)) {
				continue
			}
		}
		d.coerce(c, row)
	}
}

func (d *Decoder) convertDecimals(c *column, spans []span, kinds []token) {
	for row, at := range spans {
		if !isNumber(kinds[row]) || d.config.inferred != nil || c.parse(c.out.Data, row, d.text[at.start:at.end]) != nil {
			d.coerce(c, row)
		}
	}
}

// coerce converts one value of any kind as Flink's JSON format does, or, for an inferred type, only if that keeps it as it is.
func (d *Decoder) coerce(c *column, row int) {
	kind, to := c.kinds[row], c.Type.Kind
	if kind <= null {
		d.setNull(c, row)
		return
	} else if kind >= object || to == vector.Null {
		d.rejectValue(c, row, errOtherKind)
		return
	}
	err, inferred := errOtherKind, d.config.inferred != nil
	text, isString := d.textOf(&d.scratch, c.spans[row], kind), kind <= escapedString
	switch {
	case to == vector.Bytes:
		if isString {
			err = d.decodeBase64(c, row, text)
		}
	case inferred && isString && to <= vector.Decimal && (!to.IsFloat() || !isFloatWord(text)):
	case !inferred && kind == fraction && (to.IsSigned() || to.IsUnsigned()):
		if text, err = truncate(d.scratch[:0], text); err == nil {
			d.scratch, err = text, c.parse(c.out.Data, row, text)
		}
	default:
		err = c.parser.Parse(c.out.Data, row, infer.Trim(text))
	}
	if err != nil {
		d.rejectValue(c, row, err)
	}
}

// isFloatWord reports the strings that are written for floats that JSON has no number for.
func isFloatWord(text []byte) bool {
	return string(text) == "NaN" || string(text) == "Infinity" || string(text) == "-Infinity"
}

// truncate appends the whole part of a number.
func truncate(dst, number []byte) ([]byte, error) {
	const scale = 18
	if !bytes.ContainsAny(number, "eE") {
		whole, _, _ := bytes.Cut(number, []byte{'.'})
		return append(dst, whole...), nil
	}
	value, err := convert.ParseDecimal(number, vector.MaxPrecision, scale)
	dst = convert.AppendDecimal(dst, value, scale)
	return dst[:len(dst)-scale-1], err
}

func (d *Decoder) decodeBase64(c *column, row int, text []byte) error {
	value, err := base64.RawStdEncoding.AppendDecode(d.room(len(text)), bytes.TrimRight(text, "="))
	if err == nil {
		vector.Values[vector.View](&c.out)[row] = d.keep(value)
	}
	return err
}
