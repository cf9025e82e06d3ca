package aggregate

import (
	"bytes"
	"math/bits"
	"strings"

	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/vector"
)

// choice says which row a pick keeps. It is the sign of a comparison that a new row wins.
type choice int

const (
	leastRow    choice = -1
	firstRow    choice = 0
	greatestRow choice = 1
)

func choiceOf(function string) choice {
	if strings.HasPrefix(function, "min") {
		return leastRow
	}
	return greatestRow
}

// pick keeps the arguments of one row for each group: the first, or the one
// whose first argument is least or greatest. A group's words are a bitmap, the
// cells of the arguments, and a cell for the order of the first if its own
// cannot be compared. The bitmap has a bit for each argument that is not NULL,
// and then one that says that there is a row.
type pick struct {
	*resources
	choice  choice
	at      int
	hidden  int // leading arguments that are state but not results
	cells   []cell
	order   cell
	ranked  bool // the order is a word
	flat    *vector.Builder
	encoded []byte
	ranks   []uint64
	winners []int32
}

func definePick(choice choice, args vector.Schema, hidden int, keyed bool) definition {
	words, starts := len(args)/64+1, make([]int, len(args))
	for i, arg := range args {
		starts[i] = words
		words += cellWords(arg.Type)
	}
	orderAt := starts[0]
	if t := args[0].Type; choice != firstRow && t.Width() != 16 {
		orderAt = words
		words += cellWords(t)
	}
	open := func(r *resources, at int) function {
		f := &pick{resources: r, choice: choice, at: at, hidden: hidden, flat: vector.NewBuilder(r.account, args[0].Type)}
		f.order, f.ranked = cell{heap: &r.heap, at: at + orderAt}, fitsWord(args[0].Type)
		for i, arg := range args {
			f.cells = append(f.cells, cell{heap: &r.heap, at: at + starts[i], out: vector.NewBuilder(r.account, arg.Type)})
		}
		return f
	}
	return definition{state: args, result: asResults(args[hidden:], keyed), words: words, open: open}
}

func (f *pick) merge(g groups, state columns) error { return f.add(g, state) }

func (f *pick) add(g groups, args columns) error {
	winners := f.contest(g, args[0])
	for c, v := range args {
		if f.choice != firstRow && f.cells[c].at == f.order.at {
			continue // the contest has stored it
		}
		for _, i := range winners {
			valid := vector.Bitmap(g.row(g.ids[i], f.at))
			if v.IsNull(int(i)) {
				valid.Clear(c)
			} else {
				valid.Set(c)
				f.cells[c].store(g, g.ids[i], v, int(i))
			}
		}
	}
	return nil
}

// contest returns the rows that beat the best of their group so far, and keeps the order of each.
func (f *pick) contest(g groups, v *vector.Vector) []int32 {
	compares := f.choice != firstRow
	if compares {
		if v = f.flat.Flatten(v, nil); f.ranked {
			orderkey.Leads(pages.Resize(f.account, &f.ranks, len(g.ids)), v)
		}
	}
	winners, hasRow := pages.Resize(f.account, &f.winners, len(g.ids))[:0], len(f.cells)
	from, to := 0, len(g.ids)
	if compares && g.same && v.Type.Kind.IsView() {
		from = champion(v, to, f.choice)
		to = from + 1
	}
	for i := from; i < to; i++ {
		id := g.ids[i]
		valid := vector.Bitmap(g.row(id, f.at))
		if compares && !v.IsNull(i) {
			if !f.beats(v, i, g.row(id, f.order.at), !valid.Get(0)) {
				continue
			}
			valid.Set(0)
		} else if valid.Get(hasRow) {
			continue
		}
		valid.Set(hasRow)
		winners = append(winners, int32(i))
	}
	return winners
}

// champion returns the first of n rows of flat strings that is least or greatest, or 0 if all are NULL.
func champion(v *vector.Vector, n int, choice choice) (best int) {
	views, flip := vector.Values[vector.View](v)[:n], uint64(choice>>63)
	// lead is a view's first four bytes, as a number that is higher for a better one.
	lead := func(view *vector.View) uint32 { return bits.ReverseBytes32(uint32(view[0]>>32)) ^ uint32(flip) }
	for best < n-1 && v.IsNull(best) {
		best++
	}
	if v.IsNull(best) {
		return 0
	}
	held := views[best]
	for i := best + 1; i < len(views); i++ {
		view := &views[i]
		// Losers and repeats, which are nearly all rows, share one branch that is easy to predict.
		if bit(lead(view) >= lead(&held))&bit((view[0]^held[0])|(view[1]^held[1]) != 0) == 0 || v.IsNull(i) {
			continue
		}
		if bytes.Compare(view.Bytes(v.Buffers), views[best].Bytes(v.Buffers)) == int(choice) {
			best, held = i, *view
		}
	}
	return best
}

// beats makes row i of v the best, and says so, if it is the first or better than the best.
func (f *pick) beats(v *vector.Vector, i int, best []uint64, first bool) (wins bool) {
	switch sign := int(f.choice); {
	case f.ranked:
		rank := f.ranks[i] ^ uint64(sign>>63)
		if wins = first || rank > best[0]; wins {
			best[0] = rank
		}
	case v.Type.Kind.IsView():
		// Most rows lose by the four bytes that every view has.
		view := &vector.Values[vector.View](v)[i]
		lead := int(bits.ReverseBytes64(view[0]>>32<<32)) - int(bits.ReverseBytes64(best[0]>>32<<32))
		wins = (first || lead*sign >= 0) && f.challenge(view.Bytes(v.Buffers), best, first)
	case v.Type.Kind.IsNested():
		f.encoded = orderkey.AppendValue(f.encoded[:0], v, i)
		wins = f.challenge(f.encoded, best, first)
	default:
		value, held := vector.Values[vector.Int128](v)[i], &vector.Cast[vector.Int128](best[:2])[0]
		if wins = first || value.Compare(*held) == sign; wins {
			*held = value
		}
	}
	return wins
}

func (f *pick) challenge(value []byte, best []uint64, first bool) bool {
	wins := first || bytes.Compare(value, f.order.bytes(best)) == int(f.choice)
	if wins {
		f.order.storeBytes(best, value)
	}
	return wins
}

func (f *pick) lift(dst, args columns, _ int) (columns, error) { return append(dst, args...), nil }

func (f *pick) state(dst columns, g groups) (columns, error) { return f.load(dst, g, 0), nil }

func (f *pick) result(dst columns, g groups) (columns, error) { return f.load(dst, g, f.hidden), nil }

func (f *pick) load(dst columns, g groups, from int) columns {
	for c := from; c < len(f.cells); c++ {
		dst = append(dst, f.cells[c].load(g, f.at, c))
	}
	return dst
}
