package streaming

import (
	"fmt"
	"math"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/operators/rank"
	"github.com/millrace/millrace/vector"
)

var rankFunctions = map[string]rank.Function{spec.RowNumber: rank.RowNumber, spec.Rank: rank.Rank, spec.DenseRank: rank.DenseRank}

// rankPattern is a filter that keeps a range of one rank, perhaps after projections.
type rankPattern struct {
	rank.Ranking
	over *plan.Node
	// exprs compute the filter's columns from those of over, and rest is what else it asks of them.
	exprs, rest []*scalar.Expr
}

func matchRank(n *plan.Node) (p rankPattern, ok bool) {
	filter, ok := n.Op.(plan.Filter)
	if !ok {
		return p, false
	}
	p.over, p.exprs = n.Inputs[0], plan.ColumnsOf(n.Schema, plan.Span(0, len(n.Schema)))
	for op, ok := p.over.Op.(plan.Project); ok; op, ok = p.over.Op.(plan.Project) {
		p.over, p.exprs = p.over.Inputs[0], substitute(p.exprs, op.Exprs)
	}
	op, ok := p.over.Op.(plan.Over)
	if !ok || len(op.Calls) != 1 || !op.Calls[0].IsRank() {
		return p, false
	}
	p.Ranking = rank.Ranking{Partition: op.Partition, Order: op.Order, Function: rankFunctions[op.Calls[0].Name], End: math.MaxInt64}
	for _, condition := range filter.Condition.Conjuncts() {
		if least, most, ok := rangeOf(condition.Substitute(p.exprs), len(op.Input)); ok && most >= max(least, p.Offset+1) && least <= p.End {
			p.Offset, p.End = max(p.Offset, least-1), min(p.End, most)
		} else {
			p.rest = append(p.rest, condition)
		}
	}
	return p, p.End < math.MaxInt64
}

func substitute(exprs, columns []*scalar.Expr) []*scalar.Expr {
	return mapSlice(exprs, func(e *scalar.Expr) *scalar.Expr { return e.Substitute(columns) })
}

var mirrored = map[string]string{
	scalar.Equal: scalar.Equal, scalar.Less: scalar.Greater, scalar.Greater: scalar.Less, scalar.LessEqual: scalar.GreaterEqual, scalar.GreaterEqual: scalar.LessEqual,
}

// span returns the range of x for which x comparison n holds, within half of the integers.
func span(comparison string, n int64) (least, most int64) {
	least, most = math.MinInt64, math.MaxInt64
	switch n = min(max(n, math.MinInt64/2), math.MaxInt64/2); comparison {
	case scalar.Equal:
		return n, n
	case scalar.Less:
		return least, n - 1
	case scalar.LessEqual:
		return least, n
	case scalar.Greater:
		return n + 1, most
	}
	return n, most
}

// rangeOf returns the ranks that a comparison of their column with a constant keeps.
func rangeOf(condition *scalar.Expr, column int) (least, most int64, ok bool) {
	if condition.Op != scalar.Call || mirrored[condition.Name] == "" {
		return 0, 0, false
	}
	comparison, x, n := condition.Name, condition.Args[0], condition.Args[1]
	if x.Op == scalar.Literal {
		comparison, x, n = mirrored[comparison], n, x
	}
	if x.Op != scalar.Column || x.Index != column || n.Op != scalar.Literal || !n.Value.Valid || !n.Type.Kind.IsSigned() {
		return 0, 0, false
	}
	least, most = span(comparison, int64(n.Value.Int.Lo))
	return max(least, 1), most, true
}

// rankFilter lowers Top-N and deduplication.
func (l *lowering) rankFilter(n *plan.Node) (stream, bool) {
	p, ok := matchRank(n)
	if !ok {
		return stream{}, false
	}
	in := l.input(p.over)
	width := len(in.roles)
	if only := p.End == p.Offset+1; !only {
		p.Numbered = slices.Contains(scalar.Columns(mapSlice(l.usedColumns(n, p.rest), func(c int) *scalar.Expr { return p.exprs[c] })...), width)
	}
	out := l.ranked(p.over, p.Ranking, in)
	columns := out.columns()
	if !p.Numbered {
		columns = append(columns, scalar.LiteralOf(vector.Value{Type: vector.Int64.Type(), Valid: true, Int: vector.Widen(p.End)}))
	}
	return filter(n, p.rest, finish(n, substitute(p.exprs, columns), out)), true
}

