package optimizer

import (
	"math"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/scalar"
)

// The shares of rows that conditions are taken to keep when no statistic tells.
const (
	filterSelectivity  = 1.0 / 3
	equalSelectivity   = 0.1
	patternSelectivity = 0.05
	nullSelectivity    = 0.1
)

// filtered returns the estimate of the rows for which a condition is true. Each
// conjunct sees the values that those before it left, so two bounds make one range.
func (e estimate) filtered(condition *scalar.Expr) estimate {
	kept := estimate{e.rows, slices.Clone(e.columns)}
	share := 1.0
	for _, conjunct := range condition.Conjuncts() {
		share *= kept.restrict(conjunct)
	}
	kept.rows *= share
	return kept
}

// selectivity returns the share of the rows for which a condition, if there is one, is true.
func (e estimate) selectivity(condition *scalar.Expr) float64 {
	if condition == nil {
		return 1
	}
	return e.filtered(condition).rows / e.rows
}

// restrict returns the selectivity of a condition that is no AND, and narrows the column that it compares with literals.
func (e estimate) restrict(condition *scalar.Expr) float64 {
	if condition.Op != scalar.Call {
		return filterSelectivity
	}
	args := condition.Args
	switch condition.Name {
	case scalar.Or:
		dropped := 1.0
		for _, term := range args {
			dropped *= 1 - e.selectivity(term)
		}
		return 1 - dropped
	case "not":
		return max(1-e.selectivity(args[0]), equalSelectivity)
	case "is_null":
		return nullSelectivity
	case "is_not_null":
		return 1 - nullSelectivity
	case "like":
		if args[1].Op == scalar.Literal && !strings.ContainsAny(args[1].Value.Text, "%_") {
			return e.valuesOf(args[0]).shareOf(1)
		}
		return patternSelectivity
	case "<>", "is_distinct_from":
		return max(1-e.equalShare(args[0], args[1]), equalSelectivity)
	case scalar.Equal, scalar.In, scalar.Less, scalar.LessEqual, scalar.Greater, scalar.GreaterEqual:
		return e.compare(condition)
	}
	return filterSelectivity
}

func (e estimate) equalShare(a, b *scalar.Expr) float64 {
	if a.Op == scalar.Literal {
		a, b = b, a
	}
	if b.Op == scalar.Literal {
		return e.valuesOf(a).shareOf(1)
	}
	x, y := e.valuesOf(a), e.valuesOf(b)
	if x.origin == y.origin && !x.known && !y.known {
		return equalSelectivity
	}
	return 1 / commonDomain(x, y)
}

// shareOf returns the share of the rows that have one of n values.
func (c column) shareOf(n int) float64 {
	if !c.known {
		return min(float64(n)*max(equalSelectivity/2, 1/c.distinct), 1)
	}
	return min(float64(n)/c.distinct, 1)
}

func (e estimate) compare(condition *scalar.Expr) float64 {
	subject, literals := condition.Args[0], condition.Args[1:]
	upper := condition.Name == scalar.Less || condition.Name == scalar.LessEqual
	listed := condition.Name == scalar.Equal || condition.Name == scalar.In
	if subject.Op == scalar.Literal && len(literals) == 1 {
		subject, literals, upper = literals[0], condition.Args[:1], !upper
	}
	if len(literals) == 0 || literals[0].Op != scalar.Literal {
		if condition.Name == scalar.Equal {
			return e.equalShare(subject, literals[0])
		}
		return filterSelectivity
	}
	c, share := e.valuesOf(subject), filterSelectivity
	switch limit := numberOf(literals[0].Value); {
	case listed:
		share = c.shareOf(len(literals))
		c.domain, c.known, c.counted, c.bounded = min(c.domain, float64(len(literals))), true, true, false
	case !c.bounded || math.IsNaN(limit):
		return share
	default:
		before := c
		if upper {
			c.high = max(min(c.high, limit), c.low)
		} else {
			c.low = min(max(c.low, limit), c.high)
		}
		share = before.overlap(c)
		c.domain = max(c.domain*share, 1)
	}
	if subject = uncast(subject); subject.Op == scalar.Column {
		c.distinct = min(c.distinct, c.domain)
		e.columns[subject.Index] = c
	}
	return share
}

// overlap returns the share of c's values that are within the bounds of another column, which is at least one value's.
func (c column) overlap(other column) float64 {
	if !c.bounded || !other.bounded || c.low == c.high {
		return 1
	}
	within := max(min(c.high, other.high)/2-max(c.low, other.low)/2, 0) / (c.high/2 - c.low/2)
	return within + (1-within)/c.domain
}
