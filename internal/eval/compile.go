package eval

import (
	"fmt"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Projection evaluates bound expressions.
type Projection struct {
	types   []vector.Type
	nodes   []node
	layouts []layout
	columns []*vector.Vector
}

// NewProjection compiles bound expressions. Its scratch is the account's, which may be nil.
func NewProjection(account *memory.Account, exprs []*scalar.Expr) *Projection {
	c := compiler{account: account}
	p := &Projection{columns: make([]*vector.Vector, len(exprs))}
	for _, e := range exprs {
		p.types = append(p.types, e.Type)
		p.nodes = append(p.nodes, c.node(e))
		p.layouts = append(p.layouts, layout{account: account})
	}
	return p
}

// Eval returns a vector for each expression, aligned with the batch's physical
// rows. They are lent until the next call, and no longer than the batch.
func (p *Projection) Eval(batch *vector.Batch) ([]*vector.Vector, error) {
	rows := batch.Selected()
	for i, n := range p.nodes {
		v, err := n.eval(batch, rows)
		if err != nil {
			return nil, err
		}
		p.columns[i] = p.layouts[i].declared(v, p.types[i], rows)
	}
	return p.columns, nil
}

// Predicate evaluates a bound condition.
type Predicate struct{ root selector }

// NewPredicate compiles a bound condition. Its scratch is the account's, which may be nil.
func NewPredicate(account *memory.Account, e *scalar.Expr) *Predicate {
	c := compiler{account: account}
	return &Predicate{c.selector(e)}
}

// Select lends the selected rows for which the condition is true. The result is never nil.
func (p *Predicate) Select(batch *vector.Batch) ([]int32, error) {
	rows, err := p.root.choose(batch, batch.Selected())
	if len(rows) == 0 {
		rows = vector.Sequence(0)
	}
	return rows, err
}

// node computes a value for the listed rows of a batch, and ignores the batch's
// own selection. The result has batch.Len rows and is lent until the next call.
// A wide decimal may come in 64-bit lanes, which the vector's type shows.
type node interface {
	eval(batch *vector.Batch, rows []int32) (*vector.Vector, error)
}

// selector lends those of the listed rows for which a condition is true.
type selector interface {
	choose(batch *vector.Batch, rows []int32) ([]int32, error)
}

// compiler visits subexpressions in the order in which they are evaluated.
type compiler struct {
	account *memory.Account
	// computed lists what will already have been evaluated, on at least the rows
	// that reach the current place. Leaving a guard forgets what was added under it.
	computed []*shared
}

// guard returns the function that leaves it.
func (c *compiler) guard() (leave func()) {
	n := len(c.computed)
	return func() { c.computed = c.computed[:n] }
}

func (c *compiler) find(e *scalar.Expr) *shared {
	for _, s := range c.computed {
		if s.expr.Same(e) {
			return s
		}
	}
	return nil
}

func (c *compiler) node(e *scalar.Expr) node {
	switch e.Op {
	case scalar.Column:
		return column(e.Index)
	case scalar.Literal:
		return newLiteral(e.Value)
	}
	if s := c.find(e); s != nil {
		return reuse{s}
	}
	s := &shared{expr: e, node: c.compute(e)}
	c.computed = append(c.computed, s)
	return s
}

func (c *compiler) compute(e *scalar.Expr) node {
	switch {
	case e.Op == scalar.User:
		return c.user(e)
	case e.Op == scalar.Cast:
		return c.call(e, castKernel(c.account, e))
	case e.IsCall(scalar.And), e.IsCall(scalar.Or):
		return c.junction(e)
	case e.IsCall("case"):
		return c.cases(e)
	case e.IsCall("coalesce"):
		return c.coalesce(e)
	case e.Op == scalar.Call && functions[e.Name].kernel != nil:
		return c.call(e, functions[e.Name].kernel(e))
	}
	return misplaced{fmt.Errorf("%s cannot be evaluated here: Explode belongs in a projection's outputs, and an aggregate in an aggregation", e)}
}

func (c *compiler) selector(e *scalar.Expr) selector {
	switch {
	case c.find(e) != nil:
	case e.IsCall(scalar.And):
		return conjunction(c.selectors(e.Args))
	case e.IsCall(scalar.Or):
		return &disjunction{account: c.account, terms: c.selectors(e.Args)}
	case e.Op == scalar.Call && functions[e.Name].kernel != nil:
		if k := functions[e.Name].kernel(e); k.test != nil {
			return c.call(e, k)
		}
	}
	return &truth{account: c.account, value: c.node(e)}
}

// selectors compiles conditions each of which guards the rest.
func (c *compiler) selectors(conditions []*scalar.Expr) []selector {
	selectors := []selector{c.selector(conditions[0])}
	defer c.guard()()
	for _, e := range conditions[1:] {
		selectors = append(selectors, c.selector(e))
	}
	return selectors
}

type column int

func (c column) eval(batch *vector.Batch, _ []int32) (*vector.Vector, error) {
	return batch.Columns[c], nil
}

type literal struct{ value *vector.Vector }

func newLiteral(value vector.Value) literal {
	if value.Int.IsInt64() {
		value.Type = resized(value.Type, 8)
	}
	return literal{value.Repeat(0)}
}

func (l literal) eval(batch *vector.Batch, _ []int32) (*vector.Vector, error) {
	l.value.Len = batch.Len
	return l.value, nil
}

// shared remembers its node's result for later occurrences of the expression.
type shared struct {
	expr   *scalar.Expr
	node   node
	result *vector.Vector
}

func (s *shared) eval(batch *vector.Batch, rows []int32) (_ *vector.Vector, err error) {
	s.result, err = s.node.eval(batch, rows)
	return s.result, err
}

type reuse struct{ first *shared }

func (r reuse) eval(*vector.Batch, []int32) (*vector.Vector, error) { return r.first.result, nil }

type misplaced struct{ err error }

func (m misplaced) eval(*vector.Batch, []int32) (*vector.Vector, error) { return nil, m.err }
