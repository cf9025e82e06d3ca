package streamagg

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamtest"
	"github.com/millrace/millrace/operators/aggregate"
	"github.com/millrace/millrace/vector"
)

type row = flowtest.Row

// The columns of the test's input.
const (
	cKey = iota
	cTime
	cInt
	cSmall
	cFloat
	cText
	cFlag
	cWide
	cList
)

var input = vector.Schema{
	{Name: "key", Type: vector.String.Type(), Nullable: true},
	{Name: "time", Type: vector.Timestamp.Type()},
	{Name: "int", Type: vector.Int64.Type()},
	{Name: "small", Type: vector.Int32.Type(), Nullable: true},
	{Name: "float", Type: vector.Float64.Type(), Nullable: true},
	{Name: "text", Type: vector.String.Type(), Nullable: true},
	{Name: "flag", Type: vector.Bool.Type(), Nullable: true},
	{Name: "wide", Type: vector.DecimalOf(30, 2), Nullable: true},
	{Name: "list", Type: vector.ListOf(vector.Int32.Type()), Nullable: true},
}

func integer(t vector.Type, n int64) vector.Value {
	return vector.Value{Type: t, Valid: true, Int: vector.Widen(n)}
}

func timeAt(millis int64) vector.Value { return integer(vector.Timestamp.Type(), 1000*millis) }
func timeOf(r row) int64               { return int64(r[cTime].Int.Lo) / 1000 }

// randomRow has numbers that add up exactly, in any order.
func randomRow(rng *rand.Rand, time int64) row {
	r := flowtest.RandomRows(rng, input, 1, 4)[0]
	r[cTime], r[cInt] = timeAt(time), integer(input[cInt].Type, rng.Int64N(20)-5)
	r[cFloat].Float, r[cWide].Int = float64(rng.IntN(40))/4, vector.Widen(rng.Int64N(1000)-500)
	if r[cText].Valid {
		r[cText].Text = []string{"", "a", "a\x00", "longer than a view", "longer than a view is", "longer ", "z"}[rng.IntN(7)]
	}
	return r
}

func callOf(name string, args ...int) Call { return Call{Call: spec.Call{Name: name, Args: args}} }

func (c Call) where(filter int) Call {
	c.Filtered, c.Filter = true, filter
	return c
}

func (c Call) once() Call {
	c.Distinct = c.Args
	return c
}

func squares(t testing.TB) Call {
	type sums struct {
		Total int64
		Note  string
	}
	number, err := rowtype.Of[int64]()
	require.NoError(t, err)
	held, err := rowtype.Of[sums]()
	require.NoError(t, err)
	c := callOf("squares", cInt)
	c.Custom = aggregate.User(number, held, number, func() sums { return sums{} },
		func(s sums, n int64) sums { return sums{s.Total + n*n, fmt.Sprint(s.Total)} },
		func(a, b sums) sums { return sums{a.Total + b.Total, b.Note} }, func(s sums) int64 { return s.Total })
	return c
}

// callSets are: exact ones, mergeable ones, ones that keep rows, and last, ones that depend on the order.
func callSets(t testing.TB) [][]Call {
	median := callOf("percentile", cFloat)
	median.Fractions = []float64{0.5}
	return [][]Call{
		nil,
		{callOf("count"), callOf("sum", cInt), callOf("wrapping_sum", cSmall), callOf("avg", cWide), callOf("count", cText), callOf("sum", cInt).where(cFlag)},
		{
			callOf("min", cInt), callOf("max", cSmall).where(cFlag), callOf("max", cText), callOf("min", cText), callOf("min", cWide), callOf("max", cList),
			callOf("sum", cFloat), callOf("min_by", cInt, cInt), squares(t), squares(t).where(cFlag),
		},
		{callOf("count", cText).once(), callOf("count", cText).once().where(cFlag), callOf("sum", cSmall).once(), callOf("max", cInt).once(), median, squares(t).once()},
		{callOf("first", cText), callOf("last", cText), callOf("last", cSmall), callOf("any", cText, cInt), callOf("max_by", cSmall, cText, cList)},
		{callOf("list", cText), callOf("list", cSmall).once(), callOf("first", cInt).where(cFlag)},
	}
}

