package streamagg

import (
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// custom keeps a user's state encoded in a cell, and brings it into an accumulator for each batch.
// Meanwhile the word after the cell's has the group's number there, plus 1.
type custom struct {
	cell        cell
	accumulator spec.Accumulator
	list        []int
	states      *codec
	flat, out   builders
	picked      builders
	args        columns
	loaded      []int32 // the entry of each number
	numbers     []int32
	targets     []int32
	rows        [][]byte
	batch       vector.Batch
}

const customWords = 2

func newCustom(account *memory.Account, input vector.Schema, c Call, results vector.Schema, held cell) *custom {
	return &custom{
		cell: held, accumulator: c.Custom.New(account), list: c.Args, states: newCodec(account, c.Custom.State, span(0, len(c.Custom.State))),
		flat: newBuilders(account, input.Select(c.Args)), out: newBuilders(account, results), picked: newBuilders(account, results),
	}
}

// load numbers the groups, first those that have a state, and merges those into the empty accumulator.
// It lends the number of each row's group, and says how many were merged.
func (f *custom) load(g *groups) (numbers []int32, merged int, err error) {
	f.accumulator.Reset()
	f.loaded, f.rows = f.loaded[:0], f.rows[:0]
	for _, wanted := range []bool{true, false} {
		for _, id := range g.IDs {
			if number := g.word(id, f.cell.at+1); *number == 0 && f.cell.isSet(g, id) == wanted {
				f.loaded = append(f.loaded, id)
				if *number = uint64(len(f.loaded)); wanted {
					f.rows = append(f.rows, f.cell.get(g, id))
				}
			}
		}
	}
	numbers = sized(&f.numbers, len(g.IDs))
	for i, id := range g.IDs {
		numbers[i] = int32(*g.word(id, f.cell.at+1)) - 1
	}
	for _, id := range f.loaded {
		*g.word(id, f.cell.at+1) = 0
	}
	return numbers, len(f.rows), f.mergeRows(vector.Sequence(len(f.rows)))
}

func (f *custom) mergeRows(numbers []int32) error {
	if len(numbers) == 0 {
		return nil
	}
	b, err := f.states.decode(f.rows)
	if err != nil {
		return err
	}
	return f.accumulator.Merge(numbers, b.Columns)
}

func (f *custom) store(g *groups) error {
	states, err := f.accumulator.State(vector.Sequence(len(f.loaded)))
	if err != nil {
		return err
	}
	f.batch = vector.Batch{Columns: states, Len: len(f.loaded)}
	for i, row := range f.states.encode(&f.batch) {
		f.cell.set(g, f.loaded[i], row)
	}
	return nil
}

func (f *custom) add(g groups, b *vector.Batch) error {
	numbers, _, err := f.load(&g)
	if err != nil {
		return err
	}
	for i, v := range pick(&f.args, b.Columns, f.list) {
		f.args[i] = f.flat[i].Flatten(v, b.Sel)
	}
	if err := f.accumulator.Add(numbers, f.args); err != nil {
		return err
	}
	return f.store(&g)
}

func (f *custom) merge(dst, src groups) error {
	f.targets = f.targets[:0]
	for i, id := range src.IDs {
		if f.cell.isSet(&src, id) {
			f.targets = append(f.targets, dst.IDs[i])
		}
	}
	if dst = dst.with(f.targets); len(dst.IDs) == 0 {
		return nil
	}
	numbers, _, err := f.load(&dst)
	if err != nil {
		return err
	}
	f.rows = f.rows[:0]
	for _, id := range src.IDs {
		if row := f.cell.get(&src, id); row != nil {
			f.rows = append(f.rows, row)
		}
	}
	if err := f.mergeRows(numbers); err != nil {
		return err
	}
	return f.store(&dst)
}

func (f *custom) result(dst columns, g groups) (columns, error) {
	numbers, merged, err := f.load(&g)
	if err != nil {
		return nil, err
	}
	if merged == len(f.loaded) {
		results, err := f.accumulator.Result(numbers)
		return append(dst, results...), err
	}
	// An empty accumulator gives the result of the groups that a filter has left with no state.
	f.out.reset()
	for _, n := range []int{merged, 1} {
		if n > 0 {
			results, err := f.accumulator.Result(vector.Sequence(n))
			if err != nil {
				return nil, err
			}
			f.out.appendRows(results, vector.Sequence(n))
		}
		f.accumulator.Reset()
	}
	for i := range numbers {
		numbers[i] = min(numbers[i], int32(merged))
	}
	return f.picked.take(dst, f.out.lend(f.args[:0]), numbers), nil
}
