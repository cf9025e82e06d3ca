package datagen

import (
	"sync"
	"time"
)

const (
	paceStep = time.Millisecond
	// maxArrears is how much lost time a generator makes up for, so that no flood follows a stall.
	maxArrears = 100 * time.Millisecond
)

// pacer deals out a rate among the splits of a job.
type pacer struct {
	perSecond int64

	mu    sync.Mutex
	start time.Time
	dealt int64 // rows since start
}

// deal returns how many rows to make, from 1 to most, and how long to wait first.
func (p *pacer) deal(now time.Time, most int64) (rows int64, wait time.Duration) {
	if p.perSecond == unlimited {
		return most, 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.start.IsZero() {
		p.start = now
	}
	rate := float64(p.perSecond)
	wait = p.start.Add(time.Duration(float64(p.dealt) / rate * float64(time.Second))).Sub(now)
	if wait < -maxArrears {
		p.start, p.dealt, wait = now.Add(-maxArrears), 0, -maxArrears
	}
	rows = max(int64(min(rate*max(-wait, paceStep).Seconds(), float64(most))), 1)
	p.dealt += rows
	return rows, max(wait, 0)
}
