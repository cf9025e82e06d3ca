package window

import (
	"math"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"
)

func TestTheTimesOfASliceShareTheirWindows(t *testing.T) {
	for _, s := range []Spec{{Size: 5, Slide: 5, Offset: -2}, {Size: 7, Slide: 3, Offset: 1}, {Size: 2, Slide: 5}, {Size: 9, Slide: 3, Offset: 4, Cumulates: true}} {
		require.NoError(t, s.Validate())
		for at := int64(-30); at < 30; at++ {
			var want, got [][2]int64
			for end := at + 1; end <= at+s.Size; end++ {
				if (end-s.Offset-s.Size)%s.Slide == 0 && s.Start(end) <= at {
					want = append(want, [2]int64{s.Start(end), end})
				}
			}
			from, to := s.Slice(at)
			require.True(t, from <= at && at < to)
			for start, end := range s.Windows(at) {
				require.True(t, start <= from && to <= end)
				got = append(got, [2]int64{start, end})
			}
			require.Equal(t, want, got, "%s at %d", s, at)
		}
	}
}

func TestBadSpecsAreRefused(t *testing.T) {
	for _, s := range []Spec{{Size: 1}, {Size: math.MaxInt64, Slide: 1}, {Size: 5, Slide: 2, Cumulates: true}} {
		require.Error(t, s.Validate())
	}
}

func TestAWindowIsCompleteWhenNoLaterInstantFallsInIt(t *testing.T) {
	const step = 30 * 60_000
	zone, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	c := Clock{Zone: zone}
	for _, day := range []time.Time{time.Date(2025, 3, 30, 0, 0, 0, 0, time.UTC), time.Date(2025, 10, 26, 0, 0, 0, 0, time.UTC)} {
		for end := day.UnixMilli(); end < day.UnixMilli()+10*step; end += step {
			last := c.Last(end)
			require.Less(t, c.Local(last), end)
			for later := last + 1; later < last+10*step; later += step / 2 {
				require.GreaterOrEqual(t, c.Local(later), end)
			}
			require.GreaterOrEqual(t, c.Horizon(last), end)
			require.Less(t, c.Horizon(last-1), end)
		}
	}
	require.Less(t, c.Horizon(math.MinInt64), int64(-Limit))
	require.Greater(t, c.Horizon(math.MaxInt64), int64(2*Limit))
}
