package engine

import (
	"errors"
	"math"
	"time"
)

// RestartStrategy says whether and when a streaming job that failed starts again, from its newest checkpoint. The zero value never does.
type RestartStrategy struct {
	// delay is given the times of all failures, and reports false to give up.
	delay func(failures []time.Time) (time.Duration, bool)
	err   error
}

// Restarts sets the restart strategy. A job that fails before it has first run, or in a batch job, is never restarted.
func Restarts(strategy RestartStrategy) Option {
	return Option{func(s *settings) error {
		s.restarts = strategy
		return strategy.err
	}}
}

// FixedDelay restarts up to that many times, each after a delay.
func FixedDelay(restarts int, delay time.Duration) RestartStrategy {
	return RestartStrategy{
		delay: func(failures []time.Time) (time.Duration, bool) { return delay, len(failures) <= restarts },
		err:   errors.Join(checkRange("number of restarts", restarts, 0, math.MaxInt), checkDuration("restart delay", delay, 0)),
	}
}

// ExponentialDelay restarts without limit, after a delay that doubles from first to longest. It
// starts from first again when the job has run for longer than reset.
func ExponentialDelay(first, longest, reset time.Duration) RestartStrategy {
	return RestartStrategy{
		delay: func(failures []time.Time) (time.Duration, bool) {
			delay := first
			for i := 1; i < len(failures); i++ {
				if failures[i].Sub(failures[i-1]) > delay+reset {
					delay = first
				} else {
					delay = min(2*delay, longest)
				}
			}
			return delay, true
		},
		err: errors.Join(checkDuration("first restart delay", first, time.Millisecond), checkDuration("longest restart delay", longest, first)),
	}
}

// FailureRate restarts after a delay, until there are more than that many failures within a period.
func FailureRate(failures int, period, delay time.Duration) RestartStrategy {
	return RestartStrategy{
		delay: func(times []time.Time) (time.Duration, bool) {
			last := len(times) - 1
			return delay, last < failures || times[last].Sub(times[last-failures]) > period
		},
		err: errors.Join(checkRange("number of failures", failures, 0, math.MaxInt), checkDuration("restart delay", delay, 0)),
	}
}
