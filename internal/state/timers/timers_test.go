package timers_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/state/timers"
	"github.com/millrace/millrace/internal/streamtest"
	"github.com/millrace/millrace/vector"
)

var key = vector.Schema{{Name: "k", Type: vector.Int64.Type()}}

func column(keys ...int64) []*vector.Vector {
	return []*vector.Vector{{Type: key[0].Type, Len: len(keys), Data: vector.Cast[byte](keys)}}
}

// owner is an operator that only opens a queue and a TTL.
type owner struct {
	flow.Stateless
	flow.Output
	*timers.Queue
	ttl *timers.TTL
}

func (o *owner) Open(ctx *flow.Context, _ flow.Output) (err error) {
	if o.Queue, err = timers.Open(ctx, "timers", key, 1); err == nil {
		o.ttl, err = timers.OpenTTL(ctx, "ttl", key, 1, 10_000)
	}
	return err
}

func (o *owner) Close() error {
	if err := o.ttl.Close(); err != nil {
		return err
	}
	return o.Queue.Close()
}

// open gives the index its least size, so that it spills.
func open(t testing.TB, kind state.Kind, spills bool) (*streamtest.Harness, *owner) {
	o, job := new(owner), flowtest.NewJob(t, 0, 0)
	if spills {
		job.Share = 1 << 20
	}
	return streamtest.New(t, job, kind, func() flow.Operator { return o }), o
}

type timer struct{ time, key int64 }

func TestTimersFireAsASortedSetWould(t *testing.T) {
	for seed, base := range []int64{0, -300_000, flow.MinTime + 1000, flow.MaxTime - 700_000} {
		rng, kinds := rand.New(rand.NewPCG(uint64(seed), 1)), []state.Kind{state.Memory, state.Pebble}
		h, q := open(t, kinds[seed%2], true)
		set, now := map[timer]bool{}, base
		for round := range 60 {
			for _, adding := range []bool{true, false} {
				keys, sel, times := make([]int64, 50), make([]int32, 1+rng.IntN(1500)), []int64(nil)
				for i := range keys {
					keys[i] = rng.Int64N(60)
				}
				for i := range sel {
					sel[i] = rng.Int32N(50)
					times = append(times, now-100+100*rng.Int64N([]int64{3, 100, 1000}[round%3]))
					if each := (timer{times[i], keys[sel[i]]}); adding {
						set[each] = true
					} else {
						delete(set, each)
					}
				}
				apply := q.Delete
				if adding {
					apply = q.Set
				}
				require.NoError(t, apply(column(keys...), sel, times))
			}
			if round%25 == 20 {
				h.Restart(kinds[rng.IntN(2)])
			}
			if now += 100 * rng.Int64N([]int64{2, 100, 150}[rng.IntN(3)]); round == 59 {
				now = flow.MaxTime
				require.NoError(t, q.Set(column(1), nil, []int64{now}))
				set[timer{now, 1}] = true
			}
			previous := q.Next()
			for {
				due, err := q.Due(now, 1+rng.IntN(500))
				require.NoError(t, err)
				if len(due.Times) == 0 {
					break
				}
				for i, time := range due.Times {
					fired := timer{time, vector.Values[int64](due.Keys[0])[i]}
					require.True(t, set[fired] && previous <= time && time <= now, fired)
					delete(set, fired)
					previous = time
				}
			}
			require.False(t, slices.ContainsFunc(slices.Collect(maps.Keys(set)), func(left timer) bool { return left.time <= now || left.time < q.Next() }))
			require.True(t, q.Next() > now || now == flow.MaxTime)
		}
		h.Restart(state.Memory)
		require.Zero(t, h.Backend.Stats().Entries)
	}
}

func TestHeldTimersKeepExactOrder(t *testing.T) {
	_, q := open(t, state.Memory, false)
	require.NoError(t, q.Set(column(1, 1, 1, 2, 2), nil, []int64{10, 20, 30, 25, 40}))
	require.EqualValues(t, 10, q.Next())
	var fired []timer
	for {
		due, err := q.Hold(100, 16)
		require.NoError(t, err)
		if len(due.Times) == 0 {
			break
		}
		for {
			i, err := q.Take()
			require.NoError(t, err)
			if i < 0 {
				break
			}
			fired = append(fired, timer{due.Times[i], vector.Values[int64](due.Keys[0])[i]})
			if due.Times[i] == 10 {
				require.NoError(t, q.Set(column(1, 1), nil, []int64{20, 5}))
				require.NoError(t, q.Delete(due.Keys, []int32{int32(i)}, []int64{30}))
			}
		}
	}
	require.Equal(t, []timer{{10, 1}, {5, 1}, {20, 1}, {25, 2}, {40, 2}}, fired)
}

func TestExpiredStateIsFreedWithNoReads(t *testing.T) {
	h, o := open(t, state.Memory, false)
	keys := make([]int64, 1000)
	for i := range keys {
		keys[i] = int64(i)
	}
	expire := func(now int64) (expired []int64) {
		for {
			keys, sel, err := o.ttl.Expire(now, 64)
			require.NoError(t, err)
			if len(sel) == 0 {
				return expired
			}
			for _, row := range sel {
				expired = append(expired, vector.Values[int64](keys[0])[row])
			}
		}
	}
	require.NoError(t, o.ttl.Touch(column(keys...), nil, len(keys), 0))
	require.NoError(t, o.ttl.Touch(column(7, 7), nil, 2, 5000))
	h.Restart(state.Memory)
	require.Empty(t, expire(9999))
	require.Len(t, expire(10_000), 999)
	require.EqualValues(t, 15_000, o.ttl.Next())
	require.Equal(t, []int64{7}, expire(60_000))
	h.Restart(state.Memory)
	require.Zero(t, h.Backend.Stats().Entries)
}

func BenchmarkTimers(b *testing.B) {
	const n = 2048
	for name, step := range map[string]int64{"OneInstant": 0, "EveryMillisecond": 1} {
		b.Run(name, func(b *testing.B) {
			h, q := open(b, state.Memory, false)
			keys, times, now := make([]int64, n), make([]int64, n), int64(0)
			for b.Loop() {
				for i := range keys {
					keys[i], times[i] = now+int64(i), now>>18<<18*(1-step)+(now+int64(i))*step+1<<18
				}
				require.NoError(b, q.Set(column(keys...), nil, times))
				for end := now + n; now < end; now += 16 {
					for q.Next() <= now {
						if _, err := q.Due(now, n); err != nil {
							b.Fatal(err)
						}
					}
				}
				require.NoError(b, h.Backend.Settle())
			}
		})
	}
}
