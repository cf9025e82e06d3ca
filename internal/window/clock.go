package window

import "time"

// Clock converts between instants and a zone's local times. It belongs to one goroutine.
type Clock struct {
	// Zone may be nil, for UTC.
	Zone *time.Location

	from, to, offset int64 // the offset holds for the instants [from, to)
}

// maxShift is more than any zone's offset, and than any change of one.
const maxShift = 26 * 3600 * 1000

func (c *Clock) seek(instant int64) {
	if c.from <= instant && instant < c.to {
		return
	}
	c.from, c.to, c.offset = -4*Limit, 4*Limit, 0
	if c.Zone == nil {
		return
	}
	t := time.UnixMilli(instant).In(c.Zone)
	_, seconds := t.Zone()
	c.offset = 1000 * int64(seconds)
	start, end := t.ZoneBounds()
	if !start.IsZero() {
		c.from = min(start.UnixMilli(), instant)
	}
	if !end.IsZero() {
		c.to = max(end.UnixMilli(), instant+1)
	}
}

// Local returns what the wall clock reads at an instant.
func (c *Clock) Local(instant int64) int64 {
	c.seek(instant)
	return instant + c.offset
}

// Last returns the last instant at which the wall clock reads less than end:
// the watermark at which a window with that end fires.
func (c *Clock) Last(end int64) int64 {
	for instant := end + maxShift; ; instant = c.from - 1 {
		if c.seek(instant); end-1-c.offset >= c.from {
			return min(end-1-c.offset, c.to-1)
		}
	}
}

// Horizon returns the least local time that can follow a watermark. The windows that end
// at or before it are complete. It takes any watermark, and clamps those far beyond Limit.
func (c *Clock) Horizon(watermark int64) int64 {
	if watermark <= -3*Limit || watermark >= 3*Limit {
		return max(-3*Limit, min(watermark, 3*Limit))
	}
	least := c.Local(watermark + 1)
	if c.to-watermark < maxShift {
		least = min(least, c.Local(c.to))
	}
	return least
}
