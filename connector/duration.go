package connector

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// Duration returns an option that is a length of time as Flink writes it, such as 500 ms or 5 min.
func (o *Options) Duration(key string, unset time.Duration) time.Duration {
	text, _ := o.Lookup(key)
	if duration, ok := parseDuration(text); ok {
		return duration
	}
	o.Refuse(key, "it must be a duration such as 500 ms, 10 s, 5 min, 1 h or 2 d")
	return unset
}

var durationUnits = map[string]time.Duration{
	"": time.Millisecond, "ms": time.Millisecond, "milli": time.Millisecond, "millisecond": time.Millisecond,
	"s": time.Second, "sec": time.Second, "second": time.Second, "m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hour": time.Hour, "d": 24 * time.Hour, "day": 24 * time.Hour,
}

func parseDuration(text string) (time.Duration, bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	name := strings.TrimLeft(text, "0123456789")
	n, err := strconv.ParseInt(strings.TrimSuffix(text, name), 10, 64)
	if name = strings.TrimSpace(name); len(name) > len("ms") {
		name = strings.TrimSuffix(name, "s")
	}
	unit, known := durationUnits[name]
	if err != nil || !known || n >= math.MaxInt64/int64(unit) {
		return 0, false
	}
	return time.Duration(n) * unit, true
}
