package main

import (
	"bytes"
	"strconv"
	"time"

	"github.com/millrace/millrace/vector"
)

func temporalAppender(t vector.Type, zone *time.Location) appender {
	switch t.Kind {
	case vector.Date:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return appendDate(dst, time.Unix(int64(vector.Values[int32](v)[row])*24*60*60, 0).UTC())
		}
	case vector.Time:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return appendClock(dst, time.Unix(0, vector.Values[int64](v)[row]).UTC(), int(t.Precision))
		}
	case vector.Duration:
		return appendDuration
	case vector.Timestamp:
		zone = time.UTC
	}
	units := t.UnitsPerSecond()
	return func(dst []byte, v *vector.Vector, row int) []byte {
		value := vector.Values[int64](v)[row]
		at := time.Unix(value/units, value%units*(1e9/units)).In(zone)
		return appendClock(append(appendDate(dst, at), ' '), at, int(t.Precision))
	}
}

func appendDate(dst []byte, at time.Time) []byte {
	year, month, day := at.Date()
	if year < 0 {
		dst, year = append(dst, '-'), -year
	}
	return appendPair(appendPair(appendPadded(dst, uint64(year), 4), '-', int(month)), '-', day)
}

func appendPair(dst []byte, separator byte, n int) []byte {
	return append(dst, separator, byte('0'+n/10), byte('0'+n%10))
}

// appendClock writes the time of day with this many digits after the second, or more if the value has more.
func appendClock(dst []byte, at time.Time, digits int) []byte {
	hour, minute, second := at.Clock()
	dst = appendPair(appendPair(append(dst, byte('0'+hour/10), byte('0'+hour%10)), ':', minute), ':', second)
	return appendFraction(dst, uint64(at.Nanosecond()), digits)
}

func appendFraction(dst []byte, nanos uint64, digits int) []byte {
	if nanos == 0 && digits == 0 {
		return dst
	}
	least := len(dst) + 1 + digits
	dst = appendPadded(append(dst, '.'), nanos, 9)
	return dst[:max(least, len(bytes.TrimRight(dst, "0")))]
}

// appendMonths writes a year-month interval in ISO 8601, as Flink's Java values print.
func appendMonths(dst []byte, v *vector.Vector, row int) []byte {
	if vector.Values[int32](v)[row] == 0 {
		return append(dst, "P0D"...)
	}
	return append(appendSigned[int32](append(dst, 'P'), v, row), 'M')
}

// appendDuration does the same for a day-time interval, in hours, minutes and seconds.
func appendDuration(dst []byte, v *vector.Vector, row int) []byte {
	d := time.Duration(vector.Values[int64](v)[row])
	dst = append(dst, "PT"...)
	if hours := d / time.Hour; hours != 0 {
		dst = append(strconv.AppendInt(dst, int64(hours), 10), 'H')
	}
	if minutes := d % time.Hour / time.Minute; minutes != 0 {
		dst = append(strconv.AppendInt(dst, int64(minutes), 10), 'M')
	}
	rest := d % time.Minute
	if rest == 0 && d != 0 {
		return dst
	}
	if rest < 0 {
		dst, rest = append(dst, '-'), -rest
	}
	dst = strconv.AppendInt(dst, int64(rest/time.Second), 10)
	return append(appendFraction(dst, uint64(rest%time.Second), 0), 'S')
}
