package streamagg

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamtest"
	"github.com/millrace/millrace/vector"
)

// roll returns the output after held, which is nil at first, for one more row.
func roll(s Rolling, held, r row) row {
	if s.Function == "count" {
		if held == nil {
			return row{r[cKey], integer(vector.Int64.Type(), 1)}
		}
		return row{r[cKey], integer(vector.Int64.Type(), int64(held[1].Int.Lo)+1)}
	}
	if held == nil {
		return r
	}
	next, old, value := slices.Clone(held), held[s.Column], r[s.Column]
	switch {
	case !value.Valid:
	case s.Function == "sum" && old.Valid:
		next[s.Column].Float, next[s.Column].Int = old.Float+value.Float, old.Int.Add(value.Int)
	case old.Valid && value.Compare(old) != signOf(s.Function):
	case strings.HasSuffix(s.Function, "_by"):
		return r
	default:
		next[s.Column] = value
	}
	return next
}

func TestRollingResultsFollowEachRow(t *testing.T) {
	specs := []Rolling{{Function: "count"}, {Function: "sum", Column: cInt}, {Function: "sum", Column: cFloat}, {Function: "sum", Column: cWide}}
	for _, function := range []string{"min", "max", "min_by", "max_by"} {
		for _, column := range []int{cSmall, cFloat, cText, cWide, cList} {
			specs = append(specs, Rolling{Function: function, Column: column})
		}
	}
	for seed, s := range specs {
		t.Run(fmt.Sprint(s.Function, s.Column), func(t *testing.T) {
			s.Input, s.Keys = input, []int{cKey}
			r, held := newTrial(t, seed, s.New), map[string]row{}
			job := flowtest.NewJob(t, 0, 2)
			job.FinalOnly = true
			final := streamtest.New(t, job, state.Memory, s.New)
			var rows, want []row
			for i := range 120 {
				rows = append(rows, randomRow(r.rng, int64(i)))
				key := textOf(rows[i], cKey)
				held[key] = roll(s, held[key], rows[i])
				want = append(want, held[key])
			}
			var time int64
			for _, b := range flowtest.Batches(r.rng, input, rows, r.size) {
				b.Times = make([]int64, b.Len)
				for _, at := range b.Selected() {
					b.Times[at] = time
					time++
				}
				r.Push(b)
				final.Push(b)
				r.maybeRestart(30)
			}
			for i, out := range r.Rows {
				require.EqualValues(t, i, out.Time)
			}
			got, _ := drain(r.Harness)
			require.Equal(t, flowtest.Texts(want), flowtest.Texts(got))

			value, found, err := r.Operator.(flow.Queryable).Query("", columns{rows[0][cKey].Repeat(1)})
			require.NoError(t, err)
			require.True(t, found)
			requireSameRows(t, []row{held[textOf(rows[0], cKey)]}, []row{value.Items})

			final.End()
			final.Restart(state.Memory)
			final.End()
			got, _ = drain(final)
			requireSameRows(t, slices.Collect(maps.Values(held)), got)
		})
	}
}

func TestARollingDecimalSumThatOverflowsIsAnError(t *testing.T) {
	schema := vector.Schema{{Name: "price", Type: vector.DecimalOf(2, 0)}}
	h := streamtest.New(t, flowtest.NewJob(t, 0, 0), state.Memory, Rolling{Input: schema, Function: "sum"}.New)
	require.ErrorContains(t, h.Operator.Push(intRows(schema, []int64{60}, []int64{60})), `the sum of "price" overflows`)
}
