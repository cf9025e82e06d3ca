package flowtest

import "github.com/millrace/millrace/internal/spec"

// Order returns the reference comparison of rows by keys.
func Order(keys []spec.SortKey) func(a, b Row) int {
	return func(a, b Row) int {
		for _, key := range keys {
			x, y := a[key.Column], b[key.Column]
			if x.Valid && y.Valid && key.Descending || x.Valid != y.Valid && !key.NullsFirst {
				x, y = y, x
			}
			if order := x.Compare(y); order != 0 {
				return order
			}
		}
		return 0
	}
}
