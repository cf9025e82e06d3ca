package jdbc

import (
	"math"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/database"
	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/vector"
)

// The days that both servers can be asked about.
var firstDay, lastDay = int64(convert.Days(1000, 1, 1)), int64(convert.Days(9999, 12, 30))

// pushed returns comparisons that keep every row of a range. They may keep more: the engine filters again.
func pushed(d dialect, b database.Binding, r connector.Range) (comparisons []comparison) {
	c := b.Column
	if b.Type.Kind.IsView() { // collations order text in their own ways, but equal bytes are always equal
		plain := isText(c) || c.Base == "uuid" || c.Base == "varchar" || c.Base == "char" || b.Type.Kind == vector.Bytes
		if plain && r.Min.Valid && r.Max.Valid && r.Min.Text == r.Max.Text {
			if value := textOf(d, r.Min); d.searchable(c, value) {
				return []comparison{{c, "=", value}}
			}
		}
		return nil
	}
	if lower := r.Min; isExact(b, lower) {
		comparisons = append(comparisons, comparison{c, ">=", textOf(d, lower)})
	}
	if upper := r.Max; isExact(b, upper) {
		if database.IsTimestamp(b.Type) && b.Type.Precision < c.Type.Precision { // digits that reading drops may lie above the bound
			upper.Int = upper.Int.Add(vector.Widen(b.Type.UnitsPerSecond()))
		}
		comparisons = append(comparisons, comparison{c, "<=", textOf(d, upper)})
	}
	return comparisons
}

// isExact reports whether the server orders a column's values against a bound as the engine orders what it reads.
func isExact(b database.Binding, bound vector.Value) bool {
	stored, n := b.Column.Type, int64(bound.Int.Lo)
	switch t := b.Type; {
	case !bound.Valid || b.Column.Base == "bit" || b.Column.Base == "year" || b.Column.Base == "oid":
		return false
	case database.IsInteger(t):
		return bound.Int.IsInt64() && (t.Kind.IsSigned() || n >= 0)
	case t.Kind == vector.Decimal:
		return stored.Kind == vector.Decimal && !b.Column.Rounded && stored.Scale == t.Scale
	case t.Kind == vector.Float64:
		return stored.Kind == vector.Float64 && !math.IsNaN(bound.Float) && !math.IsInf(bound.Float, 0)
	case t.Kind == vector.Date:
		return firstDay <= n && n <= lastDay
	case database.IsTimestamp(t):
		day := n / t.UnitsPerSecond() / convert.SecondsPerDay
		return firstDay < day && day < lastDay
	}
	return false
}

func textOf(d dialect, value vector.Value) []byte {
	return database.Text(value.Type, d.bytesAs())([]byte{}, value.Repeat(1), 0)
}
