package join

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

var keyedAlgorithms = map[string]func(*rig, spec.Join, []row, []row) []row{"hash": (*rig).hash, "merge": (*rig).merge}

// variants returns the join of every kind, with and without a condition.
func variants(t *testing.T, schema vector.Schema, keys int) (joins []spec.Join) {
	for _, kind := range allKinds() {
		s := joinOf(kind, schema, keys)
		if kind != spec.LeftNotIn {
			joins = append(joins, s, withCondition(t, s))
		} else if keys == 1 {
			joins = append(joins, s)
		}
	}
	return joins
}

func describe(s spec.Join) string { return fmt.Sprintf("%s, condition %v", s.Kind, s.Condition != nil) }

func TestEveryTypeJoinsAsKeyAndPayload(t *testing.T) {
	for i, typ := range append(flowtest.Types(), vector.Null.Type()) {
		t.Run(typ.String(), func(t *testing.T) {
			r := newRig(t, 0, []int{1, 7, 0}[i%3], []int{1, 2, 7}[i/3%3])
			schema := schemaOf(typ, typ, int64Type)
			left, right := flowtest.RandomRows(r.rng, schema, 40, 12), flowtest.RandomRows(r.rng, schema, 25, 9)
			for _, s := range append(variants(t, schema, 1), joinOf(spec.FullOuter, schema, 2)) {
				want := reference(s, left, right)
				requireRows(t, want, r.hash(s, left, right), "hash "+describe(s))
				requireRows(t, want, r.merge(s, left, right), "merge "+describe(s))
			}
		})
	}
}

func TestEveryKindEqualsTheReference(t *testing.T) {
	cases := []struct {
		name                  string
		keys                  []vector.Type
		left, right, distinct int
		unique                bool
	}{
		{"dense", []vector.Type{int64Type}, 400, 300, 200, false},
		{"dense and unique", []vector.Type{int64Type}, 400, 300, 200, true},
		{"strings", []vector.Type{stringType}, 500, 900, 800, false},
		{"unique strings", []vector.Type{stringType}, 400, 300, 200, true},
		{"two keys", []vector.Type{vector.Int32.Type(), stringType}, 300, 300, 15, false},
		{"empty left", []vector.Type{int64Type}, 0, 30, 9, false},
		{"empty right", []vector.Type{int64Type}, 30, 0, 9, false},
	}
	for _, c := range cases {
		for i, batchRows := range []int{0, 7, 1} {
			t.Run(fmt.Sprint(c.name, "/", batchRows), func(t *testing.T) {
				r := newRig(t, 0, batchRows, []int{2, 7, 1}[i])
				schema := schemaOf(append(c.keys, stringType, int64Type)...)
				left, right := flowtest.RandomRows(r.rng, schema, c.left, c.distinct), flowtest.RandomRows(r.rng, schema, c.right, c.distinct)
				if c.unique {
					slices.SortFunc(right, orderOf([]int{0}))
					right = slices.CompactFunc(right, func(a, b row) bool { return a[0].Compare(b[0]) == 0 })[1:]
				}
				for _, s := range variants(t, schema, len(c.keys)) {
					want := reference(s, left, right)
					requireRows(t, want, r.hash(s, left, right), "hash "+describe(s))
					requireRows(t, want, r.merge(s, left, right), "merge "+describe(s))
				}
			})
		}
	}
}

func TestOutputMayRepeatReorderOrOmitColumns(t *testing.T) {
	r := newRig(t, 0, 0, 2)
	schema := schemaOf(stringType, int64Type)
	left, right := flowtest.RandomRows(r.rng, schema, 50, 20), flowtest.RandomRows(r.rng, schema, 30, 20)
	for name, join := range keyedAlgorithms {
		for _, kind := range []spec.JoinKind{spec.Inner, spec.FullOuter} {
			for _, output := range [][]int{nil, {2}, {1}, {3, 0, 3, 2, 1, 1}} {
				s := joinOf(kind, schema, 1)
				s.Output = output
				requireRows(t, reference(s, left, right), join(r, s, left, right), name)
			}
		}
	}
}

