package functions

import (
	"errors"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

const (
	rowTimeName   = "CURRENT_ROW_TIMESTAMP"
	procTimeName  = "PROCTIME"
	watermarkName = "CURRENT_WATERMARK"
	shiftName     = "shift_time"

	// NotNullName names the call that fails at a NULL, and gives any other value as it is.
	NotNullName = "not_null"
)

func init() {
	register(groupTemporal, procTimeName, "PROCTIME()", "As CURRENT_ROW_TIMESTAMP(). In streaming mode, a column of it is a processing-time attribute.",
		exactly(0, func(Context, []Value) (Value, error) { return rowTime(procTimeName), nil }))
	register(groupTemporal, watermarkName, "CURRENT_WATERMARK(rowtime)", "In streaming mode, the watermark of an event-time attribute, or NULL before the first.",
		exactly(1, bindCurrentWatermark))
}

func rowTime(name string) Value {
	return volatile(name, types.TimestampLTZ.Of(3), nil, func() generator { return appendNow })
}

func appendSeconds(out *vector.Builder, _ []*vector.Vector, n int) error {
	now := time.Now().Unix()
	for range n {
		vector.Append(out, now)
	}
	return nil
}

// bindCurrentWatermark returns a call that the planner replaces wherever it can be computed.
func bindCurrentWatermark(ctx Context, args []Value) (Value, error) {
	if args[0].Expr == nil || !args[0].Type.Kind.IsTimestamp() {
		return Value{}, errUsage
	}
	if err := ctx.RequireStreaming(watermarkName); err != nil {
		return Value{}, err
	}
	t := args[0].Type.Kind.Of(3)
	e := *volatile(watermarkName, t, args, func() generator {
		return func(*vector.Builder, []*vector.Vector, int) error {
			return errors.New(watermarkName + " is supported only in a select list and in WHERE")
		}
	}).Expr
	e.Nullable = true
	return typed(&e, t), nil
}

func isVolatile(e *scalar.Expr, name string) bool {
	return e.Op == scalar.User && e.Name == strings.ToLower(name)
}

// IsProcessingTime reports a call of PROCTIME.
func IsProcessingTime(e *scalar.Expr) bool { return isVolatile(e, procTimeName) }

// IsWatermark reports a call of CURRENT_WATERMARK.
func IsWatermark(e *scalar.Expr) bool { return isVolatile(e, watermarkName) }

var shiftKernel = eval.Define(shiftName, 0, func(call *scalar.Expr) eval.Kernel {
	micros := lastInteger(call) * 1e3
	return eval.Total(func(t int64) int64 { return t + micros }).WithLiterals(1)
})

// shiftTime moves a stream's timestamp by constant milliseconds. The call cannot
// fail, so a condition on it can sink into the join that it bounds.
func (ctx Context) shiftTime(t, amount Value, unit timeUnit) (Value, bool) {
	n, constant := amount.integer()
	if !ctx.Streaming || !constant || unit.months != 0 || !t.Type.Kind.IsTimestamp() || t.Type.Precision > 6 {
		return Value{}, false
	}
	nanos, err := product(n, unit.nanos) // within 292 years, where microseconds count 292,000
	if err != nil || nanos%1e6 != 0 {
		return Value{}, false
	}
	return extend(shiftKernel, t.Type, t, bigintOf(nanos/1e6)), true
}

// ShiftedColumn reports whether e is a timestamp column plus constant milliseconds.
func ShiftedColumn(e *scalar.Expr) (column int, millis int64, ok bool) {
	for {
		switch {
		case e.Op == scalar.Column:
			return e.Index, millis, true
		case e.IsCall(shiftName):
			millis += lastInteger(e)
		case e.Op != scalar.Cast || e.Type.Kind != e.Args[0].Type.Kind || e.Type.Precision < min(e.Args[0].Type.Precision, 3):
			return 0, 0, false
		}
		e = e.Args[0]
	}
}
