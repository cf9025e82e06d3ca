package calc

import (
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/text"
	"github.com/millrace/millrace/vector"
)

// NewExplode returns an operator that emits a row for each element of a list:
// the kept input columns, and then the element. A NULL list has no elements.
func NewExplode(list *scalar.Expr, keep []int) flow.Operator { return &explode{list: list, keep: keep} }

// elementCursor walks the elements of a vector's rows, as text.Tokenizer does its words.
type elementCursor interface {
	Reset(v *vector.Vector, sel []int32)
	Next(limit int) *vector.Vector
	Rows() []int32
}

type explode struct {
	flow.Stateless
	list     *scalar.Expr
	keep     []int
	ctx      *flow.Context
	out      flow.Output
	input    *eval.Projection
	elements elementCursor
	kept     vector.Batch // the input's kept columns
	builders []*vector.Builder
	marks    flow.Marks
	batch    vector.Batch
}

func (x *explode) Open(ctx *flow.Context, out flow.Output) error {
	x.ctx, x.out = ctx, out
	input := x.list
	if input.IsCall(scalar.Words) {
		input = input.Args[0]
		lower := input.IsCall(scalar.Lower)
		if lower {
			input = input.Args[0]
		}
		x.elements = text.NewTokenizer(ctx.Memory, lower)
	} else {
		x.elements = &listCursor{ctx: ctx, builder: vector.NewBuilder(ctx.Memory, input.Type.Fields[0].Type)}
	}
	x.input = eval.NewProjection(ctx.Memory, []*scalar.Expr{input})
	x.kept.Columns = make([]*vector.Vector, len(x.keep))
	x.builders = make([]*vector.Builder, len(x.keep)+1)
	x.batch.Columns = make([]*vector.Vector, len(x.keep)+1)
	return nil
}

func (x *explode) Push(batch *vector.Batch) error {
	input, err := x.input.Eval(batch)
	if err != nil {
		return err
	}
	for i, column := range x.keep {
		x.kept.Columns[i] = batch.Columns[column]
	}
	x.elements.Reset(input[0], batch.Sel)
	for {
		elements := x.elements.Next(x.ctx.BatchRows)
		if elements == nil {
			return nil
		}
		if err := x.emit(elements, batch); err != nil {
			return err
		}
	}
}

// emit pushes the elements beside their rows' kept columns, in parts if repeating those takes many bytes.
func (x *explode) emit(elements *vector.Vector, from *vector.Batch) error {
	last := len(x.keep)
	x.batch.Columns[last], x.batch.Len, x.batch.Kinds, x.batch.Times = elements, elements.Len, nil, nil
	if last == 0 && from.Kinds == nil && from.Times == nil {
		return x.out.Push(&x.batch)
	}
	rows := x.elements.Rows()
	for done := 0; done < len(rows); done += x.batch.Len {
		x.batch.Len, _ = x.kept.Fit(rows[done:], x.ctx.BatchBytes)
		part := rows[done : done+x.batch.Len]
		for i, v := range x.kept.Columns {
			x.take(i, v, part)
		}
		if len(part) < len(rows) {
			x.take(last, elements, vector.Sequence(done + len(part))[done:])
		}
		x.marks.Take(from, part)
		x.marks.Put(&x.batch)
		if err := x.out.Push(&x.batch); err != nil {
			return err
		}
	}
	return nil
}

func (x *explode) take(column int, v *vector.Vector, rows []int32) {
	if x.builders[column] == nil {
		x.builders[column] = vector.NewBuilder(x.ctx.Memory, v.Type)
	}
	x.batch.Columns[column] = x.builders[column].Take(v, rows)
}

// listCursor is the elementCursor of stored lists.
type listCursor struct {
	ctx     *flow.Context
	builder *vector.Builder
	lists   *vector.Vector
	pending []int32 // the rows not yet finished
	done    int32   // how many elements of the first pending row are out
	scratch []byte
	rows    []int32
}

func (c *listCursor) Reset(v *vector.Vector, sel []int32) {
	if sel == nil {
		sel = vector.Sequence(v.Len)
	}
	c.lists, c.pending, c.done = v, sel, 0
}

func (c *listCursor) Next(limit int) *vector.Vector {
	c.scratch = c.ctx.Memory.Grow(c.scratch[:0], 2*4*limit)
	both := vector.Cast[int32](c.scratch)
	rows, indexes := both[:0], both[limit:limit]
	var children *vector.Vector
	for ; len(c.pending) > 0; c.pending, c.done = c.pending[1:], 0 {
		row := c.pending[0]
		if c.lists.IsNull(int(row)) {
			continue
		}
		stored, i := c.lists.Resolve(int(row))
		children = stored.Children[0]
		offsets := vector.Values[int32](stored)
		for ; offsets[i]+c.done < offsets[i+1] && len(rows) < limit; c.done++ {
			rows, indexes = append(rows, row), append(indexes, offsets[i]+c.done)
		}
		if len(rows) == limit {
			break
		}
	}
	if c.rows = rows; len(rows) == 0 {
		return nil
	}
	return c.builder.Take(children, indexes)
}

func (c *listCursor) Rows() []int32 { return c.rows }
