package aggregate

import (
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/vector"
)

// extreme is min or max of values of at most 8 bytes. It keeps the greatest
// rank: a word that orders the values so that the wanted one is last, which
// makes zero the rank to start from. If its result is nullable, a word follows
// that says it has seen a value.
type extreme struct {
	*resources
	at       int
	nullable bool
	float    bool
	flip     uint64 // turns a widened value, or the rank of a float, into the rank
	ranks    []uint64
	out      *vector.Builder
}

func defineExtreme(name string, arg vector.Field, keyed bool) definition {
	state, t := derived(name, arg, arg.Type), arg.Type
	if !fitsWord(t) {
		return definePick(choiceOf(name), state, 0, keyed)
	}
	result := asResults(state, keyed)
	nullable := result[0].Nullable
	return definition{state: state, result: result, words: 1 + bit(nullable), open: func(r *resources, at int) function {
		f := &extreme{resources: r, at: at, nullable: nullable, float: t.Kind.IsFloat(), out: vector.NewBuilder(r.account, t)}
		if !f.float && !t.Kind.IsUnsigned() {
			f.flip = signBit
		}
		if choiceOf(name) == leastRow {
			f.flip = ^f.flip
		}
		return f
	}}
}

func fitsWord(t vector.Type) bool { return !t.Kind.IsNested() && t.Width() <= 8 }

func (f *extreme) merge(g groups, state columns) error { return f.add(g, state) }

func (f *extreme) add(g groups, args columns) error {
	g, words := f.values(g, args[0])
	if len(words) == 0 {
		return nil
	}
	if f.float {
		rankFloats(pages.Resize(f.account, &f.ranks, len(words)), words)
		words = f.ranks
	}
	raise(g.slots(f.at), g, words, f.flip)
	if f.nullable {
		markSeen(g, f.at+1)
	}
	return nil
}

func raise(s slots, g groups, words []uint64, flip uint64) {
	if g.same {
		best := *(*uint64)(s.of(g.ids[0]))
		for _, word := range words {
			best = max(best, word^flip)
		}
		*(*uint64)(s.of(g.ids[0])) = best
		return
	}
	words = words[:len(g.ids)]
	for i, id := range g.ids {
		best := (*uint64)(s.of(id))
		*best = max(*best, words[i]^flip)
	}
}

func (f *extreme) lift(dst, args columns, _ int) (columns, error) { return append(dst, args...), nil }

func (f *extreme) result(dst columns, g groups) (columns, error) { return f.state(dst, g) }

func (f *extreme) state(dst columns, g groups) (columns, error) {
	words := gather(pages.Resize(f.account, &f.ranks, len(g.ids)), g, f.at)
	for i := range words {
		if words[i] ^= f.flip; f.float {
			words[i] = unrankFloat(words[i])
		}
	}
	f.out.Reset()
	appendNarrowed(f.out, words)
	if f.nullable {
		nullUnseen(f.out, g, f.at+1)
	}
	return append(dst, f.out.Vector()), nil
}
