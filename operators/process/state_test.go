package process

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamtest"
	"github.com/millrace/millrace/vector"
)

var keySchema = vector.Schema{{Name: "value", Type: vector.Int64.Type()}}

// rig runs a script, with the three kinds of keyed state, for each key that is pushed.
type rig struct {
	*streamtest.Harness
	t      *testing.T
	value  *Value[string]
	list   *List[string]
	byKey  *Map[int, string]
	script func(key int64)
}

var (
	keyCodec = flow.Codec[int64]{NewDecoder: func() func([]int64, *vector.Batch) ([]int64, error) {
		mapping, _ := rowtype.Of[int64]()
		return mapping.NewDecoder().Decode
	}}
	keyedSpec = Spec{Key: keySchema, Inputs: [2]Input{{Width: 1, Keyed: true, Keys: []int{0}}}}
)

func newRig(t *testing.T, ttl TTL) *rig {
	r := &rig{t: t}
	r.Harness = streamtest.New(t, flowtest.NewJob(t, 0, 64), state.Memory, func() flow.Operator {
		return New(keyedSpec, keyCodec, keyCodec, keyCodec, func(rt *Runtime) (f flow.Instance[Function[int64, int64, int64]], _ error) {
			r.value, r.list, r.byKey = NewValue[string](rt, "value", ttl), NewList[string](rt, "list", ttl), NewMap[int, string](rt, "map", ttl)
			f.Call.First = func(key int64, _ func(int64)) error {
				r.script(key)
				return nil
			}
			return f, nil
		})
	})
	return r
}

func (r *rig) run(keys []int64, script func(key int64)) {
	rows := make([]flowtest.Row, len(keys))
	for i, key := range keys {
		rows[i] = flowtest.Row{{Type: vector.Int64.Type(), Valid: true, Int: vector.Widen(key)}}
	}
	r.script = script
	for _, batch := range flowtest.Batches(rand.New(rand.NewPCG(1, uint64(len(keys)))), keySchema, rows, 64) {
		if batch.Rows() > 0 {
			r.Push(batch)
		}
	}
}

// stamped is a value of the reference, which is gone from a time on.
type stamped struct {
	text    string
	expires int64
}

type model struct {
	value   *stamped
	list    []stamped
	entries map[int]stamped
}

func (m *model) expire(now int64) {
	if m.value != nil && m.value.expires <= now {
		m.value = nil
	}
	m.list = slices.DeleteFunc(m.list, func(s stamped) bool { return s.expires <= now })
	maps.DeleteFunc(m.entries, func(_ int, s stamped) bool { return s.expires <= now })
}

func (r *rig) compare(m *model) {
	value, found := r.value.Get()
	require.Equal(r.t, m.value != nil, found)
	require.True(r.t, !found || value == m.value.text)
	require.True(r.t, slices.EqualFunc(m.list, slices.Collect(r.list.All), func(s stamped, text string) bool { return s.text == text }))
	require.True(r.t, maps.EqualFunc(m.entries, maps.Collect(r.byKey.All), func(s stamped, text string) bool { return s.text == text }))
	require.Equal(r.t, [2]int{len(m.list), len(m.entries)}, [2]int{r.list.Len(), r.byKey.Len()})
}

// change makes a random change to the current key's state, and to its model.
func (r *rig) change(rng *rand.Rand, m *model, expires int64) {
	fresh := func() stamped { return stamped{strings.Repeat(strconv.Itoa(rng.IntN(1000)), rng.IntN(40)), expires} }
	switch s, n := fresh(), rng.IntN(100); {
	case n < 15:
		r.value.Set(s.text)
		m.value = &s
	case n < 20:
		r.value.Clear()
		m.value = nil
	case n < 40:
		for range 1 + rng.IntN(2)*rng.IntN(100) {
			r.list.Add(s.text)
			m.list = append(m.list, s)
		}
	case n < 42:
		r.list.Set([]string{s.text}[:n%2])
		m.list = []stamped{s}[:n%2]
	case n < 65:
		for range 1 + rng.IntN(2)*rng.IntN(100) {
			key := rng.IntN(500)
			r.byKey.Put(key, s.text)
			m.entries[key] = s
		}
	case n < 80:
		key := rng.IntN(500)
		text, _ := r.byKey.Get(key)
		require.Equal(r.t, m.entries[key].text, text)
		r.byKey.Remove(key)
		delete(m.entries, key)
	case n < 85:
		for key := range r.byKey.All {
			if key%5 != 0 {
				r.byKey.Remove(key)
			}
		}
		maps.DeleteFunc(m.entries, func(key int, _ stamped) bool { return key%5 != 0 })
	case n < 87:
		r.byKey.Clear()
		clear(m.entries)
	default:
		r.compare(m)
	}
}

