package pattern_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamtest"
	"github.com/millrace/millrace/operators/pattern"
	"github.com/millrace/millrace/vector"
)

type event struct {
	Key  int64
	Kind string
	Time int64
}

func (e event) String() string { return e.Kind + strconv.FormatInt(e.Time, 10) }

// parse reads events such as "a1 b2": a kind and a time.
func parse(text string) (events []event) {
	for _, word := range strings.Fields(text) {
		time, _ := strconv.ParseInt(word[1:], 10, 64)
		events = append(events, event{Kind: word[:1], Time: time})
	}
	return events
}

func isKind(kinds string) func(event, *pattern.Match[event]) (bool, error) {
	return func(e event, _ *pattern.Match[event]) (bool, error) { return strings.Contains(kinds, e.Kind), nil }
}

// matcher runs a pattern whose steps take the kinds of event that their names list.
type matcher struct {
	*streamtest.Harness
	t               testing.TB
	encoder         *rowtype.Encoder[event]
	found, timedOut []string
}

func newMatcher(t testing.TB, p pattern.Pattern, batchRows int, change func(*pattern.Values[event])) *matcher {
	mapping, err := rowtype.Of[event]()
	require.NoError(t, err)
	m := &matcher{t: t, encoder: mapping.NewEncoder(nil)}
	into := func(list *[]string) func(*pattern.Match[event]) error {
		return func(match *pattern.Match[event]) error {
			var words []string
			for step := range p.Steps {
				for _, e := range match.Events(step) {
					words = append(words, e.String())
				}
			}
			*list = append(*list, strings.Join(words, " "))
			return nil
		}
	}
	v := pattern.Values[event]{
		Pattern: p, Input: pattern.Input{Schema: mapping.Schema(), Keys: []int{0}, Event: []int{0, 1, 2}, Time: spec.FromTimes},
		Open: func(*flow.Context, flow.Output) (pattern.Receiver[event], error) {
			return pattern.Receiver[event]{Found: into(&m.found), TimedOut: into(&m.timedOut)}, nil
		},
	}
	for _, s := range p.Steps {
		v.Conditions = append(v.Conditions, pattern.Conditions[event]{Where: isKind(s.Name)})
	}
	if change != nil {
		change(&v)
	}
	require.NoError(t, v.Check())
	m.Harness = streamtest.New(t, flowtest.NewJob(t, 0, batchRows), state.Memory, func() flow.Operator { return pattern.NewValues(v) })
	return m
}

func (m *matcher) batch(events []event) *vector.Batch {
	batch, err := m.encoder.Encode(events)
	require.NoError(m.t, err)
	batch.Times = vector.Values[int64](batch.Columns[2])
	return batch
}

func (m *matcher) send(text string) { m.Push(m.batch(parse(text))) }

type (
	step  = pattern.Step
	steps = []pattern.Step
)

const (
	next, then, thenAny = pattern.Next, pattern.FollowedBy, pattern.FollowedByAny
	many                = pattern.Unbounded
)