func TestNullKeysMatchNothing(t *testing.T) {
	null := row{{Type: int64Type}}
	left, right := []row{{number(7)}, {number(8)}, null}, []row{{number(7)}, null}
	for name, join := range keyedAlgorithms {
		for kind, want := range map[spec.JoinKind][]string{
			spec.Inner:     {"7|7"},
			spec.LeftOuter: {"7|7", "8|NULL", "NULL|NULL"},
			spec.FullOuter: {"7|7", "8|NULL", "NULL|NULL", "NULL|NULL"},
			spec.LeftNotIn: nil,
			spec.LeftAnti:  {"8", "NULL"},
		} {
			require.Equal(t, want, flowtest.SortedTexts(join(newRig(t, 0, 0, 2), joinOf(kind, schemaOf(int64Type), 1), left, right)), "%s %s", name, kind)
		}
	}
}

func TestZerosAndNaNsAreEqualKeys(t *testing.T) {
	var rows []row
	for _, f := range []float64{0, math.Copysign(0, -1), math.NaN(), math.Float64frombits(0xFFF8_0000_0000_0001)} {
		rows = append(rows, row{{Type: vector.Float64.Type(), Valid: true, Float: f}})
	}
	for name, join := range keyedAlgorithms {
		var got []string
		for _, pair := range join(newRig(t, 0, 0, 2), joinOf(spec.Inner, schemaOf(vector.Float64.Type()), 1), rows, rows) {
			got = append(got, pair[0].String()+" "+pair[1].String())
		}
		require.ElementsMatch(t, []string{"0 0", "0 -0", "-0 0", "-0 -0", "NaN NaN", "NaN NaN", "NaN NaN", "NaN NaN"}, got, name)
	}
}

func TestExtremeIntegerKeysJoin(t *testing.T) {
	left := []row{{number(math.MinInt64)}, {number(math.MaxInt64)}, {number(0)}, {number(math.MaxInt64 - 1)}}
	s := joinOf(spec.LeftOuter, schemaOf(int64Type), 1)
	for _, right := range [][]row{left[:1], left[1:2], left} {
		requireRows(t, reference(s, left, right), newRig(t, 0, 0, 1).hash(s, left, right))
	}
}

func TestLongValuesJoinedManyTimesStayIntactAndWithinTheBudget(t *testing.T) {
	long := text(strings.Repeat("x", 1<<20))
	list := vector.Value{Type: vector.ListOf(stringType), Valid: true, Items: []vector.Value{text(long.Text[:1<<15])}}
	for _, value := range []vector.Value{long, list} {
		r := newRig(t, 16<<20, 0, 1)
		s := spec.Join{Left: schemaOf(int64Type), Right: schemaOf(int64Type, value.Type), LeftKeys: []int{0}, RightKeys: []int{0}, Output: []int{2}}
		pass, intact := r.build(s, []row{{number(1), value}}, false).NewPass(), 0
		left := flowtest.Batch(s.Left, slices.Repeat([]row{{number(1)}}, 2100))
		require.NoError(t, r.run(t.Context(), 1, pass.Operator, []*vector.Batch{left}, func(_ int, b *vector.Batch) error {
			for _, i := range b.Selected() {
				if v := b.Columns[0]; v.Type.Kind.IsView() && string(v.Bytes(int(i))) == long.Text || v.Type.Kind.IsNested() && v.Value(int(i)).Compare(list) == 0 {
					intact++
				}
			}
			return nil
		}))
		require.NoError(t, pass.Close())
		require.Equal(t, 2100, intact)
	}
}

func TestLoopsEqualTheReference(t *testing.T) {
	schema := schemaOf(stringType, vector.ListOf(stringType), int64Type)
	for _, size := range [][3]int{{20, 15, 1}, {20, 15, 7}, {0, 9, 0}, {9, 0, 0}, {900, 4, 0}} {
		r := newRig(t, 4<<20, size[2], 1).starve(16 << 10)
		left, right := flowtest.RandomRows(r.rng, schema, size[0], 50), flowtest.RandomRows(r.rng, schema, size[1], 40)
		for _, s := range variants(t, schema, 0) {
			scans := 0
			open := opener(r.batches(schema, right), &scans)
			got := r.collect(1, func() flow.Operator { return NewLoops(s, open) }, r.batches(schema, left))
			requireRows(t, reference(s, left, right), got, describe(s))
			if slices.Contains(s.Output, 0) {
				require.Equal(t, size[0] > 100, scans > 1, "only a left side that does not fit causes rescans")
			}
		}
	}
}

