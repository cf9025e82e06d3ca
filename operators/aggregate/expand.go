package aggregate

import (
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// NewExpand returns an operator that emits each batch once through each of the
// projections, for grouping sets and distinct aggregates.
func NewExpand(projections [][]*scalar.Expr) flow.Operator { return &expand{exprs: projections} }

type expand struct {
	flow.Stateless
	exprs       [][]*scalar.Expr
	projections []*eval.Projection
	out         flow.Output
	batch       vector.Batch
}

func (e *expand) Open(ctx *flow.Context, out flow.Output) error {
	e.out = out
	for _, exprs := range e.exprs {
		e.projections = append(e.projections, eval.NewProjection(ctx.Memory, exprs))
	}
	return nil
}

func (e *expand) Push(b *vector.Batch) error {
	for _, p := range e.projections {
		columns, err := p.Eval(b)
		if err != nil {
			return err
		}
		e.batch = vector.Batch{Columns: columns, Len: b.Len, Sel: b.Sel, Kinds: b.Kinds}
		if err := e.out.Push(&e.batch); err != nil {
			return err
		}
	}
	return nil
}