func TestSteps(t *testing.T) {
	a, c := step{Name: "a"}, step{Name: "c", Contiguity: then}
	loop := func(inner pattern.Contiguity) step { return step{Name: "b", Contiguity: then, Max: many, Inner: inner} }
	for name, test := range map[string]struct {
		steps       steps
		input, want string
	}{
		"strict":            {steps{a, {Name: "b"}}, "a1 x2 b3 a4 b5 b6", "a4 b5"},
		"relaxed":           {steps{a, {Name: "b", Contiguity: then}}, "a1 x2 b3 b4", "a1 b3"},
		"any":               {steps{a, {Name: "b", Contiguity: thenAny}}, "a1 x2 b3 b4", "a1 b3,a1 b4"},
		"consecutive loop":  {steps{a, loop(next), c}, "a1 b2 b3 x4 b5 c6", "a1 b2 c6,a1 b2 b3 c6"},
		"relaxed loop":      {steps{a, loop(then), c}, "a1 b2 x3 b4 x5 b6 c7", "a1 b2 c7,a1 b2 b4 c7,a1 b2 b4 b6 c7"},
		"combinations":      {steps{a, loop(thenAny), c}, "a1 b2 b3 b4 c5", "a1 b2 c5,a1 b2 b3 c5,a1 b2 b4 c5,a1 b2 b3 b4 c5"},
		"loop at the end":   {steps{a, loop(then)}, "a1 b2 x3 b4", "a1 b2,a1 b2 b4"},
		"greedy":            {steps{a, {Name: "b", Contiguity: then, Max: many, Inner: then, Greedy: true}, c}, "a1 b2 b3 c4", "a1 b2 b3 c4"},
		"optional":          {steps{a, {Name: "b", Contiguity: then, Optional: true}, c}, "a1 x2 b3 c4", "a1 c4,a1 b3 c4"},
		"range":             {steps{a, {Name: "b", Min: 2, Max: 3}, c}, "a1 b2 b3 b4 b5 c6", "a1 b2 b3 c6,a1 b2 b3 b4 c6"},
		"none or two":       {steps{a, {Name: "b", Min: 2, Max: 2, Optional: true}, {Name: "c"}}, "a1 c2 a3 b4 c5 a6 b7 b8 c9", "a1 c2,a6 b7 b8 c9"},
		"not next":          {steps{a, {Name: "x", Contiguity: pattern.NotNext}, c}, "a1 x2 a3 b4 x5 c6", "a3 c6"},
		"not next, last":    {steps{a, {Name: "x", Contiguity: pattern.NotNext}}, "a1 x2 a3 b4 a5", "a3"},
		"not followed":      {steps{a, {Name: "x", Contiguity: pattern.NotFollowedBy}, c}, "a1 b2 x3 a4 b5 c6", "a4 c6"},
		"not after a loop":  {steps{a, loop(then), {Name: "x", Contiguity: pattern.NotFollowedBy}, c}, "a1 b2 x3 b4 c5", ""},
		"a ban is lifted":   {steps{a, {Name: "x", Contiguity: pattern.NotFollowedBy}, {Name: "b", Contiguity: then, Optional: true}, c}, "a1 b2 x3 c4", "a1 b2 c4"},
		"a ban carries on":  {steps{a, {Name: "x", Contiguity: pattern.NotFollowedBy}, {Name: "b", Contiguity: then, Optional: true}, c}, "a1 x2 b3 c4", ""},
		"gap between steps": {steps{a, {Name: "b", Contiguity: then, Gap: 5}, c}, "a1 a4 b6 c90", "a4 b6 c90"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMatcher(t, pattern.Pattern{Steps: test.steps}, 0, nil)
			m.send(test.input)
			m.End()
			require.ElementsMatch(t, strings.FieldsFunc(test.want, func(r rune) bool { return r == ',' }), m.found)
		})
	}
}

func TestSkipStrategies(t *testing.T) {
	for skip, want := range map[pattern.Skip][]string{
		pattern.NoSkip:       {"b1 b2 b3 c4", "b2 b3 c4", "b3 c4"},
		pattern.SkipToNext:   {"b1 b2 b3 c4", "b2 b3 c4", "b3 c4"},
		pattern.SkipPastLast: {"b1 b2 b3 c4"},
		pattern.SkipToFirst:  {"b1 b2 b3 c4", "b2 b3 c4", "b3 c4"},
		pattern.SkipToLast:   {"b1 b2 b3 c4", "b3 c4"},
	} {
		m := newMatcher(t, pattern.Pattern{Steps: steps{{Name: "b", Max: many}, {Name: "c"}}, Skip: skip, SkipTo: "b"}, 0, nil)
		m.send("b1 b2 b3 c4")
		m.End()
		require.Equal(t, want, m.found, skip)
	}
}

func TestUntilAndConditionsOnEarlierEvents(t *testing.T) {
	p := pattern.Pattern{Steps: steps{{Name: "a"}, {Name: "b", Contiguity: then, Max: many, Inner: then}}}
	m := newMatcher(t, p, 0, func(v *pattern.Values[event]) {
		v.Conditions[1] = pattern.Conditions[event]{Iterative: true, Until: isKind("x"), Where: func(e event, earlier *pattern.Match[event]) (bool, error) {
			for time := range earlier.Events(0) {
				return e.Kind == "b" && (e.Time-time)%2 == 0, nil
			}
			return false, nil
		}}
	})
	m.send("a1 a2 b3 b4 b5 x6 b7 b8")
	m.End()
	require.Equal(t, []string{"a1 b3", "a2 b4", "a1 b3 b5"}, m.found)
}

