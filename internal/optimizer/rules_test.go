package optimizer_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
)

type shapeCase struct {
	plan *plan.Node
	want string
}

func checkShapes(t *testing.T, cases map[string]shapeCase) {
	for name, c := range cases {
		assert.Equal(t, c.want, shape(optimized(t, c.plan)), name)
	}
}

func TestJoinsAreOrderedByCost(t *testing.T) {
	placed, bought, home := eq("l_order", "o_id"), eq("o_buyer", "b_id"), eq("b_land", 7)
	hinted := join(spec.Inner, lines(), orders(), placed)
	hinted.Op = plan.Join{Join: hinted.Op.(plan.Join).Join, Hint: plan.BroadcastRight}
	shop := func(day int) *plan.Node {
		return where(cross(lines(), buyers(), orders()), placed, bought, home, call("<", "o_day", day))
	}
	checkShapes(t, map[string]shapeCase{
		"a filtered dimension comes first": {where(cross(lines(), buyers(), orders()), placed, bought, home),
			"(lines ⋈ (orders ⋈ buyers[b_land = 7]))"},
		"a hinted join stays whole": {where(cross(hinted, buyers()), bought, home),
			"((lines ⋈ orders{o_buyer}) ⋈ buyers[b_land = 7])"},
		"equalities are transitive": {
			where(cross(parts(), lines(), offers()), eq("p_id", "l_part"), eq("l_part", "f_part"), eq("l_maker", "f_maker"), eq("p_size", 1)),
			"(lines ⋈ (offers ⋈ parts[p_size = 1]))"},
		"expressions are keys": {where(cross(lines(), buyers(), orders()), placed, eq(call("wrapping+", "o_buyer", 1), "b_id"), home),
			"(lines ⋈ (orders ⋈ buyers[b_land = 7]))"},
		"a key that can fail saves a cross product": {where(cross(orders(), buyers()), eq(call("+", "o_buyer", 1), "b_id")),
			"(orders ⋈ buyers)"},
		"and does so among more tables": {where(cross(orders(), buyers(), lines()), eq(call("+", "o_buyer", 1), "b_id"), placed),
			"((lines ⋈ orders) ⋈ buyers)"},
		"a selective semi join sinks": {
			join(spec.LeftSemi, where(cross(lines(), orders()), placed), where(buyers(), home), bought),
			"(lines ⋈ (orders left semi buyers[b_land = 7]))"},
		"a costly semi join stays on top": {
			join(spec.LeftSemi, shop(20), table("returns", 9_000_000, "r_order", 6_000_000), eq("l_order", "r_order")),
			"(returns right semi (lines ⋈ (orders[o_day < 20] ⋈ buyers[b_land = 7])))"},
	})
}

func TestManyTablesAreJoinedWithoutACrossProduct(t *testing.T) {
	for _, n := range []int{12, 13, 64} {
		var tables []*plan.Node
		for i := range n {
			at := i * 5 % n // neighbours are apart
			tables = append(tables, table("t", 100+at, fmt.Sprint("id", at), 100, fmt.Sprint("next", at), 100))
		}
		chain := cross(tables[0], tables[1:]...)
		for i := range n - 1 {
			chain = where(chain, eq(fmt.Sprint("next", i), fmt.Sprint("id", i+1)))
		}
		assert.NotContains(t, shape(optimized(t, chain)), "×", n)
		assert.Equal(t, 1, sourceOf(tables[0]).asked)
	}
}

