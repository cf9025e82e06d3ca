package functions

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

var windowFunctions = map[string]aggregateFunction{}

func registerWindow(name, arguments, description string, lower lowerer) {
	signature := name + "(" + arguments + ") OVER (window)"
	windowFunctions[name] = aggregateFunction{signature, lower}
	document(groupAggregate, name, signature, description)
}

func init() {
	registerWindow("ROW_NUMBER", "", "The row's position in its partition, from 1.", ranking(spec.RowNumber))
	registerWindow("RANK", "", "The position of the first row that ties with this one.", ranking(spec.Rank))
	registerWindow("DENSE_RANK", "", "The rank, with no gaps after ties.", ranking(spec.DenseRank))
	registerWindow("PERCENT_RANK", "", "(rank - 1) / (rows in the partition - 1), or 0 for a single row.", lowerPercentRank)
	registerWindow("CUME_DIST", "", "The share of the partition's rows that precede or tie with this one.", lowerCumeDist)
	registerWindow("NTILE", "n", "The row's bucket, from 1, among n of nearly equal size. The larger ones come first.", lowerNtile)
	registerWindow("LAG", "value [, offset [, default]]", "The value of the row a constant offset before, or the default if there is no such row.", shifting(-1))
	registerWindow("LEAD", "value [, offset [, default]]", "The value of the row a constant offset after, or the default if there is no such row.", shifting(1))
}

// IsWindowOnly reports whether a name, in any letter case, is that of a function that needs OVER.
func IsWindowOnly(name string) bool {
	_, found := windowFunctions[strings.ToUpper(name)]
	return found
}

// Over lowers the call of an aggregate or window function with OVER.
func Over(ctx Context, name string, args []Value, options AggregateOptions, window Window) (Lowered, error) {
	f, found := windowFunctions[strings.ToUpper(name)]
	if !found || options.Custom != nil {
		frame, err := window.frame(ctx)
		if err != nil {
			return Lowered{}, err
		}
		lowered, err := Aggregate(ctx, name, args, options)
		for range lowered.Calls {
			lowered.Frames = append(lowered.Frames, frame)
		}
		return lowered, err
	}
	name = strings.ToUpper(name)
	switch shifts := name == "LAG" || name == "LEAD"; {
	case options.Distinct || options.Filter != nil:
		return Lowered{}, fmt.Errorf("%s takes neither DISTINCT nor FILTER", name)
	case options.IgnoreNulls && !shifts:
		return Lowered{}, fmt.Errorf("%s does not take IGNORE NULLS", name)
	case window.Frame != nil:
		return Lowered{}, fmt.Errorf("%s takes no ROWS or RANGE; remove the frame", name)
	case len(window.Order) == 0 && slices.Contains([]string{"ROW_NUMBER", "RANK", "DENSE_RANK"}, name):
		return Lowered{}, fmt.Errorf("%s needs an ORDER BY in its window", name)
	}
	return f.call(&lowering{ctx: ctx, name: name, AggregateOptions: options}, args)
}

// addOver is add for a call with a frame.
func (l *lowering) addOver(frame spec.Frame, name string, args ...Value) {
	l.add(name, args...)
	l.Frames = append(l.Frames, frame)
}

func ranking(call string) lowerer {
	return func(l *lowering, args []Value) error {
		if len(args) > 0 {
			return errUsage
		}
		l.addOver(spec.Frame{}, call)
		return l.returns(types.BigInt.Type().WithNullable(false), firstResult)
	}
}

func lowerPercentRank(l *lowering, args []Value) error {
	l.addOver(spec.Frame{}, spec.Rank)
	return l.share(args, 1)
}

func lowerCumeDist(l *lowering, args []Value) error {
	l.addOver(spec.Frame{End: spec.Bound{Kind: spec.Peer}}, "count")
	return l.share(args, 0)
}

// share divides the first call's result by the partition's size, after taking less from both.
func (l *lowering) share(args []Value, less int64) error {
	if len(args) > 0 {
		return errUsage
	}
	l.addOver(spec.Frame{}, "count")
	t := types.Double.Type().WithNullable(false)
	return l.returns(t, func(r []Value) Value {
		return perGroup(strings.ToLower(l.name), t, func(out *vector.Builder, args []*vector.Vector, row int) error {
			part, whole := vector.Values[int64](args[0])[row], vector.Values[int64](args[1])[row]
			vector.Append(out, float64(part-less)/float64(max(whole-less, 1)))
			return nil
		}, r...)
	})
}

func lowerNtile(l *lowering, args []Value) error {
	if len(args) != 1 {
		return errUsage
	}
	buckets, ok := args[0].integer()
	if !ok || buckets <= 0 {
		return errors.New("the argument of NTILE must be a positive integer constant")
	}
	l.addOver(spec.Frame{}, spec.RowNumber)
	l.addOver(spec.Frame{}, "count")
	t := types.BigInt.Type().WithNullable(false)
	return l.returns(t, func(r []Value) Value {
		return perGroup("ntile", t, func(out *vector.Builder, args []*vector.Vector, row int) error {
			i, rows := vector.Values[int64](args[0])[row]-1, vector.Values[int64](args[1])[row]
			if size, larger := rows/buckets, rows%buckets; i < larger*(size+1) {
				vector.Append(out, 1+i/(size+1))
			} else {
				vector.Append(out, 1+(i-larger)/size)
			}
			return nil
		}, r...)
	})
}

func shifting(direction int64) lowerer {
	return func(l *lowering, args []Value) error {
		if len(args) == 0 || len(args) > 3 || len(args) == 3 && !types.Castable(args[2].Type, args[0].Type) {
			return errUsage
		}
		offset := int64(1)
		if len(args) > 1 {
			var ok bool
			if offset, ok = args[1].integer(); !ok {
				return fmt.Errorf("the offset of %s must be an integer constant", l.name)
			}
		}
		offset = direction * max(offset, -math.MaxInt64)
		away, t := spec.RowsAway(offset), args[0].Type.WithNullable(true)
		frame, call := spec.Frame{Start: away, End: away}, spec.FrameStart
		switch {
		case !l.IgnoreNulls || offset == 0:
		case offset == -1:
			frame.Start, call = spec.Bound{}, "last"
		case offset == 1:
			frame.End, call = spec.Bound{}, "first"
		default:
			return fmt.Errorf("%s with IGNORE NULLS supports only an offset of 1", l.name)
		}
		l.addOver(frame, call, args[0])
		if len(args) < 3 {
			return l.returns(t, firstResult)
		}
		if call == spec.FrameStart {
			l.addOver(frame, "count")
		} else {
			l.addOver(frame, "count", args[0])
		}
		fallback := l.cast(args[2], t)
		if _, constant := fallback.Constant(); !constant {
			l.addOver(spec.Frame{Start: spec.RowsAway(0), End: spec.RowsAway(0)}, spec.FrameStart, fallback)
		}
		return l.returns(t, func(r []Value) Value {
			r = append(r, fallback) // the third, unless a call gives it
			return l.when(l.apply("=", r[1], bigintOf(0)), r[2], r[0])
		})
	}
}
