package functions

import (
	"errors"
	"fmt"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

func init() {
	register(groupTemporal, "TIMESTAMPADD", "TIMESTAMPADD(unit, integer, time)", "A date, time or timestamp moved by a number of units.", exactly(3, bindTimestampAdd))
	register(groupTemporal, "TIMESTAMPDIFF", "TIMESTAMPDIFF(unit, from, to)", "The whole units from one date or timestamp to another.", exactly(3, bindTimestampDiff))
	register(groupTemporal, "TIME DIFFERENCE", "(a - b) unit [TO unit]",
		"The interval from one date or timestamp b to another a: in months for YEAR and MONTH, and else in milliseconds.", exactly(3, bindTimeDifference))
}

func bindTimeDifference(ctx Context, args []Value) (Value, error) {
	unit, err := unitOf(args[0])
	if err != nil {
		return Value{}, err
	}
	if unit.months > 0 {
		months, err := bindTimestampDiff(ctx, []Value{{Symbol: "MONTH"}, args[2], args[1]})
		if err != nil {
			return Value{}, err
		}
		return typed(months.Expr, types.YearMonth.Type()), nil
	}
	from, to, err := ctx.timestamps(args[2], args[1])
	if err != nil {
		return Value{}, err
	}
	return builtin("*", types.DayTime.Type(), extend(nanosBetweenKernel, types.BigInt.Type(), from, to, bigintOf(1e6)), bigintOf(1e6))
}

// timestamps converts two times to one type that counts microseconds.
func (ctx Context) timestamps(a, b Value) (_, _ Value, err error) {
	common := types.Timestamp.Type()
	for _, arg := range []Value{a, b} {
		if kind := arg.Type.Kind; arg.Expr == nil || !kind.IsTemporal() && kind != types.Null {
			return a, b, errUsage
		}
		common.Kind = max(common.Kind, arg.Type.Kind)
	}
	return ctx.cast(a, common, false), ctx.cast(b, common, false), nil
}

func (ctx Context) temporalArithmetic(op string, a, b Value) (Value, error) {
	if op == "+" && !a.Type.Kind.IsTemporal() || op == "*" && b.Type.Kind.IsInterval() {
		a, b = b, a
	}
	additive := op == "+" || op == "-"
	switch x, y := a.Type.Kind, b.Type.Kind; {
	case y == types.Null:
		return NullOf(a.Type), nil
	case x == types.Null:
		return NullOf(b.Type), nil
	case additive && x.IsInterval() && x == y:
		return builtin(op, a.Type, a, b)
	case (op == "*" || op == "/") && x.IsInterval() && y.IsNumber():
		return ctx.scaleInterval(op, a, b)
	case !additive || !x.IsTemporal() || !y.IsInterval():
		return Value{}, errUsage
	}
	months := b.Type.Kind == types.YearMonth
	unit := timeUnit{months: int64(oneIf(months)), nanos: int64(oneIf(!months))}
	if op == "-" {
		unit = timeUnit{-unit.months, -unit.nanos}
	}
	return ctx.addUnits(a, typed(b.Expr, types.BigInt.Type()), unit), nil
}

// scaleInterval keeps whole months or milliseconds, as Flink does.
func (ctx Context) scaleInterval(op string, interval, factor Value) (Value, error) {
	tick := int64(1)
	if interval.Type.Kind == types.DayTime {
		tick = 1e6
	}
	ticks, err := builtin("/", types.BigInt.Type(), typed(interval.Expr, types.BigInt.Type()), bigintOf(tick))
	if err != nil {
		return Value{}, err
	}
	if ticks, err = ctx.arithmetic(op, ticks, factor); err != nil {
		return Value{}, err
	}
	return builtin("*", interval.Type, ctx.cast(ticks, types.BigInt.Type(), false), bigintOf(tick))
}

// addUnits moves a time by a BIGINT number of units. A date moves by whole days,
// and a timestamp gains the digits that a constant amount needs.
func (ctx Context) addUnits(t, amount Value, unit timeUnit) Value {
	if n, ok := amount.integer(); ok && t.Type.Kind != types.Date {
		wider := t.Type
		for n%1e9*(unit.nanos%1e9)%convert.Pow10Int64(9-wider.Precision) != 0 {
			wider.Precision = (wider.Precision/3 + 1) * 3
		}
		t = typed(t.Expr, wider)
	}
	if shifted, ok := ctx.shiftTime(t, amount, unit); ok {
		return shifted
	}
	switch {
	case unit.months == 0:
		return extend(addNanosKernel, t.Type, t, amount, bigintOf(unit.nanos))
	case t.Type.Kind == types.Time:
		return t
	}
	return extend(addMonthsKernel, t.Type, t, amount, bigintOf(unit.months))
}

var errTimeRange = errors.New("the result is out of the range of its type")

// product returns a×b, or an error if that overflows.
func product(a, b int64) (int64, error) {
	if n, _ := convert.Mul(vector.Widen(a), vector.Widen(b)); n.IsInt64() {
		return int64(n.Lo), nil
	}
	return 0, errTimeRange
}

func checkedSum(a, b int64) (int64, error) {
	if a+b < a != (b < 0) {
		return 0, errTimeRange
	}
	return a + b, nil
}

var addNanosKernel = eval.Define("add_time", eval.MayFail, func(call *scalar.Expr) eval.Kernel {
	nanos, step := lastInteger(call), 1e9/call.Type.UnitsPerSecond()
	if call.Type.Kind == vector.Date {
		step = nanosPerDay
	}
	// Dividing first lets a large unit reach beyond the 292 years that nanoseconds count.
	factor := nanos / step
	steps := func(n int64) (int64, error) { return product(n, factor) }
	if nanos%step != 0 {
		steps = func(n int64) (int64, error) { return n / (step / nanos), nil }
	}
	if call.Type.Kind == vector.Date {
		return eval.Binary(func(days int32, n int64) (int32, error) {
			n, err := steps(n)
			if n += int64(days); err != nil || n != int64(int32(n)) {
				return 0, errTimeRange
			}
			return int32(n), nil
		}).WithLiterals(1)
	}
	return eval.Binary(func(x, n int64) (int64, error) {
		n, err := steps(n)
		switch {
		case err != nil:
			return 0, err
		case call.Type.Kind == vector.Time:
			return (x + nanosPerDay + n%nanosPerDay) % nanosPerDay, nil
		}
		return checkedSum(x, n)
	}).WithLiterals(1)
})

// addMonths keeps the day of the month, or takes the last if there is no such day.
func addMonths(days int32, months int64) int32 {
	year, month, day := convert.Civil(days)
	years, rest := convert.FloorDiv(int64(month-1)+months, 12)
	year, month = year+int(years), int(rest)+1
	return convert.Days(year, month, min(day, convert.DaysInMonth(year, month)))
}

var addMonthsKernel = eval.Define("add_months", eval.MayFail, func(call *scalar.Expr) eval.Kernel {
	const mostMonths = 12 * 100_000
	size, perDay := lastInteger(call), convert.SecondsPerDay*call.Type.UnitsPerSecond()
	move := func(days int32, n int64) (int32, error) {
		if n, err := product(n, size); err == nil && -mostMonths <= n && n <= mostMonths {
			return addMonths(days, n), nil
		}
		return 0, errTimeRange
	}
	if call.Type.Kind == vector.Date {
		return eval.Binary(move).WithLiterals(1)
	}
	return eval.Binary(func(x, n int64) (int64, error) {
		days, clock := convert.FloorDiv(x, perDay)
		moved, err := move(int32(days), n)
		if err != nil {
			return 0, err
		}
		midnight, err := product(int64(moved), perDay)
		if err != nil {
			return 0, err
		}
		return checkedSum(midnight, clock)
	}).WithLiterals(1)
})

func unitOf(v Value) (timeUnit, error) {
	unit, found := timeUnits[v.Symbol]
	switch {
	case v.Symbol == "":
		return unit, errUsage
	case !found:
		return unit, fmt.Errorf("%s is not a length of time; use a unit such as YEAR, WEEK, DAY or SECOND", v.Symbol)
	}
	return unit, nil
}

func bindTimestampAdd(ctx Context, args []Value) (Value, error) {
	unit, err := unitOf(args[0])
	if err != nil {
		return Value{}, err
	}
	t := args[2]
	switch kind := t.Type.Kind; {
	case t.Expr == nil || ctx.params(args[1:2], 1, types.BigInt) != nil || !kind.IsTemporal() && kind != types.Null:
		return Value{}, errUsage
	case kind == types.Null, kind == types.Date && unit.nanos%nanosPerDay != 0:
		t = ctx.cast(t, types.Timestamp.Type(), false)
	}
	for t.Type.Kind != types.Date && unit.nanos%convert.Pow10Int64(9-t.Type.Precision) != 0 {
		t = typed(t.Expr, t.Type.Kind.Of((t.Type.Precision/3+1)*3))
	}
	return ctx.addUnits(t, args[1], unit), nil
}

func bindTimestampDiff(ctx Context, args []Value) (Value, error) {
	unit, err := unitOf(args[0])
	if err != nil {
		return Value{}, err
	}
	from, to, err := ctx.timestamps(args[1], args[2])
	if err != nil {
		return Value{}, err
	}
	f, size, result := nanosBetweenKernel, unit.nanos, types.Int.Type()
	if unit.months > 0 {
		f, size = monthsBetweenKernel, unit.months
	} else if size == 1 {
		result = types.BigInt.Type()
	}
	return typed(f.Call(vector.Int64.Type(), from.Expr, to.Expr, bigintOf(size).Expr), result), nil
}

// wholeMillis drops the digits of microseconds that Flink's differences and roundings ignore.
func wholeMillis(micros int64) int64 {
	millis, _ := convert.FloorDiv(micros, 1e3)
	return millis
}

var nanosBetweenKernel = eval.Define("time_between", 0, func(call *scalar.Expr) eval.Kernel {
	nanos := lastInteger(call)
	if nanos < 1e6 {
		return eval.Binary(func(from, to int64) (int64, error) { return (to - from) * (1e3 / nanos), nil }).WithLiterals(1)
	}
	millis := nanos / 1e6
	return eval.Binary(func(from, to int64) (int64, error) { return (wholeMillis(to) - wholeMillis(from)) / millis, nil }).WithLiterals(1)
})

var monthsBetweenKernel = eval.Define("months_between", 0, func(call *scalar.Expr) eval.Kernel {
	size := lastInteger(call)
	return eval.Binary(func(from, to int64) (int64, error) {
		const millisPerDay = convert.SecondsPerDay * 1e3
		fromDay, fromClock := convert.FloorDiv(wholeMillis(from), millisPerDay)
		toDay, toClock := convert.FloorDiv(wholeMillis(to), millisPerDay)
		months := monthsBetween(int32(fromDay), int32(toDay))
		if addMonths(int32(fromDay), months) == int32(toDay) && toClock < fromClock {
			months--
		}
		return months / size, nil
	}).WithLiterals(1)
})

// monthsBetween returns the most months that the earlier date can move without passing the later.
func monthsBetween(from, to int32) int64 {
	if to < from {
		return -monthsBetween(to, from)
	}
	fromYear, fromMonth, _ := convert.Civil(from)
	toYear, toMonth, _ := convert.Civil(to)
	months := int64(12*(toYear-fromYear) + toMonth - fromMonth)
	return months - int64(oneIf(addMonths(from, months) > to))
}
