package convert

import (
	"math"
	"strconv"

	"github.com/millrace/millrace/vector"
)

// SecondsPerDay ignores leap seconds, as all temporal types do.
const SecondsPerDay = 24 * 60 * 60

// The calendar is counted from 1 March, so that a leap day ends its year, in cycles of 400 years.
const (
	daysPerCycle = 146097
	cyclesBefore = 1 << 14 // added to keep the arithmetic unsigned for every int32 of days
	daysBefore   = 719468 + cyclesBefore*daysPerCycle
)

// Days returns the days since 1970 of a date in the proleptic Gregorian calendar.
func Days(year, month, day int) int32 {
	y, m := uint64(year+400*cyclesBefore), uint64(month)
	if m <= 2 {
		y, m = y-1, m+12
	}
	return int32(int64(365*y+y/4-y/100+y/400+(153*(m-3)+2)/5) + int64(day) - 1 - daysBefore)
}

// Civil is the inverse of Days.
func Civil(days int32) (year, month, day int) {
	quarters := 4*uint64(int64(days)+daysBefore) + 3
	century := quarters / daysPerCycle
	quarters = quarters%daysPerCycle | 3
	y, dayOfYear := 100*century+quarters/1461, quarters%1461/4
	m := (5*dayOfYear + 2) / 153
	day = int(dayOfYear-(153*m+2)/5) + 1
	if m >= 10 {
		y, m = y+1, m-12
	}
	return int(y) - 400*cyclesBefore, int(m + 3), day
}

// DaysInMonth returns the length of a month, from 1.
func DaysInMonth(year, month int) int {
	switch {
	case month != 2:
		return 30 + (month+month/8)&1
	case year%4 == 0 && (year%100 != 0 || year%400 == 0):
		return 29
	}
	return 28
}

// FloorDiv returns a/b rounded down and the remainder, which is not negative. b is positive.
func FloorDiv(a, b int64) (quotient, remainder int64) {
	quotient, remainder = a/b, a%b
	return quotient + remainder>>63, remainder + b&(remainder>>63)
}

// scanner reads the fields of a date or time, and remembers any mistake.
type scanner struct {
	text []byte
	at   int
	bad  bool
}

func (s *scanner) skip(c byte) bool {
	found := s.at < len(s.text) && s.text[s.at] == c
	if found {
		s.at++
	}
	return found
}

func (s *scanner) expect(c byte) { s.bad = !s.skip(c) || s.bad }

func (s *scanner) number(leastDigits, mostDigits, limit int) (n int) {
	at := s.at
	for end := min(len(s.text), at+mostDigits); at < end && s.text[at]-'0' <= 9; at++ {
		n = n*10 + int(s.text[at]-'0')
	}
	s.bad = s.bad || at-s.at < leastDigits || n > limit
	s.at = at
	return n
}

func (s *scanner) finish() error {
	if s.bad || s.at < len(s.text) {
		return ErrSyntax
	}
	return nil
}

func (s *scanner) date() int32 {
	const lastYear = 999_999
	negative := s.skip('-')
	year := s.number(4, 6, lastYear)
	if negative {
		year = -year
	}
	s.expect('-')
	month := s.number(1, 2, 12)
	s.expect('-')
	day := s.number(1, 2, DaysInMonth(year, month))
	s.bad = s.bad || month == 0 || day == 0
	return Days(year, month, day)
}

// clock reads a time of day, dropping the digits of the second past precision.
func (s *scanner) clock(precision int) (seconds, nanos int64) {
	seconds = 3600 * int64(s.number(1, 2, 23))
	s.expect(':')
	seconds += 60 * int64(s.number(1, 2, 59))
	if !s.skip(':') {
		return seconds, 0
	}
	seconds += int64(s.number(1, 2, 59))
	if s.skip('.') {
		start := s.at
		nanos = int64(s.number(0, precision, math.MaxInt32))
		nanos *= powers64[9-(s.at-start)]
		for s.at < len(s.text) && s.text[s.at]-'0' <= 9 {
			s.at++
		}
		s.bad = s.bad || s.at == start
	}
	return seconds, nanos
}

