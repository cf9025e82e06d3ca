package dataset_test

import (
	"context"
	"fmt"
	"iter"
	"log"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
)

type Order struct {
	ID       int64
	Customer int64
	Amount   float64
}

type Customer struct {
	ID   int64
	Name string
}

var (
	orders    = []Order{{1, 10, 30}, {2, 20, 75}, {3, 10, 20}, {4, 99, 5}}
	customers = []Customer{{10, "Ada"}, {20, "Ben"}, {30, "Cleo"}}
)

var ctx = context.Background()

// show prints the records of a data set, sorted as text.
func show[T any](d dataset.DataSet[T]) {
	records, err := d.Collect(ctx)
	if err != nil {
		log.Fatal(err)
	}
	var lines []string
	for _, record := range records {
		lines = append(lines, fmt.Sprint(record))
	}
	slices.Sort(lines)
	fmt.Println(strings.Join(lines, "\n"))
}

func Example() {
	env := engine.NewEnv(engine.Memory(256 << 20))
	largest, err := dataset.FromSlice(env, orders).
		Where(expr.Col("Amount").Gt(expr.Lit(10))).
		OrderBy(expr.Desc("Amount")).
		First(2).
		Collect(ctx)
	fmt.Println(largest, err)
	// Output: [{2 20 75} {1 10 30}] <nil>
}

func ExampleProject() {
	env := engine.NewEnv()
	type Taxed struct {
		ID    int64
		Gross float64
	}
	all := dataset.FromSlice(env, orders)
	byFunction := dataset.Map(all, func(o Order) Taxed { return Taxed{o.ID, o.Amount * 1.25} })
	byExpression := dataset.Project[Taxed](all, expr.Col("Amount").Mul(expr.Lit(1.25)).As("Gross"))
	show(byFunction.Union(byExpression).Distinct())
	// Output:
	// {1 37.5}
	// {2 93.75}
	// {3 25}
	// {4 6.25}
}

func ExampleMapBatches() {
	env := engine.NewEnv()
	subtotals := dataset.MapBatches[float64](dataset.FromSlice(env, orders), func(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
		var sum float64
		for _, amount := range batch.Column(2).(*array.Float64).Float64Values() {
			sum += amount
		}
		schema := arrow.NewSchema([]arrow.Field{{Name: "value", Type: arrow.PrimitiveTypes.Float64}}, nil)
		builder := array.NewRecordBuilder(arrowmemory.DefaultAllocator, schema)
		defer builder.Release()
		builder.Field(0).(*array.Float64Builder).Append(sum)
		return builder.NewRecordBatch(), nil
	})
	show(subtotals.GroupBy().Sum())
	// Output: 130
}

func ExampleAggregate() {
	env := engine.NewEnv()
	type Summary struct {
		Customer int64
		Orders   int
		Mean     float64
	}
	summaries := dataset.Aggregate[Summary](dataset.FromSlice(env, orders).GroupBy("Customer"),
		expr.CountRows().As("Orders"),
		expr.Avg(expr.Col("Amount")).As("Mean"))
	show(summaries)
	// Output:
	// {10 2 25}
	// {20 1 75}
	// {99 1 5}
}

func ExampleFold() {
	env := engine.NewEnv()
	ids := dataset.Fold(
		func() []int64 { return nil },
		func(ids []int64, o Order) []int64 { return append(ids, o.ID) },
		func(a, b []int64) []int64 { return append(a, b...) },
		func(ids []int64) []int64 { return slices.Sorted(slices.Values(ids)) })
	isLarge := dataset.Func(func(o Order) bool { return o.Amount > 25 })
	lists := dataset.Aggregate[dataset.Row](dataset.FromSlice(env, orders).GroupByExpr(isLarge.As("large")), ids.As("ids"))
	show(lists)
	// Output:
	// (false, [3, 4])
	// (true, [1, 2])
}

func ExampleGroupReduce() {
	env := engine.NewEnv()
	inOrder := dataset.FromSlice(env, orders).GroupBy("Customer").SortGroup(expr.Asc("ID"))
	running := dataset.GroupReduce(inOrder, func(group iter.Seq[Order], emit func(Order)) error {
		var total float64
		for o := range group {
			total += o.Amount
			emit(Order{o.ID, o.Customer, total})
		}
		return nil
	})
	show(running)
	// Output:
	// {1 10 30}
	// {2 20 75}
	// {3 10 50}
	// {4 99 5}
}

