package expr_test

import (
	"fmt"

	"github.com/millrace/millrace/expr"
)

func Example() {
	total := expr.Col("price").Mul(expr.Col("quantity"))
	fmt.Println(expr.If(total.Gt(expr.Lit(100)), expr.Lit("large"), expr.Lit("small")))
	// Output: case(((price * quantity) > 100), "large", "small")
}

func ExampleWhen() {
	status := expr.Col("status")
	fmt.Println(expr.When(status.Ge(expr.Lit(500)), expr.Lit("failed")).
		When(status.Ge(expr.Lit(400)), expr.Lit("refused")).
		Else(expr.Lit("served")))
	// Output: case((status >= 500), "failed", (status >= 400), "refused", "served")
}

// In a projection, this makes a row of each word of a line.
func ExampleExplode() {
	fmt.Println(expr.Explode(expr.Words(expr.Lower(expr.Col("line")))))
	// Output: explode(words(lower(line)))
}

// A float64 cannot hold most prices exactly.
func ExampleDecimal() {
	fmt.Println(expr.Col("price").Lt(expr.Decimal("19.90")))
	// Output: (price < 19.90)
}
