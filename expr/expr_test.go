package expr

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

func TestLiteralsHaveTheirGoTypes(t *testing.T) {
	type level uint16
	for want, e := range map[string]Expr{
		"BOOL true": Lit(true), "INT64 -1": Lit(-1), "INT8 -2": Lit(int8(-2)), "UINT16 3": Lit(level(3)),
		"UINT64 18446744073709551615": Lit(^uint64(0)), "FLOAT32 0.1": Lit(float32(0.1)), `BYTES "a"`: Lit([]byte("a")),
		"DURATION 1s": Lit(time.Second), "INSTANT(6) 0001-01-01 00:00:00": Lit(time.Time{}),
		"INSTANT(9) 1970-01-01 00:00:00.000000001": Lit(time.Unix(0, 1)), "DATE NULL": Null(vector.Date.Type()),
		"DECIMAL(4,2) -12.50": Decimal("-012.50"), "DECIMAL(1,0) 0": Decimal("0"), "DATE 2024-02-29": Date("2024-02-29"),
	} {
		assert.Equal(t, want, fmt.Sprint(e.node().Type, " ", e))
	}
}

func TestMistakesBecomeInvalidNodes(t *testing.T) {
	key, _, _ := scalar.OrderHandle(Order{}.NullsLast()).Unwrap()
	for i, e := range []Expr{
		{}, Col("a").Add(Expr{}), wrap(key), Decimal("1e3"), Decimal("--1"), Date("2023-02-29"), Col("a").Cast(vector.DecimalOf(39, 0)),
		Null(vector.List.Type()), Lit(time.Unix(1<<40, 1)), Lit(vector.Value{Type: vector.StructOf(vector.Field{}), Valid: true}),
	} {
		assert.True(t, e.node().Has(scalar.Invalid), i)
	}
}

func TestNullIsSmallestByDefault(t *testing.T) {
	var got [][2]bool
	for _, order := range []Order{Asc("a"), Desc("a"), Asc("a").NullsLast(), Desc("a").NullsFirst()} {
		_, descending, nullsFirst := scalar.OrderHandle(order).Unwrap()
		got = append(got, [2]bool{descending, nullsFirst})
	}
	assert.Equal(t, [][2]bool{{false, true}, {true, false}, {false, false}, {true, true}}, got)
}