func ExampleLeftJoin() {
	env := engine.NewEnv()
	type Invoice struct {
		Order int64
		Name  string
	}
	pairs := dataset.LeftJoin(dataset.FromSlice(env, orders), dataset.FromSlice(env, customers),
		dataset.On("Customer").EqualTo("ID"))
	invoices := dataset.Project[Invoice](pairs,
		expr.Col("Left.ID").As("Order"),
		expr.Coalesce(expr.Col("Name"), expr.Lit("unknown")).As("Name"))
	show(invoices)
	// Output:
	// {1 Ada}
	// {2 Ben}
	// {3 Ada}
	// {4 unknown}
}

func ExampleMapWith() {
	env := engine.NewEnv(engine.Parameters(map[string]string{"digits": "2"}))
	amounts := dataset.Project[float64](dataset.FromSlice(env, orders), expr.Col("Amount"))
	total := amounts.GroupBy().Sum()
	shares := dataset.MapWith(amounts, func(s *dataset.Subtask) (func(float64) (string, error), error) {
		totals, err := dataset.Broadcast(s, total)
		if err != nil {
			return nil, err
		}
		parameter, _ := s.Parameter("digits")
		digits, err := strconv.Atoi(parameter)
		seen := dataset.Counter(s, "seen")
		return func(amount float64) (string, error) {
			*seen++
			return strconv.FormatFloat(amount/totals[0], 'f', digits, 64), nil
		}, err
	}, total)

	var sorted []string
	shares.OrderBy(expr.Asc("value")).CollectInto(&sorted)
	result, err := env.Execute(ctx)
	if err != nil {
		log.Fatal(err)
	}
	seen, _ := engine.Accumulated[int64](result, "seen")
	fmt.Println(sorted, seen)
	// Output: [0.04 0.15 0.23 0.58] 4
}

func ExampleIterateUntil() {
	env := engine.NewEnv()
	x := expr.Col("value")
	root := dataset.IterateUntil(dataset.FromSlice(env, []float64{1}), 100,
		func(guess dataset.DataSet[float64]) (next, unsettled dataset.DataSet[float64]) {
			next = dataset.Project[float64](guess, x.Add(expr.Lit(2.0).Div(x)).Div(expr.Lit(2)))
			return next, next.Where(expr.Abs(x.Mul(x).Sub(expr.Lit(2))).Gt(expr.Lit(1e-9)))
		})
	show(dataset.Project[float64](root, expr.Round(x, 6)))
	// Output: 1.414214
}

func ExampleIterateDelta() {
	env := engine.NewEnv()
	type Edge struct{ From, To int }
	type Label struct{ Vertex, Component int }
	edges := dataset.FromSlice(env, []Edge{{1, 2}, {2, 1}, {2, 3}, {3, 2}, {4, 5}, {5, 4}})
	labels := dataset.FromSlice(env, []Label{{1, 1}, {2, 2}, {3, 3}, {4, 4}, {5, 5}})

	components := dataset.IterateDelta(labels, labels, []string{"Vertex"}, 100,
		func(solution, changed dataset.DataSet[Label]) (delta, next dataset.DataSet[Label]) {
			neighbours := dataset.Join(changed, edges, dataset.On("Vertex").EqualTo("From"))
			offers := dataset.Project[Label](neighbours, expr.Col("To").As("Vertex")).GroupBy("Vertex").Min("Component")
			lower := expr.Col("Left.Component").Lt(expr.Col("Right.Component"))
			delta = dataset.SemiJoin(offers, solution, dataset.On("Vertex").And(lower))
			return delta, delta
		})
	show(components)
	// Output:
	// {1 1}
	// {2 1}
	// {3 1}
	// {4 4}
	// {5 4}
}

func ExampleDataSet_All() {
	env := engine.NewEnv()
	for order, err := range dataset.FromSlice(env, orders).OrderBy(expr.Asc("Amount")).All(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(order.ID)
	}
	// Output:
	// 4
	// 3
	// 1
	// 2
}
