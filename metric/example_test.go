package metric_test

import (
	"fmt"

	"github.com/millrace/millrace/metric"
)

func Example() {
	var metrics metric.Group // a function gets its own from Subtask.Metrics
	orders, last := metrics.Counter("orders"), metrics.Gauge("last")
	for _, cents := range []float64{700, 90} {
		orders.Add(1)
		last.Set(cents)
	}
	for _, r := range metrics.Read() {
		fmt.Println(r.Name, r.Kind, r.Count, r.Value)
	}
	// Output:
	// last gauge 0 90
	// orders counter 2 0
}

func ExampleGroup_Histogram() {
	var metrics metric.Group
	cents := metrics.Histogram("cents", 100, 1000)
	for _, value := range []float64{90, 700, 5000} {
		cents.Observe(value)
	}
	r := metrics.Read()[0]
	fmt.Printf("%d with the sum %v: %+v\n", r.Count, r.Value, r.Buckets)
	// Output: 3 with the sum 5790: [{UpTo:100 Count:1} {UpTo:1000 Count:2}]
}
