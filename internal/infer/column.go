// Package infer finds the type of a column from the text of its values, and
// parses numbers and dates as people spell them. A type is inferred only if it
// keeps every value: 007, +1 555 and numbers too long for any type stay text.
package infer

import (
	"bytes"
	"cmp"
	"errors"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/vector"
)

// Spelling is how a column writes numbers and dates. Where it is unknown, a
// value is read only if it has one meaning.
type Spelling struct {
	Mark    byte // the decimal mark: '.', ',' or 0 for unknown
	Grouped bool // thousands may be separated
	Order   Order
}

// Or fills what s leaves unknown from other.
func (s Spelling) Or(other Spelling) Spelling {
	return Spelling{cmp.Or(s.Mark, other.Mark), s.Grouped || other.Grouped, cmp.Or(s.Order, other.Order)}
}

// Trim drops the white space around a value.
func Trim(text []byte) []byte {
	if n := len(text); n > 0 && text[0]-'!' < utf8.RuneSelf-'!' && text[n-1]-'!' < utf8.RuneSelf-'!' {
		return text
	}
	return bytes.TrimSpace(text)
}

// Column gathers what the values of one column show. The zero value has seen none.
type Column struct {
	values, bools, words int // words are NaN and the infinities
	point, comma         numbers
	dates, times         temporals
	proved               [MonthFirst + 1]bool

	// The first values with two meanings.
	unclearNumber, unclearDate string
	scratch                    []byte
}

// numbers describes the values that are numbers under one decimal mark.
type numbers struct {
	count, whole, scale                            int
	fraction, exponent, notInt64, notFloat, isText bool
	grouped                                        bool
	groupsProved                                   bool // as 100,200 does not, which may be a list
}

type temporals struct {
	count, clocks, zoned, digits int
	notNanos                     bool // outside the range of nanosecond timestamps
}

// Add notes a value. Blank ones say nothing.
func (c *Column) Add(text []byte) {
	const longest = 128
	if text = Trim(text); len(text) == 0 {
		return
	}
	c.values++
	switch {
	case len(text) > longest:
	case isAnyOf(text, "true", "false"):
		c.bools++
	case isFloatWord(text):
		c.words++
	case !c.addNumber(text):
		c.addTemporal(text)
	}
}

func (c *Column) addNumber(text []byte) bool {
	plain, byPoint, point := readNumber(c.scratch[:0], text, '.')
	if point {
		c.point.add(plain, byPoint)
	}
	plain, byComma, comma := readNumber(plain[:0], text, ',')
	if c.scratch = plain; comma {
		c.comma.add(plain, byComma)
	}
	if point && comma && byPoint != byComma && c.unclearNumber == "" {
		c.unclearNumber = string(text)
	}
	return point || comma
}

func (s *numbers) add(plain []byte, n number) {
	_, err := convert.ParseInt[int64](plain)
	s.count, s.whole, s.scale = s.count+1, max(s.whole, n.whole), max(s.scale, n.scale)
	s.fraction = s.fraction || n.fraction
	s.exponent = s.exponent || n.exponent
	s.notInt64 = s.notInt64 || err != nil
	s.notFloat = s.notFloat || !FitsFloat(plain)
	s.isText = s.isText || n.padded || n.spaced && !n.fraction && !s.fraction
	s.grouped = s.grouped || n.firstGroup > 0
	s.groupsProved = s.groupsProved || n.firstGroup > 0 && (n.firstGroup < 3 || n.fraction)
}

