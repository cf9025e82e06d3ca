package flow

// Merge combines the watermarks of several splits or channels.
type Merge struct {
	least, mostIdle int64
	anyIdle         bool
}

// NewMerge returns the merge of nothing, which is MaxTime.
func NewMerge() Merge { return Merge{least: MaxTime, mostIdle: MinTime} }

// Add adds one watermark.
func (m *Merge) Add(watermark int64, idle bool) {
	if idle {
		m.mostIdle, m.anyIdle = max(m.mostIdle, watermark), true
	} else {
		m.least = min(m.least, watermark)
	}
}

// Result is the least of those that are not idle. When all are idle or have ended it is the greatest
// of the idle ones, so that it does not depend on the order in which they fell silent.
func (m *Merge) Result() (watermark int64, idle bool) {
	if m.least == MaxTime && m.anyIdle {
		return m.mostIdle, true
	}
	return m.least, false
}
