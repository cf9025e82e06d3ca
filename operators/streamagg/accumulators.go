package streamagg

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/operators/aggregate"
	"github.com/millrace/millrace/vector"
)

// rowsAt is the word that counts a group's rows. The operator's own words follow it, and then the functions'.
const rowsAt = 0

// accumulators keeps the states of all calls of an aggregation in one entry for each group.
type accumulators struct {
	Aggregation
	ctx *flow.Context
	usage
	// exact says that subtract undoes merge, and keepsRows that some state grows with the input.
	exact, keepsRows bool

	calls    []*call
	distinct []*distinct
	entryLayout
	layout  string
	scratch scratch

	added, retracted, filtered subset
	condition                  *vector.Builder
	reservation                *memory.Reservation
	to, from                   []int32
}

// usage is how an operator uses accumulators.
type usage struct {
	// partition is how many of the keys decide where a row goes.
	partition int
	ownWords  int
	// merges says that groups are merged, so that a table cannot decide which rows are distinct.
	merges bool
	// readsEmpty says that results are read of groups with no rows.
	readsEmpty bool
	// prefix starts the names of tables.
	prefix string
}

type call struct {
	function
	Call
	deduplicated bool // by a table
}

func newAccumulators(ctx *flow.Context, s Aggregation, u usage) (*accumulators, error) {
	a := &accumulators{
		Aggregation: s, ctx: ctx, usage: u, exact: true, entryLayout: entryLayout{words: 1 + u.ownWords},
		reservation: ctx.Memory.Reserve(), condition: vector.NewBuilder(ctx.Memory, vector.Bool.Type()),
	}
	var parts []string
	for _, c := range s.Calls {
		results, err := s.Results(c)
		if err != nil {
			return nil, err
		}
		bound, from := &call{Call: c, deduplicated: len(c.Distinct) > 0 && !u.merges}, a.words
		if bound.function, err = a.newFunction(c, results); err != nil {
			return nil, err
		}
		k, isKernel := bound.function.(kernel)
		a.calls, a.exact = append(a.calls, bound), a.exact && isKernel && k.Exact
		parts = append(parts, describe(s.Input, c, a.words-from))
	}
	if s.Retracts {
		parts = append(parts, "retractable")
	}
	a.layout, a.scratch.account, a.scratch.stride = fmt.Sprintf("v1 kernels %d: %s", aggregate.KernelVersion, strings.Join(parts, ", ")), ctx.Memory, a.words
	return a, a.openDistinct()
}

func typesOf(schema vector.Schema) string {
	var names []string
	for _, f := range schema {
		names = append(names, f.Type.String())
	}
	return "(" + strings.Join(names, " ") + ")"
}

// describe names what decides the meaning of a call's state.
func describe(input vector.Schema, c Call, words int) string {
	text := c.Name + typesOf(input.Select(c.Args))
	if len(c.Distinct) > 0 {
		text += " distinct" + typesOf(input.Select(c.Distinct))
	}
	if c.Custom != nil {
		text += " state" + typesOf(c.Custom.State)
	}
	return fmt.Sprintf("%s/%d", text, words)
}

func (a *accumulators) newFunction(c Call, results vector.Schema) (function, error) {
	account, keepsDistinct := a.ctx.Memory, len(c.Distinct) > 0 && a.merges
	k, err := aggregate.NewKernel(account, a.Input, c.Call, len(a.Keys) > 0 && !c.Filtered && !a.readsEmpty, a.words)
	switch extreme := c.Custom == nil && (c.Name == "min" || c.Name == "max"); {
	case err != nil:
		return nil, err
	case extreme && a.Retracts:
		return &extremum{bag: a.newBag(false), best: a.newCell(2), sign: signOf(c.Name), column: c.Args[0], out: vector.NewBuilder(account, results[0].Type)}, nil
	case keepsDistinct && !extreme:
	case k != nil && (k.Subtracts || !a.Retracts):
		a.words += k.Words
		return kernel{k, &a.scratch}, nil
	case a.Retracts || c.KeepsValues():
	case c.Custom != nil:
		return newCustom(account, a.Input, c, results, a.newCell(customWords)), nil
	default:
		return newChoice(account, a.Input, c, a.newCell(choiceWords)), nil
	}
	return newRecomputed(account, a.Input, c, results, a.newBag(keepsDistinct))
}

func (a *accumulators) newBag(distinct bool) bag {
	tag, at := a.newTag(bagWords)
	a.keepsRows = true
	return bag{a.journal, tag, at, a.Retracts, distinct}
}

// table opens a table of groups, whose key is the aggregation's and then some more columns.
func (a *accumulators) table(name, about string, more ...vector.Field) (state.Table, error) {
	key := append(a.Input.Select(a.Keys), more...)
	return a.ctx.State.Table(state.Spec{Name: a.prefix + name, Key: key, Partition: a.partition, Words: a.words, Layout: a.layout + "; " + about})
}

