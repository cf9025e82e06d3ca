package optimizer_test

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/optimizer"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/operators/aggregate"
	"github.com/millrace/millrace/vector"
)

// source is a table of integers.
type source struct {
	name       string
	schema     vector.Schema
	statistics connector.Statistics
	rows       []flowtest.Row
	asked      int
}

func (s *source) String() string                 { return s.name }
func (s *source) Schema() (vector.Schema, error) { return s.schema, nil }

func (s *source) Estimate() connector.Statistics {
	s.asked++
	return s.statistics
}

func (s *source) Splits(_ context.Context, scan connector.Scan) (splits []connector.Split, _ error) {
	for rows := range slices.Chunk(s.rows, 5) {
		whole := flowtest.Batch(s.schema, rows)
		batch := &vector.Batch{Len: whole.Len}
		for _, c := range scan.Columns {
			batch.Columns = append(batch.Columns, whole.Columns[c])
		}
		splits = append(splits, &split{batch})
	}
	return splits, nil
}

type split struct{ batch *vector.Batch }

func (s *split) Open(*connector.Task) (connector.Reader, error) { return s, nil }
func (s *split) Close() error                                   { return nil }

func (s *split) Read() (batch *vector.Batch, err error) {
	if batch, s.batch = s.batch, nil; batch == nil {
		return nil, io.EOF
	}
	return batch, nil
}

func integer(n int) vector.Value {
	return vector.Value{Type: vector.Int64.Type(), Valid: true, Int: vector.Widen(int64(n))}
}

// table takes, for each column, a name and its greatest value; the least is 1.
func table(name string, rows int, columns ...any) *plan.Node {
	s := &source{name: name, statistics: connector.Statistics{Rows: int64(rows)}}
	for pair := range slices.Chunk(columns, 2) {
		s.schema = append(s.schema, vector.Field{Name: pair[0].(string), Type: vector.Int64.Type(), Nullable: true})
		s.statistics.Min, s.statistics.Max = append(s.statistics.Min, integer(1)), append(s.statistics.Max, integer(pair[1].(int)))
	}
	return &plan.Node{Op: plan.Source{Source: s, Schema: s.schema, Columns: plan.Span(0, len(s.schema))}, Schema: s.schema}
}

func sourceOf(n *plan.Node) *source { return n.Op.(plan.Source).Source.(*source) }

// A shop's tables.
func lines() *plan.Node {
	return table("lines", 6_000_000, "l_order", 6_000_000, "l_part", 200_000, "l_maker", 10_000, "l_count", 50)
}
func orders() *plan.Node {
	return table("orders", 1_500_000, "o_id", 6_000_000, "o_buyer", 150_000, "o_day", 2000)
}
func buyers() *plan.Node { return table("buyers", 150_000, "b_id", 150_000, "b_land", 25) }
func parts() *plan.Node  { return table("parts", 200_000, "p_id", 200_000, "p_size", 50) }
func offers() *plan.Node { return table("offers", 800_000, "f_part", 200_000, "f_maker", 10_000) }

// call takes column names, integers and expressions.
func call(name string, args ...any) *scalar.Expr {
	e := &scalar.Expr{Op: scalar.Call, Name: name}
	for _, arg := range args {
		switch arg := arg.(type) {
		case string:
			e.Args = append(e.Args, &scalar.Expr{Op: scalar.Field, Name: arg})
		case int:
			e.Args = append(e.Args, scalar.LiteralOf(integer(arg)))
		case *scalar.Expr:
			e.Args = append(e.Args, arg)
		}
	}
	return e
}

func eq(a, b any) *scalar.Expr      { return call("=", a, b) }
func and(terms ...any) *scalar.Expr { return call("and", terms...) }
func or(terms ...any) *scalar.Expr  { return call("or", terms...) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func where(n *plan.Node, conditions ...*scalar.Expr) *plan.Node {
	for _, condition := range conditions {
		n = plan.NewFilter(n, must(eval.Bind(condition, n.Schema)))
	}
	return n
}

func join(kind spec.JoinKind, left, right *plan.Node, on *scalar.Expr) *plan.Node {
	both := slices.Concat(left.Schema, right.Schema)
	j := spec.Join{Kind: kind, Left: left.Schema, Right: right.Schema, Output: plan.Span(0, len(both))}
	if kind >= spec.LeftSemi {
		j.Output = j.Output[:len(left.Schema)]
	}
	if on != nil {
		j.Condition = must(eval.Bind(on, both))
	}
	if kind == spec.LeftNotIn {
		j.LeftKeys, j.RightKeys = []int{j.Condition.Args[0].Index}, []int{j.Condition.Args[1].Index - len(j.Left)}
		j.Condition = nil
	}
	return &plan.Node{Op: plan.Join{Join: j}, Inputs: []*plan.Node{left, right}, Schema: both.Select(j.Output)}
}

func cross(first *plan.Node, others ...*plan.Node) *plan.Node {
	for _, other := range others {
		first = join(spec.Inner, first, other, nil)
	}
	return first
}

// group gives the key, and the sum and the maximum of a column as NAME_sum and NAME_max.
func group(n *plan.Node, key, value string) *plan.Node {
	args := []int{must(n.Schema.Find(value))}
	a := spec.Aggregate{Input: n.Schema, Keys: []int{must(n.Schema.Find(key))}, Calls: []spec.Call{{Name: "sum", Args: args}, {Name: "max", Args: args}}}
	schema := must(aggregate.Schema(a, spec.Complete))
	schema[1].Name, schema[2].Name = value+"_sum", value+"_max"
	return &plan.Node{Op: plan.Aggregate{Aggregate: a}, Inputs: []*plan.Node{n}, Schema: schema}
}

func keep(n *plan.Node, names ...string) *plan.Node {
	var columns []int
	for _, name := range names {
		columns = append(columns, must(n.Schema.Find(name)))
	}
	return plan.NewProject(n, plan.ColumnsOf(n.Schema, columns), nil)
}

func sinkOf(n *plan.Node, sink connector.Sink) []*plan.Node {
	return []*plan.Node{{Op: plan.Sink{Sink: sink}, Inputs: []*plan.Node{n}}}
}

// optimized returns the step before the sink.
func optimized(t *testing.T, n *plan.Node) *optimizer.Step {
	p, err := optimizer.Optimize(sinkOf(n, nil), 2, false)
	require.NoError(t, err)
	return p.Steps[len(p.Steps)-1].Inputs[0].From
}

// shape writes a plan on a line: a join as (probe kind build), a filter as [condition] and a runtime filter as {keys}.
func shape(s *optimizer.Step) string {
	_, detail := s.Describe()
	switch op := s.Op.(type) {
	case optimizer.Source:
		return op.Source.Source.(*source).name
	case optimizer.Join:
		kind := strings.TrimPrefix(op.Kind.String(), "inner")
		if op.Algorithm == optimizer.NestedLoops {
			kind += "×"
		}
		return "(" + shape(s.Inputs[0].From) + " " + cmp.Or(kind, "⋈") + " " + shape(s.Sides[0]) + ")"
	case plan.Filter:
		return shape(s.Inputs[0].From) + "[" + strings.NewReplacer("(", "", ")", "").Replace(detail) + "]"
	case optimizer.RuntimeFilter:
		return shape(s.Inputs[0].From) + "{" + detail + "}"
	case plan.Aggregate:
		if op.Phase != spec.Partial {
			return "group(" + shape(s.Inputs[0].From) + ")"
		}
	case optimizer.Replay:
		return shape(s.Sides[0])
	}
	return shape(s.Inputs[0].From)
}