func (c *Column) addTemporal(text []byte) {
	iso, proved, err := Spelling{}.date(c.scratch[:0], text)
	seen := &c.dates
	if unclear := errors.Is(err, ErrAmbiguousDate); err != nil && !unclear {
		// With no seconds it may be a score or a duration.
		iso, seen = appendClock(iso[:0], text), &c.times
		if _, err := convert.ParseTime(iso, 9); err != nil || bytes.Count(iso, []byte{':'}) < 2 {
			return
		}
	} else if _, err := convert.ParseTimestamp(iso, 6); err != nil {
		return
	} else if unclear && c.unclearDate == "" {
		c.unclearDate = string(text)
	}
	digits, zoned := clockShape(iso)
	_, err = convert.ParseTimestamp(iso, 9)
	c.scratch, c.proved[proved] = iso, true
	seen.count, seen.digits, seen.notNanos = seen.count+1, max(seen.digits, digits), seen.notNanos || err != nil
	if bytes.IndexByte(iso, ':') >= 0 {
		seen.clocks++
	}
	if zoned {
		seen.zoned++
	}
}

// Empty reports that the column has seen no value.
func (c *Column) Empty() bool { return c.values == 0 }

// Evidence returns what the values prove of their spelling. Unless the column
// is known to hold numbers or dates, it is nothing if any value is something else.
func (c *Column) Evidence(known bool) (s Spelling) {
	point, comma := c.point.count, c.comma.count
	if known || max(point, comma)+c.words == c.values {
		if point > comma {
			s.Mark = '.'
		} else if comma > point {
			s.Mark = ','
		}
	}
	if day, month := c.proved[DayFirst], c.proved[MonthFirst]; day != month && (known || c.dates.count == c.values) {
		if s.Order = MonthFirst; day {
			s.Order = DayFirst
		}
	}
	return s
}

// Grouped reports whether some value separates thousands under that decimal mark.
func (c *Column) Grouped(mark byte) bool { return c.numbers(mark).grouped }

func (c *Column) numbers(mark byte) *numbers {
	if mark == ',' {
		return &c.comma
	}
	return &c.point
}

// Unclear returns a value that has two meanings under the spelling in a column
// of that kind, with ErrAmbiguousNumber or ErrAmbiguousDate.
func (c *Column) Unclear(kind vector.Kind, s Spelling) (text string, err error) {
	switch {
	case isNumeric(kind) && s.Mark == 0 && c.unclearNumber != "":
		return c.unclearNumber, ErrAmbiguousNumber
	case hasDate(kind) && s.Order == 0 && c.unclearDate != "":
		return c.unclearDate, ErrAmbiguousDate
	}
	return "", nil
}

func isNumeric(kind vector.Kind) bool { return vector.Int8 <= kind && kind <= vector.Decimal }

func hasDate(kind vector.Kind) bool {
	return kind == vector.Date || kind == vector.Timestamp || kind == vector.Instant
}

// Type returns the type that keeps every value: STRING if no other does, or if there is none.
func (c *Column) Type(s Spelling) vector.Type {
	switch n := c.numbers(s.Mark); {
	case c.values == 0:
	case c.bools == c.values:
		return vector.Bool.Type()
	case n.count > 0 && n.count+c.words == c.values:
		return n.commonType(c.words > 0)
	case c.times.count == c.values && c.times.digits <= 9:
		return vector.Time.Type()
	case c.dates.count == c.values && (!c.proved[DayFirst] || !c.proved[MonthFirst]):
		return c.dates.commonType()
	}
	return vector.String.Type()
}

func (s *numbers) commonType(words bool) vector.Type {
	switch {
	case s.isText, s.grouped && !s.groupsProved:
	case !s.notInt64 && !words:
		return vector.Int64.Type()
	case !s.notFloat && (s.fraction || s.exponent || words):
		return vector.Float64.Type()
	case !s.exponent && !words && s.whole+s.scale <= vector.MaxPrecision:
		return vector.DecimalOf(vector.MaxPrecision, s.scale)
	}
	return vector.String.Type()
}

func (s *temporals) commonType() vector.Type {
	t := vector.Timestamp.Type()
	switch {
	case s.clocks == 0:
		return vector.Date.Type()
	case s.zoned > 0 && s.zoned < s.count, s.digits > 9, s.digits > 6 && s.notNanos:
		return vector.String.Type()
	case s.zoned > 0:
		t.Kind = vector.Instant
	}
	if s.digits > 6 {
		t.Precision = 9
	}
	return t
}