func TestATimeoutObeysTheSkipRule(t *testing.T) {
	p := pattern.Pattern{
		Steps:  steps{{Name: "a"}, {Name: "b", Contiguity: then}, {Name: "c", Contiguity: pattern.NotFollowedBy}},
		Within: 10_000, Skip: pattern.SkipPastLast,
	}
	m := newMatcher(t, p, 0, nil)
	m.send("a1000 a2000 b3000")
	m.Advance(10_999)
	require.Empty(t, m.found)
	require.EqualValues(t, 11_000, m.Context.Metrics.NextFiring.Load())
	m.Advance(20_000)
	require.Equal(t, []string{"a1000 b3000"}, m.found)
	m.Restart(state.Memory)
	require.Zero(t, m.Backend.Stats().Entries)
}

func TestLateRowsAreCountedOrSentAside(t *testing.T) {
	p := pattern.Pattern{Steps: steps{{Name: "a"}}}
	dropping := newMatcher(t, p, 0, nil)
	diverting := newMatcher(t, p, 0, func(v *pattern.Values[event]) {
		v.Input.Late = func(ctx *flow.Context) flow.Output { return ctx.Stream.SideOutput(1) }
	})
	for _, m := range []*matcher{dropping, diverting} {
		m.Advance(5)
		m.send("a7 a5 a6")
		m.End()
		require.Equal(t, []string{"a6", "a7"}, m.found)
	}
	require.EqualValues(t, 1, dropping.Context.Metrics.LateRows.Load())
	require.Len(t, diverting.Rows, 1)
}

func TestProcessingTime(t *testing.T) {
	p := pattern.Pattern{Steps: steps{{Name: "a"}, {Name: "b", Contiguity: then}}, Within: 10}
	m := newMatcher(t, p, 0, func(v *pattern.Values[event]) { v.Input.ProcessingTime = true })
	m.send("a9 b1 a2")
	require.Equal(t, []string{"a9 b1"}, m.found)
	m.Restart(state.Pebble)
	m.SetNow(10)
	require.Equal(t, []string{"a2"}, m.timedOut)

	m = newMatcher(t, p, 0, func(v *pattern.Values[event]) {
		v.Input.ProcessingTime, v.Compare = true, func(a, b event) int { return cmp.Compare(a.Time, b.Time) }
	})
	m.send("b2")
	m.SetNow(0)
	m.send("a1")
	m.SetNow(1)
	m.send("b4 a3")
	m.End()
	require.Equal(t, []string{"a1 b2", "a3 b4"}, m.found)
}

func TestTooManyPartialMatchesFailClearly(t *testing.T) {
	p := pattern.Pattern{Steps: steps{{Name: "a", Max: many, Inner: thenAny}, {Name: "b", Contiguity: then}}, LimitOption: "Limit"}
	m := newMatcher(t, p, 0, nil)
	m.send(strings.Repeat("a1 ", 40))
	err := m.Operator.(flow.Advancer).Advance(1)
	require.ErrorContains(t, err, "more than 100000 partial matches")
	require.ErrorContains(t, err, "Limit")
}

func TestABurstYieldsToCheckpoints(t *testing.T) {
	m := newMatcher(t, pattern.Pattern{Steps: steps{{Name: "a"}}}, 2, nil)
	m.send("a1 a2 a3 a4 a5")
	m.Yielding = true
	m.Advance(9)
	require.Len(t, m.found, 2)
	require.EqualValues(t, flow.MinTime, m.Emitted)
	m.Yielding = false
	m.Restart(state.Memory)
	require.Equal(t, []string{"a1", "a2", "a3", "a4", "a5"}, m.found)
	require.EqualValues(t, 9, m.Emitted)
}

