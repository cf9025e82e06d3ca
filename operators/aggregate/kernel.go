package aggregate

import (
	"math/bits"

	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// KernelVersion changes when the words of any [Kernel] change their meaning. Checkpoints store them.
const KernelVersion = 1

// Groups is the group of each of some rows, at least one, and where the groups' words are: word w of an id is at id*Stride + w.
type Groups struct {
	IDs    []int32
	Same   bool // set only if all ids are equal
	Words  []uint64
	Stride int
}

func (g Groups) inner() groups { return groups{g.IDs, g.Same, g.Words, g.Stride} }

// Kernel is a call whose whole state is words in the caller's table, which start as zeros.
type Kernel struct {
	// Words is how many it takes.
	Words int
	// Subtracts says that Subtract works, and Exact that it leaves no rounding error.
	Subtracts, Exact bool

	resources
	function function
	totals   []*sum // all the state, if it is totals
	columns  []int
	args     *flattener
	states   columns
}

// NewKernel returns a call's kernel, whose words start at word at, or nil if it needs more than words.
// Unless keyed is set, a group may have no rows.
func NewKernel(account *memory.Account, input vector.Schema, call spec.Call, keyed bool, at int) (*Kernel, error) {
	d, err := define(input, call, keyed)
	if err != nil || call.Custom != nil {
		return nil, err
	}
	k := &Kernel{Words: d.words, resources: resources{account: account, heap: pages.Heap{Account: account}}}
	k.function, k.columns, k.args = d.open(&k.resources, at), call.Args, newFlattener(account, input.Select(call.Args))
	switch f := k.function.(type) {
	case *sum:
		k.totals = []*sum{f}
	case count:
		k.totals = []*sum{f.sum}
	case *avg:
		k.totals = []*sum{f.sum, f.count.sum}
	case *extreme, *statistic:
	case edge:
		if kind := d.state[0].Type.Kind; kind.IsView() || kind.IsNested() {
			return nil, nil
		}
	default:
		return nil, nil
	}
	k.Subtracts = k.totals != nil
	k.Exact = k.Subtracts && k.totals[0].typ.Kind != vector.Float64
	return k, nil
}

// Add adds the selected rows of b, one for each id.
func (k *Kernel) Add(g Groups, b *vector.Batch) error {
	return k.function.add(g.inner(), k.args.selected(b, k.columns))
}

// Merge adds to each group of dst the group at its position in src, which has had rows, and later ones.
func (k *Kernel) Merge(dst, src Groups) (err error) {
	if k.totals != nil {
		return k.combine(dst, src, 1)
	}
	if k.states, err = k.function.state(k.states[:0], src.inner()); err != nil {
		return err
	}
	return k.function.merge(dst.inner(), k.states)
}

// Subtract undoes Merge.
func (k *Kernel) Subtract(dst, src Groups) error { return k.combine(dst, src, -1) }

// Result appends the groups' results to dst. They are lent until the next call of any method.
func (k *Kernel) Result(dst []*vector.Vector, g Groups) ([]*vector.Vector, error) {
	return k.function.result(dst, g.inner())
}

func (k *Kernel) combine(dst, src Groups, sign int64) error {
	for _, f := range k.totals {
		if !f.combine(dst.inner(), src.inner(), sign) && !f.wraps {
			return f.overflow()
		}
	}
	return nil
}

// combine adds the totals of src, times a sign, to those of dst. It returns false on overflow.
func (f *sum) combine(dst, src groups, sign int64) bool {
	to, from, others := dst.slots(f.at), src.slots(f.at), src.ids[:len(dst.ids)]
	var wrapped int64
	switch f.typ.Kind {
	case vector.Float64:
		for i, id := range dst.ids {
			*(*float64)(to.of(id)) += float64(sign) * *(*float64)(from.of(others[i]))
		}
	case vector.Uint64:
		for i, id := range dst.ids {
			total, value := (*uint64)(to.of(id)), *(*uint64)(from.of(others[i]))
			next, carry := bits.Add64(*total, value, 0)
			if sign < 0 {
				next, carry = bits.Sub64(*total, value, 0)
			}
			*total, wrapped = next, wrapped|-int64(carry)
		}
	case vector.Decimal:
		for i, id := range dst.ids {
			total, value := (*vector.Int128)(to.of(id)), *(*vector.Int128)(from.of(others[i]))
			if sign < 0 {
				value = value.Neg()
			}
			next := total.Add(value)
			*total, wrapped = next, wrapped|(next.Hi^total.Hi)&(next.Hi^value.Hi)
		}
	default:
		// A difference is the inverse of the sum of the value and the inverse of the total.
		flip := sign >> 63
		for i, id := range dst.ids {
			total, value := (*int64)(to.of(id)), *(*int64)(from.of(others[i]))
			old := *total ^ flip
			next := old + value
			*total, wrapped = next^flip, wrapped|(next^old)&(next^value)
		}
	}
	if width := f.typ.Width() / 8; f.nullable {
		for i, id := range dst.ids {
			words := dst.row(id, f.at)
			if words[width] += uint64(sign) * src.row(others[i], f.at)[width]; words[width] == 0 {
				clear(words[:width]) // of rounding errors
			}
		}
	}
	return wrapped >= 0
}
