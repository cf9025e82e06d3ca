package session

import (
	"cmp"
	"math"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/streaming"
)

// streamConfig is what shapes the plans of streaming statements.
type streamConfig struct {
	streaming.Options
	idle    time.Duration
	repeats bool

	matchLimit int
}

func streamConfigOf(o *connector.Options) (c streamConfig) {
	c.TTL = o.Duration("table.exec.state.ttl", 0)
	c.idle = o.Duration("table.exec.source.idle-timeout", 0)
	c.repeats = o.Bool("table.exec.source.cdc-events-duplicate", false)
	c.matchLimit = int(o.Int(functions.MatchLimitKey, 0, 1, math.MaxInt32))
	choices := map[string]streaming.Materialize{"AUTO": streaming.Auto, "NONE": streaming.Never, "FORCE": streaming.Always}
	c.Materialize = choices[o.Choice("table.exec.sink.upsert-materialize", "AUTO", "NONE", "FORCE")]
	return c
}

// Recovery says how streaming jobs keep their state, and outlive failures. What is zero is left to the engine.
type Recovery struct {
	Dir                         string
	Interval, MinPause, Timeout time.Duration
	Retained                    int
	RestoreFrom                 string
	// DropUnclaimed lets a restore leave out the state of operators that the job no longer has.
	DropUnclaimed bool
	Backend       string // "memory" or "pebble"
	Restarts      Restarts
}

// Strategy is one of Flink's restart strategies.
type Strategy uint8

// The strategies.
const (
	DefaultStrategy Strategy = iota
	NoRestarts
	FixedDelay
	FailureRate
	ExponentialDelay
)

// Restarts says when a job starts again after a failure.
type Restarts struct {
	Strategy Strategy
	// Failures is how many a job outlives: in all, or for FailureRate in each Period.
	Failures int
	// ExponentialDelay's Delay grows to MaxDelay, and starts anew after a Period with no failure.
	Delay, MaxDelay, Period time.Duration
}

// firstSet returns the first of some names of an option that is set, or else the first.
func firstSet(o *connector.Options, keys ...string) (key string) {
	for _, name := range keys {
		if _, set := o.Lookup(name); set && key == "" {
			key = name
		}
	}
	return cmp.Or(key, keys[0])
}

var backends = map[string]string{"hashmap": "memory", "memory": "memory", "rocksdb": "pebble", "forst": "pebble", "pebble": "pebble"}

func recoveryOf(o *connector.Options) (r Recovery) {
	const prefix = "execution.checkpointing."
	r.Dir, _ = o.Lookup(firstSet(o, prefix+"dir", "state.checkpoints.dir"))
	r.Interval, r.MinPause, r.Timeout = o.Duration(prefix+"interval", 0), o.Duration(prefix+"min-pause", 0), o.Duration(prefix+"timeout", 0)
	r.Retained = int(o.Int(firstSet(o, prefix+"num-retained", "state.checkpoints.num-retained"), 0, 1, math.MaxInt32))
	o.Choice(prefix+"mode", "EXACTLY_ONCE", "AT_LEAST_ONCE") // the first implies the second
	r.RestoreFrom, _ = o.Lookup(firstSet(o, "execution.state-recovery.path", "execution.savepoint.path"))
	r.DropUnclaimed = o.Bool(firstSet(o, "execution.state-recovery.ignore-unclaimed-state", "execution.savepoint.ignore-unclaimed-state"), false)
	r.Backend = backends[o.Choice(firstSet(o, "state.backend.type", "state.backend"), "auto", "hashmap", "rocksdb", "forst", "pebble", "memory")]
	r.Restarts = restartsOf(o)
	return r
}

// restartsOf reads Flink's strategies, with its defaults.
func restartsOf(o *connector.Options) Restarts {
	const prefix = "restart-strategy."
	failures := func(key string) int { return int(o.Int(prefix+key, 1, 0, math.MaxInt32)) }
	duration := func(key string, unset time.Duration) time.Duration { return o.Duration(prefix+key, unset) }
	fixed := Restarts{Strategy: FixedDelay, Failures: failures("fixed-delay.attempts"), Delay: duration("fixed-delay.delay", time.Second)}
	rate := Restarts{
		Strategy: FailureRate, Failures: failures("failure-rate.max-failures-per-interval"),
		Delay: duration("failure-rate.delay", time.Second), Period: duration("failure-rate.failure-rate-interval", time.Minute),
	}
	growing := Restarts{
		Strategy: ExponentialDelay, Delay: duration("exponential-delay.initial-backoff", time.Second),
		MaxDelay: duration("exponential-delay.max-backoff", time.Minute), Period: duration("exponential-delay.reset-backoff-threshold", time.Hour),
	}
	switch o.Choice(firstSet(o, prefix+"type", "restart-strategy"), "default", "none", "off", "disable",
		"fixed-delay", "fixeddelay", "failure-rate", "failurerate", "exponential-delay", "exponentialdelay") {
	case "default":
		return Restarts{}
	case "fixed-delay", "fixeddelay":
		return fixed
	case "failure-rate", "failurerate":
		return rate
	case "exponential-delay", "exponentialdelay":
		return growing
	}
	return Restarts{Strategy: NoRestarts}
}
