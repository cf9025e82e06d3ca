package aggregate

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

type row = flowtest.Row

// reference aggregates the slow and obvious way.
func reference(t *testing.T, s spec.Aggregate, rows []row) []row {
	members := map[string][]row{}
	if len(s.Keys) == 0 {
		members[""] = nil
	}
	for _, r := range rows {
		key := identity(project(r, s.Keys))
		members[key] = append(members[key], r)
	}
	results := make([]vector.Schema, len(s.Calls))
	for i, call := range s.Calls {
		var err error
		results[i], err = ResultFields(s.Input, call, len(s.Keys) > 0)
		require.NoError(t, err)
	}
	var out []row
	for _, group := range members {
		var r row
		if len(group) > 0 {
			r = project(group[0], s.Keys)
		}
		for i, call := range s.Calls {
			r = append(r, referenceCall(call, results[i], group)...)
		}
		out = append(out, r)
	}
	return out
}

func project(r row, list []int) (out row) {
	for _, c := range list {
		out = append(out, r[c])
	}
	return out
}

// identity returns a text that is the same exactly for equal values.
func identity(values []vector.Value) string {
	var text strings.Builder
	for _, v := range values {
		if v.Valid && v.Type.Kind.IsNested() {
			text.WriteString("(" + identity(v.Items) + ")")
		} else {
			text.WriteString(flowtest.Texts([]row{{v}})[0] + ";")
		}
	}
	return text.String()
}

func referenceCall(call spec.Call, fields vector.Schema, group []row) row {
	present := group
	if len(call.Args) > 0 && call.Name != "any" {
		present = slices.DeleteFunc(slices.Clone(group), func(r row) bool { return !r[call.Args[0]].Valid })
	}
	byFirst := func(a, b row) int { return a[call.Args[0]].Compare(b[call.Args[0]]) }
	result := vector.Value{Type: fields[0].Type, Valid: true}
	switch by := strings.HasSuffix(call.Name, "_by"); {
	case call.Name == "count":
		result.Int = vector.Widen(int64(len(present)))
		return row{result}
	case len(present) == 0 && by && len(group) > 0:
		return project(group[0], call.Args[1:])
	case len(present) == 0:
		return make(row, len(fields))
	case call.Name == "any":
		return project(group[0], call.Args)
	case strings.HasPrefix(call.Name, "min"):
		return project(slices.MinFunc(present, byFirst), call.Args[bit(by):])
	case strings.HasPrefix(call.Name, "max"):
		return project(slices.MaxFunc(present, byFirst), call.Args[bit(by):])
	}
	var total vector.Value
	for _, r := range present {
		v := r[call.Args[0]]
		total = vector.Value{Type: v.Type, Int: total.Int.Add(v.Int), Float: total.Float + v.Float}
	}
	n := int64(len(present))
	switch {
	case call.Name == "sum":
		result.Int, result.Float = total.Int, total.Float
	case result.Type.Kind == vector.Float64:
		whole, _ := total.Int.Big().Float64()
		result.Float = (whole + total.Float) / float64(n)
	default:
		divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(total.Type.Scale)), nil)
		mean := new(big.Rat).SetFrac(total.Int.Big(), divisor.Mul(divisor, big.NewInt(n))).FloatString(int(result.Type.Scale))
		if strings.Trim(mean, "-0.") == "" {
			mean = strings.TrimPrefix(mean, "-")
		}
		result = vector.Value{Type: vector.String.Type(), Valid: true, Text: mean}
	}
	return row{result}
}

// checked is an Output that holds batches to the schema and to the job's limits.
type checked struct {
	flowtest.Collector
	job    *flow.Job
	schema vector.Schema
}

func (c *checked) Push(b *vector.Batch) error {
	if fit, _ := b.Fit(b.Selected(), c.job.BatchBytes); b.Rows() > c.job.BatchRows || fit < b.Rows() || len(b.Columns) != len(c.schema) {
		return fmt.Errorf("a batch of %d rows and %d columns, of which %d rows fit", b.Rows(), len(b.Columns), fit)
	}
	for i, v := range b.Columns {
		hasNull := slices.ContainsFunc(b.Selected(), func(r int32) bool { return v.IsNull(int(r)) })
		if f := c.schema[i]; !v.Type.Equal(f.Type) || v.Len != b.Len || hasNull && !f.Nullable {
			return fmt.Errorf("column %d is not a %+v of %d rows", i, f, b.Len)
		}
	}
	return c.Collector.Push(b)
}

// runPhase runs one operator. If rest is not zero, the rows after the first batch start by going past the table.
func runPhase(t *testing.T, job *flow.Job, s spec.Aggregate, phase spec.Phase, batches []*vector.Batch, rest int) ([]row, *flow.Context) {
	schema, err := Schema(s, phase)
	require.NoError(t, err)
	ctx, op, out := flowtest.NewContext(t, job, 0, 1), New(s, phase).(*operator), &checked{job: job, schema: schema}
	defer ctx.Memory.Close()
	require.NoError(t, op.Open(ctx, out))
	for i, b := range batches {
		if i == 1 && rest > 0 {
			op.governor.rest = rest
			require.NoError(t, op.evict())
		}
		require.NoError(t, op.Push(b))
		require.NoError(t, job.Budget.Check())
	}
	require.NoError(t, op.Flush(flow.End))
	require.NoError(t, op.Close())
	return out.Rows, ctx
}

// runBothWays returns the sorted results, which Complete and Partial with Final must agree on, and the bytes that Complete spilled.
func runBothWays(t *testing.T, job *flow.Job, s spec.Aggregate, rows []row, rest int) ([]string, int64) {
	rng := rand.New(rand.NewPCG(7, uint64(len(rows))))
	batches := flowtest.Batches(rng, s.Input, rows, job.BatchRows)
	states, _ := runPhase(t, job, s, spec.Partial, batches, rest)
	rest *= min(len(s.Keys), 1)
	stateSchema, err := Schema(s, spec.Partial)
	require.NoError(t, err)
	final, _ := runPhase(t, job, s, spec.Final, flowtest.Batches(rng, stateSchema, states, job.BatchRows), rest)
	complete, ctx := runPhase(t, job, s, spec.Complete, batches, rest)
	texts := flowtest.SortedTexts(complete)
	require.Equal(t, texts, flowtest.SortedTexts(final), "%s by %v", s.Input, s.Keys)
	return texts, ctx.Metrics.SpilledBytes.Load()
}

func requireReference(t *testing.T, job *flow.Job, s spec.Aggregate, rows []row, rest int) (spilled int64) {
	got, spilled := runBothWays(t, job, s, rows, rest)
	require.Equal(t, flowtest.SortedTexts(reference(t, s, rows)), got, "%s by %v", s.Input, s.Keys)
	return spilled
}
