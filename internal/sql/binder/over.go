package binder

import (
	"cmp"
	"maps"
	"slices"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
)

// windowing is a query's calls with OVER.
type windowing struct {
	named map[string]*syntax.Window
	bound map[string]field // results, by the text of their calls
	open  []*window        // those that more calls can join, as no later step is needed for their arguments
}

// window is the calls that share a partitioning and an order.
type window struct {
	partition, order []*scalar.Expr
	directions       []spec.SortKey // without columns
	calls            []groupCall
	results          []int
}

func (w *window) sameAs(other *window) bool {
	return slices.EqualFunc(w.partition, other.partition, (*scalar.Expr).Same) &&
		slices.EqualFunc(w.order, other.order, (*scalar.Expr).Same) && slices.Equal(w.directions, other.directions)
}

func (b *Binder) newWindowing(definitions []syntax.NamedWindow) *windowing {
	w := &windowing{named: map[string]*syntax.Window{}, bound: map[string]field{}}
	for _, d := range definitions {
		if w.named[d.Name.Name] != nil {
			b.failf(d.Name, "the window %s is defined twice", syntax.Quote(d.Name.Name))
		}
		w.named[d.Name.Name] = b.resolveWindow(d.Window, w)
	}
	return w
}

// resolveWindow returns a window with the clauses of the one that it extends.
func (b *Binder) resolveWindow(w *syntax.Window, all *windowing) *syntax.Window {
	if w.Base.Name == "" {
		return w
	}
	base := all.named[w.Base.Name]
	if base == nil {
		b.failf(w.Base, "there is no window %s%s", syntax.Quote(w.Base.Name), suggest(w.Base.Name, slices.Sorted(maps.Keys(all.named))))
	}
	if w.PartitionBy != nil || w.OrderBy != nil && base.OrderBy != nil || w.Frame != nil && base.Frame != nil {
		b.failf(w, "a window that extends %s can add only an ORDER BY or a frame that it lacks", syntax.Quote(w.Base.Name))
	}
	return &syntax.Window{Pos: w.Pos, PartitionBy: base.PartitionBy, OrderBy: slices.Concat(base.OrderBy, w.OrderBy), Frame: cmp.Or(w.Frame, base.Frame)}
}

func hasOver(e syntax.Expr) bool {
	c, ok := e.(*syntax.Call)
	return ok && c.Over != nil
}

func (b *Binder) windowCall(c *syntax.Call, s *scope) functions.Value {
	if s.windows == nil {
		b.failf(c, "OVER is not allowed in %s; compute it in a subquery", s.clause)
	}
	b.requireFunction(c)
	text := syntax.String(c)
	if result, known := s.windows.bound[text]; known && !contains(c, func(e syntax.Expr) bool { return isAlias(e, s) }) {
		return b.valueOf(result)
	}

	inner, steps := *s, len(*s.steps)
	inner.windows, inner.clause = nil, "another function with OVER"
	clauses := b.resolveWindow(c.Over, s.windows)
	order := b.values(orderExprs(clauses.OrderBy), &inner)
	w := &window{partition: exprsOf(b.values(clauses.PartitionBy, &inner)), order: exprsOf(order), directions: sortKeys(clauses.OrderBy, make([]int, len(order)))}
	bound := b.groupCall(c, &inner)
	bound.window = &functions.Window{Order: mapSlice(order, func(v functions.Value) types.Type { return v.Type })}
	if f := clauses.Frame; f != nil {
		bound.window.Frame = &functions.Frame{Range: !f.Rows, Start: b.frameBound(f.Start), End: b.frameBound(f.End)}
	}
	if len(*s.steps) > steps || overlap(callColumns(bound), mapSlice(slices.Collect(maps.Values(s.windows.bound)), func(f field) int { return f.id })) {
		s.windows.open = nil
	}

	if i := slices.IndexFunc(s.windows.open, w.sameAs); i >= 0 {
		w = s.windows.open[i]
	} else {
		s.windows.open = append(s.windows.open, w)
		s.steps.add(func(r *rel) *rel {
			b.at(c)
			r, keys := b.compute(r, slices.Concat(w.partition, w.order)...)
			return b.over(r, overOp{keys[:len(w.partition)], sortKeys(clauses.OrderBy, keys[len(w.partition):]), w.calls}, w.results)
		})
	}
	result := b.resultOf(bound)
	w.calls, w.results, s.windows.bound[text] = append(w.calls, bound), append(w.results, result.id), result
	return b.valueOf(result)
}

var boundKinds = [...]functions.BoundKind{
	syntax.UnboundedPreceding: functions.UnboundedPreceding, syntax.Preceding: functions.Preceding, syntax.CurrentRow: functions.CurrentRow,
	syntax.Following: functions.Following, syntax.UnboundedFollowing: functions.UnboundedFollowing,
}

func (b *Binder) frameBound(bound syntax.Bound) functions.Bound {
	result := functions.Bound{Kind: boundKinds[bound.Kind]}
	if bound.Offset != nil {
		result.Offset = b.value(bound.Offset, &scope{clause: "a frame"})
	}
	return result
}
