package optimizer

import (
	"cmp"
	"math"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// Guesses for what no statistic tells.
const (
	unknownRows   = 1e7 // large, so that a side of known, modest size is the one built
	mostRows      = 1e18
	listLength    = 8
	variableWidth = 32
)

// estimate is a guess of a node's output.
type estimate struct {
	rows    float64
	columns []column
}

// column is a guess of one column's values.
type column struct {
	// domain is the most values that it has where it is read or computed. Only
	// conditions on the column itself reduce it, so the rows that other
	// conditions and joins leave are a sample of it.
	domain   float64
	distinct float64 // the most that are left of those
	known    bool    // statistics gave the domain; otherwise it is a count of rows
	counted  bool    // the domain is a count of values, and not just a limit
	// low and high bound the values of numbers, dates and times.
	low, high float64
	bounded   bool
	origin    *origin
}

// origin stands for the node where some columns are read or computed.
type origin struct{ rows float64 }

// distinctOf returns the number of distinct combinations of columns, taking an unknown column as unique.
func (e estimate) distinctOf(columns []int) (count float64, known bool) {
	count, known = 1, true
	perOrigin := map[*origin]float64{}
	for _, c := range pick(e.columns, columns) {
		before := cmp.Or(perOrigin[c.origin], 1)
		perOrigin[c.origin] = min(before*c.distinct, max(c.origin.rows, before))
		count, known = count*perOrigin[c.origin]/before, known && c.known
	}
	return min(count, e.rows), known
}

// estimator guesses the outputs of nodes, and remembers its guesses.
type estimator struct {
	statistics map[*plan.Node]connector.Statistics
	loops      map[*plan.Loop]*plan.Node
	estimates  map[*plan.Node]estimate
}

// estimator returns one that holds until a rule changes what a node emits.
func (g *graph) estimator() *estimator {
	x := &estimator{statistics: g.statistics, loops: map[*plan.Loop]*plan.Node{}, estimates: map[*plan.Node]estimate{}}
	for _, n := range g.nodes() {
		if iterate, ok := n.Op.(plan.Iterate); ok {
			x.loops[iterate.Loop] = n
		}
	}
	return x
}

func (x *estimator) of(n *plan.Node) estimate {
	if e, ok := x.estimates[n]; ok {
		return e
	}
	e := x.derive(n, mapSlice(n.Inputs, x.of))
	e.rows = min(max(e.rows, 1), mostRows)
	here, columns := &origin{e.rows}, make([]column, len(n.Schema))
	copy(columns, e.columns)
	for i := range columns {
		c := &columns[i]
		c.origin, c.domain = cmp.Or(c.origin, here), max(cmp.Or(c.domain, e.rows), 1)
		c.distinct = max(min(cmp.Or(c.distinct, c.domain), c.domain, e.rows), 1)
	}
	e.columns = columns
	x.estimates[n] = e
	return e
}

// derive leaves out, or zero, the columns of which it knows nothing.
func (x *estimator) derive(n *plan.Node, inputs []estimate) estimate {
	e := estimate{rows: unknownRows}
	if len(inputs) > 0 {
		e.rows = inputs[0].rows
	}
	switch op := n.Op.(type) {
	case plan.Source:
		return x.ofSource(n, op)
	case plan.State:
		if loop := x.loops[op.Loop]; loop != nil {
			return x.of(loop.Inputs[op.Slot])
		}
	case plan.Project:
		e.columns = mapSlice(op.Exprs, inputs[0].valuesOf)
	case plan.Filter:
		return inputs[0].filtered(op.Condition)
	case plan.Explode:
		e.rows, e.columns = e.rows*listLength, pick(inputs[0].columns, op.Keep)
	case plan.Closure:
		if op.Filters {
			e.rows *= filterSelectivity
		} else if len(op.Groups) > 0 {
			e.rows, _ = inputs[0].distinctOf(op.Groups[0].Keys)
		}
	case plan.Aggregate:
		e.rows, _ = inputs[0].distinctOf(op.Keys)
		e.columns = pick(inputs[0].columns, op.Keys)
	case plan.Join:
		return joined(op.Join, inputs[0], inputs[1])
	case plan.Over:
		e.columns = inputs[0].columns
	case plan.Union:
		for _, input := range inputs[1:] {
			e.rows += input.rows
		}
	case plan.First:
		e.rows, e.columns = min(e.rows, float64(op.N)), inputs[0].columns
	case plan.Sort, plan.Partition, plan.Iterate:
		return inputs[0]
	}
	return e
}

func (x *estimator) ofSource(n *plan.Node, op plan.Source) estimate {
	statistics, asked := x.statistics[n]
	if source, ok := op.Source.(connector.Estimator); ok && !asked {
		statistics = source.Estimate()
		x.statistics[n] = statistics
	}
	e := estimate{rows: cmp.Or(float64(max(statistics.Rows, 0)), unknownRows), columns: make([]column, len(op.Columns))}
	for i, at := range op.Columns {
		c := &e.columns[i]
		c.domain = e.rows
		if at < min(len(statistics.Min), len(statistics.Max)) {
			least, greatest := statistics.Min[at], statistics.Max[at]
			c.low, c.high = numberOf(least), numberOf(greatest)
			if c.bounded = c.low <= c.high; c.bounded && !least.Type.Kind.IsFloat() {
				c.domain, c.known = min(c.domain, floatOf(greatest.Int.Add(least.Int.Neg()))+1), true
			}
		}
		if at < len(statistics.Distinct) && statistics.Distinct[at] > 0 {
			count := float64(statistics.Distinct[at])
			c.domain, c.known, c.counted = min(count, c.domain), true, !c.bounded || count < c.domain
		}
	}
	return e
}

// valuesOf guesses the values of an expression.
func (e estimate) valuesOf(expr *scalar.Expr) column {
	if expr = uncast(expr); expr.Op == scalar.Column {
		return e.columns[expr.Index]
	}
	count, known := e.distinctOf(scalar.Columns(expr))
	return column{domain: count, distinct: count, known: known, origin: &origin{e.rows}}
}

// uncast looks through casts between numbers, which keep about the same values.
func uncast(e *scalar.Expr) *scalar.Expr {
	for e.Op == scalar.Cast && isNumber(e.Type) && isNumber(e.Args[0].Type) {
		e = e.Args[0]
	}
	return e
}

func isNumber(t vector.Type) bool {
	return t.Kind.IsSigned() || t.Kind.IsUnsigned() || t.Kind.IsFloat() || t.Kind == vector.Decimal
}

// numberOf places a value on a line. It gives NaN for NULL, infinities, text and nested values.
func numberOf(v vector.Value) float64 {
	switch kind := v.Type.Kind; {
	case !v.Valid || kind.IsView() || kind.IsNested() || math.IsInf(v.Float, 0):
		return math.NaN()
	case kind.IsFloat():
		return v.Float
	case kind == vector.Decimal:
		return floatOf(v.Int) / math.Pow10(int(v.Type.Scale))
	}
	return floatOf(v.Int)
}

func floatOf(n vector.Int128) float64 {
	if n.IsInt64() {
		return float64(int64(n.Lo))
	}
	return math.Ldexp(float64(n.Hi), 64) + float64(n.Lo)
}

// beside returns the estimate of all pairs of rows.
func (e estimate) beside(right estimate) estimate {
	return estimate{e.rows * right.rows, slices.Concat(e.columns, right.columns)}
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