// zone reads an optional offset from UTC, in seconds.
func (s *scanner) zone() int64 {
	if s.at == len(s.text) {
		return 0
	}
	s.skip(' ')
	if s.skip('Z') || s.skip('z') {
		return 0
	}
	sign := int64(-1)
	if !s.skip('-') {
		s.expect('+')
		sign = 1
	}
	minutes := 60 * s.number(2, 2, 18)
	if s.skip(':') || s.at < len(s.text) {
		minutes += s.number(2, 2, 59)
	}
	return sign * 60 * int64(minutes)
}

// ParseDate parses YYYY-MM-DD, where month and day may have one digit, as days since 1970.
func ParseDate(text []byte) (int32, error) {
	s := scanner{text: text}
	days := s.date()
	return days, s.finish()
}

// ParseTime parses HH:MM[:SS[.fraction]] as nanoseconds, dropping the digits past precision.
func ParseTime(text []byte, precision int) (int64, error) {
	s := scanner{text: text}
	seconds, nanos := s.clock(precision)
	return seconds*1e9 + nanos, s.finish()
}

// ParseTimestamp parses a date, optionally followed by a space or T, a time and
// a zone (Z, ±HH, ±HHMM or ±HH:MM), as a timestamp or instant of that precision
// is stored. A reading with a zone is moved to UTC.
func ParseTimestamp(text []byte, precision int) (int64, error) {
	s := scanner{text: text}
	seconds, nanos := int64(s.date())*SecondsPerDay, int64(0)
	if s.skip(' ') || s.skip('T') || s.skip('t') {
		var clock int64
		clock, nanos = s.clock(precision)
		seconds += clock - s.zone()
	}
	if err := s.finish(); err != nil {
		return 0, err
	}
	units := int64(1e9)
	if precision <= 6 {
		units, nanos = 1e6, nanos/1e3
	}
	value, _ := Mul(vector.Widen(seconds), vector.Widen(units))
	if value = value.Add(vector.Widen(nanos)); !value.IsInt64() {
		return 0, ErrRange
	}
	return int64(value.Lo), nil
}

// AppendDate appends YYYY-MM-DD.
func AppendDate(dst []byte, days int32) []byte {
	year, month, day := Civil(days)
	if year < 0 {
		dst, year = append(dst, '-'), -year
	}
	if year > 9999 {
		dst = strconv.AppendInt(dst, int64(year/10000), 10)
	}
	y, m, d := uint(year), byte(month), byte(day)
	return append(dst, '0'+byte(y/1000%10), '0'+byte(y/100%10), '0'+byte(y/10%10), '0'+byte(y%10),
		'-', '0'+m/10, '0'+m%10, '-', '0'+d/10, '0'+d%10)
}

// Shortest asks for as many digits as the fraction of a second needs.
const Shortest = -1

// AppendTime appends HH:MM:SS and that many digits of the second, or [Shortest].
func AppendTime(dst []byte, nanos int64, digits int) []byte {
	seconds, fraction := uint64(nanos)/1e9, uint64(nanos)%1e9
	h, m, s := byte(seconds/3600), byte(seconds/60%60), byte(seconds%60)
	dst = append(dst, '0'+h/10, '0'+h%10, ':', '0'+m/10, '0'+m%10, ':', '0'+s/10, '0'+s%10)
	if digits == 0 || digits == Shortest && fraction == 0 {
		return dst
	}
	dst = appendPadded(append(dst, '.'), fraction, 9)
	if digits != Shortest {
		return dst[:len(dst)-9+digits]
	}
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

// AppendTimestamp appends the date, the separator (a space or T) and the time as AppendTime does.
func AppendTimestamp(dst []byte, value, unitsPerSecond int64, separator byte, digits int) []byte {
	days, rest := FloorDiv(value, SecondsPerDay*unitsPerSecond)
	if unitsPerSecond != 1e9 {
		rest *= 1e9 / unitsPerSecond
	}
	return AppendTime(append(AppendDate(dst, int32(days)), separator), rest, digits)
}
