package cep_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/enginetest"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/lib/cep"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type event struct {
	Key    int
	Name   string
	Second int64
}

func timeOf(e event) time.Time { return time.Unix(e.Second, 0) }

func is(letter string) func(event) bool {
	return func(e event) bool { return strings.HasPrefix(e.Name, letter) }
}

func begin(letter string) cep.Pattern[event] { return cep.Begin[event](letter).Where(is(letter)) }

// spell gives the events of the steps, whose names are single letters.
func spell(steps string) func(cep.Match[event]) string {
	return func(m cep.Match[event]) string {
		var names []string
		for _, step := range steps {
			for _, e := range m.Events(string(step)) {
				names = append(names, e.Name)
			}
		}
		return strings.Join(names, " ")
	}
}

func emitSpelt(steps string) func(cep.Match[event], func(string)) error {
	return func(m cep.Match[event], emit func(string)) error {
		emit(fmt.Sprint(spell(steps)(m), " at ", m.Time().Unix()))
		return nil
	}
}

// oneASecond returns a timed stream of the names in a text.
func oneASecond(env *engine.Env, names string) datastream.DataStream[event] {
	var events []event
	for i, name := range strings.Fields(names) {
		events = append(events, event{Name: name, Second: int64(i)})
	}
	return datastream.FromSlice(env, events).WithTimestampsFunc(timeOf)
}

func TestPatternsMatchAsFlinkDocuments(t *testing.T) {
	bs := begin("a").FollowedBy("b").Where(is("b"))
	thenC := func(p cep.Pattern[event]) cep.Pattern[event] { return p.FollowedBy("c").Where(is("c")) }
	run := begin("b").OneOrMore().Consecutive().Next("c").Where(is("c"))
	rising := func(e event, m cep.Match[event]) bool { return e.Name > m.Last("b").Name }
	for name, c := range map[string]struct {
		pattern            cep.Pattern[event]
		steps, input, want string
	}{
		"next":              {begin("a").Next("b").Where(is("b")), "ab", "a1 x b1 a2 b2", "a2 b2"},
		"followed by":       {bs, "ab", "a x b1 b2", "a b1"},
		"followed by any":   {begin("a").FollowedByAny("b").Where(is("b")), "ab", "a x b1 b2", "a b1,a b2"},
		"not next":          {thenC(begin("a").NotNext("b").Where(is("b"))), "ac", "a1 b a2 x b c", "a2 c"},
		"not followed by":   {thenC(begin("a").NotFollowedBy("b").Where(is("b"))), "ac", "a1 x b a2 x c", "a2 c"},
		"absence":           {begin("a").NotFollowedBy("b").Where(is("b")).Within(3 * time.Second), "a", "a1 x b a2 x x b", "a2"},
		"where and or":      {begin("a").Where(is("a1")).Or(is("x")), "a", "a1 a2 x b", "a1,x"},
		"times":             {bs.Times(2), "ab", "a b1 x b2 b3", "a b1 b2"},
		"times between":     {bs.TimesBetween(2, 3), "ab", "a b1 b2 b3 b4", "a b1 b2,a b1 b2 b3"},
		"from no times":     {thenC(bs.TimesBetween(0, 1)), "abc", "a b c", "a c,a b c"},
		"times or more":     {bs.TimesOrMore(3), "ab", "a b1 b2 b3 b4", "a b1 b2 b3,a b1 b2 b3 b4"},
		"optional":          {thenC(bs.Optional()), "abc", "a b c", "a c,a b c"},
		"one or more":       {thenC(bs.OneOrMore()), "abc", "a b1 x b2 c", "a b1 c,a b1 b2 c"},
		"consecutive":       {thenC(bs.OneOrMore().Consecutive()), "abc", "a x b1 b2 x b3 c", "a b1 c,a b1 b2 c"},
		"combinations":      {thenC(bs.OneOrMore().AllowCombinations()), "abc", "a b1 b2 b3 c", "a b1 c,a b1 b2 c,a b1 b3 c,a b1 b2 b3 c"},
		"greedy":            {thenC(bs.OneOrMore().Greedy()), "abc", "a b1 b2 c", "a b1 b2 c"},
		"until":             {bs.OneOrMore().Until(is("x")), "ab", "a b1 b2 x b3", "a b1,a b1 b2"},
		"until with":        {bs.OneOrMore().UntilWith(func(_ event, m cep.Match[event]) bool { return m.Len("b") == 2 }), "ab", "a b1 b2 b3", "a b1,a b1 b2"},
		"where with":        {bs.WhereWith(rising).Times(3), "ab", "a b2 b1 b4 b3 b5", "a b2 b4 b5"},
		"or with":           {bs.OrWith(func(e event, m cep.Match[event]) bool { return e.Name == m.First("a").Name }), "ab", "a1 a2 a1 b", "a1 a1,a2 b,a1 b"},
		"within":            {bs.Within(time.Hour).Within(2 * time.Second), "ab", "a1 a2 b", "a2 b"},
		"within previous":   {thenC(bs).WithinPrevious(2 * time.Second), "abc", "a1 b1 a2 x b2 c", "a2 b2 c"},
		"within each":       {begin("b").Times(2).WithinEach(2 * time.Second), "b", "b1 x b2 b3", "b2 b3"},
		"no skip":           {run, "bc", "b1 b2 b3 c", "b1 b2 b3 c,b2 b3 c,b3 c"},
		"skip to next":      {bs.OneOrMore().SkipToNext(), "ab", "a b1 b2", "a b1"},
		"skip past last":    {run.SkipPastLast(), "bc", "b1 b2 b3 c", "b1 b2 b3 c"},
		"skip to the first": {run.SkipToFirst("b"), "bc", "b1 b2 b3 c", "b1 b2 b3 c,b2 b3 c,b3 c"},
		"skip to the last":  {run.SkipToLast("b"), "bc", "b1 b2 b3 c", "b1 b2 b3 c,b3 c"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, option := range []engine.Option{engine.BatchSize(1), engine.StateBackend("pebble"), engine.BatchMode()} {
				found, err := cep.Select(cep.Detect(oneASecond(engine.NewEnv(option), c.input), c.pattern), spell(c.steps)).Collect(t.Context())
				require.NoError(t, err)
				assert.ElementsMatch(t, strings.Split(c.want, ","), found)
			}
		})
	}
}

