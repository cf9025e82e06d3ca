package streamjoin

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamtest"
	"github.com/millrace/millrace/vector"
)

// sideSchema is that of both inputs.
var sideSchema = append(streamtest.Longs("key", "value", "time"), vector.Field{Name: "text", Type: vector.String.Type()})

const keyColumn, valueColumn, timeColumn = 0, 1, 2

// row returns a row in which a negative key stands for NULL. Its text is long, so that keys soon have several pages.
func row(key, value, time int64) flowtest.Row {
	values := streamtest.Change(vector.Insert, key, value, time).Values
	values[keyColumn].Valid = key >= 0
	return append(values, vector.Value{Type: vector.String.Type(), Valid: true, Text: strings.Repeat("x", int(value%4*200))})
}

func number(r flowtest.Row, column int) int64 { return int64(r[column].Int.Lo) }

// newJoin returns a join that emits all columns. Its condition is that the left value is less.
func newJoin(t testing.TB, kind spec.JoinKind, keyed, conditional bool) spec.Join {
	s := spec.Join{Kind: kind, Left: sideSchema, Right: sideSchema, Output: []int{0, 1, 2, 3, 4, 5, 6, 7}}
	if kind == spec.RightSemi || kind == spec.RightAnti {
		s.Output = s.Output[4:]
	} else if kind > spec.FullOuter {
		s.Output = s.Output[:4]
	}
	if keyed {
		s.LeftKeys, s.RightKeys = []int{keyColumn}, []int{keyColumn}
	}
	if conditional {
		both := slices.Concat(sideSchema, sideSchema)
		var err error
		s.Condition, err = eval.Apply("<", scalar.ColumnOf(both, valueColumn), scalar.ColumnOf(both, len(sideSchema)+valueColumn))
		require.NoError(t, err)
	}
	return s
}

// reference joins by nested loops. A pair must also satisfy near, unless that is nil.
func reference(s spec.Join, lefts, rights []flowtest.Row, near func(l, r flowtest.Row) bool) (result []flowtest.Row) {
	nulls, rightMatched := make(flowtest.Row, len(sideSchema)), make([]bool, len(rights))
	emit := func(l, r flowtest.Row, kinds ...spec.JoinKind) {
		if slices.Contains(kinds, s.Kind) {
			result = append(result, slices.Concat(l, r)[s.Output[0]:][:len(s.Output)])
		}
	}
	for _, l := range lefts {
		found := false
		for i, r := range rights {
			equal := s.LeftKeys == nil || number(l, keyColumn) == number(r, keyColumn)
			if s.LeftKeys != nil && (!l[keyColumn].Valid || !r[keyColumn].Valid) {
				equal = s.Kind == spec.LeftNotIn
			}
			if equal && (s.Condition == nil || number(l, valueColumn) < number(r, valueColumn)) && (near == nil || near(l, r)) {
				found, rightMatched[i] = true, true
				emit(l, r, spec.Inner, spec.LeftOuter, spec.RightOuter, spec.FullOuter)
			}
		}
		if found {
			emit(l, nulls, spec.LeftSemi)
		} else {
			emit(l, nulls, spec.LeftOuter, spec.FullOuter, spec.LeftAnti, spec.LeftNotIn)
		}
	}
	for i, r := range rights {
		if rightMatched[i] {
			emit(nulls, r, spec.RightSemi)
		} else {
			emit(nulls, r, spec.RightOuter, spec.FullOuter, spec.RightAnti)
		}
	}
	return result
}

type driver struct {
	*streamtest.Harness
	rng *rand.Rand
}

// drive starts an operator on a backend, and with a batch size, that depend on the seed. Most seeds use memory, which is quicker to open.
func drive(t testing.TB, seed int, build func() flow.Operator) driver {
	rng, kind := rand.New(rand.NewPCG(uint64(seed), 0)), state.Memory
	if seed%5 == 1 {
		kind = state.Pebble
	}
	return driver{streamtest.New(t, flowtest.NewJob(t, 0, []int{2048, 1, 7, 64}[seed%7%4]), kind, build), rng}
}

func (d driver) send(side int, changes ...streamtest.Row) {
	if batch := streamtest.Disguised(d.rng, sideSchema, changes...); side == left {
		d.Push(batch)
	} else {
		d.PushSecond(batch)
	}
}

func (d driver) insert(side int, rows ...flowtest.Row) {
	changes := make([]streamtest.Row, len(rows))
	for i, values := range rows {
		changes[i].Values = values
	}
	d.send(side, changes...)
}

func (d driver) restart() {
	d.Restart([]state.Kind{state.Auto, state.Memory, state.Auto, state.Pebble}[d.rng.IntN(4)])
}

func joined(l, r flowtest.Row) flowtest.Row { return slices.Concat(l, r) }

func padded(l flowtest.Row) flowtest.Row { return joined(l, make(flowtest.Row, len(sideSchema))) }
