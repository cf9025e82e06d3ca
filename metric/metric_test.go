package metric

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestANameGivesTheSameMetric(t *testing.T) {
	var g Group
	g.Counter("n").Add(2)
	g.Counter("n").Add(3)
	g.Gauge("n").Set(1.5)
	for _, value := range []float64{1, 5, 10, 11, math.NaN()} {
		g.Histogram("size", 10, 1, 10, math.Inf(1)).Observe(value)
	}
	assert.Equal(t, []Reading{
		{Name: "n", Kind: KindCounter, Count: 5}, {Name: "n", Kind: KindGauge, Value: 1.5},
		{Name: "size", Kind: KindHistogram, Count: 4, Value: 27, Buckets: []Bucket{{1, 1}, {10, 3}}},
	}, g.Read())
}

func TestAMeterForgetsAfterAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Group
		meter := g.Meter("m")
		for _, rate := range []int64{100, 7} {
			for range 61 {
				meter.Mark(rate)
				time.Sleep(time.Second)
				g.Read()
			}
			assert.InDelta(t, rate, g.Read()[0].Value, 0.01)
		}
	})
}
