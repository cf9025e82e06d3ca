package functions

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

// Literal returns the constant for a *syntax.Literal or *syntax.Interval. The caller adds the place to an error.
func Literal(ctx Context, node syntax.Expr) (Value, error) {
	switch node := node.(type) {
	case *syntax.Interval:
		return intervalLiteral(node)
	case *syntax.Literal:
		return ctx.plainLiteral(node.Kind, node.Text)
	}
	return Value{}, fmt.Errorf("expected a literal")
}

func (ctx Context) plainLiteral(kind syntax.LiteralKind, text string) (Value, error) {
	switch kind {
	case syntax.NullLiteral:
		return NullOf(types.Null.Type()), nil
	case syntax.BooleanLiteral:
		if strings.EqualFold(text, "UNKNOWN") {
			return NullOf(types.Boolean.Type()), nil
		}
		return booleanOf(strings.EqualFold(text, "TRUE")), nil
	case syntax.IntegerLiteral, syntax.DecimalLiteral:
		return exactLiteral(text)
	case syntax.DoubleLiteral:
		x, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return Value{}, fmt.Errorf("the number %s is out of the range of DOUBLE", text)
		}
		return doubleOf(x), nil
	case syntax.StringLiteral:
		return typed(stringOf(text).Expr, types.Char.Of(utf8.RuneCountInString(text))), nil
	case syntax.BinaryLiteral:
		return typed(stringOf(text).Expr, types.Binary.Of(len(text))), nil
	}
	return ctx.temporalLiteral(kind, strings.TrimSpace(text))
}

func exactLiteral(text string) (Value, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && n == int64(int32(n)) {
		return intOf(int(n)), nil
	} else if err == nil {
		return bigintOf(n), nil
	}
	whole, fraction, _ := strings.Cut(strings.TrimLeft(text, "+-"), ".")
	t := types.DecimalOf(max(len(strings.TrimLeft(whole, "0")), 1)+len(fraction), len(fraction))
	if t.Scale == vector.MaxPrecision {
		t.Precision = t.Scale
	}
	if t.Precision <= vector.MaxPrecision {
		if n, err := convert.ParseDecimal([]byte(text), t.Precision, t.Scale); err == nil {
			return typed(scalar.LiteralOf(vector.Value{Type: t.Vector(), Valid: true, Int: n}), t), nil
		}
	}
	return Value{}, fmt.Errorf("the number %s has over %d digits; an exponent, as in 1.5e0, makes it a DOUBLE", text, vector.MaxPrecision)
}

func (ctx Context) temporalLiteral(kind syntax.LiteralKind, text string) (Value, error) {
	_, fraction, _ := strings.Cut(text, ".")
	digits := min(len(fraction), 9)
	var n int64
	var err error
	t, form := types.Timestamp.Of(digits), "2024-12-31 23:59:59.999"
	switch kind {
	case syntax.DateLiteral:
		var days int32
		days, err = convert.ParseDate([]byte(text))
		n, t, form = int64(days), types.Date.Type(), "2024-12-31"
	case syntax.TimeLiteral:
		n, err = convert.ParseTime([]byte(text), digits)
		t, form = types.Time.Of(digits), "23:59:59.999"
	default:
		if n, err = convert.ParseTimestamp([]byte(text), digits); err == nil {
			_, err = parseTimestamp([]byte(text), t)
		}
	}
	if err != nil {
		return Value{}, fmt.Errorf("%s '%s' is not valid (%w); write it like '%s'", kind, text, err, form)
	}
	if kind == syntax.TimestampLTZLiteral {
		return ctx.cast(storedOf(n, t), types.TimestampLTZ.Of(digits), false), nil
	}
	return storedOf(n, t), nil
}

// intervalField is a part of an interval's text.
type intervalField struct {
	unit      string
	separator byte  // before it, unless it leads
	size      int64 // in months or nanoseconds
	limit     int64 // unless it leads
}

var intervalFields = []intervalField{
	{"YEAR", 0, 12, 0}, {"MONTH", '-', 1, 11},
	{"DAY", 0, nanosPerDay, 0}, {"HOUR", ' ', int64(time.Hour), 23}, {"MINUTE", ':', int64(time.Minute), 59}, {"SECOND", ':', int64(time.Second), 59},
}

func intervalLiteral(node *syntax.Interval) (Value, error) {
	unit, known := timeUnits[node.From]
	fields := []intervalField{{unit: node.From, size: unit.months + unit.nanos}}
	if node.To != node.From {
		from := slices.IndexFunc(intervalFields, func(f intervalField) bool { return f.unit == node.From })
		to := slices.IndexFunc(intervalFields, func(f intervalField) bool { return f.unit == node.To })
		if known = 0 <= from && from < to; known {
			fields = intervalFields[from : to+1]
		}
	}
	text, negative := strings.CutPrefix(strings.TrimPrefix(strings.TrimSpace(node.Text), "+"), "-")
	t, most := types.DayTime.Type(), int64(math.MaxInt64)
	if unit.months > 0 {
		t, most = types.YearMonth.Type(), math.MaxInt32
	}
	n, ok := parseInterval(text, fields)
	if !known || !ok || n > most {
		units := strings.Join(slices.Compact([]string{node.From, node.To}), " TO ")
		return Value{}, fmt.Errorf("INTERVAL '%s' %s is malformed or too long; write it like '90' MINUTE, '1-6' YEAR TO MONTH or '2 03:04:05.678' DAY TO SECOND",
			node.Text, units)
	}
	if negative != node.Negative {
		n = -n
	}
	return storedOf(n, t), nil
}

func parseInterval(text string, fields []intervalField) (total int64, ok bool) {
	s := timeScanner{text: []byte(text)}
	for i, f := range fields {
		limit := math.MaxInt64/max(f.size, 1) - 2
		if i > 0 {
			s.expect(f.separator)
			limit = f.limit
		}
		n := s.number(1, 18)
		s.bad = s.bad || n > limit
		total += n * f.size
		if f.unit == "SECOND" && s.skip('.') {
			total += s.fraction() / 1e6 * 1e6
		}
	}
	return total, s.done()
}
