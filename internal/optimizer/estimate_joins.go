package optimizer

import (
	"slices"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
)

// antiSelectivity is the least share of its rows that an anti join is taken to keep.
const antiSelectivity = 0.2

// commonDomain returns the number of values over which two columns meet: one
// pair of rows in as many is equal. Where their bounds overlap, the values of
// the column with the lower limit are taken to be the key that the other refers to.
func commonDomain(a, b column) float64 {
	domain := min(a.domain/b.overlap(a), b.domain/a.overlap(b))
	for _, pair := range [][2]column{{a, b}, {b, a}} {
		if c, other := pair[0], pair[1]; c.counted {
			domain = max(domain, c.domain)
			if !other.known {
				domain = max(domain, min(other.domain, c.origin.rows))
			}
		}
	}
	return domain
}

// keyDomain is commonDomain for several pairs of columns. Those that connect
// the same two tables make a composite key, which has no more values than the smaller has rows.
// Pairs from other tables may depend on each other too, so the largest table limits the whole.
func keyDomain(left, right []column) float64 {
	total, limit := 1.0, 1.0
	perTables := map[[2]*origin]float64{}
	for i, a := range left {
		b := right[i]
		tables, domain := [2]*origin{a.origin, b.origin}, commonDomain(a, b)
		if before, composite := perTables[tables]; composite {
			domain = max(min(before*domain, a.origin.rows, b.origin.rows), before, domain)
			total /= before
		}
		perTables[tables] = domain
		total, limit = total*domain, max(limit, domain, a.origin.rows, b.origin.rows)
	}
	return min(total, limit)
}

// matchedShare returns the share of one side's rows whose keys are among those of the other.
func matchedShare(side []column, other estimate, otherKeys []int) float64 {
	keys := pick(other.columns, otherKeys)
	share := min(other.rows/keyDomain(side, keys), 1)
	for i, key := range keys {
		share = min(share, key.distinct/max(key.domain, commonDomain(side[i], key)))
	}
	return share
}

// keptShare returns the share of its rows that a semi or anti join keeps, given those that have a match.
func keptShare(kind spec.JoinKind, matched float64) float64 {
	if kind == spec.LeftSemi || kind == spec.RightSemi {
		return matched
	}
	return max(1-matched, antiSelectivity)
}

func joined(j spec.Join, left, right estimate) estimate {
	e := left.beside(right)
	leftKeys, rightKeys := pick(left.columns, j.LeftKeys), pick(right.columns, j.RightKeys)
	passing := e.selectivity(j.Condition)
	matches := e.rows * passing / keyDomain(leftKeys, rightKeys)
	switch j.Kind {
	case spec.Inner:
		e.rows = matches
		for i, l := range j.LeftKeys {
			fewer := min(leftKeys[i].distinct, rightKeys[i].distinct)
			e.columns[l].distinct, e.columns[len(j.Left)+j.RightKeys[i]].distinct = fewer, fewer
		}
	case spec.LeftOuter:
		e.rows = max(matches, left.rows)
	case spec.RightOuter:
		e.rows = max(matches, right.rows)
	case spec.FullOuter:
		e.rows = max(matches, left.rows, right.rows)
	case spec.RightSemi, spec.RightAnti:
		e.rows = right.rows * keptShare(j.Kind, passing*matchedShare(rightKeys, left, j.LeftKeys))
	default:
		e.rows = left.rows * keptShare(j.Kind, passing*matchedShare(leftKeys, right, j.RightKeys))
	}
	e.columns = pick(e.columns, j.Output)
	return e
}

// coversKeys reports whether statistics show that nearly each left row has a right row with its keys.
func coversKeys(j spec.Join, left, right estimate) bool {
	keys := pick(left.columns, j.LeftKeys)
	wanted, known := estimate{mostRows, mapSlice(keys, func(c column) column {
		c.distinct = c.domain
		return c
	})}.distinctOf(plan.Span(0, len(keys)))
	// Equal bounds are taken for equal keys unless the right is too thin between them.
	const nearly, sparsest = 0.9, 5
	return known && right.rows*sparsest >= wanted && matchedShare(keys, right, j.RightKeys) >= nearly &&
		!slices.ContainsFunc(pick(right.columns, j.RightKeys), func(c column) bool { return !c.known })
}
