package dataset_test

import (
	"encoding/json"
	"iter"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
)

// optimized returns the optimized plan in short: each operator's kind, after the exchanges into it.
func optimized[T any](t *testing.T, d dataset.DataSet[T]) string {
	t.Helper()
	text, err := d.Explain(engine.JSON)
	require.NoError(t, err)
	var plans struct {
		OptimizedPlan []struct {
			Kind   string
			Inputs []struct{ Ship string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(text), &plans))
	var words []string
	for _, op := range plans.OptimizedPlan {
		for _, input := range op.Inputs {
			if input.Ship != "forward" {
				words = append(words, "~"+input.Ship)
			}
		}
		if op.Kind != "Project" {
			words = append(words, op.Kind)
		}
	}
	return strings.TrimSuffix(strings.TrimSuffix(strings.Join(words, " "), " Sink"), " FromColumns")
}

func TestTheOptimizerPicksTheCheaperPlan(t *testing.T) {
	env := newEnv()
	small := func() dataset.DataSet[int64] { return dataset.Range(env, 0, 10) }
	large := func() dataset.DataSet[int64] { return dataset.Range(env, 0, 1e9) }
	on, same := dataset.On("value"), func(n int64) int64 { return n }
	hashed := func(d dataset.DataSet[int64]) dataset.DataSet[int64] { return d.PartitionByHash(value) }
	sorted := func(d dataset.DataSet[int64]) dataset.DataSet[int64] { return hashed(d).SortPartition(value.Asc()) }
	perGroup := func(d dataset.DataSet[int64]) dataset.DataSet[int64] {
		return dataset.GroupReduce(d.GroupBy("value"), func(iter.Seq[int64], func(int64)) error { return nil })
	}
	few := expr.Col("Right").Lt(expr.Lit(5))
	for name, c := range map[string][2]string{
		"neighbouring closures stay in Go values": {optimized(t, dataset.Map(dataset.Map(large(), same), same)), "Source FromColumns Map Map"},
		"an aggregation gets a combiner":          {optimized(t, large().Distinct()), "Source Combine ~hash Aggregate"},
		"partitioning is reused":                  {optimized(t, hashed(large()).Distinct().Distinct()), "Source ~hash Partition Aggregate Aggregate"},
		"groups are sorted":                       {optimized(t, perGroup(large())), "Source ~hash SortPartition GroupReduce"},
		"order is reused":                         {optimized(t, perGroup(large().OrderBy(value.Asc()))), "Source Sort GroupReduce"},
		"unions merge":                            {optimized(t, small().Union(small()).Union(small())), "Source Source Source Union"},
		"the first of a sort is a top-N":          {optimized(t, large().OrderBy(value.Neg().Asc()).First(3)), "Source TopN ~rebalance TopN"},
		"a filter goes below a sort and a join": {optimized(t, dataset.Join(large(), small(), on).OrderBy(expr.Asc("Left")).Where(few)),
			"Source Filter HashBuild ~broadcast Source Filter ~broadcast HashJoin Sort"},
		"a filter stays above the padded side": {optimized(t, dataset.LeftJoin(large(), small(), on).Where(few.Or(expr.Col("Right").IsNull()))),
			"Source HashBuild Source ~broadcast HashJoin Filter"},
		"an equality makes a cross a hash join": {optimized(t, dataset.CrossJoin(large(), small()).Where(expr.Col("Left").Eq(expr.Col("Right")))),
			"Source HashBuild ~broadcast Source ~broadcast HashJoin"},
		"a runtime filter goes before an exchange": {optimized(t, dataset.Join(large().Rebalance(), small(), on)),
			"Source HashBuild ~broadcast Source ~broadcast RuntimeFilter ~rebalance Partition ~broadcast HashJoin"},
		"co-partitioned sides get local tables": {optimized(t, dataset.Join(hashed(large()), hashed(large()), on)),
			"Source ~hash Partition HashBuild Source ~hash Partition HashJoin"},
		"sorted sides are merged": {optimized(t, dataset.Join(sorted(large()), sorted(large()), on)),
			"Source ~hash Partition SortPartition Materialize Source ~hash Partition SortPartition MergeJoin"},
		"ranges come from a sample": {optimized(t, large().PartitionByRange(value.Asc())), "Source Sample Materialize Replay ~range Partition"},
	} {
		assert.Equal(t, c[1], c[0], name)
	}

	shared := large()
	assert.Equal(t, "Source HashBuild Materialize Replay ~broadcast HashJoin", optimized(t, dataset.Join(shared, shared, on)))
}

func TestTheSmallerSideIsBuiltAndUnusedColumnsGo(t *testing.T) {
	env := newEnv()
	records, err := dataset.FromSlice(env, orders).CollectArrow(t.Context())
	require.NoError(t, err)
	joined := dataset.Join(dataset.FromArrow[Order](env, records...), dataset.Range(env, 0, 1000), dataset.On("ID").EqualTo("value"))
	dataset.Project[int64](joined, expr.Col("Right")).Name(`say "x"`).CollectInto(new([]int64))
	result, err := env.Execute(t.Context())
	require.NoError(t, err)

	text, err := result.Explain(engine.Text)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)== Logical plan ==.*== Optimized plan ==.*columns \[ID\].*HashBuild: \[ID\].*rows in 4, out 0; time .*; memory .*; spilled 0B.*== Job graph ==`, text)
	dot, err := result.Explain(engine.Graphviz)
	require.NoError(t, err)
	assert.Contains(t, dot, `Project \"say \\\"x\\\"\"`)
	_, err = result.Explain(9)
	assert.ErrorContains(t, err, "plan format 9")
}