// usedColumns returns the columns of a node that its consumers, or the expressions, read.
func (l *lowering) usedColumns(n *plan.Node, exprs []*scalar.Expr) []int {
	all := plan.Span(0, len(n.Schema))
	if len(l.consumers[n]) == 0 {
		return all
	}
	for _, consumer := range l.consumers[n] {
		op, ok := consumer.Op.(plan.Project)
		if !ok {
			return all
		}
		exprs = slices.Concat(exprs, op.Exprs)
	}
	return scalar.Columns(exprs...)
}

// timeOrder returns the time attribute by which a ranking picks one row, if it does.
func timeOrder(r rank.Ranking, in stream) (key spec.SortKey, ok bool) {
	if r.Function != rank.RowNumber || r.End != 1 || len(r.Order) != 1 || in.updates() {
		return key, false
	}
	return r.Order[0], in.roles[r.Order[0].Column].isTime()
}

// ranked returns the rows that a ranking picks, in the input's columns and then, if it is Numbered, the rank.
func (l *lowering) ranked(at *plan.Node, r rank.Ranking, in stream) stream {
	r.Input = in.schema()
	o := operator{
		title: "TopN", keys: [][]int{r.Partition}, schema: r.Schema(),
		detail:    fmt.Sprintf("%s, ranks %d to %d in order [%s]", by(r.Input, r.Partition), r.Offset+1, r.End, plan.OrderNames(r.Input, r.Order)),
		signature: fmt.Sprint(orderSignature(r.Order), uint8(r.Function), r.Offset, r.End, r.Numbered, in.updates()),
	}
	if start, end, ok := in.windowIn(r.Partition); ok && !in.updates() {
		s := rank.WindowTopN{Ranking: r, WindowEnd: end}
		s.LastWins = r.End == 1 && len(r.Order) == 1 && r.Order[0].Descending && isTimestamp(r.Input[r.Order[0].Column].Type)
		if in.roles[end].windows.Kind != plan.Session { // the end of any other window tells its start
			s.Partition = without(r.Partition, func(c int) bool { return c == start })
		}
		o.title, o.keys, o.make = "WindowTopN", [][]int{s.Partition}, func() flow.Operator {
			s := s
			s.Instant = in.roles[end].firingTime()
			return rank.NewWindowTopN(s)
		}
		out := o.apply(at, in)
		copy(out.roles, lastInstantOnly(in.roles))
		return out
	}
	if key, ok := timeOrder(r, in); ok {
		return l.deduplicate(at, r, key, in)
	}
	s := rank.TopN{Ranking: r, Updates: in.updates(), TTL: l.TTL.Milliseconds()}
	o.make, o.updates = func() flow.Operator { return rank.NewTopN(s) }, true
	upserting := s
	upserting.NoUpdateBefore, o.makeUpserting = true, func() flow.Operator { return rank.NewTopN(upserting) }
	if o.key, o.keyed = r.Partition, r.Function == rank.RowNumber && (r.Numbered || r.End == r.Offset+1); r.Numbered {
		o.key = append(slices.Clone(o.key), len(r.Input))
	}
	return o.apply(at, in)
}

func orderSignature(keys []spec.SortKey) string {
	return fmt.Sprint(mapSlice(keys, func(key spec.SortKey) string { return fmt.Sprint(key.Column, key.Descending, key.NullsFirst) }))
}

func isTimestamp(t vector.Type) bool { return t.Kind == vector.Timestamp || t.Kind == vector.Instant }

func (l *lowering) deduplicate(at *plan.Node, r rank.Ranking, key spec.SortKey, in stream) stream {
	s := rank.Deduplicate{Input: r.Input, Partition: r.Partition, Time: key.Column, KeepLast: key.Descending, TTL: l.TTL.Milliseconds()}
	if in.roles[key.Column].kind == processingTime {
		s.Time = rank.Arrival
		in.keepOrderOf(r.Partition)
	}
	in.keepOrder()
	upserting := s
	upserting.NoUpdateBefore = true
	out := operator{
		title: "Deduplicate", detail: fmt.Sprintf("%s, first in order [%s]", by(r.Input, r.Partition), plan.OrderNames(r.Input, r.Order)),
		signature: fmt.Sprint(s.Time, s.KeepLast), keys: [][]int{r.Partition}, schema: r.Input,
		make:          func() flow.Operator { return rank.NewDeduplicate(s) },
		makeUpserting: func() flow.Operator { return rank.NewDeduplicate(upserting) },
		updates:       s.KeepLast, key: r.Partition, keyed: true,
	}.apply(at, in)
	out.roles, out.dealtBy = in.roles, r.Partition
	return out
}
