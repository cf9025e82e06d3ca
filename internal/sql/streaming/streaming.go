// Package streaming lowers SQL's logical plan to the operators of a streaming job.
//
// It goes up from the sources, and infers for each edge its kinds of rows, its
// upsert key, and which columns are time attributes or the bounds of windows
// (stream.go). Those decide which operator stands for a logical node.
package streaming

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/millrace/millrace/internal/optimizer"
	"github.com/millrace/millrace/internal/plan"
)

// Options are the settings that shape a plan.
type Options struct {
	// TTL, unless 0, is how long the state of a key that gets no row is kept.
	TTL         time.Duration
	Materialize Materialize
}

// Materialize says when rows pass through state on their way to an upsert sink.
type Materialize uint8

// The choices. Auto does so unless the changes have the sink's key.
const (
	Auto Materialize = iota
	Never
	Always
)

// Lower returns the sinks of the streaming job for those of a logical plan, which it leaves as it is.
func Lower(sinks []*plan.Node, options Options) ([]*plan.Node, error) {
	var upserted []stream
	lowered, err := lowerAll(sinks, options, func(l *lowering, n *plan.Node) *plan.Node {
		sink := l.sink(n)
		upserted = l.upserted
		return sink
	})
	if err == nil {
		omitUpdateBefore(lowered, upserted)
	}
	return lowered, err
}

func lowerAll[T any](roots []*plan.Node, options Options, lower func(*lowering, *plan.Node) T) (lowered []T, err error) {
	defer func() {
		if r := recover(); r != nil {
			refused, ok := r.(refusal)
			if !ok {
				panic(r)
			}
			lowered, err = nil, refused.err
		}
	}()
	roots = optimizer.Rewrite(roots)
	for _, n := range plan.Walk(roots...) {
		joinOffsetToLimit(n)
	}
	l := &lowering{Options: options, done: map[*plan.Node]stream{}, consumers: map[*plan.Node][]*plan.Node{}}
	for _, n := range plan.Walk(roots...) {
		for _, input := range n.Inputs {
			l.consumers[input] = append(l.consumers[input], n)
		}
	}
	return mapSlice(roots, func(n *plan.Node) T { return lower(l, n) }), nil
}

type lowering struct {
	Options
	done      map[*plan.Node]stream
	consumers map[*plan.Node][]*plan.Node
	upserted  []stream // those whose sinks ignore UpdateBefore rows
}

// ttl returns the TTL of a hint, or else the session's.
func (l *lowering) ttl(hinted *time.Duration) time.Duration { return *cmp.Or(hinted, &l.TTL) }

// refusal carries an error from deep in a plan to Lower.
type refusal struct{ err error }

func refuse(at *plan.Node, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if at.Site != "" {
		message = at.Site + ": " + message
	}
	panic(refusal{errors.New(message)})
}

func check(at *plan.Node, err error) {
	if err != nil {
		refuse(at, "%v", err)
	}
}

// lower returns the stream that has the columns of a node. A node that is used twice is computed once.
func (l *lowering) lower(n *plan.Node) stream {
	s, known := l.done[n]
	if !known {
		s = l.lowerOp(n)
		l.done[n] = s
	}
	return s
}

func (l *lowering) input(n *plan.Node) stream { return l.lower(n.Inputs[0]) }

func (l *lowering) lowerOp(n *plan.Node) stream {
	switch op := n.Op.(type) {
	case plan.Source:
		return source(n, op)
	case plan.Watermarks:
		return watermarks(n, op, l.input(n))
	case plan.Table:
		return l.table(n, op)
	case plan.Project:
		return project(n, op.Exprs, l.input(n))
	case plan.Filter:
		if ranked, ok := l.rankFilter(n); ok {
			return ranked
		}
		return filter(n, op.Condition.Conjuncts(), l.input(n))
	case plan.Explode:
		return explode(n, op, l.input(n))
	case plan.Expand:
		return expand(n, op, l.input(n))
	case plan.Union:
		return union(n, mapSlice(n.Inputs, l.lower))
	case plan.Closure:
		return closure(n, op, l.input(n))
	case plan.Partition:
		return l.input(n) // each operator asks for the partitioning that it needs
	case plan.Aggregate:
		return l.group(n, groupOf(op))
	case plan.Group:
		return l.group(n, op)
	case plan.Windows:
		return l.windows(n, op)
	case plan.Over:
		return l.over(n, op)
	case plan.Sort:
		return l.sort(n, op)
	case plan.First:
		return l.first(n, op)
	case plan.Join:
		return l.join(n, op)
	case plan.TemporalJoin:
		return l.temporalJoin(n, op)
	case plan.InTimeOrder:
		return inTimeOrder(n, op, l.input(n))
	case plan.Final:
		return l.final(n)
	case Imported:
		return inserts(op.Node)
	}
	title, _ := n.Op.Describe(n.InputSchemas())
	refuse(n, "%s is not supported in streaming mode", title)
	return stream{}
}

func mapSlice[From, To any](from []From, f func(From) To) []To {
	to := make([]To, len(from))
	for i, item := range from {
		to[i] = f(item)
	}
	return to
}
