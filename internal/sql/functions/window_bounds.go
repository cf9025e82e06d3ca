package functions

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

// The bounds of the window table functions are TIMESTAMP(3), on the session's wall clock.
func init() {
	bound := types.Timestamp.Of(3).WithNullable(false)
	register(groupInternal, "$TUMBLE_START", "TUMBLE(table, DESCRIPTOR(timestamp), interval[, interval])", "", bindWindowBounds(tumbleStart, bound, 1))
	register(groupInternal, "$HOP_STARTS", "HOP(table, DESCRIPTOR(timestamp), interval, interval[, interval])", "", bindWindowBounds(hopStarts, types.ArrayOf(bound), 2))
	register(groupInternal, "$CUMULATE_ENDS", "CUMULATE(table, DESCRIPTOR(timestamp), interval, interval[, interval])", "",
		bindWindowBounds(cumulateEnds, types.ArrayOf(bound), 2))
}

// bindWindowBounds binds a time, that many lengths, and optionally an offset. Kernels get them in microseconds.
func bindWindowBounds(f eval.Extension, result types.Type, lengths int) binder {
	const mostWindowsOfRow = 100_000
	return func(ctx Context, args []Value) (Value, error) {
		if len(args) == 1+lengths {
			args = append(args, storedOf(0, types.DayTime.Type()))
		}
		if len(args) != 2+lengths || !args[0].Type.Kind.IsTimestamp() {
			return Value{}, errUsage
		}
		var micros []int64
		for i, arg := range args[1:] {
			c, constant := arg.Constant()
			if !constant || !c.Valid || arg.Type.Kind != types.DayTime {
				return Value{}, errors.New("a window's lengths and offset must be constant intervals of days or less, such as INTERVAL '10' MINUTE")
			}
			micros = append(micros, int64(c.Int.Lo)/1e6*1e3)
			args[1+i] = bigintOf(micros[i])
		}
		switch step, size := micros[0], micros[lengths-1]; {
		case slices.Min(micros[:lengths]) <= 0:
			return Value{}, errors.New("a window's lengths must be at least a millisecond")
		case f == cumulateEnds && size%step != 0:
			return Value{}, errors.New("the size of a CUMULATE window must be a multiple of its step")
		case size/step > mostWindowsOfRow:
			return Value{}, fmt.Errorf("each row would be in over %d windows; use a longer step", mostWindowsOfRow)
		}
		args[0] = ctx.local(args[0])
		if args[0].Type.Precision > 6 {
			args[0] = typed(args[0].Expr, types.Timestamp.Type())
		}
		return extend(f, result, args...), nil
	}
}

func windowStart(t, size, offset int64) int64 {
	_, past := convert.FloorDiv(t-offset, size)
	return t - past
}

var tumbleStart = eval.Define("tumble_start", 0, func(call *scalar.Expr) eval.Kernel {
	size, offset := int64(call.Args[1].Value.Int.Lo), lastInteger(call)
	return eval.Total(func(t int64) int64 { return windowStart(t, size, offset) }).WithLiterals(2)
})

var hopStarts = defineWindowBounds("hop_starts", func(t, slide, size, offset int64) (first, last int64) {
	return windowStart(t-size, slide, offset) + slide, t
})

var cumulateEnds = defineWindowBounds("cumulate_ends", func(t, step, size, offset int64) (first, last int64) {
	return windowStart(t, step, offset) + step, windowStart(t, size, offset) + size
})

// defineWindowBounds lists the times from first to last, a step apart.
func defineWindowBounds(name string, span func(t, step, size, offset int64) (first, last int64)) eval.Extension {
	return eval.Define(name, 0, func(call *scalar.Expr) eval.Kernel {
		step, size, offset := int64(call.Args[1].Value.Int.Lo), int64(call.Args[2].Value.Int.Lo), lastInteger(call)
		return eval.Build(func(out *vector.Builder, f *eval.Frame, row int32) error {
			for t, last := span(eval.At[int64](f, 0, row), step, size, offset); t <= last; t += step {
				vector.Append(out.Child(0), t)
			}
			out.EndRow()
			return nil
		}).WithLiterals(3)
	})
}