func TestFiltersMoveTowardsTheirTables(t *testing.T) {
	sold, bought := eq("l_part", "p_id"), eq("o_buyer", "b_id")
	checkShapes(t, map[string]shapeCase{
		"an OR gives a key, and a filter to each side": {where(cross(lines(), parts()),
			or(and(sold, eq("p_size", 1), eq("l_count", 2)), and(sold, eq("p_size", 3), eq("l_count", 4)))),
			"(lines[l_count = 2 or l_count = 4] ⋈ parts[p_size = 1 or p_size = 3])"},
		"an outer join's condition filters only the padded side": {
			join(spec.LeftOuter, orders(), buyers(), and(bought, eq("b_land", 1), eq("o_day", 2))),
			"(orders left outer buyers[b_land = 1])"},
		"a filter that drops NULLs makes a join inner": {where(join(spec.FullOuter, orders(), buyers(), bought), call("<", "o_day", "b_land")),
			"(orders ⋈ buyers)"},
		"a test for NULL does not": {where(join(spec.LeftOuter, orders(), buyers(), bought), call("is_null", "b_land")),
			"(orders left outer buyers)[is_nullb_land]"},
		"what can fail holds nothing else back": {
			where(cross(orders(), buyers()), and(call(">", call("/", "o_day", "b_land"), 1), bought, eq("b_land", 2))),
			"(orders ⋈ buyers[b_land = 2])[o_day / b_land > 1]"},
		"a key's filter crosses a join and an aggregation": {
			where(cross(parts(), group(lines(), "l_part", "l_count")), sold, call("<", "p_id", 9)),
			"(group(lines[l_part < 9]) ⋈ parts[p_id < 9])"},
	})
}

func TestRuntimeFiltersGoWhereTheyPay(t *testing.T) {
	sold, small := eq("l_part", "p_id"), func() *plan.Node { return where(parts(), eq("p_size", 1)) }
	grouped := func(n *plan.Node) *plan.Node { return group(n, "l_part", "l_count") }
	checkShapes(t, map[string]shapeCase{
		"through an aggregation's keys": {join(spec.Inner, grouped(lines()), small(), sold),
			"(group(lines{l_part}) ⋈ parts[p_size = 1])"},
		"after comparisons": {join(spec.Inner, grouped(where(lines(), call("<", "l_count", 40))), small(), sold),
			"(group(lines[l_count < 40]{l_part}) ⋈ parts[p_size = 1])"},
		"before other functions": {join(spec.Inner, where(lines(), call("<", call("%", "l_count", 7), 5)), small(), sold),
			"(lines{l_part}[l_count % 7 < 5] ⋈ parts[p_size = 1])"},
		"not when every key matches": {join(spec.Inner, group(lines(), "l_part", "l_count"), keep(parts(), "p_id"), sold),
			"(group(lines) ⋈ parts)"},
		"to a lower join's build side": {
			join(spec.Inner, grouped(join(spec.Inner, lines(), offers(), and(eq("l_part", "f_part"), eq("l_maker", "f_maker")))), small(), sold),
			"(group((lines{l_part} ⋈ offers{f_part})) ⋈ parts[p_size = 1])"},
	})
}

func TestUnreadAggregatesAreDropped(t *testing.T) {
	_, detail := optimized(t, keep(group(lines(), "l_part", "l_count"), "l_part", "l_count_max")).Describe()
	assert.Equal(t, "by [l_part], max(l_count)", detail)
}

func TestEstimatesFollowFromBoundsAndKeys(t *testing.T) {
	for name, c := range map[string]struct {
		plan *plan.Node
		rows float64
	}{
		"two bounds make one range": {where(orders(), call(">", "o_day", 1000), call(">", 1200, "o_day")), 150_000},
		"a list":                    {where(parts(), call("in", "p_size", 1, 2, 3, 4, 5)), 20_000},
		"an OR":                     {where(parts(), or(eq("p_size", 1), eq("p_size", 2))), 8000},
		"a sparse foreign key":      {join(spec.Inner, lines(), orders(), eq("l_order", "o_id")), 6_000_000},
		"a filtered dimension":      {join(spec.Inner, lines(), where(parts(), eq("p_size", 1)), eq("l_part", "p_id")), 120_000},
		"a range on both keys":      {join(spec.Inner, lines(), where(parts(), call("<", "p_id", 2000)), eq("l_part", "p_id")), 60_000},
		"a composite key":           {join(spec.Inner, lines(), offers(), and(eq("l_part", "f_part"), eq("l_maker", "f_maker"))), 6_000_000},
		"a semi join":               {join(spec.LeftSemi, orders(), where(buyers(), eq("b_land", 1)), eq("o_buyer", "b_id")), 60_000},
	} {
		assert.InEpsilon(t, c.rows, optimized(t, c.plan).Rows, 0.05, name)
	}
}