const firstOrderedSet = 4

func textOf(r row, list ...int) string {
	var values row
	for _, c := range list {
		values = append(values, r[c])
	}
	return flowtest.Texts([]row{values})[0]
}

// resultsOf is what the batch functions make of a group's rows.
func resultsOf(t testing.TB, calls []Call, rows []row) (results row) {
	account := flowtest.NewContext(t, flowtest.NewJob(t, 0, 0), 0, 1).Memory
	defer account.Close()
	for _, c := range calls {
		seen := map[string]bool{}
		counted := slices.DeleteFunc(slices.Clone(rows), func(r row) bool {
			if c.Filtered && (!r[c.Filter].Valid || r[c.Filter].Int.Lo == 0) {
				return true
			} else if c.Distinct == nil {
				return false
			}
			value := textOf(r, c.Distinct...)
			defer func() { seen[value] = true }()
			return seen[value]
		})
		single, err := aggregate.NewSingle(account, input, c.Call)
		require.NoError(t, err)
		if len(counted) > 0 {
			require.NoError(t, single.Add(flowtest.Batch(input, counted)))
		}
		vectors, err := single.Result()
		require.NoError(t, err)
		for _, v := range vectors {
			results = append(results, v.Value(0))
		}
	}
	return results
}

var backends = []state.Kind{state.Memory, state.Pebble, state.Auto}

// trial is an operator under test, which it restarts now and then.
type trial struct {
	*streamtest.Harness
	rng   *rand.Rand
	size  int
	kinds []state.Kind
}

// newTrial uses the disk for few seeds, since that is slow.
func newTrial(t *testing.T, seed int, build func() flow.Operator) *trial {
	rng, kinds := rand.New(rand.NewPCG(uint64(seed), 1)), backends[:1]
	if seed%11 == 0 {
		kinds = backends
	}
	size := []int{1, 3, 16, 200}[rng.IntN(4)]
	return &trial{streamtest.New(t, flowtest.NewJob(t, 0, max(size, 2)), kinds[len(kinds)/2], build), rng, size, kinds}
}

func (r *trial) push(rows []row) {
	for _, b := range flowtest.Batches(r.rng, input, rows, r.size) {
		if b.Rows() > 0 {
			r.Push(b)
		}
	}
}

func (r *trial) maybeRestart(oneIn int) {
	if r.rng.IntN(oneIn) == 0 {
		r.Restart(r.kinds[r.rng.IntN(len(r.kinds))])
	}
}

// drain returns and forgets what went to the main output and to the side.
func drain(h *streamtest.Harness) (main, side []row) {
	for _, r := range h.Rows {
		if r.Port == 0 {
			main = append(main, r.Values)
		} else {
			side = append(side, r.Values)
		}
	}
	h.Rows = nil
	return main, side
}

func requireSameRows(t *testing.T, want, got []row) {
	t.Helper()
	require.Equal(t, flowtest.SortedTexts(want), flowtest.SortedTexts(got))
}

// changes returns a batch that inserts new rows and, if asked to, retracts some of the live ones, which it updates.
func changes(rng *rand.Rand, live *[]row, n int, retracts bool, newRow func() row) *vector.Batch {
	var rows []row
	var kinds []vector.RowKind
	for range n {
		if i := rng.IntN(2*len(*live) + 1); retracts && i < len(*live) {
			gone := (*live)[i]
			rows, kinds = append(rows, gone), append(kinds, []vector.RowKind{vector.UpdateBefore, vector.Delete}[rng.IntN(2)])
			*live = slices.Delete(*live, i, i+1)
		} else {
			*live = append(*live, newRow())
			rows, kinds = append(rows, (*live)[len(*live)-1]), append(kinds, []vector.RowKind{vector.Insert, vector.UpdateAfter}[rng.IntN(2)])
		}
	}
	b := flowtest.Batch(input, rows)
	if retracts {
		b.Kinds = kinds
	}
	return b
}

func groupBy(rows []row, keys ...int) map[string][]row {
	grouped := map[string][]row{}
	for _, r := range rows {
		grouped[textOf(r, keys...)] = append(grouped[textOf(r, keys...)], r)
	}
	return grouped
}
