package infer

import (
	"bytes"
	"errors"
	"strconv"
	"time"

	"github.com/millrace/millrace/internal/convert"
)

// ErrAmbiguousDate is the error for a date such as 01/02/2024 when the order is unknown.
var ErrAmbiguousDate = errors.New("the day or the month could come first")

// Order says which of a date's day and month comes first when the year is last.
type Order uint8

// The orders. The zero value is unknown.
const (
	DayFirst Order = iota + 1
	MonthFirst
)

// datePart is a run of digits or a month's name.
type datePart struct{ value, digits int }

func readDatePart(text []byte) (part datePart, rest []byte) {
	if n := countDigits(text); n > 0 {
		for _, c := range text[:min(n, 5)] {
			part.value = 10*part.value + int(c-'0')
		}
		part.digits = n
		return part, text[n:]
	}
	n := 0
	for n < len(text) && text[n]|0x20-'a' < 26 {
		n++
	}
	for month := time.January; month <= time.December; month++ {
		if name := month.String(); isAnyOf(text[:n], name, name[:3]) || month == time.September && isAnyOf(text[:n], "sept") {
			part.value = int(month)
		}
	}
	return part, text[n:]
}

// date appends the ISO form of a date, and of the time that may follow it. It
// also returns the order that the text proves, if any. Years have four digits.
func (s Spelling) date(dst, text []byte) (iso []byte, proved Order, err error) {
	var parts [3]datePart
	var separators [2][]byte
	for i := range parts {
		if parts[i], text = readDatePart(text); parts[i].value == 0 {
			return dst, 0, convert.ErrSyntax
		}
		if i < len(separators) {
			rest := bytes.TrimLeft(text, "/-., ")
			separators[i], text = text[:len(text)-len(rest)], rest
		}
	}
	year, month, day := parts[2], parts[1], parts[0]
	named := parts[0].digits == 0 || parts[1].digits == 0
	switch {
	case !named && (len(separators[0]) != 1 || !bytes.Equal(separators[0], separators[1]) || bytes.ContainsAny(separators[0], ", ")):
		return dst, 0, convert.ErrSyntax
	case parts[0].digits == 4:
		year, day = day, year
	case parts[0].digits == 0:
		month, day = day, month
	case !named:
		if day.value > 12 {
			proved = DayFirst
		} else if month.value > 12 {
			proved = MonthFirst
		}
		// Dates with points put the day first wherever they are the custom.
		if s.Order == 0 && proved == 0 && day.value != month.value && separators[0][0] != '.' {
			err = ErrAmbiguousDate
		}
		if s.Order == MonthFirst || s.Order == 0 && proved == MonthFirst {
			month, day = day, month
		}
	}
	if year.digits != 4 || day.digits == 0 || day.digits > 2 || month.digits > 2 || month.value > 12 ||
		day.value > convert.DaysInMonth(year.value, month.value) {
		return dst, 0, convert.ErrSyntax
	}
	dst = convert.AppendDate(dst, convert.Days(year.value, month.value, day.value))
	if len(text) > 0 {
		clock := bytes.TrimLeft(text, ", T")
		if len(clock) == len(text) {
			return dst, 0, convert.ErrSyntax
		}
		dst = appendClock(append(dst, ' '), clock)
	}
	return dst, proved, err
}

// appendClock appends a time of day, with AM, PM and UTC put in ISO's terms.
func appendClock(dst, text []byte) []byte {
	n := len(text)
	if n > 3 && isAnyOf(text[n-3:], "utc", "gmt") {
		return append(appendClock(dst, Trim(text[:n-3])), 'Z')
	}
	digits := countDigits(text)
	hour, _ := convert.ParseInt[int64](text[:digits])
	if n < 2+digits || !isAnyOf(text[n-2:], "am", "pm") || hour < 1 || hour > 12 {
		return append(dst, text...)
	}
	if hour %= 12; text[n-2]|0x20 == 'p' {
		hour += 12
	}
	return append(strconv.AppendInt(dst, hour, 10), Trim(text[digits:n-2])...)
}

// clockShape returns how many digits of the second matter in an ISO time or timestamp, and whether it has a zone.
func clockShape(iso []byte) (digits int, zoned bool) {
	for i := bytes.IndexByte(iso, ':'); 0 <= i && i < len(iso); i++ {
		if c := iso[i]; c == '.' {
			digits = len(bytes.TrimRight(iso[i+1:i+1+countDigits(iso[i+1:])], "0"))
		} else if c-'0' > ':'-'0' {
			return digits, true
		}
	}
	return digits, false
}