func TestTimedOutMatchesAndLateEventsGoToSideOutputs(t *testing.T) {
	h := enginetest.New(t)
	in := enginetest.NewTimedInput(h, timeOf)
	lateTag, expiredTag := datastream.NewTag[event]("late"), datastream.NewTag[string]("expired")
	p := begin("a").FollowedBy("b").Where(is("b")).Within(10 * time.Second)
	matches := cep.Detect(in.Stream().KeyByExpr(expr.Col("Key").Add(expr.Lit(1))), p).LateTo(lateTag)
	results := cep.Process(cep.TimedOutTo(matches, expiredTag, emitSpelt("ab")), emitSpelt("ab"))
	stamped := func(s datastream.DataStream[string]) *enginetest.Output[string] {
		return enginetest.Capture(h, datastream.Process(s, func(c *datastream.Context) (datastream.Processor[string, string], error) {
			return datastream.Processor[string, string]{OnRecord: func(text string, emit func(string)) error {
				emit(fmt.Sprint(text, ", stamped ", c.Timestamp().Unix()))
				return nil
			}}, nil
		}))
	}
	found, expired := stamped(results), stamped(datastream.SideOutput(results, expiredTag))
	late := enginetest.Capture(h, datastream.SideOutput(results, lateTag))

	in.Send(event{1, "b1", 4}, event{2, "a2", 3}, event{1, "a1", 2})
	assert.Empty(t, found.Take())
	in.Watermark(time.Unix(12, 0))
	assert.Equal(t, []string{"a1 b1 at 4, stamped 4"}, found.Take())
	assert.Empty(t, expired.Take())
	in.Send(event{2, "b2", 5})
	assert.Equal(t, []event{{2, "b2", 5}}, late.Take())
	in.Watermark(time.Unix(13, 0))
	assert.Equal(t, []string{"a2 at 13, stamped 13"}, expired.Take())
	var counted int64
	for _, operator := range h.Job().Status().Operators {
		for _, subtask := range operator.Subtasks {
			counted += subtask.LateRows
		}
	}
	assert.EqualValues(t, 1, counted)
}

func TestATimeoutKeepsTheSkipRule(t *testing.T) {
	p := begin("a").FollowedBy("b").Where(is("b")).NotFollowedBy("c").Where(is("c")).Within(10 * time.Second).SkipPastLast()
	found, err := cep.Select(cep.Detect(oneASecond(engine.NewEnv(), "x a1 a2 b"), p), spell("ab")).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"a1 b"}, found)
}