func TestStateEqualsPlainGoValuesAcrossRestarts(t *testing.T) {
	for _, lasts := range []int64{0, 50} {
		rng := rand.New(rand.NewPCG(7, uint64(lasts)))
		r, models, now := newRig(t, TTL{Duration: time.Duration(lasts) * time.Millisecond, Set: lasts > 0}), map[int64]*model{}, int64(1)
		all := []int64{0, 1, 2, 3, 4, 5}
		for _, key := range all {
			models[key] = &model{entries: map[int]stamped{}}
		}
		for round := range 100 {
			now += rng.Int64N(12)
			r.SetNow(now)
			keys := make([]int64, 1+rng.IntN(40))
			for i := range keys {
				keys[i] = all[rng.IntN(len(all))]
			}
			r.run(keys, func(key int64) {
				models[key].expire(now)
				r.change(rng, models[key], now+cmp.Or(lasts, 1e9))
			})
			if round%25 == 24 {
				r.Restart([]state.Kind{state.Pebble, state.Memory}[round/25%2])
				r.run(all, func(key int64) { models[key].expire(now); r.compare(models[key]) })
			}
		}
	}
}

func (r *rig) fill(int64) {
	r.value.Set("x")
	r.list.Add("x")
	for i := range 20 {
		r.byKey.Put(i, "x")
	}
}

func TestExpiredStateIsFreedWithoutReads(t *testing.T) {
	r, keys := newRig(t, TTL{Duration: 10 * time.Second, Set: true}), make([]int64, 1000)
	for i := range keys {
		keys[i] = int64(i)
	}
	r.run(keys, r.fill)
	r.Restart(state.Memory)
	assert.Greater(t, r.Backend.Stats().Entries, int64(3000))
	r.SetNow(60_000)
	assert.Zero(t, r.Backend.Stats().Entries)
}

func TestClearedStateLeavesNoEntries(t *testing.T) {
	r := newRig(t, TTL{})
	r.run([]int64{1, 2}, r.fill)
	r.run([]int64{1, 2, 3}, func(int64) { r.value.Clear(); r.list.Clear(); r.byKey.Clear() })
	assert.Zero(t, r.Backend.Stats().Entries)
}

func TestReadingCanKeepStateAlive(t *testing.T) {
	r := newRig(t, TTL{Duration: 10 * time.Millisecond, Set: true, OnRead: true})
	r.run([]int64{1}, r.fill)
	for _, step := range [][2]int{{9, 3}, {18, 3}, {28, 0}} {
		r.SetNow(int64(step[0]))
		r.run([]int64{1}, func(int64) {
			value, _ := r.value.Get()
			entry, _ := r.byKey.Get(0)
			assert.Equal(t, step[1], len(value)+len(entry)+len(slices.Collect(r.list.All)))
		})
	}
}

func TestTheBackendsRefusalNamesTheStateOnce(t *testing.T) {
	r := newRig(t, TTL{})
	other := New(keyedSpec, keyCodec, keyCodec, keyCodec, func(rt *Runtime) (f flow.Instance[Function[int64, int64, int64]], _ error) {
		NewValue[string](rt, "list", TTL{})
		return f, nil
	})
	err := other.Open(r.Context, r.SideOutput(0))
	if err == nil {
		err = other.Restore(nil)
	}
	require.Error(t, err)
	assert.Equal(t, 1, strings.Count(err.Error(), `state "list"`), err)
	require.NoError(t, other.Close())
}
