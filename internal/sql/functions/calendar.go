package functions

import (
	"fmt"
	"strings"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

func init() {
	register(groupTemporal, "EXTRACT", "EXTRACT(unit FROM value)", "A part of a date, time, timestamp or interval: MILLENNIUM, CENTURY, DECADE, YEAR, ISOYEAR, "+
		"QUARTER, MONTH, WEEK, DAY, DOY, DOW, ISODOW, HOUR, MINUTE, SECOND, MILLISECOND, MICROSECOND, NANOSECOND or EPOCH.",
		exactly(2, func(ctx Context, args []Value) (Value, error) { return ctx.extract(args[0].Symbol, args[1]) }))
	for _, part := range [][3]string{
		{"YEAR", "YEAR", "The year."}, {"QUARTER", "QUARTER", "The quarter, from 1 to 4."}, {"MONTH", "MONTH", "The month, from 1 to 12."},
		{"WEEK", "WEEK", "The ISO week, from 1 to 53."}, {"DAYOFYEAR", "DOY", "The day of the year, from 1."},
		{"DAYOFMONTH", "DAY", "The day of the month, from 1."}, {"DAYOFWEEK", "DOW", "The day of the week, from 1 for Sunday."},
		{"HOUR", "HOUR", "The hour, from 0 to 23."}, {"MINUTE", "MINUTE", "The minute, from 0 to 59."}, {"SECOND", "SECOND", "The second, from 0 to 59."},
	} {
		register(groupTemporal, part[0], part[0]+"(time)", part[2], exactly(1, func(ctx Context, args []Value) (Value, error) { return ctx.extract(part[1], args[0]) }))
	}
}

// weekday counts from 0 for Sunday.
func weekday(days int32) int32 { return (days%7 + 11) % 7 }

func yearOfDay(days int32) int {
	year, _, _ := convert.Civil(days)
	return year
}

func dayOfYear(days int32) int32 { return days - convert.Days(yearOfDay(days), 1, 1) + 1 }

// isoThursday returns the day of a date's ISO week that decides its year.
func isoThursday(days int32) int32 { return days - weekday(days-1) + 3 }

var dateParts = map[string]func(days int32) int64{
	"MILLENNIUM": func(days int32) int64 { return int64(yearOfDay(days)+999) / 1000 },
	"CENTURY":    func(days int32) int64 { return int64(yearOfDay(days)+99) / 100 },
	"DECADE":     func(days int32) int64 { return int64(yearOfDay(days)) / 10 },
	"ISOYEAR":    func(days int32) int64 { return int64(yearOfDay(isoThursday(days))) },
	"QUARTER":    func(days int32) int64 { _, month, _ := convert.Civil(days); return int64(month+2) / 3 },
	"WEEK":       func(days int32) int64 { return int64(dayOfYear(isoThursday(days))+6) / 7 },
	"DOY":        func(days int32) int64 { return int64(dayOfYear(days)) },
	"DOW":        func(days int32) int64 { return int64(weekday(days)) + 1 },
	"ISODOW":     func(days int32) int64 { return int64(weekday(days-1)) + 1 },
}

// spanParts cut a count of nanoseconds or months.
var spanParts = map[string]func(n int64) int64{
	"YEAR": func(n int64) int64 { return n / 12 }, "MONTH": func(n int64) int64 { return n % 12 },
	"QUARTER": func(n int64) int64 { return (n%12-1)/3 + 1 }, "DECADE": func(n int64) int64 { return n / 120 },
	"CENTURY": func(n int64) int64 { return n / 1200 }, "MILLENNIUM": func(n int64) int64 { return n / 12000 },
	"DAY": func(n int64) int64 { return n / nanosPerDay }, "HOUR": func(n int64) int64 { return n / 3600e9 % 24 },
	"MINUTE": func(n int64) int64 { return n / 60e9 % 60 }, "SECOND": func(n int64) int64 { return n / 1e9 % 60 },
	"MILLISECOND": func(n int64) int64 { return n % 1e9 / 1e6 }, "MICROSECOND": func(n int64) int64 { return n % 1e9 / 1e3 },
	"NANOSECOND": func(n int64) int64 { return n % 1e9 }, "EPOCH": func(n int64) int64 { return n / 1e9 },
}

var extractKernel = eval.Define("extract", 0, func(call *scalar.Expr) eval.Kernel {
	switch unit := call.Args[1].Value.Text; call.Args[0].Type.Kind {
	case vector.Date:
		return eval.Total(dateParts[unit]).WithLiterals(1)
	case vector.Timestamp:
		return eval.Total(func(micros int64) int64 { return wholeMillis(micros) / 1e3 }).WithLiterals(1)
	default:
		return eval.Total(spanParts[unit]).WithLiterals(1)
	}
})

func (ctx Context) extract(unit string, v Value) (Value, error) {
	if unit == "" || v.Expr == nil {
		return Value{}, errUsage
	}
	bigint, kind, size := types.BigInt.Type(), v.Type.Kind, timeUnits[unit]
	onClock := 0 < size.nanos && size.nanos < nanosPerDay
	switch v = ctx.local(v); {
	case kind == types.Null:
		return NullOf(bigint), nil
	case kind.IsDated() && (unit == "YEAR" || unit == "MONTH" || unit == "DAY"):
		return builtin(strings.ToLower(unit), bigint, v)
	case kind.IsDated() && dateParts[unit] != nil:
		v = typed(v.Expr, types.Date.Type())
	case kind.IsDated() && unit == "EPOCH":
		v = typed(v.Expr, types.Timestamp.Type())
	case kind == types.Date && onClock:
		v = typed(typed(v.Expr, types.Timestamp.Type()).Expr, types.Time.Type())
	case kind.IsTemporal() && (onClock || unit == "EPOCH"):
		v = typed(v.Expr, types.Time.Of(9))
	case kind == types.YearMonth && size.months > 0, kind == types.DayTime && size.months == 0 && spanParts[unit] != nil:
		v = typed(v.Expr, bigint)
	case kind.IsTemporal() || kind.IsInterval():
		return Value{}, fmt.Errorf("%s has no %s to extract", v.Type.Name(), unit)
	default:
		return Value{}, errUsage
	}
	return extend(extractKernel, bigint, v, stringOf(unit)), nil
}

// roundTime is FLOOR or CEIL to a unit.
func (ctx Context) roundTime(v, symbol Value, up bool) (Value, error) {
	unit, err := unitOf(symbol)
	t, f := v.Type, floorTimeKernel
	if up {
		f = ceilTimeKernel
	}
	switch {
	case err != nil:
		return Value{}, err
	case t.Kind == types.Null:
		return NullOf(types.Timestamp.Type()), nil
	case !t.Kind.IsTemporal() || t.Kind == types.Time && (unit.months > 0 || unit.nanos >= nanosPerDay):
		return Value{}, errUsage
	}
	v = ctx.local(v)
	return ctx.cast(extend(f, v.Type, v, stringOf(symbol.Symbol)), t, false), nil
}

var floorTimeKernel, ceilTimeKernel = defineTimeRounding("floor_time", false), defineTimeRounding("ceil_time", true)

// defineTimeRounding rounds as Flink does: to a week or more by the date alone, and to less by the milliseconds alone.
func defineTimeRounding(name string, up bool) eval.Extension {
	return eval.Define(name, 0, func(call *scalar.Expr) eval.Kernel {
		unit, units := timeUnits[call.Args[1].Value.Text], call.Type.UnitsPerSecond()
		if call.Type.Kind == vector.Date {
			return eval.Total(func(days int32) int32 { return roundDate(days, unit, up) }).WithLiterals(1)
		}
		perDay := convert.SecondsPerDay * units
		if unit.months > 0 || unit.nanos > nanosPerDay {
			return eval.Total(func(x int64) int64 {
				days, _ := convert.FloorDiv(x, perDay)
				return int64(roundDate(int32(days), unit, up)) * perDay
			}).WithLiterals(1)
		}
		size := max(unit.nanos/(1e9/units), 1)
		least := min(size, units/1e3)
		return eval.Total(func(x int64) int64 {
			_, rest := convert.FloorDiv(x, size)
			if x -= rest; up && rest >= least {
				if x += size; call.Type.Kind == vector.Time {
					x %= perDay
				}
			}
			return x
		}).WithLiterals(1)
	})
}

func roundDate(days int32, unit timeUnit, up bool) int32 {
	switch {
	case unit.nanos > nanosPerDay:
		days += 6 * int32(oneIf(up))
		return days - weekday(days)
	case unit.months == 0:
		return days + int32(oneIf(up && unit.nanos == nanosPerDay))
	}
	year, month, _ := convert.Civil(days)
	// Centuries and millennia start in a year that ends in 1.
	_, past := convert.FloorDiv(int64(12*(year-int(oneIf(unit.months >= 1200)))+month-1), unit.months)
	start := addMonths(convert.Days(year, month, 1), -past)
	if up && start < days {
		return addMonths(start, unit.months)
	}
	return start
}
