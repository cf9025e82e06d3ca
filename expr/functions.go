package expr

import (
	"slices"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// Case is an unfinished choice among values. Else or End completes it.
type Case struct{ args []Expr }

// When starts a choice, whose result is the value of the first condition that
// is true. A value is evaluated only for the rows that choose it.
func When(condition, value Expr) Case { return Case{}.When(condition, value) }

// When adds a branch.
func (c Case) When(condition, value Expr) Case {
	return Case{append(slices.Clip(c.args), condition, value)}
}

// Else completes the choice with the value for rows that meet no condition.
func (c Case) Else(value Expr) Expr { return call("case", append(slices.Clip(c.args), value)...) }

// End completes the choice with NULL for rows that meet no condition.
func (c Case) End() Expr { return c.Else(Null(vector.Null.Type())) }

// If is When(condition, then).Else(otherwise).
func If(condition, then, otherwise Expr) Expr { return When(condition, then).Else(otherwise) }

// Coalesce is the first of the values that is not NULL. Those after it are not evaluated.
func Coalesce(values ...Expr) Expr { return call("coalesce", values...) }

// Lower is a string in lower case.
func Lower(e Expr) Expr { return call(scalar.Lower, e) }

// Upper is a string in upper case.
func Upper(e Expr) Expr { return call("upper", e) }

// Length counts the characters of a string, the bytes of BYTES, or the elements of a list or map, as an INT32.
func Length(e Expr) Expr { return call("length", e) }

// Concat joins strings. It is NULL if any of them is.
func Concat(parts ...Expr) Expr { return call("concat", parts...) }

// Substring is at most length characters of a string, from a position that
// counts from 1, or back from the end if it is negative.
func Substring(e, position, length Expr) Expr { return call("substring", e, position, length) }

// Trim is a string without the spaces at its ends.
func Trim(e Expr) Expr { return call("trim", e) }

// Split is the list of the parts of a string between separators, or of its characters if the separator is empty.
func Split(e Expr, separator string) Expr { return call("split", e, Lit(separator)) }

// Words is the list of a string's runs of letters, digits and underscores.
func Words(e Expr) Expr { return call(scalar.Words, e) }

// Explode gives one row for each element of a list. It is allowed only in a projection.
func Explode(list Expr) Expr { return apply(scalar.Explode, "explode", list) }

// Abs is the absolute value.
func Abs(e Expr) Expr { return call("abs", e) }

// Round rounds half away from zero to that many digits after the point, or before it if negative.
func Round(e Expr, digits int) Expr { return call("round", e, Lit(digits)) }

// Floor rounds down to a whole number.
func Floor(e Expr) Expr { return call("floor", e) }

// Ceil rounds up to a whole number.
func Ceil(e Expr) Expr { return call("ceil", e) }

// Sqrt is the square root, as a FLOAT64.
func Sqrt(e Expr) Expr { return call("sqrt", e) }

// Year is the year of a date, a timestamp, or an instant in UTC.
func Year(e Expr) Expr { return call("year", e) }

// Month is like Year, from 1 to 12.
func Month(e Expr) Expr { return call("month", e) }

// Day is like Year, from 1 to 31.
func Day(e Expr) Expr { return call("day", e) }

// Sum is the total of a group's values. Aggregates skip NULLs, and are allowed only in an aggregation.
func Sum(e Expr) Expr { return apply(scalar.Aggregate, "sum", e) }

// Min is the least of a group's values.
func Min(e Expr) Expr { return apply(scalar.Aggregate, "min", e) }

// Max is the greatest of a group's values.
func Max(e Expr) Expr { return apply(scalar.Aggregate, "max", e) }

// Avg is the mean of a group's values.
func Avg(e Expr) Expr { return apply(scalar.Aggregate, "avg", e) }

// Count is the number of a group's values that are not NULL.
func Count(e Expr) Expr { return apply(scalar.Aggregate, "count", e) }

// CountRows is the number of a group's rows.
func CountRows() Expr { return apply(scalar.Aggregate, "count") }