// groupsAtOnce returns how many groups to read together: few, if each may hold many rows.
func (a *accumulators) groupsAtOnce() int {
	const few = 64
	if a.keepsRows {
		return min(few, a.ctx.BatchRows)
	}
	return a.ctx.BatchRows
}

var errRetraction = errors.New("a row was retracted in a stream that was planned as insert-only")

// update applies the selected rows of b, one for each id. As in Flink, a group with no rows ignores a retraction.
func (a *accumulators) update(namespace int64, g groups, b *vector.Batch) error {
	if b.Kinds == nil {
		if g.Same {
			*g.word(g.IDs[0], rowsAt) += uint64(len(g.IDs))
		} else {
			words, stride := g.Words[rowsAt:], g.Stride
			for _, id := range g.IDs {
				words[int(id)*stride]++
			}
		}
		return a.apply(namespace, g, b, false)
	}
	a.added.of(b)
	a.retracted.of(b)
	for i, row := range b.Selected() {
		switch id, rows := g.IDs[i], g.word(g.IDs[i], rowsAt); {
		case !isRetraction(b.Kinds[row]):
			*rows++
			a.added.add(id, row)
		case !a.Retracts:
			return errRetraction
		case *rows > 0:
			*rows--
			a.retracted.add(id, row)
		}
	}
	if err := a.apply(namespace, g.with(a.added.ids), &a.added.batch, false); err != nil {
		return err
	}
	err := a.apply(namespace, g.with(a.retracted.ids), &a.retracted.batch, true)
	for _, id := range a.retracted.ids {
		if *g.word(id, rowsAt) == 0 {
			a.reset(&g, id)
		}
	}
	return err
}

func (a *accumulators) apply(namespace int64, g groups, b *vector.Batch, retracts bool) error {
	if len(g.IDs) == 0 {
		return nil
	}
	for _, c := range a.calls {
		if c.deduplicated {
			continue
		}
		ids, rows := g.IDs, b
		if c.Filtered {
			a.filtered.where(b, g.IDs, a.condition.Flatten(b.Columns[c.Filter], b.Sel))
			ids, rows = a.filtered.ids, &a.filtered.batch
		}
		if err := c.apply(g.with(ids), rows, retracts); err != nil {
			return err
		}
	}
	for _, d := range a.distinct {
		if err := d.apply(namespace, g, b, retracts); err != nil {
			return err
		}
	}
	return nil
}

func (c *call) apply(g groups, b *vector.Batch, retracts bool) error {
	switch {
	case len(g.IDs) == 0:
		return nil
	case retracts:
		return c.function.(retractor).retract(g, b)
	}
	return c.add(g, b)
}

// reset empties a group, but for the operator's own words.
func (a *accumulators) reset(g *groups, id int32) {
	words := g.Words[int(id)*g.Stride:][:a.words]
	words[rowsAt] = 0
	if clear(words[1+a.ownWords:]); a.journal != nil {
		g.entries.SetBytes(id, nil)
	}
}

// merge adds to each group of dst the entry of src at its position, which may be empty or -1.
func (a *accumulators) merge(dst groups, src entries, ids []int32) error {
	return a.combine(dst, src, ids, false)
}

// combine is merge, or its reverse if the accumulators are exact.
func (a *accumulators) combine(dst groups, src entries, ids []int32, subtracts bool) error {
	if !slices.ContainsFunc(ids, func(id int32) bool { return id >= 0 }) {
		return nil
	}
	later, to, from, n := groupsOf(src, ids), sized(&a.to, len(ids)), sized(&a.from, len(ids)), 0
	for i, id := range ids {
		if id < 0 || *later.word(id, rowsAt) == 0 {
			continue
		}
		rows := *later.word(id, rowsAt)
		if subtracts {
			rows = -rows
		}
		*dst.word(dst.IDs[i], rowsAt) += rows
		to[n], from[n] = dst.IDs[i], id
		n++
	}
	dst, later = dst.with(to[:n]), later.with(from[:n])
	var err error
	for i := 0; i < len(a.calls) && n > 0 && err == nil; i++ {
		if f := a.calls[i].function; subtracts {
			err = f.(kernel).Subtract(dst.Groups, later.Groups)
		} else {
			err = f.merge(dst, later)
		}
	}
	return err
}

// results appends those of each call, which are lent until the accumulators are next used.
func (a *accumulators) results(dst columns, g groups) (_ columns, err error) {
	for i := 0; i < len(a.calls) && err == nil; i++ {
		dst, err = a.calls[i].result(dst, g)
	}
	if a.keepsRows {
		a.reservation.Resize(a.journal.heapBytes())
	}
	return dst, err
}
