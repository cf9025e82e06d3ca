package streamagg

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strings"

	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// signOf returns the sign of the comparison by which a value beats another, or 0 if the function compares none.
func signOf(function string) int {
	switch {
	case strings.HasPrefix(function, "min"):
		return -1
	case strings.HasPrefix(function, "max"):
		return 1
	}
	return 0
}

// orderOf lends bytes that sort as a row of v does, which is not NULL.
func orderOf(buffer *[]byte, v *vector.Vector, row int) []byte {
	if v.Type.Kind.IsView() {
		return v.Bytes(row)
	}
	*buffer = orderkey.AppendValue((*buffer)[:0], v, row)
	return (*buffer)[1:] // without the marker
}

// leadOf returns a word that ascends with an order: its first 7 bytes, and its length plus 1.
// It is never 0, and its low byte is inconclusive only if the order is longer.
func leadOf(order []byte) uint64 {
	const kept = 7
	if len(order) > kept {
		return binary.BigEndian.Uint64(order)&^0xff | inconclusive
	}
	var lead uint64
	for i, b := range order {
		lead |= uint64(b) << (8 * i)
	}
	return bits.ReverseBytes64(lead) | uint64(len(order)+1)
}

const inconclusive = 9

// choice keeps the results from one row of each group, for first, last, any, min, max, min_by and max_by.
// Its cell has the length of the first argument's order, that order, and the row.
// The word after the cell's has the order's lead, or 0 for NULL.
type choice struct {
	cell      cell
	sign      int
	last      bool
	skipsNull bool
	column    int
	codec     *codec
	order     []byte
	payload   []byte
	rows      [][]byte
}

const choiceWords = 2

func newChoice(account *memory.Account, input vector.Schema, c Call, held cell) *choice {
	f := &choice{cell: held, sign: signOf(c.Name), last: c.Name == "last", skipsNull: c.Name != "any", column: c.Args[0]}
	results := c.Args
	if strings.HasSuffix(c.Name, "_by") {
		results, f.skipsNull = results[1:], false
	}
	f.codec = newCodec(account, input, results)
	return f
}

func splitChoice(payload []byte) (order, row []byte) {
	size, n := binary.Uvarint(payload)
	return payload[n:][:size], payload[n:][size:]
}

// wins reports whether a later row takes the place of a group's.
func (f *choice) wins(g *groups, id int32, lead uint64, order []byte) bool {
	switch held := *g.word(id, f.cell.at+1); {
	case f.last || !f.cell.isSet(g, id):
		return true
	case lead == 0 || held == 0:
		return lead != 0
	case lead != held:
		return lead > held == (f.sign > 0)
	case lead&0xff != inconclusive:
		return false
	}
	best, _ := splitChoice(f.cell.get(g, id))
	return bytes.Compare(order, best) == f.sign
}

func (f *choice) keep(g *groups, id int32, lead uint64, order, row []byte) {
	f.payload = append(append(binary.AppendUvarint(f.payload[:0], uint64(len(order))), order...), row...)
	f.cell.set(g, id, f.payload)
	*g.word(id, f.cell.at+1) = lead
}

// lookAt returns the lead and the order of a row, and false if it counts for nothing.
func (f *choice) lookAt(v *vector.Vector, row int32) (lead uint64, order []byte, counts bool) {
	if null := v.IsNull(int(row)); null || f.sign == 0 {
		return 0, nil, !null || !f.skipsNull
	}
	order = orderOf(&f.order, v, int(row))
	return leadOf(order), order, true
}

func (f *choice) add(g groups, b *vector.Batch) error {
	var encoded [][]byte
	for i, row := range b.Selected() {
		if lead, order, counts := f.lookAt(b.Columns[f.column], row); counts && f.wins(&g, g.IDs[i], lead, order) {
			if encoded == nil {
				encoded = f.codec.encode(b)
			}
			f.keep(&g, g.IDs[i], lead, order, encoded[i])
		}
	}
	return nil
}

func (f *choice) merge(dst, src groups) error {
	for i, id := range src.IDs {
		if payload := f.cell.get(&src, id); payload != nil {
			lead := *src.word(id, f.cell.at+1)
			if order, row := splitChoice(payload); f.wins(&dst, dst.IDs[i], lead, order) {
				f.keep(&dst, dst.IDs[i], lead, order, row)
			}
		}
	}
	return nil
}

func (f *choice) result(dst columns, g groups) (columns, error) {
	rows := sized(&f.rows, len(g.IDs))
	for i, id := range g.IDs {
		if rows[i] = f.cell.get(&g, id); rows[i] != nil {
			_, rows[i] = splitChoice(rows[i])
		}
	}
	b, err := f.codec.decode(rows)
	if err != nil {
		return nil, err
	}
	return append(dst, b.Columns...), nil
}

// extremum is min or max under retraction. A bag has the order keys of all values. A cell has one
// that none beats, and the word after the cell's says how often it occurs. The bag is searched
// only when a result is wanted while that is zero: the best was retracted, and nothing as good came since.
type extremum struct {
	bag    bag
	best   cell
	sign   int
	column int
	order  []byte
	out    *vector.Builder
}

func (f *extremum) add(g groups, b *vector.Batch) error     { return f.putRows(&g, b, false) }
func (f *extremum) retract(g groups, b *vector.Batch) error { return f.putRows(&g, b, true) }

func (f *extremum) putRows(g *groups, b *vector.Batch, retracts bool) error {
	v := b.Columns[f.column]
	for i, row := range b.Selected() {
		if !v.IsNull(int(row)) {
			f.order = orderkey.AppendValue(f.order[:0], v, int(row))
			f.put(g, g.IDs[i], retracts, f.order)
		}
	}
	return nil
}

func (f *extremum) put(g *groups, id int32, retracts bool, value []byte) {
	f.bag.add(g, id, retracts, value)
	best, count := f.best.get(g, id), g.word(id, f.best.at+1)
	switch order := bytes.Compare(value, best); {
	case retracts && order == 0 && *count > 0:
		*count--
	case retracts:
	case best == nil || order == f.sign:
		f.best.set(g, id, value)
		*count = 1
	case order == 0:
		*count++
	}
}

func (f *extremum) merge(dst, src groups) error {
	f.bag.replay(&dst, &src, f.put)
	return nil
}

func (f *extremum) search(g *groups, id int32) {
	values, count := f.bag.live(g, id, false), g.word(id, f.best.at+1)
	for _, value := range values {
		if order := bytes.Compare(value, f.order); *count == 0 || order == f.sign {
			f.order, *count = append(f.order[:0], value...), 1
		} else if order == 0 {
			*count++
		}
	}
	if f.bag.compact(g, id, values); *count == 0 {
		f.best.rewrite(g, id, f.best.tag)
	} else {
		f.best.set(g, id, f.order)
	}
}

func (f *extremum) result(dst columns, g groups) (columns, error) {
	f.out.Reset()
	for _, id := range g.IDs {
		if *g.word(id, f.best.at+1) == 0 && f.best.isSet(&g, id) {
			f.search(&g, id)
		}
		if best := f.best.get(&g, id); best == nil {
			f.out.AppendNull()
		} else {
			orderkey.DecodeValue(f.out, best)
		}
	}
	return append(dst, f.out.Vector()), nil
}
