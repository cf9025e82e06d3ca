package aggregate

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// rope is a growing string of bytes in a heap. It is a chain of pieces, each followed by the place of the next.
type rope struct {
	head, tail uint64 // the places of the first byte, and of the next to write
	room, size uint64 // bytes left in the last piece, and bytes in all
}

const (
	ropeWords = 4
	placeByte = 1 << 32 // moves a place by one byte
)

// pieceSize returns the size of the piece that follows size bytes. It is a multiple of 16.
func pieceSize(size uint64) uint64 { return min(max(16, min(size, 1<<10), size/8&^15), 16<<10) }

// bagItems is the part of a bag that knows what its bytes mean.
type bagItems interface {
	// encode lends the bytes that a row of flat arguments adds.
	encode(args columns, row int) []byte
	// decode appends the result of some items, which it may reorder. They are aligned for words.
	decode(out *vector.Builder, items []byte)
}

// bag keeps every value of each group in a rope, in the input's order. Its state is the rope's bytes.
type bag struct {
	*resources
	items        bagItems
	name         string
	at           int
	rawWords     bool // an item is the 8 bytes of the one argument
	largest      uint64
	args         *flattener
	states, out  *vector.Builder
	concatenated []byte
}

func defineBag(name string, args vector.Schema, element vector.Type, rawWords bool, items func() bagItems) definition {
	state := vector.Schema{{Name: name + "_" + args[0].Name, Type: vector.Bytes.Type()}}
	result := vector.Schema{{Name: state[0].Name, Type: vector.ListOf(element), Nullable: true}}
	return definition{state: state, result: result, words: ropeWords, open: func(r *resources, at int) function {
		return &bag{
			resources: r, items: items(), name: name, at: at, rawWords: rawWords, args: newFlattener(r.account, args),
			states: vector.NewBuilder(r.account, state[0].Type), out: vector.NewBuilder(r.account, result[0].Type),
		}
	}}
}

func (f *bag) extend(r *rope) {
	r.room = pieceSize(r.size)
	_, place := f.heap.Alloc(int(r.room) + 8)
	if r.size == 0 {
		r.head = place
	} else {
		binary.LittleEndian.PutUint64(f.heap.From(r.tail), place)
	}
	r.tail, f.largest = place, max(f.largest, r.size)
}

func (f *bag) write(r *rope, data []byte) {
	for len(data) > 0 {
		if r.room == 0 {
			f.extend(r)
		}
		n := uint64(copy(f.heap.From(r.tail)[:r.room], data))
		r.tail, r.room, r.size, data = r.tail+n*placeByte, r.room-n, r.size+n, data[n:]
	}
}

// read lends the bytes of a rope until the next call.
func (f *bag) read(r *rope) []byte {
	data := pages.Resize(f.account, &f.concatenated, int(r.size))
	for done, place := uint64(0), r.head; done < r.size; {
		piece, size := f.heap.From(place), pieceSize(done)
		done += uint64(copy(data[done:], piece[:size]))
		place = binary.LittleEndian.Uint64(piece[size:])
	}
	return data
}

// checkLargest fails if a group, which cannot be split, leaves no room for its copy.
func (f *bag) checkLargest() error {
	size := int64(f.largest)
	if size > math.MaxInt32/2 {
		return fmt.Errorf("the values of one group of %s take over %s; use more keys, or filter the rows", f.name, memory.FormatSize(math.MaxInt32/2))
	}
	if err := f.account.Require(int(2 * size)); err != nil {
		return fmt.Errorf("%s keeps the values of a group in memory, and one has %s: %w", f.name, memory.FormatSize(size), err)
	}
	return nil
}

func (f *bag) add(g groups, args columns) error {
	s := g.slots(f.at)
	if !f.rawWords {
		args = f.args.flatten(args)
		for i, id := range g.ids {
			f.write((*rope)(s.of(id)), f.items.encode(args, i))
		}
		return f.checkLargest()
	}
	g, words := f.values(g, args[0])
	for i, id := range g.ids {
		r := (*rope)(s.of(id))
		if r.room == 0 {
			f.extend(r)
		}
		binary.NativeEndian.PutUint64(f.heap.From(r.tail), words[i])
		r.tail, r.room, r.size = r.tail+8*placeByte, r.room-8, r.size+8
	}
	return f.checkLargest()
}

func (f *bag) merge(g groups, state columns) error {
	s := g.slots(f.at)
	for i, id := range g.ids {
		f.write((*rope)(s.of(id)), state[0].Bytes(i))
	}
	return f.checkLargest()
}

func (f *bag) lift(dst, args columns, n int) (columns, error) {
	args = f.args.flatten(args)
	f.states.Reset()
	for i := range n {
		f.states.AppendBytes(f.items.encode(args, i))
	}
	return append(dst, f.states.Vector()), nil
}

func (f *bag) state(dst columns, g groups) (columns, error) {
	f.states.Reset()
	s := g.slots(f.at)
	for _, id := range g.ids {
		f.states.AppendBytes(f.read((*rope)(s.of(id))))
	}
	return append(dst, f.states.Vector()), nil
}

func (f *bag) result(dst columns, g groups) (columns, error) {
	f.out.Reset()
	s := g.slots(f.at)
	for _, id := range g.ids {
		if r := (*rope)(s.of(id)); r.size == 0 {
			f.out.AppendNull()
		} else {
			f.items.decode(f.out, f.read(r))
			f.out.EndRow()
		}
	}
	return append(dst, f.out.Vector()), nil
}
