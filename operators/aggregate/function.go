package aggregate

import (
	"math"
	"unsafe"

	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

type columns = []*vector.Vector

// function is one subtask's instance of a call. Its words in a new group's row
// are zeros. The vectors it takes are flat or constant, with a row for each id;
// those it appends to dst are lent until its next call.
type function interface {
	add(g groups, args columns) error
	merge(g groups, state columns) error
	// lift turns each of n rows into the state of a group that has only that row.
	// It is called only while there is no group.
	lift(dst, args columns, n int) (columns, error)
	state(dst columns, g groups) (columns, error)
	result(dst columns, g groups) (columns, error)
}

// groups is the group of each row of a batch, and where the groups' words are.
type groups struct {
	ids    []int32
	same   bool // all ids are equal
	words  []uint64
	stride int
}

// row returns the words of a group from word at on.
func (g groups) row(id int32, at int) []uint64 { return g.words[int(id)*g.stride+at:] }

// slots returns word at of every group.
func (g groups) slots(at int) slots { return slots{unsafe.Pointer(&g.words[at]), 8 * g.stride} }

// slots addresses the groups' rows without bounds checks, for ids that the table gave.
type slots struct {
	first  unsafe.Pointer
	stride int
}

func (s slots) of(id int32) unsafe.Pointer { return unsafe.Add(s.first, int(id)*s.stride) }

// resources is what the functions of one operator share.
type resources struct {
	account      *memory.Account
	heap         pages.Heap // of states that have no fixed width
	accumulators []spec.Accumulator

	// Scratch that lasts for one add or merge.
	ids           []int32
	wide, present []uint64
}

// values returns the widened values of v that are not NULL, and their groups.
func (r *resources) values(g groups, v *vector.Vector) (groups, []uint64) {
	if v.Encoding == vector.Constant && v.IsNull(0) {
		g.ids = nil
		return g, nil
	}
	words := widen(r.account, &r.wide, v, len(g.ids))
	if v.Valid == nil || v.Encoding == vector.Constant {
		return g, words
	}
	present := pages.Resize(r.account, &r.present, len(words))
	if v.Type.Width() == 16 {
		keepValid(vector.Cast[vector.Int128](present), vector.Cast[vector.Int128](words), v.Valid)
	} else {
		keepValid(present, words, v.Valid)
	}
	each := len(words) / len(g.ids)
	g.ids = keepValid(pages.Resize(r.account, &r.ids, len(g.ids)), g.ids, v.Valid)
	return g, present[:each*len(g.ids)]
}

func keepValid[T any](dst, src []T, valid vector.Bitmap) []T {
	n := 0
	for i, value := range src {
		dst[n] = value
		n += validBit(valid, i)
	}
	return dst[:n]
}

func validBit(valid vector.Bitmap, i int) int { return int(valid[i>>6] >> (uint(i) & 63) & 1) }

// widen returns n values of a flat or constant vector as words: an int64, a
// uint64 or a float64 each, or two for a wide decimal. It uses scratch if it must copy.
func widen(account *memory.Account, scratch *[]uint64, v *vector.Vector, n int) []uint64 {
	each := (v.Type.Width() + 7) / 8
	if v.Type.Width() >= 8 && v.Encoding == vector.Flat {
		return vector.Values[uint64](v)[:each*n]
	}
	words := pages.Resize(account, scratch, each*n)
	stored := words
	if v.Encoding == vector.Constant {
		stored = words[:each]
	}
	switch v.Type.Kind {
	case vector.Int8:
		cast(stored, vector.Values[int8](v))
	case vector.Int16:
		cast(stored, vector.Values[int16](v))
	case vector.Int32, vector.Date:
		cast(stored, vector.Values[int32](v))
	case vector.Null, vector.Bool, vector.Uint8:
		cast(stored, v.Data)
	case vector.Uint16:
		cast(stored, vector.Values[uint16](v))
	case vector.Uint32:
		cast(stored, vector.Values[uint32](v))
	case vector.Float32:
		cast(vector.Cast[float64](stored), vector.Values[float32](v))
	default:
		copy(stored, vector.Values[uint64](v))
	}
	for done := len(stored); done < len(words); done *= 2 {
		copy(words[done:], words[:done])
	}
	return words
}

// appendNarrowed undoes widen for a type of at most 8 bytes.
func appendNarrowed(b *vector.Builder, words []uint64) {
	switch t := b.Type(); {
	case t.Kind == vector.Float32:
		cast(vector.Extend[float32](b, len(words)), vector.Cast[float64](words))
	case t.Width() == 1:
		cast(vector.Extend[uint8](b, len(words)), words)
	case t.Width() == 2:
		cast(vector.Extend[uint16](b, len(words)), words)
	case t.Width() == 4:
		cast(vector.Extend[uint32](b, len(words)), words)
	default:
		copy(vector.Extend[uint64](b, len(words)), words)
	}
}

type number interface {
	int8 | int16 | int32 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// cast fills dst with the leading values of src.
func cast[To, From number](dst []To, src []From) {
	for i, value := range src[:len(dst)] {
		dst[i] = To(value)
	}
}

const signBit = 1 << 63

// rankFloats sets dst to unsigned words that order as the floats do, with NaN above all.
func rankFloats(dst, floats []uint64) {
	const infinity = 0x7ff << 52
	for i, word := range floats[:len(dst)] {
		if word&^signBit > infinity {
			word = math.Float64bits(math.NaN())
		}
		dst[i] = word ^ (uint64(int64(word)>>63) | signBit)
	}
}

func unrankFloat(rank uint64) uint64 { return rank ^ (uint64(int64(^rank)>>63) | signBit) }

// gather fills dst with what is at word at of each group.
func gather[T vector.Element](dst []T, g groups, at int) []T {
	s := g.slots(at)
	dst = dst[:len(g.ids)]
	for i, id := range g.ids {
		dst[i] = *(*T)(s.of(id))
	}
	return dst
}

// markSeen counts, in word at of each group, the values that it has.
func markSeen(g groups, at int) {
	s := g.slots(at)
	if g.same && len(g.ids) > 0 {
		*(*uint64)(s.of(g.ids[0])) += uint64(len(g.ids))
		return
	}
	for _, id := range g.ids {
		*(*uint64)(s.of(id))++
	}
}

// nullUnseen makes NULL the row of each group whose word at is zero.
func nullUnseen(b *vector.Builder, g groups, at int) {
	s := g.slots(at)
	for i, id := range g.ids {
		if *(*uint64)(s.of(id)) == 0 {
			b.SetNull(i)
		}
	}
}

// bit compiles to a flag move, not a branch.
func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}
