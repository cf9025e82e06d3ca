package expr

import (
	"fmt"
	"math/bits"
	"reflect"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// Literal is a Go type that [Lit] takes. It includes time.Duration.
type Literal interface {
	~bool | ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 |
		~float32 | ~float64 | ~string | ~[]byte | time.Time | vector.Value
}

// Lit is a constant. An int is an INT64 and a time.Time an INSTANT, but a number
// or time takes the type of what it is compared with if its value fits that type.
func Lit[T Literal](value T) Expr {
	switch value := any(value).(type) {
	case vector.Value:
		return literal(value)
	case time.Time:
		return instant(value)
	case time.Duration:
		return integer(vector.Duration.Type(), int64(value))
	}
	v := reflect.ValueOf(value)
	wider := vector.Kind(bits.TrailingZeros(uint(v.Type().Size()))) // kinds double in size from 8 bits
	switch {
	case v.Kind() == reflect.Int:
		return integer(vector.Int64.Type(), v.Int())
	case v.CanInt():
		return integer((vector.Int8 + wider).Type(), v.Int())
	case v.CanUint():
		return literal(vector.Value{Type: (vector.Uint8 + wider).Type(), Valid: true, Int: vector.Int128{Lo: v.Uint()}})
	case v.Kind() == reflect.Float32:
		return literal(vector.Value{Type: vector.Float32.Type(), Valid: true, Float: v.Float()})
	case v.Kind() == reflect.Float64:
		return literal(vector.Value{Type: vector.Float64.Type(), Valid: true, Float: v.Float()})
	case v.Kind() == reflect.String:
		return literal(vector.Value{Type: vector.String.Type(), Valid: true, Text: v.String()})
	case v.Kind() == reflect.Slice:
		return literal(vector.Value{Type: vector.Bytes.Type(), Valid: true, Text: string(v.Bytes())})
	case v.Bool():
		return integer(vector.Bool.Type(), 1)
	}
	return integer(vector.Bool.Type(), 0)
}

func literal(value vector.Value) Expr {
	err := scalar.CheckType(value.Type)
	if err == nil {
		err = checkItems(value, value.Type)
	}
	if err != nil {
		return invalid(err)
	}
	return wrap(scalar.LiteralOf(value))
}

func checkItems(value vector.Value, t vector.Type) error {
	if !value.Valid || !t.Kind.IsNested() {
		return nil
	}
	if t.Kind == vector.Struct && len(value.Items) != len(t.Fields) {
		return fmt.Errorf("a literal of type %s has %d items; give one for each field", t, len(value.Items))
	}
	for i, item := range value.Items {
		if err := checkItems(item, t.Fields[min(i, len(t.Fields)-1)].Type); err != nil {
			return err
		}
	}
	return nil
}

func integer(t vector.Type, n int64) Expr {
	return literal(vector.Value{Type: t, Valid: true, Int: vector.Widen(n)})
}

func instant(t time.Time) Expr {
	switch {
	case time.UnixMicro(t.UnixMicro()).Equal(t):
		return integer(vector.Instant.Type(), t.UnixMicro())
	case time.Unix(0, t.UnixNano()).Equal(t):
		return integer(vector.Type{Kind: vector.Instant, Precision: 9}, t.UnixNano())
	}
	return invalid(fmt.Errorf("the time %s is out of range; nanoseconds are kept only for the years 1678 to 2261", t))
}

// Null is the NULL of a type.
func Null(t vector.Type) Expr { return literal(vector.Value{Type: t}) }

// Decimal is an exact number such as "-12.50", with the precision and scale that it is written with.
func Decimal(text string) Expr {
	whole, fraction, _ := strings.Cut(strings.TrimLeft(text, "+-0"), ".")
	precision := max(len(whole)+len(fraction), 1)
	if precision <= vector.MaxPrecision && !strings.ContainsAny(text, "eE") {
		if n, err := convert.ParseDecimal([]byte(text), precision, len(fraction)); err == nil {
			return literal(vector.Value{Type: vector.DecimalOf(precision, len(fraction)), Valid: true, Int: n})
		}
	}
	return invalid(fmt.Errorf("%q is not a decimal; write up to %d digits, as in -12.50", text, vector.MaxPrecision))
}

// Date is a date written as "2024-02-29".
func Date(text string) Expr {
	days, err := convert.ParseDate([]byte(text))
	if err != nil {
		return invalid(fmt.Errorf("%q is not a date; write one as in 2024-02-29", text))
	}
	return integer(vector.Date.Type(), int64(days))
}
