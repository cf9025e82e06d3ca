package optimizer_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/inmemory"
	"github.com/millrace/millrace/internal/optimizer"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

var randomPlans = flag.Uint64("plans", 250, "the number of random plans to check")

// generator makes plans over small tables whose statistics lie, so that every order gets its turn.
type generator struct {
	*rand.Rand
	names int
	made  []*plan.Node
}

func (g *generator) name() string {
	g.names++
	return fmt.Sprint("c", g.names)
}

func (g *generator) column(n *plan.Node) string { return n.Schema[g.IntN(len(n.Schema))].Name }

func (g *generator) table() *plan.Node {
	n := table(g.name(), 1<<g.IntN(20), g.name(), 1<<g.IntN(20), g.name(), 1<<g.IntN(20))
	s, nulls := sourceOf(n), g.IntN(2) == 0
	for range g.IntN(14) {
		row := flowtest.Row{integer(g.IntN(4)), integer(g.IntN(4))}
		if nulls && g.IntN(4) == 0 {
			row[g.IntN(2)].Valid = false
		}
		s.rows = append(s.rows, row)
	}
	return n
}

func (g *generator) condition(a, b *plan.Node) *scalar.Expr {
	x, y := g.column(a), g.column(b)
	switch g.IntN(14) {
	case 0:
		return call("<", x, 2+g.IntN(2))
	case 1:
		return call("<>", x, y)
	case 2:
		return or(call("is_null", y), call(">", y, 0))
	case 3:
		return and(g.condition(a, b), g.condition(b, a))
	case 4:
		common := g.condition(a, b)
		return or(and(common, g.condition(a, a)), and(g.condition(b, b), common))
	case 5:
		return or(and(call("<", x, 2), call("<", y, 2)), and(eq(x, 3), call(">", y, 0)))
	case 6:
		return eq(call("wrapping+", x, 1), y)
	case 7:
		return and(call("<>", y, 0), call("<", call("/", x, y), 2))
	case 8:
		return eq(call("coalesce", x, 1), y)
	}
	return eq(x, y)
}

// renamed projects a node's columns, in another order and under new names.
func (g *generator) renamed(n *plan.Node) *plan.Node {
	columns := g.Perm(len(n.Schema))
	var names []string
	for range columns {
		names = append(names, g.name())
	}
	return plan.NewProject(n, plan.ColumnsOf(n.Schema, columns), names)
}

func (g *generator) plan(tables int) (n *plan.Node) {
	switch {
	case tables > 1:
		split := 1 + g.IntN(tables-1)
		left, right := g.plan(split), g.plan(tables-split)
		kinds := []spec.JoinKind{spec.LeftOuter, spec.RightOuter, spec.FullOuter, spec.LeftSemi, spec.LeftAnti, spec.LeftNotIn}
		switch kind := append(kinds, slices.Repeat([]spec.JoinKind{spec.Inner}, 8)...)[g.IntN(14)]; {
		case kind == spec.LeftNotIn:
			n = join(kind, left, right, eq(g.column(left), g.column(right)))
		case g.IntN(3) == 0 && kind == spec.Inner:
			n = where(cross(left, right), g.condition(left, right))
		default:
			n = join(kind, left, right, g.condition(left, right))
		}
	case len(g.made) > 0 && g.IntN(8) == 0:
		return g.renamed(g.made[g.IntN(len(g.made))])
	default:
		n = g.table()
	}
	switch g.IntN(10) {
	case 0, 1:
		n = where(n, g.condition(n, n))
	case 2:
		n = g.renamed(n)
	case 3:
		n = g.renamed(group(n, g.column(n), g.column(n)))
	}
	if tables <= 2 {
		g.made = append(g.made, n)
	}
	return n
}

func run(t *testing.T, n *plan.Node, parallelism int) (rows []string) {
	texts := func(*connector.Task, vector.Schema) func(*vector.Batch) ([]string, error) {
		return func(batch *vector.Batch) ([]string, error) { return flowtest.Texts(flowtest.Rows(batch)), nil }
	}
	env := engine.NewEnv(engine.Parallelism(parallelism), engine.BatchSize(7), engine.Memory(64<<20), engine.SpillDir(t.TempDir()))
	require.NoError(t, (*plan.Program)(env).Runner().Run(t.Context(), sinkOf(n, inmemory.Collect(texts, &rows))))
	slices.Sort(rows)
	return rows
}

func TestRewritingKeepsTheRowsOfRandomPlans(t *testing.T) {
	withRows := uint64(0)
	for seed := range *randomPlans {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
			n := g.plan(2 + g.IntN(4))
			if g.IntN(2) == 0 {
				n = keep(n, g.column(n), g.column(n))
			}
			var want []string
			optimizer.WithoutRewrites(func() { want = run(t, n, 1) })
			require.Equal(t, want, run(t, n, 1+g.IntN(2)), shape(optimized(t, n)))
			withRows += uint64(min(len(want), 1))
		})
	}
	require.Greater(t, withRows, *randomPlans/3)
}
