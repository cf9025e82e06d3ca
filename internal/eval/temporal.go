package eval

import (
	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

const nanosPerDay = convert.SecondsPerDay * 1e9

func init() {
	registerDatePart("year", func(days int32) int64 { year, _, _ := convert.Civil(days); return int64(year) })
	registerDatePart("month", func(days int32) int64 { _, month, _ := convert.Civil(days); return int64(month) })
	registerDatePart("day", func(days int32) int64 { _, _, day := convert.Civil(days); return int64(day) })
}

func registerDatePart(name string, part func(days int32) int64) {
	register(name, function{usage: "a date, timestamp or instant", bind: signature(int64Type, vector.Date), kernel: fixed(total(part))})
}

func bindTemporalArithmetic(e *scalar.Expr) error {
	op, args := operatorOf(e), e.Args
	if op == '+' && args[0].Type.Kind == vector.Duration || op == '*' && args[1].Type.Kind == vector.Duration {
		args[0], args[1] = args[1], args[0]
	}
	a, b := args[0].Type, args[1].Type
	additive := op == '+' || op == '-'
	switch {
	case a.Kind == vector.Duration && (op == '*' || op == '/') && accepts(vector.Int64, b.Kind):
		e.Type, args[1] = a, castTo(args[1], int64Type)
	case op == '-' && isDated(a.Kind) && isDated(b.Kind):
		common, _ := Common(a, b)
		if common.Kind == vector.Date {
			common = vector.Timestamp.Type()
		}
		castAll(args, common)
		e.Type = vector.Duration.Type()
	case additive && accepts(vector.Duration, b.Kind) && (isDated(a.Kind) || a.Kind == vector.Time || accepts(vector.Duration, a.Kind)):
		args[1] = castTo(args[1], vector.Duration.Type())
		e.Type = shiftedType(a, Fold(args[1]))
		args[0] = castTo(args[0], e.Type)
	default:
		return errUsage
	}
	return nil
}

// shiftedType returns the type of a time after a duration is added: its own,
// with the digits that a literal needs, or at least milliseconds for any other duration.
func shiftedType(t vector.Type, duration *scalar.Expr) vector.Type {
	nanos, digits := int64(duration.Value.Int.Lo), 3
	switch {
	case accepts(vector.Duration, t.Kind):
		return duration.Type
	case !isLiteral(duration):
	case t.Kind == vector.Date && nanos%nanosPerDay == 0:
		return t
	default:
		for digits = 0; nanos%pow10(9-digits) != 0; {
			digits += 3
		}
	}
	if t.Kind == vector.Date {
		t.Kind = vector.Timestamp
	}
	t.Precision = max(t.Precision, uint8(digits))
	return t
}

// tickOf returns the stored units in one unit of a time's last digit.
func tickOf(t vector.Type) int64 { return t.UnitsPerSecond() / pow10(int(t.Precision)) }

func floorTo(x, multiple int64) int64 {
	_, rest := convert.FloorDiv(x, multiple)
	return x - rest
}

func temporalArithmetic(e *scalar.Expr) kernel {
	t, combine := e.Args[0].Type, add[int64]
	if operatorOf(e) == '-' {
		combine = subtract[int64]
	}
	nanosPerUnit, tick := 1e9/t.UnitsPerSecond(), tickOf(t)
	switch {
	case e.Type.Kind == vector.Duration:
		return binary(func(a, b int64) (int64, error) {
			units, err := subtract(a, b)
			if err != nil {
				return 0, err
			}
			return multiply(units, nanosPerUnit)
		})
	case t.Kind == vector.Date:
		return binary(func(days int32, nanos int64) (int32, error) {
			sum, _ := combine(int64(days), nanos/nanosPerDay)
			return checked(int32(sum), sum == int64(int32(sum)))
		})
	case t.Kind == vector.Time:
		return binary(func(clock, nanos int64) (int64, error) {
			sum, _ := combine(clock+nanosPerDay, nanos/tick*tick%nanosPerDay)
			return sum % nanosPerDay, nil
		})
	}
	return binary(func(stamp, nanos int64) (int64, error) { return combine(stamp, nanos/(nanosPerUnit*tick)*tick) })
}

// temporalCast drops the digits that the target lacks. Instants are read in UTC.
func temporalCast(from, to vector.Type) kernel {
	fromUnits, toUnits, tick := from.UnitsPerSecond(), to.UnitsPerSecond(), tickOf(to)
	switch {
	case from.Kind == vector.Date && to.Kind == vector.Date:
		return relabel
	case from.Kind == vector.Date:
		return unary(func(days int32) (int64, error) { return multiply(int64(days), convert.SecondsPerDay*toUnits) })
	case to.Kind == vector.Date:
		return total(func(x int64) int32 {
			days, _ := convert.FloorDiv(x, convert.SecondsPerDay*fromUnits)
			return int32(days)
		})
	case to.Kind == vector.Time:
		return total(func(x int64) int64 {
			_, clock := convert.FloorDiv(x, convert.SecondsPerDay*fromUnits)
			return floorTo(clock*(1e9/fromUnits), tick)
		})
	case fromUnits < toUnits:
		return unary(func(x int64) (int64, error) { return multiply(x, toUnits/fromUnits) })
	case fromUnits == toUnits && to.Precision >= from.Precision:
		return relabel
	}
	return total(func(x int64) int64 {
		x, _ = convert.FloorDiv(x, fromUnits/toUnits)
		return floorTo(x, tick)
	})
}
