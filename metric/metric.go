// Package metric has the counters, gauges, histograms and meters that a program keeps of its own.
//
// A function gets its [Group] from the Metrics method of a dataset.Subtask or datastream.Subtask. The
// values show in engine.Job.Status, and wherever package monitor reports. They start anew when a job restarts.
package metric

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Kind is a family of metrics. Each has its own names.
type Kind string

// The kinds.
const (
	KindCounter   Kind = "counter"
	KindGauge     Kind = "gauge"
	KindHistogram Kind = "histogram"
	KindMeter     Kind = "meter"
)

// Reading is a metric at one moment.
type Reading struct {
	Name string
	Kind Kind
	// Count is a counter's total, a meter's events or a histogram's observations.
	Count int64
	// Value is a gauge's value, a meter's events per second or a histogram's sum.
	Value float64
	// Buckets are a histogram's, ascending. They leave out what is above the last bound.
	Buckets []Bucket
}

// Bucket counts all the observations that were at most UpTo.
type Bucket struct {
	UpTo  float64
	Count int64
}

// Group is the metrics of one subtask. Its zero value is empty. It and its metrics are safe for concurrent
// use. Asking again for a name gives the same metric, but takes a lock: ask once, when the subtask opens.
type Group struct {
	mu      sync.Mutex
	metrics map[identity]reader
}

type identity struct {
	name string
	kind Kind
}

type reader interface{ read() Reading }

func find[M reader](g *Group, id identity, create func() M) M {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.metrics == nil {
		g.metrics = map[identity]reader{}
	}
	if g.metrics[id] == nil {
		g.metrics[id] = create()
	}
	return g.metrics[id].(M)
}

// Read returns every metric, by name.
func (g *Group) Read() (readings []Reading) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for id, m := range g.metrics {
		r := m.read()
		r.Name, r.Kind = id.name, id.kind
		readings = append(readings, r)
	}
	slices.SortFunc(readings, func(a, b Reading) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind)) })
	return readings
}

// Counter is a total that only grows.
type Counter struct{ total atomic.Int64 }

// Counter returns the counter of that name.
func (g *Group) Counter(name string) *Counter {
	return find(g, identity{name, KindCounter}, func() *Counter { return new(Counter) })
}

// Add adds n, which should not be negative.
func (c *Counter) Add(n int64) { c.total.Add(n) }

func (c *Counter) read() Reading { return Reading{Count: c.total.Load()} }

// Gauge is a value that goes up and down.
type Gauge struct{ bits atomic.Uint64 }

// Gauge returns the gauge of that name.
func (g *Group) Gauge(name string) *Gauge {
	return find(g, identity{name, KindGauge}, func() *Gauge { return new(Gauge) })
}

// Set replaces the value.
func (g *Gauge) Set(value float64) { g.bits.Store(math.Float64bits(value)) }

func (g *Gauge) read() Reading { return Reading{Value: math.Float64frombits(g.bits.Load())} }

// Histogram counts observations by size. It must come from a [Group].
type Histogram struct {
	bounds []float64
	mu     sync.Mutex
	counts []int64 // the last is above all bounds
	sum    float64
}

// Histogram returns the histogram of that name. The first call gives the upper bounds of its
// buckets, in any order. With none, they are the powers of ten from 0.001 to 1,000,000.
func (g *Group) Histogram(name string, bounds ...float64) *Histogram {
	return find(g, identity{name, KindHistogram}, func() *Histogram {
		finite := slices.DeleteFunc(slices.Sorted(slices.Values(bounds)), func(b float64) bool { return math.IsNaN(b) || math.IsInf(b, 0) })
		if finite = slices.Compact(finite); len(finite) == 0 {
			finite = []float64{1e-3, 1e-2, 1e-1, 1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6}
		}
		return &Histogram{bounds: finite, counts: make([]int64, len(finite)+1)}
	})
}

// Observe counts a value, unless it is NaN.
func (h *Histogram) Observe(value float64) {
	if math.IsNaN(value) {
		return
	}
	bucket, _ := slices.BinarySearch(h.bounds, value)
	h.mu.Lock()
	h.counts[bucket]++
	h.sum += value
	h.mu.Unlock()
}

func (h *Histogram) read() (r Reading) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, count := range h.counts {
		if r.Count += count; i < len(h.bounds) {
			r.Buckets = append(r.Buckets, Bucket{h.bounds[i], r.Count})
		}
	}
	r.Value = h.sum
	return r
}

// Meter counts events, and gives their rate over about the last minute. It must come from a [Group].
type Meter struct {
	total atomic.Int64
	past  []sighting // noted by readers, under the group's lock, so that Mark needs no clock
}

type sighting struct {
	time  time.Time
	total int64
}

// Meter returns the meter of that name.
func (g *Group) Meter(name string) *Meter {
	return find(g, identity{name, KindMeter}, func() *Meter { return &Meter{past: []sighting{{time: time.Now()}}} })
}

// Mark counts n events.
func (m *Meter) Mark(n int64) { m.total.Add(n) }

func (m *Meter) read() Reading {
	now := sighting{time.Now(), m.total.Load()}
	for len(m.past) > 1 && now.time.Sub(m.past[1].time) >= time.Minute {
		m.past = m.past[1:]
	}
	if now.time.Sub(m.past[len(m.past)-1].time) >= time.Second {
		m.past = append(m.past, now)
	}
	return Reading{Count: now.total, Value: float64(now.total-m.past[0].total) / max(now.time.Sub(m.past[0].time).Seconds(), 1)}
}
