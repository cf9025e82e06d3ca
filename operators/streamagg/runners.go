package streamagg

import (
	"fmt"
	"unsafe"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

type runningCount struct {
	at  int
	out *vector.Builder
}

func (r *runningCount) run(dst columns, g groups, _ *vector.Batch) (columns, error) {
	r.out.Reset()
	out, words, stride := vector.Extend[uint64](r.out, len(g.IDs))[:len(g.IDs)], g.Words[r.at:], g.Stride
	for i, id := range g.IDs {
		count := &words[int(id)*stride]
		*count++
		out[i] = *count
	}
	return append(dst, r.out.Vector()), nil
}

func (r *runningCount) result(dst columns, g groups) (columns, error) {
	r.out.Reset()
	for _, id := range g.IDs {
		vector.Append(r.out, *g.word(id, r.at))
	}
	return append(dst, r.out.Vector()), nil
}

type number interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// runningValue keeps a value of fixed width at word at and, unless seenAt is 0, a word that says that there is one.
type runningValue[T vector.Element] struct {
	column, at, seenAt int
	flat, out          *vector.Builder
	// next returns false on overflow.
	next func(held, value T) (T, bool)
	// sum, if set, does the work of next for a batch with no NULLs, with no word at seenAt.
	sum     func(out, values []T, ids []int32, words []uint64, stride int)
	overrun error
}

// newRunningNumber returns nil for a column that is not a number.
func newRunningNumber(account *memory.Account, s Rolling, layout *entryLayout) runner {
	switch t := s.Input[s.Column].Type; t.Kind {
	case vector.Int8:
		return newRunning[int8](account, s, layout)
	case vector.Int16:
		return newRunning[int16](account, s, layout)
	case vector.Int32, vector.Date:
		return newRunning[int32](account, s, layout)
	case vector.Int64, vector.Time, vector.Timestamp, vector.Instant, vector.Duration:
		return newRunning[int64](account, s, layout)
	case vector.Uint8:
		return newRunning[uint8](account, s, layout)
	case vector.Uint16:
		return newRunning[uint16](account, s, layout)
	case vector.Uint32:
		return newRunning[uint32](account, s, layout)
	case vector.Uint64:
		return newRunning[uint64](account, s, layout)
	case vector.Float32:
		return newRunning[float32](account, s, layout)
	case vector.Float64:
		return newRunning[float64](account, s, layout)
	case vector.Decimal:
		if s.Function == "sum" && t.Width() == 8 {
			return newRunningValue(account, s, layout, nil, func(held, value int64) (int64, bool) {
				return held + value, convert.Fits(vector.Widen(held+value), int(t.Precision))
			})
		} else if s.Function == "sum" {
			return newRunningValue(account, s, layout, nil, func(held, value vector.Int128) (vector.Int128, bool) {
				total := held.Add(value)
				return total, (total.Hi^held.Hi)&(total.Hi^value.Hi) >= 0 && convert.Fits(total, int(t.Precision))
			})
		}
	}
	return nil
}

func newRunning[T number](account *memory.Account, s Rolling, layout *entryLayout) runner {
	switch s.Function {
	case "sum":
		return newRunningValue(account, s, layout, runSum[T], func(held, value T) (T, bool) { return held + value, true })
	case "max":
		return newRunningValue(account, s, layout, nil, func(held, value T) (T, bool) { return max(held, value), true })
	}
	return newRunningValue(account, s, layout, nil, func(held, value T) (T, bool) {
		if value < held || held != held { // NaN is above all numbers
			return value, true
		}
		return held, true
	})
}

func newRunningValue[T vector.Element](account *memory.Account, s Rolling, layout *entryLayout,
	sum func(out, values []T, ids []int32, words []uint64, stride int), next func(held, value T) (T, bool)) runner {
	f := s.Input[s.Column]
	r := &runningValue[T]{
		column: s.Column, at: layout.newWords((f.Type.Width() + 7) / 8), next: next,
		flat: vector.NewBuilder(account, f.Type), out: vector.NewBuilder(account, f.Type),
		overrun: fmt.Errorf("the sum of %q overflows %s; cast it to a type with more room", f.Name, f.Type),
	}
	if sum != nil && !f.Nullable {
		r.sum = sum
	} else {
		r.seenAt = layout.newWords(1)
	}
	return r
}

func runSum[T number](out, values []T, ids []int32, words []uint64, stride int) {
	out, values = out[:len(ids)], values[:len(ids)]
	for i, id := range ids {
		total := (*T)(unsafe.Pointer(&words[int(id)*stride]))
		*total += values[i]
		out[i] = *total
	}
}

func (r *runningValue[T]) held(g *groups, id int32) *T { return (*T)(unsafe.Pointer(g.word(id, r.at))) }

func (r *runningValue[T]) run(dst columns, g groups, b *vector.Batch) (columns, error) {
	r.out.Reset()
	v := r.flat.Flatten(b.Columns[r.column], nil)
	out, values := vector.Extend[T](r.out, len(g.IDs)), vector.Values[T](v)
	if r.sum != nil {
		r.sum(out, values, g.IDs, g.Words[r.at:], g.Stride)
		return append(dst, r.out.Vector()), nil
	}
	for i, id := range g.IDs {
		held, seen, ok := r.held(&g, id), g.word(id, r.seenAt), true
		switch null := v.Valid != nil && !v.Valid.Get(i); {
		case null && *seen == 0:
			r.out.SetNull(i)
		case null:
		case *seen == 0:
			*held, *seen = values[i], 1
		default:
			*held, ok = r.next(*held, values[i])
		}
		if out[i] = *held; !ok {
			return nil, r.overrun
		}
	}
	return append(dst, r.out.Vector()), nil
}

func (r *runningValue[T]) result(dst columns, g groups) (columns, error) {
	r.out.Reset()
	for _, id := range g.IDs {
		if r.seenAt != 0 && *g.word(id, r.seenAt) == 0 {
			r.out.AppendNull()
		} else {
			vector.Append(r.out, *r.held(&g, id))
		}
	}
	return append(dst, r.out.Vector()), nil
}

// firstRow is a choice that no later row changes.
type firstRow struct{ *choice }

func (r firstRow) run(dst columns, g groups, b *vector.Batch) (columns, error) {
	if err := r.add(g, b); err != nil {
		return nil, err
	}
	return r.result(dst, g)
}

// runningChoice gives the chosen row so far.
type runningChoice struct {
	*choice
	copies []byte
}

func (r *runningChoice) run(dst columns, g groups, b *vector.Batch) (columns, error) {
	encoded, rows := r.codec.encode(b), sized(&r.rows, len(g.IDs))
	r.copies = r.copies[:0]
	for i, id := range g.IDs {
		if lead, order, counts := r.lookAt(b.Columns[r.column], int32(i)); counts && r.wins(&g, id, lead, order) {
			r.keep(&g, id, lead, order, encoded[i])
			rows[i] = encoded[i]
		} else if rows[i] = r.cell.get(&g, id); rows[i] != nil {
			_, row := splitChoice(rows[i])
			r.copies = append(r.copies, row...) // a later row may replace it
			rows[i] = r.copies[len(r.copies)-len(row):]
		}
	}
	decoded, err := r.codec.decode(rows)
	if err != nil {
		return nil, err
	}
	return append(dst, decoded.Columns...), nil
}
