package functions

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/convert"
)

// datePattern is one of Java's date patterns, in the US locale.
type datePattern struct {
	// legacy follows SimpleDateFormat, and not DateTimeFormatter.
	legacy bool
	source string
	items  []patternItem
	// unit is the seconds of wall clock that all read the same, or 0. Rows mostly come in order of time, so the last text is kept.
	unit int64
	last struct {
		from, to, offset int64
		text             []byte
	}
}

// patternItem is a run of one letter, a bracket around an optional part, or text if letter is 0.
type patternItem struct {
	letter byte
	count  int
	text   string
}

// set compiles a pattern, unless it is the current one.
func (p *datePattern) set(source []byte) error {
	if p.source == string(source) {
		return nil
	}
	letters := "GyuYMLQqwWDdFEecahHkKmsSAnNVzZXxO[]"
	if p.legacy {
		letters = "GyYMLwWDdFEuahHkKmsSzZX"
	}
	*p = datePattern{legacy: p.legacy}
	var items []patternItem
	quoted := false
	for rest := source; len(rest) > 0; {
		c, item := rest[0], patternItem{count: 1, text: string(rest[:1])}
		switch {
		case bytes.HasPrefix(rest, []byte("''")):
			item.count = 2
		case c == '\'':
			quoted, item.text = !quoted, ""
		case quoted:
		case strings.IndexByte(letters, c) >= 0:
			for item.letter = c; item.count < len(rest) && rest[item.count] == c && c != '[' && c != ']'; {
				item.count++
			}
		case 'a' <= c|' ' && c|' ' <= 'z':
			return fmt.Errorf("the date pattern %q has the unknown letter %c; put plain text in single quotes", source, c)
		}
		items, rest = append(items, item), rest[item.count:]
	}
	if quoted {
		return fmt.Errorf("the date pattern %q has a quote that is not closed", source)
	}
	p.source, p.items, p.unit = string(source), items, resolutionOf(items)
	return nil
}

func resolutionOf(items []patternItem) int64 {
	unit := int64(convert.SecondsPerDay)
	for _, item := range items {
		switch item.letter {
		case 'S', 'A', 'n', 'N', 'V', 'z': // fractions, and names of zones
			return 0
		case 's':
			unit = 1
		case 'm', 'H', 'h', 'k', 'K', 'a':
			unit = min(unit, 60)
		}
	}
	return unit
}

// moment is a wall-clock reading, and its zone if it has one.
type moment struct {
	seconds, nanos int64
	zone           *timeZone
	offset         int64
}

func (p *datePattern) format(dst []byte, m moment) []byte {
	if p.unit == 0 {
		return p.write(dst, m)
	}
	if last := &p.last; m.seconds < last.from || m.seconds >= last.to || m.offset != last.offset {
		_, past := convert.FloorDiv(m.seconds, p.unit)
		last.from, last.to, last.offset, last.text = m.seconds-past, m.seconds-past+p.unit, m.offset, p.write(last.text[:0], m)
	}
	return append(dst, p.last.text...)
}

func (p *datePattern) write(dst []byte, m moment) []byte {
	wholeDays, clock := convert.FloorDiv(m.seconds, convert.SecondsPerDay)
	days := int32(wholeDays)
	year, month, day := convert.Civil(days)
	hour, saturday := clock/3600, days-weekday(days)+6
	for _, item := range p.items {
		var n int64
		letter, count := p.meaning(item), item.count
		switch letter {
		case 0:
			dst = append(dst, item.text...)
			continue
		case 'y':
			n = int64(year)
		case 'Y':
			n = int64(yearOfDay(saturday))
		case 'M':
			n = int64(month)
		case 'd':
			n = int64(day)
		case 'H':
			n = hour
		case 'h':
			n = (hour+11)%12 + 1
		case 'k':
			n = (hour+23)%24 + 1
		case 'K':
			n = hour % 12
		case 'm':
			n = clock / 60 % 60
		case 's':
			n = clock % 60
		case 'S':
			n = m.nanos / convert.Pow10Int64(max(9-count, 0))
		default:
			var numeric bool
			if n, numeric = rareField(letter, days, clock, m.nanos); !numeric || letter == 'Q' && count > 2 {
				dst = p.appendWord(dst, letter, count, days, m)
				continue
			}
		}
		switch {
		case letter == 'M' && count > 2:
			dst = p.appendName(dst, time.Month(month).String(), count)
		case letter|' ' == 'y' && count == 2:
			dst = appendZeroPadded(dst, n%100, count)
		default:
			dst = appendZeroPadded(dst, n, count)
		}
	}
	return dst
}