func TestProcessingTimeFollowsTheClock(t *testing.T) {
	h := enginetest.New(t)
	in := enginetest.NewInput[event](h)
	p := begin("a").NotFollowedBy("b").Where(is("b")).Within(time.Minute)
	found := enginetest.Capture(h, cep.Select(cep.Detect(in.Stream().KeyBy("Key"), p).ByProcessingTime(), spell("a")))
	in.Send(event{Key: 1, Name: "a1"}, event{Key: 2, Name: "a2"})
	h.Advance(59 * time.Second)
	in.Send(event{Key: 1, Name: "b"})
	assert.Empty(t, found.Take())
	h.Advance(time.Second)
	assert.Equal(t, []string{"a2"}, found.Take())
}

func TestTiesAreOrderedAndRecordsNeedNotBeStructs(t *testing.T) {
	numbers := datastream.FromSlice(engine.NewEnv(), []int{3, 1, 2}).WithTimestampsFunc(func(int) time.Time { return time.Unix(7, 0) })
	matches := cep.Detect(numbers, cep.Begin[int]("all").Times(3)).OrderTies(cmp.Compare[int])
	found, err := cep.Process(matches, func(m cep.Match[int], emit func(int64)) error {
		for at, n := range m.All("all") {
			emit(10*at.Unix() + int64(n))
		}
		return nil
	}).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []int64{71, 72, 73}, found)
}

func TestPartialMatchesSurviveCrashesAndRescaling(t *testing.T) {
	for _, backend := range []engine.Backend{"memory", "pebble"} {
		enginetest.CrashTest(t, func(h *enginetest.Harness) {
			in := enginetest.NewTimedInput(h, timeOf)
			expired := datastream.NewTag[string]("expired")
			p := begin("a").FollowedBy("b").Where(is("b")).OneOrMore().FollowedBy("c").Where(is("c")).Within(40 * time.Second)
			results := cep.Process(cep.TimedOutTo(cep.Detect(in.Stream().KeyBy("Key"), p), expired, emitSpelt("abc")), emitSpelt("abc"))
			found := enginetest.Capture(h, results)
			enginetest.Capture(h, datastream.SideOutput(results, expired))
			random := rand.New(rand.NewPCG(1, 2))
			for round := range int64(3) {
				var events []event
				for _, i := range random.Perm(30) {
					second := 30*round + int64(i)
					events = append(events, event{random.IntN(5), fmt.Sprintf("%c%d", 'a'+random.IntN(3), second), second})
				}
				in.Send(events...)
				in.Watermark(time.Unix(30*round+20, 0))
			}
			h.Finish()
			assert.NotEmpty(t, found.All())
		}, engine.StateBackend(backend))
	}
}

func TestFailuresAreNamed(t *testing.T) {
	timed := func() datastream.DataStream[event] {
		return oneASecond(engine.NewEnv(), "a a a a a a a a a a a a")
	}
	on := func(p cep.Pattern[event]) cep.Matches[event] { return cep.Detect(timed(), p) }
	a, tag := begin("a"), datastream.NewTag[event]("aside")
	for want, matches := range map[string]cep.Matches[event]{
		"start with Begin":            on(cep.Pattern[event]{}),
		"zero DataStream":             {},
		"appears twice":               on(a.Next("a")),
		"Where at cep_test.go":        on(a.Where(nil)),
		"Greedy at cep_test.go":       on(a.Greedy()),
		"cannot occur that often":     on(a.TimesBetween(3, 2)),
		"already says how often":      on(a.Times(2).OneOrMore()),
		"only one of Consecutive":     on(a.OneOrMore().Consecutive().AllowCombinations()),
		"whole milliseconds":          on(a.Within(0)),
		"has no previous one":         on(a.WithinPrevious(time.Second)),
		"needs a time limit":          on(a.NotFollowedBy("b")),
		`no step "z" to skip to`:      on(a.SkipToLast("z")),
		"already has a skip":          on(a.SkipToNext().SkipPastLast()),
		"call WithTimestamps":         cep.Detect(datastream.FromSlice(engine.NewEnv(), []event{{}}), a),
		"drop LateTo":                 on(a).ByProcessingTime().LateTo(tag),
		"give each its own":           cep.TimedOutTo(on(a).LateTo(tag), tag, func(cep.Match[event], func(event)) error { return nil }),
		"must be positive":            on(a).MaxPartialMatches(0),
		`the pattern has no step "a"`: on(cep.Begin[event]("b")),
		"the user's error":            cep.TimedOutTo(on(a.Next("b").Within(time.Second)), tag, func(cep.Match[event], func(event)) error { return errors.New("the user's error") }),
		"more than 100 partial":       on(a.OneOrMore().AllowCombinations().Next("b").Where(is("b"))).MaxPartialMatches(100),
	} {
		_, err := cep.Select(matches, spell("a")).Collect(t.Context())
		assert.ErrorContains(t, err, want)
	}
}