func TestMalformedPatternsAreRefused(t *testing.T) {
	a := step{Name: "a"}
	for want, p := range map[string]pattern.Pattern{
		"needs a step":       {},
		"appears twice":      {Steps: steps{a, a}},
		"from 3 to 2":        {Steps: steps{{Name: "a", Min: 3, Max: 2}}},
		"needs a time limit": {Steps: steps{a, {Name: "b", Contiguity: pattern.NotFollowedBy}}},
		"must follow a step": {Steps: steps{{Name: "b", Contiguity: pattern.NotNext}}},
		"to skip to":         {Steps: steps{a}, Skip: pattern.SkipToLast, SkipTo: "z"},
		"counts more than":   {Steps: steps{{Name: "a", Max: 1 << 30}}},
	} {
		require.ErrorContains(t, p.Check(), want)
	}
}

// search lists the matches of steps that take events, by trying every way.
func search(p pattern.Pattern, events, taken []event, index, count int) (found []string) {
	if index == len(p.Steps) {
		return []string{strings.Trim(fmt.Sprint(taken), "[]")}
	}
	s, contiguity := p.Steps[index], p.Steps[index].Inner
	if count >= max(s.Min, 1) || count == 0 && s.Optional {
		found = search(p, events, taken, index+1, 0)
	}
	if count == 0 {
		contiguity = s.Contiguity
	}
	for i, e := range events {
		if count == s.Max || len(taken) > 0 && e.Time-taken[0].Time >= p.Within {
			break
		}
		fits := strings.Contains(s.Name, e.Kind)
		if fits {
			found = append(found, search(p, events[i+1:], append(slices.Clip(taken), e), index, count+1)...)
		}
		if len(taken) > 0 && (contiguity == next || contiguity == then && fits) {
			break
		}
	}
	return found
}

func TestMatchesAgreeWithASearchAcrossRestarts(t *testing.T) {
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 3))
		p := pattern.Pattern{Within: 5 + rng.Int64N(20)}
		for i, name := range []string{"a", "ab", "bc", "c"}[:2+rng.IntN(3)] {
			s := step{Name: name, Contiguity: pattern.Contiguity(rng.IntN(3)), Inner: pattern.Contiguity(rng.IntN(3)), Min: 1 + rng.IntN(4)/3}
			s.Max, s.Optional = []int{s.Min, s.Min + 1, many}[rng.IntN(3)], i > 0 && rng.IntN(4) == 0
			p.Steps = append(p.Steps, s)
		}
		events, byKey := make([]event, 150), map[int64][]event{}
		for i := range events {
			events[i] = event{rng.Int64N(4), string(rune('a' + rng.IntN(4))), int64(i) - 50}
			byKey[events[i].Key] = append(byKey[events[i].Key], events[i])
		}
		var want []string
		for _, events := range byKey {
			want = append(want, search(p, events, nil, 0, 0)...)
		}
		m := newMatcher(t, p, 1+rng.IntN(30), nil)
		for part := range slices.Chunk(events, 1+rng.IntN(40)) {
			last := part[len(part)-1].Time
			rng.Shuffle(len(part), func(i, j int) { part[i], part[j] = part[j], part[i] })
			m.Push(m.batch(part))
			if m.Advance(last - rng.Int64N(5)); rng.IntN(150) < len(part) {
				m.Restart([]state.Kind{state.Memory, state.Pebble}[seed%10/9])
			}
		}
		m.End()
		slices.Sort(want)
		slices.Sort(m.found)
		require.Equal(t, want, m.found, "seed %d: %+v", seed, p)
	}
}

func BenchmarkKeys(b *testing.B) {
	p := pattern.Pattern{Steps: steps{{Name: "a"}, {Name: "b", Max: many, Greedy: true}, {Name: "c"}}, Within: 10_000, Skip: pattern.SkipPastLast}
	m, rng, events, now := newMatcher(b, p, 0, nil), rand.New(rand.NewPCG(1, 1)), make([]event, 2048), int64(0)
	for b.Loop() {
		for i := range events {
			now++
			events[i] = event{rng.Int64N(1000), "abc"[now%3:][:1], now}
		}
		m.Push(m.batch(events))
		m.Advance(now - 100)
		m.found, m.timedOut = m.found[:0], m.timedOut[:0]
	}
}
