package functions

import (
	"errors"
	"fmt"
	"math/big"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

// Window is what a function needs to know of its OVER clause.
type Window struct {
	Order []types.Type // of each ORDER BY key
	Frame *Frame       // nil if it has neither ROWS nor RANGE
}

// Frame is a ROWS or RANGE clause. One with no BETWEEN ends at CurrentRow.
type Frame struct {
	Range      bool
	Start, End Bound
}

// BoundKind is the keywords of a bound.
type BoundKind uint8

// The bounds, in the order of the rows.
const (
	UnboundedPreceding BoundKind = iota
	Preceding
	CurrentRow
	Following
	UnboundedFollowing
)

// Bound is one end of a frame.
type Bound struct {
	Kind   BoundKind
	Offset Value // for Preceding and Following
}

func (w Window) frame(ctx Context) (frame spec.Frame, err error) {
	f := w.Frame
	// With no order, Flink reads ROWS UNBOUNDED PRECEDING as the default frame too.
	if f == nil || len(w.Order) == 0 && f.Start.Kind == UnboundedPreceding && f.End.Kind == CurrentRow {
		f = &Frame{Range: true, End: Bound{Kind: CurrentRow}}
	}
	if f.Start.Kind == UnboundedFollowing || f.End.Kind == UnboundedPreceding || f.Start.Kind > f.End.Kind {
		return frame, errors.New("the frame ends before it starts; swap its bounds")
	}
	if frame.Start, err = w.bound(ctx, f.Start, f.Range, true); err == nil {
		frame.End, err = w.bound(ctx, f.End, f.Range, false)
	}
	return frame, err
}

func (w Window) bound(ctx Context, b Bound, byValue, start bool) (spec.Bound, error) {
	switch {
	case b.Kind == UnboundedPreceding, b.Kind == UnboundedFollowing, b.Kind == CurrentRow && byValue && len(w.Order) == 0:
		return spec.Bound{}, nil
	case b.Kind == CurrentRow && byValue:
		return spec.Bound{Kind: spec.Peer}, nil
	case b.Kind == CurrentRow:
		return spec.RowsAway(0), nil
	}
	offset, ok := b.Offset.Constant()
	if !ok || !offset.Valid || offset.Int.Hi < 0 || !(offset.Float >= 0) {
		return spec.Bound{}, errors.New("the offset of a frame must be a constant that is not negative")
	}
	sign := int64(b.Kind) - int64(CurrentRow)
	if !byValue {
		rows, ok := b.Offset.integer()
		if !ok {
			return spec.Bound{}, fmt.Errorf("the offset of ROWS must be an integer, not %s", b.Offset.Type.Name())
		}
		return spec.RowsAway(sign * rows), nil
	}
	if len(w.Order) != 1 {
		return spec.Bound{}, errors.New("RANGE with an offset needs exactly one ORDER BY key")
	}
	key, kind := w.Order[0], b.Offset.Type.Kind
	units := new(big.Rat).SetInt(offset.Int.Big())
	switch {
	case key.Kind.IsFloat() && kind.IsNumber():
		offset, _ = ctx.cast(b.Offset, types.Double.Type(), false).Constant()
		return spec.Bound{Kind: spec.ValueOffset, Float: float64(sign) * offset.Float}, nil
	case key.Kind.IsExact() && kind.IsNumber():
		if kind.IsFloat() && units.SetFloat64(offset.Float) == nil {
			return spec.Bound{}, nil
		}
		units.Mul(units, new(big.Rat).SetFrac(convert.Pow10(key.Scale).Big(), convert.Pow10(b.Offset.Type.Scale).Big()))
	case key.Kind == types.Date && kind == types.DayTime:
		units.Mul(units, big.NewRat(1, convert.SecondsPerDay*1e9))
	case key.Kind.IsTemporal() && kind == types.DayTime:
		units.Mul(units, big.NewRat(key.Vector().UnitsPerSecond(), 1e9))
	default:
		return spec.Bound{}, fmt.Errorf("RANGE cannot offset a %s by a %s; a number takes a number, and a time takes an interval of days to seconds",
			key.Name(), b.Offset.Type.Name())
	}
	return wholeUnits(units, sign < 0, start), nil
}

// wholeUnits rounds an offset toward the inside of the frame.
func wholeUnits(units *big.Rat, precedes, start bool) spec.Bound {
	whole := new(big.Int).Quo(units.Num(), units.Denom())
	if !units.IsInt() && precedes != start {
		whole.Add(whole, big.NewInt(1))
	}
	offset, err := convert.ParseDecimal([]byte(whole.String()), vector.MaxPrecision, 0)
	if err != nil {
		offset = convert.Pow10(vector.MaxPrecision)
	}
	if precedes {
		offset = offset.Neg()
	}
	return spec.Bound{Kind: spec.ValueOffset, Offset: offset}
}
