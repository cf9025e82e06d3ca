package functions

import (
	"bytes"
	"math"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/sql/types"
)

const nanosPerDay = convert.SecondsPerDay * 1e9

// timeScanner reads the fields of a date, time or interval, and remembers any mistake.
type timeScanner struct {
	text []byte
	bad  bool
}

func (s *timeScanner) skip(c byte) bool {
	found := len(s.text) > 0 && s.text[0] == c
	if found {
		s.text = s.text[1:]
	}
	return found
}

func (s *timeScanner) expect(c byte) { s.bad = !s.skip(c) || s.bad }

func (s *timeScanner) number(leastDigits, mostDigits int) (n int64) {
	i := 0
	for ; i < min(len(s.text), mostDigits) && s.text[i]-'0' <= 9; i++ {
		n = n*10 + int64(s.text[i]-'0')
	}
	s.text, s.bad = s.text[i:], s.bad || i < leastDigits
	return n
}

// field reads a number of one or two digits within bounds.
func (s *timeScanner) field(least, most int64) int64 {
	n := s.number(1, 2)
	s.bad = s.bad || n < least || n > most
	return n
}

// fraction reads up to nine digits after a point, as nanoseconds.
func (s *timeScanner) fraction() int64 {
	before := len(s.text)
	n := s.number(0, 9)
	return n * convert.Pow10Int64(9-before+len(s.text))
}

func (s *timeScanner) done() bool { return !s.bad && len(s.text) == 0 }

func (s *timeScanner) err() error {
	if s.done() {
		return nil
	}
	return convert.ErrSyntax
}

// parseDate reads year[-month[-day]], and ignores whatever follows a space.
func parseDate(text []byte) (int32, error) {
	if end := bytes.IndexByte(text, ' '); end > 0 {
		text = text[:end]
	}
	s := timeScanner{text: bytes.TrimSpace(text)}
	year, month, day := int(s.number(1, 4)), 1, 1
	if s.skip('-') {
		if month = int(s.field(1, 12)); s.skip('-') {
			day = int(s.field(1, int64(convert.DaysInMonth(year, month))))
		}
	}
	return convert.Days(year, month, day), s.err()
}

// parseTime reads hour[:minute[:second[.fraction]]].
func parseTime(text []byte, t types.Type) (int64, error) {
	s := timeScanner{text: bytes.TrimSpace(text)}
	nanos := s.field(0, 23) * 3600e9
	if s.skip(':') {
		if nanos += s.field(0, 59) * 60e9; s.skip(':') {
			if nanos += s.field(0, 59) * 1e9; s.skip('.') {
				nanos += s.fraction()
			}
		}
	}
	return nanos - nanos%convert.Pow10Int64(9-t.Precision), s.err()
}

// parseTimestamp reads a date, optionally with a space and hour:minute:second[.fraction].
// As in Java, a day past the end of a short month is that month's last.
func parseTimestamp(text []byte, t types.Type) (int64, error) {
	s := timeScanner{text: text}
	year := int(s.number(4, 4))
	s.expect('-')
	month := int(s.field(1, 12))
	s.expect('-')
	day := min(int(s.field(1, 31)), convert.DaysInMonth(year, month))
	seconds, nanos := int64(convert.Days(year, month, day))*convert.SecondsPerDay, int64(0)
	if s.skip(' ') {
		clock := s.field(0, 24) * 3600
		s.expect(':')
		clock += s.field(0, 59) * 60
		s.expect(':')
		if clock += s.field(0, 59); s.skip('.') {
			nanos = s.fraction()
		}
		seconds, s.bad = seconds+clock, s.bad || clock*1e9+nanos > nanosPerDay
	}
	if err := s.err(); err != nil {
		return 0, err
	}
	return stampOf(seconds, nanos-nanos%convert.Pow10Int64(9-t.Precision), unitsOfPrecision(t.Precision))
}

// unitsOfPrecision returns how many of a timestamp's stored units make a second.
func unitsOfPrecision(precision int) int64 {
	if precision <= 6 {
		return 1e6
	}
	return 1e9
}

// stampOf returns a stored timestamp.
func stampOf(seconds, nanos, units int64) (int64, error) {
	if limit := math.MaxInt64 / units; seconds >= limit || seconds < -limit {
		return 0, convert.ErrRange
	}
	return seconds*units + nanos/(1e9/units), nil
}

// timeUnit is a length in months or in nanoseconds.
type timeUnit struct{ months, nanos int64 }

var timeUnits = map[string]timeUnit{
	"MILLENNIUM": {months: 12000}, "CENTURY": {months: 1200}, "DECADE": {months: 120}, "YEAR": {months: 12}, "QUARTER": {months: 3}, "MONTH": {months: 1},
	"WEEK": {nanos: 7 * nanosPerDay}, "DAY": {nanos: nanosPerDay}, "HOUR": {nanos: 3600e9}, "MINUTE": {nanos: 60e9}, "SECOND": {nanos: 1e9},
	"MILLISECOND": {nanos: 1e6}, "MICROSECOND": {nanos: 1e3}, "NANOSECOND": {nanos: 1},
}
