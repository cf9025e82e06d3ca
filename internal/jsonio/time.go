package jsonio

import (
	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/vector"
)

// pairs reads a word of text in which the bytes of digitMask are digits and the
// others are those of pattern. Byte i of the result is the value of digits i and i+1.
func pairs(word, pattern, digitMask uint64) (values uint64, ok bool) {
	word ^= pattern
	return word*10 + word>>8, (word+(0x7F-9)*eachByte|word)&highBits|word&^digitMask == 0
}

func pair(values uint64, i int) int { return int(byte(values >> (8 * i))) }

// plainDate reads YYYY-MM-DD from its first eight bytes and its last two.
func plainDate(head uint64, tail uint16) (days int32, ok bool) {
	const pattern, digitMask = 0x2D30302D30303030, 0x00FFFF00FFFFFFFF // "0000-00-"
	values, ok := pairs(head, pattern, digitMask)
	last, lastOK := pairs(uint64(tail), 0x3030, 0xFFFF)
	year, month, day := 100*pair(values, 0)+pair(values, 2), pair(values, 5), pair(last, 0)
	ok = ok && lastOK && 1 <= month && month <= 12 && 1 <= day && (day <= 28 || day <= convert.DaysInMonth(year, month))
	return convert.Days(year, month, day), ok
}

const (
	dateBytes      = len("2006-01-02")
	timestampBytes = len("2006-01-02 15:04:05")
)

func (d *Decoder) convertDates(c *column, spans []span, kinds []token) {
	out := vector.Values[int32](&c.out)
	for row, at := range spans {
		ok := kinds[row] == plainString && int(at.end-at.start) == dateBytes
		if ok {
			out[row], ok = plainDate(wordAt(d.base, int(at.start)), uint16(wordAt(d.base, int(at.start)+8)))
		}
		if !ok {
			d.coerce(c, row)
		}
	}
}

// convertTimestamps takes YYYY-MM-DD HH:MM:SS with up to eight digits of the second, and with a T or a Z.
func (d *Decoder) convertTimestamps(c *column, spans []span, kinds []token) {
	const (
		clockPattern, clockDigits = 0x30303A30303A3030, 0xFFFF00FFFF00FFFF // "00:00:00"
		nanosecondDays            = 106_000                                // either side of 1970
	)
	base, out := d.base, vector.Values[int64](&c.out)[:len(spans)]
	units, mostDigits := c.Type.UnitsPerSecond(), min(int(c.Type.Precision), 8)
	var scales [9]int64 // by the number of digits
	for n := range mostDigits + 1 {
		scales[n] = units / convert.Pow10Int64(n)
	}
	inferred, wantZone := d.config.inferred != nil, c.Type.Kind == vector.Instant
	// The last date is remembered, since neighbours mostly share it.
	var head, midnight int64
	var tail uint16
	var dateOK bool
	for row, at := range spans {
		start, end := int(at.start), int(at.end)
		if kinds[row] != plainString || end-start < timestampBytes {
			d.coerce(c, row)
			continue
		}
		if h, t := wordAt(base, start), uint16(wordAt(base, start+8)); int64(h) != head || t != tail {
			days, ok := plainDate(h, t)
			head, tail, midnight = int64(h), t, int64(days)*convert.SecondsPerDay
			dateOK = ok && (units < 1e9 || -nanosecondDays < days && days < nanosecondDays)
		}
		zoned := byteAt(base, end-1) == 'Z'
		if zoned {
			end--
		}
		clock, ok := pairs(wordAt(base, start+dateBytes+1), clockPattern, clockDigits)
		hour, minute, second := pair(clock, 0), pair(clock, 3), pair(clock, 6)
		value := (midnight + int64(3600*hour+60*minute+second)) * units
		if n := end - start - timestampBytes - 1; n >= 0 {
			word := wordAt(base, end-n)
			if ok = ok && 0 < n && n <= mostDigits && byteAt(base, end-n-1) == '.' && leadingDigits(word) >= n; ok {
				value += digitsValue(word, n) * scales[n]
			}
		}
		out[row] = value
		separator := byteAt(base, start+dateBytes)
		if !ok || !dateOK || separator != ' ' && separator != 'T' || hour > 23 || minute > 59 || second > 59 || inferred && zoned != wantZone {
			d.coerce(c, row)
		}
	}
}
