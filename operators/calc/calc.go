// Package calc holds the operators that evaluate bound expressions: projection,
// filter and explode. It takes internal types, and is not for outside use.
package calc

import (
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

// NewProject returns an operator whose columns are the expressions.
func NewProject(exprs []*scalar.Expr) flow.Operator { return &project{exprs: exprs} }

type project struct {
	flow.Stateless
	exprs      []*scalar.Expr
	projection *eval.Projection
	out        flow.Output
	batch      vector.Batch
}

func (p *project) Open(ctx *flow.Context, out flow.Output) error {
	p.projection, p.out = eval.NewProjection(ctx.Memory, p.exprs), out
	return nil
}

func (p *project) Push(batch *vector.Batch) error {
	columns, err := p.projection.Eval(batch)
	if err != nil {
		return err
	}
	p.batch = vector.Batch{Columns: columns, Len: batch.Len, Sel: batch.Sel, Kinds: batch.Kinds, Times: batch.Times}
	return p.out.Push(&p.batch)
}

// NewFilter returns an operator that selects the rows for which the condition is true.
func NewFilter(condition *scalar.Expr) flow.Operator { return &filter{condition: condition} }

type filter struct {
	flow.Stateless
	condition *scalar.Expr
	predicate *eval.Predicate
	out       flow.Output
	batch     vector.Batch
}

func (f *filter) Open(ctx *flow.Context, out flow.Output) error {
	f.predicate, f.out = eval.NewPredicate(ctx.Memory, f.condition), out
	return nil
}

func (f *filter) Push(batch *vector.Batch) error {
	rows, err := f.predicate.Select(batch)
	switch {
	case err != nil || len(rows) == 0:
		return err
	case len(rows) == batch.Rows():
		return f.out.Push(batch)
	}
	f.batch = *batch
	f.batch.Sel = rows
	return f.out.Push(&f.batch)
}
