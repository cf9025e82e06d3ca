package functions

import (
	"bytes"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/convert"
)

// patternParser holds the fields that have been read.
type patternParser struct {
	timeScanner
	year, month, day, dayOfYear, hour, minute, second, nanos int64
	afternoon, twelveHours                                   bool
	offset                                                   int64
	hasOffset                                                bool
	zone                                                     *timeZone
}

// parse reads a time; a reading with no zone or offset of its own is in zone. A legacy
// pattern ignores text that follows, and carries what a field has too much into the next.
func (p *datePattern) parse(text []byte, zone *timeZone, zones zoneCache) (m moment, ok bool) {
	s := patternParser{timeScanner: timeScanner{text: text}, year: 1970, month: 1, day: 1, zone: zone}
	p.read(&s, 0, zones)
	if s.twelveHours {
		s.bad = s.bad || s.hour > 12 && !p.legacy
		if s.hour == 12 {
			s.hour = 0
		}
		s.hour += 12 * int64(oneIf(s.afternoon))
	}
	clock := s.hour*3600 + s.minute*60 + s.second
	if !p.legacy {
		s.bad = !s.done() || s.month < 1 || s.month > 12 || s.day < 1 || s.day > 31 || s.minute > 59 || s.second > 59 || clock > convert.SecondsPerDay
		s.day = min(s.day, int64(convert.DaysInMonth(int(s.year), int(s.month))))
	}
	if s.bad || max(s.year, s.month) > 99_999 {
		return m, false
	}
	days := int64(addMonths(convert.Days(int(s.year), 1, 1), s.month-1)) + max(s.day, s.dayOfYear) - 1
	m = moment{seconds: days*convert.SecondsPerDay + clock + s.nanos/1e9, nanos: s.nanos % 1e9, zone: s.zone, offset: s.offset}
	if !s.hasOffset {
		m.offset = s.zone.offsetOfLocal(m.seconds)
	}
	return m, true
}

// read reads the items from i to the end of their optional part, whose index it returns.
func (p *datePattern) read(s *patternParser, i int, zones zoneCache) int {
	for ; i < len(p.items) && p.items[i].letter != ']'; i++ {
		switch item := p.items[i]; p.meaning(item) {
		case 0:
			if item.text != "" {
				s.expect(item.text[0])
			}
		case '[':
			before := *s
			if i = p.read(s, i+1, zones); s.bad {
				*s = before
			}
		case 'E':
			s.name(7, func(i int) string { return time.Weekday(i).String() })
		case 'a':
			s.afternoon = s.name(2, func(i int) string { return [...]string{"AM", "PM"}[i] }) == 1
		case 'G':
			s.name(1, func(int) string { return "AD" })
		case 'z', 'Z', 'X', 'x', 'O', 'V':
			s.readZone(zones)
		default:
			p.readField(s, item, i+1 < len(p.items) && p.isNumber(p.items[i+1]))
		}
	}
	return i
}

func (p *datePattern) isNumber(item patternItem) bool {
	letter := p.meaning(item)
	return letter == 'M' && item.count < 3 || strings.IndexByte("yYdDHhkKmsSl", letter) >= 0
}

// readField reads a number or a month's name. A number that another follows at once has its pattern's width.
func (p *datePattern) readField(s *patternParser, item patternItem, abutting bool) {
	letter, least, most := p.meaning(item), item.count, 9
	if letter == 'M' && item.count > 2 {
		s.month = 1 + int64(s.name(12, func(i int) string { return time.Month(i + 1).String() }))
		return
	}
	if abutting || !p.legacy && (item.count > 1 || letter == 'S') {
		most = min(item.count, most)
	}
	if p.legacy {
		least, s.text = 1, bytes.TrimLeft(s.text, " ")
	}
	before := len(s.text)
	n := s.number(least, most)
	switch digits := before - len(s.text); letter {
	case 'y', 'Y':
		if s.year = n; digits == 2 && (item.count == 2 || item.count == 1 && p.legacy) {
			// A legacy year is within the 80 years before now, or the 20 after.
			if s.year += 2000; p.legacy && s.year > int64(time.Now().Year())+20 {
				s.year -= 100
			}
		}
	case 'M':
		s.month = n
	case 'd':
		s.day = n
	case 'D':
		s.dayOfYear = n
	case 'H':
		s.hour = n
	case 'k':
		s.hour = n % 24
	case 'h', 'K':
		s.hour, s.twelveHours = n, true
	case 'm':
		s.minute = n
	case 's':
		s.second = n
	case 'S':
		s.nanos = n * convert.Pow10Int64(9-digits)
	case millisLetter:
		s.nanos = n * 1e6
	case 'n':
		s.nanos = n
	}
}

// name reads one of n names, whole or by its first three letters, and returns its index.
func (s *patternParser) name(n int, nameAt func(int) string) int {
	for i := range n {
		name := nameAt(i)
		for _, size := range [...]int{len(name), min(len(name), 3)} {
			if len(s.text) >= size && strings.EqualFold(string(s.text[:size]), name[:size]) {
				s.text = s.text[size:]
				return i
			}
		}
	}
	s.bad = true
	return 0
}

func (s *patternParser) readZone(zones zoneCache) {
	size := len(s.text) - len(bytes.TrimLeftFunc(s.text, func(r rune) bool { return 'a' <= r|' ' && r|' ' <= 'z' || r == '/' || r == '_' }))
	name, rest := s.text[:size], s.text[size:]
	if size == 0 || len(rest) > 0 && (rest[0] == '+' || rest[0] == '-') {
		s.text = rest
		s.offset, s.hasOffset = s.zoneOffset(), true
	} else if zone := zones.find(name); zone != nil {
		s.text, s.zone = rest, zone
	} else {
		s.bad = true
	}
}