func TestJoinsStopWhenTheOutputIsDone(t *testing.T) {
	r, schema := newRig(t, 0, 7, 1), schemaOf(int64Type)
	batches := r.batches(schema, sequenceRows(100, 1))
	for _, op := range []flow.Operator{
		NewMerge(joinOf(spec.FullOuter, schema, 1), opener(batches, new(int))),
		NewLoops(joinOf(spec.FullOuter, schema, 0), opener(batches, new(int))),
	} {
		pushes := 0
		require.NoError(t, r.run(t.Context(), 1, func() flow.Operator { return op }, batches, func(int, *vector.Batch) error {
			pushes++
			return flow.ErrDone
		}))
		require.Equal(t, 1, pushes)
	}
}

func TestCancellationEndsEveryJoin(t *testing.T) {
	r, schema := newRig(t, 0, 7, 2), schemaOf(int64Type)
	s, rows := joinOf(spec.FullOuter, schema, 1), sequenceRows(100, 1)
	batches := r.batches(schema, rows)
	unbuilt := NewHash(r.job, "table", s, false)
	waiting, running := unbuilt.NewPass(), r.build(s, rows, false).NewPass()
	defer unbuilt.Close()
	defer waiting.Close()
	defer running.Close()
	for name, newOp := range map[string]func() flow.Operator{
		"build": unbuilt.Build, "waiting": waiting.Operator, "probe": running.Operator,
		"merge": func() flow.Operator { return NewMerge(s, opener(batches, new(int))) },
		"loops": func() flow.Operator { return NewLoops(joinOf(spec.Inner, schema, 0), opener(batches, new(int))) },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		if name == "build" || name == "waiting" {
			cancel()
		}
		err := r.run(ctx, 2, newOp, batches, func(int, *vector.Batch) error {
			cancel()
			return nil
		})
		cancel()
		require.ErrorIs(t, err, context.Canceled, name)
	}
}

func TestImpossibleJoinsAreRefused(t *testing.T) {
	r, schema := newRig(t, 0, 0, 1), schemaOf(int64Type, stringType)
	mixed, semi := joinOf(spec.Inner, schema, 1), joinOf(spec.LeftSemi, schema, 1)
	mixed.RightKeys, semi.Output = []int{1}, []int{2}
	keyless, outer := NewHash(r.job, "table", joinOf(spec.Inner, schema, 0), false), r.build(joinOf(spec.LeftOuter, schema, 1), nil, false)
	set := NewSolution(r.job, "set", schema, []int{0}, 1)
	defer keyless.Close()
	defer set.Close()
	for message, op := range map[string]flow.Operator{
		"differ in type":         NewMerge(mixed, nil),
		"one side only":          NewMerge(semi, nil),
		"one key":                NewMerge(joinOf(spec.LeftNotIn, schema, 2), nil),
		"merge join needs a key": NewMerge(joinOf(spec.Inner, schema, 0), nil),
		"not keys":               NewLoops(joinOf(spec.Inner, schema, 1), nil),
		"hash join needs a key":  keyless.Build(),
		"no runtime filter":      outer.Filter([]int{0}),
		"of a full outer join":   set.Lookup(joinOf(spec.FullOuter, schema, 1)),
		"its own keys":           set.Lookup(joinOf(spec.Inner, schema, 2)),
	} {
		_, err := flowtest.Run(flowtest.NewContext(t, r.job, 0, 1), op, nil)
		require.ErrorContains(t, err, message)
	}
}

// sequenceRows returns rows of one column: 0, step, 2*step and so on.
func sequenceRows(n, step int) []row {
	rows := make([]row, n)
	for i := range rows {
		rows[i] = row{number(i * step)}
	}
	return rows
}
