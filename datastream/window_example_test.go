package datastream_test

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
)

type receipt struct {
	Shop   string
	Time   time.Time
	Amount int64
}

func someReceipts() datastream.DataStream[receipt] {
	return datastream.FromSlice(engine.NewEnv(engine.Parallelism(1)), []receipt{
		{"mill", time.Unix(5, 0), 10}, {"mill", time.Unix(50, 0), 20}, {"mill", time.Unix(70, 0), 4},
	})
}

func ExampleAggregate() {
	receipts := someReceipts()
	type takings struct {
		Shop        string
		WindowStart time.Time
		Total       int64
		Mean        float64
	}
	minutes := receipts.WithTimestamps("Time", datastream.BoundedDisorder(5*time.Second)).
		KeyBy("Shop").Window(datastream.Tumbling(time.Minute))
	totals := datastream.Aggregate[takings](minutes,
		expr.Sum(expr.Col("Amount")).As("Total"), expr.Avg(expr.Col("Amount")).As("Mean"))
	for t, err := range totals.All(context.Background()) {
		fmt.Println(t.Shop, t.WindowStart.Format(time.TimeOnly), t.Total, t.Mean, err)
	}
	// Output:
	// mill 00:00:00 30 15 <nil>
	// mill 00:01:00 4 4 <nil>
}

func ExampleCoGroup() {
	sales := someReceipts().WithTimestamps("Time")
	refunds := sales.Filter(func(r receipt) bool { return r.Amount == 20 })
	both := datastream.CoWindow(sales.KeyBy("Shop"), refunds.KeyBy("Shop"), datastream.Tumbling(time.Hour))
	net := datastream.CoGroup(both, func(shop string, _ datastream.Window, sales, refunds iter.Seq[receipt], emit func(receipt)) error {
		total := receipt{Shop: shop}
		for sale := range sales {
			total.Amount += sale.Amount
		}
		for refund := range refunds {
			total.Amount -= refund.Amount
		}
		emit(total)
		return nil
	})
	for r, err := range net.All(context.Background()) {
		fmt.Println(r.Shop, r.Amount, err)
	}
	// Output: mill 14 <nil>
}

func ExampleAsyncMap() {
	receipts := someReceipts()
	lookUpOwner := func(_ context.Context, r receipt) (string, error) { return r.Shop + "er", nil }
	owners := datastream.AsyncMap(receipts, lookUpOwner,
		datastream.Capacity(50), datastream.CallTimeout(10*time.Second),
		datastream.Retry(datastream.RetryPolicy{Attempts: 3, Delay: 100 * time.Millisecond}),
		datastream.Fallback(func(receipt, error) ([]string, error) { return []string{"unknown"}, nil }))
	fmt.Println(owners.Collect(context.Background()))
	// Output: [miller miller miller] <nil>
}
