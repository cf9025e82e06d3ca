package streamagg

import (
	"slices"

	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/operators/aggregate"
	"github.com/millrace/millrace/vector"
)

// function is one subtask's instance of a call. It is never given no groups.
type function interface {
	// add adds the selected rows of b, one for each id.
	add(g groups, b *vector.Batch) error
	// merge adds to each group of dst the group at its position in src, which has had rows, and later ones.
	merge(dst, src groups) error
	// result appends vectors that are lent until the function's next call.
	result(dst columns, g groups) (columns, error)
}

// retractor is a function that undoes add.
type retractor interface {
	retract(g groups, b *vector.Batch) error
}

// kernel is a function whose state is words.
type kernel struct {
	*aggregate.Kernel
	scratch *scratch
}

func (k kernel) add(g groups, b *vector.Batch) error { return k.Add(g.Groups, b) }
func (k kernel) merge(dst, src groups) error         { return k.Merge(dst.Groups, src.Groups) }

func (k kernel) result(dst columns, g groups) (columns, error) { return k.Result(dst, g.Groups) }

func (k kernel) retract(g groups, b *vector.Batch) error {
	rows := k.scratch.fresh(len(g.IDs))
	if err := k.Add(rows.Groups, b); err != nil {
		return err
	}
	return k.Subtract(g.Groups, rows.Groups)
}

// codec moves some columns of batches to bytes, and back to columns of its own.
type codec struct {
	list    []int
	encoder *rowcodec.Encoder
	decoder *rowcodec.Decoder
	out     builders
	in      columns
	decoded vector.Batch
}

func newCodec(account *memory.Account, input vector.Schema, list []int) *codec {
	schema := input.Select(list)
	return &codec{list: list, encoder: rowcodec.NewEncoder(account, schema), decoder: rowcodec.NewDecoder(schema), out: newBuilders(account, schema)}
}

// encode lends the selected rows.
func (c *codec) encode(b *vector.Batch) [][]byte {
	return c.encoder.Encode(pick(&c.in, b.Columns, c.list), b.Sel, b.Len)
}

// decode lends the rows as a batch. A nil row is NULLs.
func (c *codec) decode(rows [][]byte) (*vector.Batch, error) {
	if err := c.decoder.Decode(c.out.reset(), rows); err != nil {
		return nil, err
	}
	c.decoded = vector.Batch{Columns: c.out.lend(c.decoded.Columns[:0]), Len: len(rows)}
	return &c.decoded, nil
}

// recomputed keeps the rows of each group, and runs the batch function over them for each result.
type recomputed struct {
	bag    bag
	codec  *codec
	single *aggregate.Single
	out    builders
}

func newRecomputed(account *memory.Account, input vector.Schema, c Call, results vector.Schema, b bag) (*recomputed, error) {
	list := slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Args, c.Distinct))))
	call := spec.Call{Name: c.Name, Fractions: c.Fractions, Custom: c.Custom}
	for _, arg := range c.Args {
		call.Args = append(call.Args, slices.Index(list, arg))
	}
	single, err := aggregate.NewSingle(account, input.Select(list), call)
	return &recomputed{b, newCodec(account, input, list), single, newBuilders(account, results)}, err
}

func (f *recomputed) add(g groups, b *vector.Batch) error     { return f.put(&g, b, false) }
func (f *recomputed) retract(g groups, b *vector.Batch) error { return f.put(&g, b, true) }

func (f *recomputed) put(g *groups, b *vector.Batch, retracts bool) error {
	for i, row := range f.codec.encode(b) {
		f.bag.add(g, g.IDs[i], retracts, row)
	}
	return nil
}

func (f *recomputed) merge(dst, src groups) error {
	f.bag.replay(&dst, &src, f.bag.add)
	return nil
}

func (f *recomputed) result(dst columns, g groups) (columns, error) {
	const rowsAtOnce = 1024
	f.out.reset()
	for _, id := range g.IDs {
		f.single.Reset()
		for rows := range slices.Chunk(f.bag.live(&g, id, f.bag.distinct), rowsAtOnce) {
			b, err := f.codec.decode(rows)
			if err == nil {
				err = f.single.Add(b)
			}
			if err != nil {
				return nil, err
			}
		}
		results, err := f.single.Result()
		if err != nil {
			return nil, err
		}
		f.out.appendRows(results, vector.Sequence(1))
	}
	return f.out.lend(dst), nil
}
