package datastream

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/join/streamjoin"
	"github.com/millrace/millrace/vector"
)

// Pair is a record of a join.
type Pair[L, R any] = dataset.Pair[L, R]

// CoWindow puts two streams, whose keys pair up, into the same windows, for [CoGroup] or [WindowJoin].
// Each record is a Pair with just one side.
func CoWindow[L, R any](left Keyed[L], right Keyed[R], windows Windows) Windowed[Pair[*L, *R]] {
	return Keyed[Pair[*L, *R]]{tagged(rowtype.For[Pair[*L, *R]](), left.by, right.by)}.Window(windows)
}

// tagged returns the union of two streams, as pairs of a type that have one side each.
func tagged(pair *rowtype.Go, left, right keying) keying {
	both := keying{keyed: true}
	both.stream = left.relation().Derive(func(l *typed.Relation, at typed.Call) (*typed.Relation, error) {
		keys := [2][]*scalar.Expr{left.keyValues(), right.keyValues()}
		t, err := typed.LayoutOf(pair)
		if err = cmp.Or(err, typed.MatchKeys(keys[0], keys[1])); err != nil {
			return nil, err
		}
		names := t.Schema.Names()
		for i := range left.keys {
			names = append(names, fmt.Sprint("key", i))
		}
		var sides [2]*typed.Relation
		for i, r := range [2]*typed.Relation{l, right.relation()} {
			record := r.View[0]
			if r.IsStruct {
				record = typed.Pack(r.View, r.Names, nil)
			}
			values := append(make([]*scalar.Expr, 2), keys[i]...)
			values[1-i] = scalar.LiteralOf(vector.Value{Type: t.Schema[1-i].Type})
			if values[i], err = eval.Coerce(record, t.Schema[i].Type); err != nil {
				return nil, err
			}
			sides[i] = r.Projected(r.Node, values, names, true, at)
		}
		union := sides[0].Union(sides[1:])
		if union.Err != nil {
			return nil, union.Err
		}
		for i, key := range left.keys {
			both.keys = append(both.keys, typed.Output{Name: key.Name, Value: union.View[2+i]})
		}
		union.View, union.Names = union.View[:2], union.Names[:2]
		return union, nil
	}, right.relation()).Stream()
	return both
}

// CoGroup is [ProcessWindow] with the records of each side of a [CoWindow] apart. One side may have none.
func CoGroup[L, R, K, U any](w Windowed[Pair[*L, *R]], f func(key K, window Window, left iter.Seq[L], right iter.Seq[R], emit func(U)) error) DataStream[U] {
	if f == nil {
		return ProcessWindow[Pair[*L, *R], K, U](w, nil)
	}
	return ProcessWindow(w, func(key K, window Window, records iter.Seq[Pair[*L, *R]], emit func(U)) error {
		return f(key, window, sideOf(records, func(p Pair[*L, *R]) *L { return p.Left }), sideOf(records, func(p Pair[*L, *R]) *R { return p.Right }), emit)
	})
}

func sideOf[P, S any](pairs iter.Seq[P], side func(P) *S) iter.Seq[S] {
	return func(yield func(S) bool) {
		for pair := range pairs {
			if record := side(pair); record != nil && !yield(*record) {
				return
			}
		}
	}
}

// WindowJoin gives every pair of a left and a right record in each key's window of a [CoWindow].
func WindowJoin[L, R any](w Windowed[Pair[*L, *R]]) DataStream[Pair[L, R]] {
	const leftsPerPass = 1024
	return CoGroup(w, func(_ struct{}, _ Window, left iter.Seq[L], right iter.Seq[R], emit func(Pair[L, R])) error {
		var block []L
		pass := func() {
			for r := range right {
				for _, l := range block {
					emit(Pair[L, R]{Left: l, Right: r})
				}
			}
			block = block[:0]
		}
		for l := range left {
			if block = append(block, l); len(block) == leftsPerPass {
				pass()
			}
		}
		pass()
		return nil
	})
}

// IntervalJoin gives each pair of records with equal keys, of which the right's timestamp is from lower
// to upper after the left's. Both bounds count, and may be negative. A pair has the later timestamp.
// A NULL key matches nothing, and a record behind the watermark is late: it is counted, and dropped.
func IntervalJoin[L, R any](left Keyed[L], right Keyed[R], lower, upper time.Duration) DataStream[Pair[L, R]] {
	return DataStream[Pair[L, R]](intervalJoin(spec.Inner, left.by, right.by, lower, upper))
}

// LeftIntervalJoin is IntervalJoin, and also each left record that matches none, with a nil Right, once the watermark shows that.
func LeftIntervalJoin[L, R any](left Keyed[L], right Keyed[R], lower, upper time.Duration) DataStream[Pair[L, *R]] {
	return DataStream[Pair[L, *R]](intervalJoin(spec.LeftOuter, left.by, right.by, lower, upper))
}

// RightIntervalJoin is like LeftIntervalJoin, for the right records.
func RightIntervalJoin[L, R any](left Keyed[L], right Keyed[R], lower, upper time.Duration) DataStream[Pair[*L, R]] {
	return DataStream[Pair[*L, R]](intervalJoin(spec.RightOuter, left.by, right.by, lower, upper))
}

// FullIntervalJoin is like LeftIntervalJoin, for the records of both sides.
func FullIntervalJoin[L, R any](left Keyed[L], right Keyed[R], lower, upper time.Duration) DataStream[Pair[*L, *R]] {
	return DataStream[Pair[*L, *R]](intervalJoin(spec.FullOuter, left.by, right.by, lower, upper))
}

//go:noinline
func intervalJoin(kind spec.JoinKind, left, right keying, lower, upper time.Duration) typed.Stream {
	return left.relation().Derive(func(l *typed.Relation, at typed.Call) (*typed.Relation, error) {
		r, leftKeys, rightKeys := right.relation(), left.keyValues(), right.keyValues()
		switch err := typed.MatchKeys(leftKeys, rightKeys); {
		case err != nil:
			return nil, err
		case !l.Timed || !r.Timed:
			return nil, errors.New("an interval join needs timestamps; call WithTimestamps on both streams")
		case lower > upper || slices.ContainsFunc([]time.Duration{lower, upper}, func(d time.Duration) bool { return d%time.Millisecond != 0 }):
			return nil, fmt.Errorf("the bounds are %s and %s; they must be whole milliseconds, the lower first", lower, upper)
		}
		join, inputs, schema, pair := typed.Join(kind, l, r, leftKeys, rightKeys, at)
		join.Output, pair.Timed = plan.Span(0, len(schema)), true
		s := streamjoin.Interval{
			Join: join, LeftTime: spec.FromTimes, RightTime: spec.FromTimes,
			Lower: lower.Milliseconds(), Upper: upper.Milliseconds(), DropLate: true, Stamp: true,
		}
		return pair.Through(at.Node(plan.Stream{
			Title: at.Function, Detail: fmt.Sprintf("%s, from %s to %s", byKeys(inputs[0], join.LeftKeys), lower, upper), Stateful: true,
			StateKind: "IntervalJoin", Signature: kind.String(),
			Inputs: []plan.StreamInput{{Keyed: true, Keys: join.LeftKeys}, {Keyed: true, Keys: join.RightKeys}},
			New:    func() flow.Operator { return streamjoin.NewInterval(s) },
		}, schema, inputs...)), nil
	}, right.relation()).Stream()
}
