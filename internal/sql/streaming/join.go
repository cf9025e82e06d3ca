package streaming

import (
	"fmt"
	"math"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/join/streamjoin"
)

// join picks the operator that keeps the least: rows until their window ends, for an interval, or for ever.
func (l *lowering) join(n *plan.Node, op plan.Join) stream {
	j, left, right := op.Join, l.lower(n.Inputs[0]), l.lower(n.Inputs[1])
	j.Left, j.Right = left.schema(), right.schema()
	if !left.updates() && !right.updates() && j.Kind != spec.LeftNotIn {
		if out, ok := windowJoin(n, j, left, right); ok {
			return out
		}
		if out, ok := intervalJoin(n, j, left, right); ok {
			return out
		}
	}
	s := streamjoin.Regular{Join: j, LeftUpdates: left.updates(), RightUpdates: right.updates()}
	s.LeftTTL, s.RightTTL = l.ttl(op.TTLs[0]).Milliseconds(), l.ttl(op.TTLs[1]).Milliseconds()
	o := joiner("Join", n, j)
	o.detail += describeTTL("left ", s.LeftTTL) + describeTTL("right ", s.RightTTL)
	if j.Kind == spec.LeftNotIn {
		o.keys = [][]int{nil, nil}
	}
	o.signature += fmt.Sprint(s.LeftUpdates, s.RightUpdates)
	o.make, o.updates = func() flow.Operator { return streamjoin.NewRegular(s) }, s.Updates()
	return o.apply(n, left, right)
}

// joiner returns the part of an operator that all joins share. Its schema is the node's.
func joiner(title string, n *plan.Node, j spec.Join) operator {
	_, detail := plan.Join{Join: j}.Describe(nil)
	return operator{title: title, detail: detail, signature: j.Kind.String() + " ", keys: [][]int{j.LeftKeys, j.RightKeys}, schema: n.Schema}
}

// joinedRoles returns the roles of a join's output, given those of its inputs. Padded columns have none.
func joinedRoles(j spec.Join, left, right []role) []role {
	if j.Kind == spec.RightOuter || j.Kind == spec.FullOuter {
		left = make([]role, len(left))
	}
	if j.Kind == spec.LeftOuter || j.Kind == spec.FullOuter {
		right = make([]role, len(right))
	}
	both := slices.Concat(left, right)
	return mapSlice(j.Output, func(c int) role { return both[c] })
}

func windowJoin(n *plan.Node, j spec.Join, left, right stream) (stream, bool) {
	pairs := plan.Span(0, len(j.LeftKeys))
	pairs = without(pairs, func(i int) bool { return left.roles[j.LeftKeys[i]] != right.roles[j.RightKeys[i]] })
	_, end, ok := left.windowIn(mapSlice(pairs, func(i int) int { return j.LeftKeys[i] }))
	if !ok {
		return stream{}, false
	}
	pair := pairs[slices.IndexFunc(pairs, func(i int) bool { return j.LeftKeys[i] == end })]
	s := streamjoin.Window{Join: j, LeftEnd: end, RightEnd: j.RightKeys[pair]}
	o := joiner("WindowJoin", n, j)
	o.make = func() flow.Operator {
		s := s
		s.Instant = left.roles[end].firingTime()
		return streamjoin.NewWindow(s)
	}
	out := o.apply(n, left, right)
	out.roles = joinedRoles(j, lastInstantOnly(left.roles), lastInstantOnly(right.roles))
	return out, true
}

// timeBound says that a right time less a left time is from lower to upper.
type timeBound struct {
	left, right  int
	lower, upper int64
}

// boundOf reads a comparison of a time attribute of each side.
func boundOf(condition *scalar.Expr, left, right stream) (b timeBound, ok bool) {
	if condition.Op != scalar.Call || mirrored[condition.Name] == "" {
		return b, false
	}
	comparison := condition.Name
	r, rightShift, rightOK := functions.ShiftedColumn(condition.Args[0])
	l, leftShift, leftOK := functions.ShiftedColumn(condition.Args[1])
	if r < l {
		comparison, l, r, leftShift, rightShift = mirrored[comparison], r, l, rightShift, leftShift
	}
	width := len(left.roles)
	if !leftOK || !rightOK || l >= width || r < width || !sameTime(left.roles[l], right.roles[r-width]) {
		return b, false
	}
	b.left, b.right = l, r-width
	b.lower, b.upper = span(comparison, leftShift-rightShift)
	return b, true
}

func sameTime(a, b role) bool { return a.isTime() && a.kind == b.kind }

func intervalJoin(n *plan.Node, j spec.Join, left, right stream) (stream, bool) {
	var bounds []timeBound
	var conditions []*scalar.Expr
	if j.Condition != nil {
		conditions = j.Condition.Conjuncts()
	}
	for _, condition := range conditions {
		if b, ok := boundOf(condition, left, right); ok {
			bounds = append(bounds, b)
		}
	}
	for i, key := range j.LeftKeys {
		if left.roles[key].kind == eventTime && sameTime(left.roles[key], right.roles[j.RightKeys[i]]) {
			bounds = append(bounds, timeBound{left: key, right: j.RightKeys[i]})
		}
	}
	for _, b := range bounds {
		sameColumns := func(other timeBound) bool { return other.left == b.left && other.right == b.right }
		for _, other := range bounds {
			if sameColumns(other) {
				b.lower, b.upper = max(b.lower, other.lower), min(b.upper, other.upper)
			}
		}
		if b.lower == math.MinInt64 || b.upper == math.MaxInt64 || b.lower > b.upper {
			continue
		}
		j.Condition = scalar.Conjoin(slices.DeleteFunc(conditions, func(e *scalar.Expr) bool {
			other, ok := boundOf(e, left, right)
			return ok && sameColumns(other)
		}))
		return boundedJoin(n, j, b, left, right), true
	}
	return stream{}, false
}

func boundedJoin(n *plan.Node, j spec.Join, b timeBound, left, right stream) stream {
	s := streamjoin.Interval{Join: j, LeftTime: b.left, RightTime: b.right, Lower: b.lower, Upper: b.upper}
	s.ProcessingTime = left.roles[b.left].kind == processingTime
	o := joiner("IntervalJoin", n, j)
	o.detail += fmt.Sprintf(", %s from %s to %s after %s", j.Right[b.right].Name, millis(b.lower), millis(b.upper), j.Left[b.left].Name)
	o.signature += fmt.Sprint(b.left, b.right, b.lower, b.upper, s.ProcessingTime)
	o.make = func() flow.Operator { return streamjoin.NewInterval(s) }
	out := o.apply(n, left, right)
	both := slices.Concat(left.roles, right.roles)
	out.roles = mapSlice(j.Output, func(c int) role {
		if c == b.left || c == len(left.roles)+b.right || both[c].kind == processingTime {
			return role{kind: both[c].kind}
		}
		return role{}
	})
	return out
}
