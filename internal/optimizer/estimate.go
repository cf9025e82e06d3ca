package optimizer

import (
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// Guesses for what no statistic tells.
const (
	unknownRows       = 1e7 // large, so that a side of known, modest size is the one built
	listLength        = 8
	filterSelectivity = 1.0 / 3
	variableWidth     = 32
)

// estimate is a guess of a node's output.
type estimate struct {
	rows     float64
	distinct []float64 // by column; 0 if unknown
}

// distinctOf returns the number of distinct combinations of columns, taking an unknown column as unique.
func (e estimate) distinctOf(columns []int) (count float64, known bool) {
	count = 1
	for _, c := range columns {
		if e.distinct[c] == 0 {
			return e.rows, false
		}
		count *= e.distinct[c]
	}
	return min(count, e.rows), true
}

func estimateOf(n *plan.Node, inputs []estimate) estimate {
	e := estimate{rows: unknownRows, distinct: make([]float64, len(n.Schema))}
	if len(inputs) > 0 {
		e.rows = inputs[0].rows
	}
	switch op := n.Op.(type) {
	case plan.Source:
		if estimator, ok := op.Source.(connector.Estimator); ok {
			statistics := estimator.Estimate()
			if statistics.Rows > 0 {
				e.rows = float64(statistics.Rows)
			}
			for i, c := range below(op.Columns, len(statistics.Distinct)) {
				e.distinct[i] = float64(statistics.Distinct[c])
			}
		}
	case plan.Project:
		for i, expr := range op.Exprs {
			if count, known := inputs[0].distinctOf(scalar.Columns(expr)); known {
				e.distinct[i] = count
			}
		}
	case plan.Filter:
		e.rows *= selectivity(op.Condition, inputs[0])
		copy(e.distinct, inputs[0].distinct)
	case plan.Explode:
		e.rows *= listLength
		copy(e.distinct, pick(inputs[0].distinct, op.Keep))
	case plan.Closure:
		if op.Filters {
			e.rows *= filterSelectivity
		} else if len(op.Groups) > 0 {
			e.rows, _ = inputs[0].distinctOf(op.Groups[0].Keys)
		}
	case plan.Aggregate:
		e.rows, _ = inputs[0].distinctOf(op.Keys)
		copy(e.distinct, pick(inputs[0].distinct, op.Keys))
	case plan.Join:
		e.rows = joinRows(op.Join, inputs[0], inputs[1])
		copy(e.distinct, pick(slices.Concat(inputs[0].distinct, inputs[1].distinct), op.Output))
	case plan.Union:
		for _, input := range inputs[1:] {
			e.rows += input.rows
		}
	case plan.First:
		e.rows = min(e.rows, float64(op.N))
	case plan.Sort, plan.Partition, plan.Iterate:
		copy(e.distinct, inputs[0].distinct)
	}
	e.rows = min(max(e.rows, 1), 1e18)
	for i := range e.distinct {
		e.distinct[i] = min(e.distinct[i], e.rows)
	}
	return e
}

func selectivity(condition *scalar.Expr, input estimate) float64 {
	kept := 1.0
	for _, conjunct := range condition.Conjuncts() {
		count, known := input.distinctOf(scalar.Columns(conjunct))
		if known && conjunct.IsCall(scalar.Equal) {
			kept /= count
		} else {
			kept *= filterSelectivity
		}
	}
	return kept
}

func joinRows(j spec.Join, left, right estimate) float64 {
	leftKeys, leftKnown := left.distinctOf(j.LeftKeys)
	rightKeys, rightKnown := right.distinctOf(j.RightKeys)
	matches := max(left.rows, right.rows) // as if one side's key were the other's foreign key
	if leftKnown && rightKnown {
		matches = left.rows * right.rows / max(leftKeys, rightKeys)
	}
	if j.Condition != nil {
		matches *= filterSelectivity
	}
	switch j.Kind {
	case spec.Inner:
		return matches
	case spec.LeftOuter:
		return max(matches, left.rows)
	case spec.RightOuter:
		return max(matches, right.rows)
	case spec.FullOuter:
		return max(matches, left.rows, right.rows)
	case spec.RightSemi, spec.RightAnti:
		return right.rows / 2
	}
	return left.rows / 2
}

// rowWidth guesses the bytes that a row takes in a table or a channel.
func rowWidth(schema vector.Schema) float64 {
	width := 8
	for _, f := range schema {
		if f.Type.Kind.IsNested() || f.Type.Kind.IsView() {
			width += variableWidth
		} else {
			width += f.Type.Width()
		}
	}
	return float64(width)
}