// meaning maps letters that mean the same to one, and gives letters of their own to those that the dialects read differently.
func (p *datePattern) meaning(item patternItem) byte {
	switch letter := item.letter; {
	case letter == 'L':
		return 'M'
	case letter == 'q':
		return 'Q'
	case letter == 'u' && !p.legacy:
		return 'y'
	case letter == 'S' && p.legacy:
		return millisLetter
	case (letter == 'e' || letter == 'c') && item.count > 2:
		return 'E'
	}
	return item.letter
}

// millisLetter stands for the legacy S, which is a number and not a fraction.
const millisLetter = 'l'

func rareField(letter byte, days int32, clock, nanos int64) (n int64, numeric bool) {
	_, _, day := convert.Civil(days)
	switch letter {
	case millisLetter:
		return nanos / 1e6, true
	case 'n':
		return nanos, true
	case 'N':
		return clock*1e9 + nanos, true
	case 'A':
		return clock*1e3 + nanos/1e6, true
	case 'Q':
		return dateParts["QUARTER"](days), true
	case 'D':
		return int64(dayOfYear(days)), true
	case 'F':
		return int64(day+6) / 7, true
	case 'w':
		return int64(dayOfYear(days-weekday(days)+6)+6) / 7, true
	case 'W':
		return (int64(day) - int64(weekday(days)) + 12) / 7, true
	case 'u':
		return int64(weekday(days-1)) + 1, true
	case 'e', 'c':
		return int64(weekday(days)) + 1, true
	}
	return 0, false
}

func (p *datePattern) appendWord(dst []byte, letter byte, count int, days int32, m moment) []byte {
	switch letter {
	case '[', ']':
		return dst
	case 'E':
		return p.appendName(dst, time.Weekday(weekday(days)).String(), count)
	case 'a':
		return append(dst, "AP"[(m.seconds-int64(days)*convert.SecondsPerDay)/(12*3600)], 'M')
	case 'G':
		return append(dst, [...]string{"AD", "BC"}[oneIf(yearOfDay(days) < 1)]...)
	case 'Q':
		quarter := dateParts["QUARTER"](days)
		if count == 4 {
			return append(dst, [...]string{"1st quarter", "2nd quarter", "3rd quarter", "4th quarter"}[quarter-1]...)
		}
		return append(dst, 'Q', '0'+byte(quarter))
	}
	t := time.Unix(m.seconds-m.offset, 0).In(m.zone.location)
	switch {
	case letter == 'V':
		return append(dst, m.zone.location.String()...)
	case letter == 'z':
		return t.AppendFormat(dst, "MST")
	case letter == 'O':
		return t.AppendFormat(dst, "GMT-07:00")
	case letter == 'Z' && (count < 5 || p.legacy):
		return t.AppendFormat(dst, "-0700")
	case letter == 'x':
		return t.AppendFormat(dst, [...]string{"-07", "-0700", "-07:00"}[min(count, 3)-1])
	}
	return t.AppendFormat(dst, [...]string{"Z07", "Z0700", "Z07:00"}[min(count, 3)-1])
}

func (p *datePattern) appendName(dst []byte, name string, count int) []byte {
	switch {
	case count < 4:
		name = name[:3]
	case count == 5 && !p.legacy:
		name = name[:1]
	}
	return append(dst, name...)
}

func appendZeroPadded(dst []byte, n int64, width int) []byte {
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	var digits [20]byte
	at := len(digits)
	for ; n > 0 || at > 0 && len(digits)-at < width; n /= 10 {
		at--
		digits[at] = '0' + byte(n%10)
	}
	return append(dst, digits[at:]...)
}
