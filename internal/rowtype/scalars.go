package rowtype

import (
	"time"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/vector"
)

const secondsPerDay = convert.SecondsPerDay

// rescale returns the unscaled value of d in the decimal type t, rounded half away from zero.
func rescale(d vector.Dec, t vector.Type) (n vector.Int128, fits bool) {
	const beyond = 2*vector.MaxPrecision + 2 // any further shift overflows, or gives zero, just the same
	n, fits = convert.Rescale(d.Unscaled, int(t.Scale)-min(max(d.Scale, -beyond), beyond))
	return n, fits && convert.Fits(n, int(t.Precision))
}

// storeTime returns what a column of type t stores for a time, cut to its precision.
func storeTime(at *time.Time, t *vector.Type) (n int64, fits bool) {
	seconds, nanos := at.Unix(), uint32(at.Nanosecond())
	if t.Kind != vector.Instant {
		_, offset := at.Zone()
		seconds += int64(offset)
	}
	if t.Kind == vector.Date || t.Kind == vector.Time {
		days, rest := convert.FloorDiv(seconds, secondsPerDay)
		if t.Kind == vector.Date {
			return days, days == int64(int32(days))
		}
		return rest*1e9 + int64(nanos), true
	}
	if t.Precision < 9 {
		nanos -= nanos % uint32(convert.Pow10Int64(9-int(t.Precision)))
	}
	var back int64
	if t.Precision <= 6 {
		n = seconds*1e6 + int64(nanos/1e3)
		back, _ = convert.FloorDiv(n, 1e6)
	} else {
		n = seconds*1e9 + int64(nanos)
		back, _ = convert.FloorDiv(n, 1e9)
	}
	return n, back == seconds
}

// loadTime is the reverse of storeTime. The result is in UTC, and a time of day is on 1970-01-01.
func loadTime(n int64, t *vector.Type) time.Time {
	switch {
	case t.Kind == vector.Date:
		return time.Unix(n*secondsPerDay, 0).UTC()
	case t.Kind != vector.Time && t.Precision <= 6:
		return time.UnixMicro(n).UTC()
	}
	return time.Unix(0, n).UTC()
}
