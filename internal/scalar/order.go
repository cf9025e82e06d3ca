package scalar

// OrderHandle is the underlying type of the public expr.Order, as Handle is of expr.Expr.
type OrderHandle struct {
	expr                   *Expr
	descending, nullsFirst bool
}

// WrapOrder returns a handle for a sort key.
func WrapOrder(e *Expr, descending, nullsFirst bool) OrderHandle {
	return OrderHandle{e, descending, nullsFirst}
}

// Unwrap returns the key, which is nil for a zero handle, and its order.
func (h OrderHandle) Unwrap() (e *Expr, descending, nullsFirst bool) {
	return h.expr, h.descending, h.nullsFirst
}
