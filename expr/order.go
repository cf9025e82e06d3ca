package expr

import "github.com/millrace/millrace/internal/scalar"

// Order is a sort key. Unless told otherwise it takes NULL as the smallest value, as Flink does.
type Order scalar.OrderHandle

// Asc sorts by the named field, smallest first.
func Asc(name string) Order { return Col(name).Asc() }

// Desc sorts by the named field, largest first.
func Desc(name string) Order { return Col(name).Desc() }

// Asc sorts by e, smallest first.
func (e Expr) Asc() Order { return Order(scalar.WrapOrder(e.node(), false, true)) }

// Desc sorts by e, largest first.
func (e Expr) Desc() Order { return Order(scalar.WrapOrder(e.node(), true, false)) }

// NullsFirst puts NULL before all values.
func (o Order) NullsFirst() Order { return o.withNulls(true) }

// NullsLast puts NULL after all values.
func (o Order) NullsLast() Order { return o.withNulls(false) }

func (o Order) withNulls(first bool) Order {
	key, descending, _ := scalar.OrderHandle(o).Unwrap()
	return Order(scalar.WrapOrder(wrap(key).node(), descending, first))
}
