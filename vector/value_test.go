package vector_test

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

func integerValue(t vector.Type, n int64) vector.Value {
	return vector.Value{Type: t, Valid: true, Int: vector.Widen(n)}
}

func floatValue(f float64) vector.Value {
	return vector.Value{Type: vector.Float64.Type(), Valid: true, Float: f}
}

func nestedValue(t vector.Type, items ...vector.Value) vector.Value {
	return vector.Value{Type: t, Valid: true, Items: items}
}

func TestValuesSurviveAVector(t *testing.T) {
	forEachColumnType(t, func(t *testing.T, rng *rand.Rand, _ *memory.Account, schema vector.Schema) {
		for _, row := range flowtest.RandomRows(rng, schema, 200, 1<<20) {
			require.Equal(t, row[0], row[0].Repeat(3).Value(2))
		}
	})
}

func TestValuesPrint(t *testing.T) {
	number := vector.Int8.Type()
	one, dictionary := integerValue(number, 1), vector.MapOf(number, number)
	for want, value := range map[string]vector.Value{
		"true":                       integerValue(vector.Bool.Type(), 1),
		"-128":                       integerValue(number, -128),
		"18446744073709551615":       {Type: vector.Uint64.Type(), Valid: true, Int: vector.Int128{Lo: math.MaxUint64}},
		"-0.05":                      integerValue(vector.DecimalOf(5, 2), -5),
		"-1844674407370955.1616":     {Type: vector.DecimalOf(30, 4), Valid: true, Int: vector.Int128{Hi: -1}},
		"0.1":                        {Type: vector.Float32.Type(), Valid: true, Float: 0.1},
		"1969-12-31":                 integerValue(vector.Date.Type(), -1),
		"00:00:01.5":                 integerValue(vector.Time.Type(), 15e8),
		"1969-12-31 23:59:59.999999": integerValue(vector.Timestamp.Type(), -1),
		"1m0s":                       integerValue(vector.Duration.Type(), 60e9),
		"[1, NULL]":                  nestedValue(vector.ListOf(number), one, vector.Value{}),
		"{1=1}":                      nestedValue(dictionary, nestedValue(dictionary.Fields[0].Type, one, one)),
	} {
		require.Equal(t, want, value.Repeat(1).Value(0).String())
	}
}

func TestValuesOrderAsKeysDo(t *testing.T) {
	list := vector.ListOf(vector.Float64.Type())
	for _, ascending := range [][][]vector.Value{
		{{{}}, {floatValue(math.Inf(-1))}, {floatValue(0), floatValue(math.Copysign(0, -1))}, {floatValue(math.Inf(1))},
			{floatValue(math.NaN()), floatValue(math.Float64frombits(0xFFF8 << 48))}},
		{{integerValue(vector.Int64.Type(), math.MinInt64)}, {integerValue(vector.Int64.Type(), -1)}, {integerValue(vector.Int64.Type(), 0)}},
		{{{}}, {nestedValue(list)}, {nestedValue(list, vector.Value{})}, {nestedValue(list, floatValue(1))}, {nestedValue(list, floatValue(1), floatValue(0))}},
	} {
		for i, equals := range ascending {
			for j, others := range ascending {
				require.Equal(t, cmp.Compare(i, j), equals[0].Compare(others[len(others)-1]), "%v and %v", equals, others)
			}
		}
	}
}

func TestViewsHaveArrowsLayout(t *testing.T) {
	const text = "abcdefghijklmnop"
	buffers := [][]byte{nil, []byte("..." + text)}
	for n := range len(text) {
		want := make([]byte, 16)
		want[0] = byte(n)
		copy(want[4:], text[:n])
		if n > vector.MaxInline {
			binary.LittleEndian.PutUint64(want[8:], 1|3<<32)
		}
		view := vector.MakeView([]byte(text[:n]), 1, 3)
		require.Equal(t, want, vector.Cast[byte]([]vector.View{view}))
		require.Equal(t, text[:n], string(view.Bytes(buffers)))
	}
}

func TestFindPrefersTheExactNameAndRefusesToGuess(t *testing.T) {
	schema := vector.Schema{{Name: "user_id"}, {Name: "UserID"}, {Name: "Order Date"}, {Name: "x"}, {Name: "x"}}
	for name, want := range map[string]int{"user_id": 0, "UserID": 1, "order-date": 2} {
		got, err := schema.Find(name)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for name, want := range map[string]string{"userid": "ambiguous", "x": "ambiguous", "y": `no field "y"; the fields are user_id, UserID, Order Date, x, x`} {
		_, err := schema.Find(name)
		require.ErrorContains(t, err, want)
	}
}
