package eval

import (
	"slices"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

func init() {
	register("case", function{usage: "conditions, each followed by a value, and a last value; the values need a common type", bind: bindCase})
	register("coalesce", function{usage: "one or more values that have a common type", bind: func(e *scalar.Expr) error {
		e.Nullable = all(e.Args, isNullable)
		return unifyResults(e, e.Args)
	}})
}

// unifyResults casts a call's possible results to their common type, which becomes its own.
func unifyResults(e *scalar.Expr, results []*scalar.Expr) error {
	common, ok := adaptAll(results, adaptToCompute)
	if !ok {
		return errUsage
	}
	e.Type = common
	castAll(results, common)
	return nil
}

func bindCase(e *scalar.Expr) error {
	last := len(e.Args) - 1
	if last%2 != 0 || last == 0 {
		return errUsage
	}
	var results []*scalar.Expr
	for i := 0; i < last; i += 2 {
		if !accepts(vector.Bool, e.Args[i].Type.Kind) {
			return errUsage
		}
		e.Args[i] = castTo(e.Args[i], boolType)
		results = append(results, e.Args[i+1])
	}
	results = append(results, e.Args[last])
	e.Nullable = slices.ContainsFunc(results, isNullable)
	err := unifyResults(e, results)
	for i, result := range results {
		e.Args[min(2*i+1, last)] = result
	}
	return err
}

// cases is CASE. It has one more value than conditions.
type cases struct {
	merger
	conditions []selector
	values     []node
	left       scratch[int32]
}

func (c *compiler) cases(e *scalar.Expr) node {
	n := &cases{merger: newMerger(c.account, e.Type, len(e.Args)/2+1), conditions: []selector{c.selector(e.Args[0])}}
	defer c.guard()()
	for i, arg := range e.Args[1:] {
		if i%2 == 1 && i != len(e.Args)-2 {
			n.conditions = append(n.conditions, c.selector(arg))
			continue
		}
		leave := c.guard()
		n.values = append(n.values, c.node(arg))
		leave()
	}
	return n
}

func (c *cases) eval(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	c.reset(batch.Len)
	for i, value := range c.values {
		chosen := rows
		if i < len(c.conditions) {
			var err error
			if chosen, err = c.conditions[i].choose(batch, rows); err != nil {
				return nil, err
			}
		}
		if len(chosen) > 0 {
			v, err := value.eval(batch, chosen)
			if err != nil {
				return nil, err
			}
			c.add(i, v, chosen)
		}
		if len(chosen) == len(rows) {
			break
		}
		// A condition that chooses some rows and not others lends a list of its own.
		rows = without(c.left.get(c.account, len(rows)), rows, chosen)
	}
	return c.merge(), nil
}

type coalesce struct {
	merger
	values []node
	chosen []scratch[int32]
	left   scratch[int32]
}

func (c *compiler) coalesce(e *scalar.Expr) node {
	return &coalesce{merger: newMerger(c.account, e.Type, len(e.Args)), values: c.guarded(e.Args), chosen: make([]scratch[int32], len(e.Args))}
}

func (c *coalesce) eval(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	c.reset(batch.Len)
	for i, value := range c.values {
		v, err := value.eval(batch, rows)
		if err != nil {
			return nil, err
		}
		chosen := rows
		if i < len(c.values)-1 && v.Valid != nil {
			chosen = whereNull(c.chosen[i].get(c.account, len(rows)), rows, v, false)
		}
		if len(chosen) > 0 {
			c.add(i, v, chosen)
		}
		if len(chosen) == len(rows) {
			break
		}
		rows = without(c.left.get(c.account, len(rows)), rows, chosen)
	}
	return c.merge(), nil
}

// merger makes one vector of the branches of a conditional, each of which covers some rows.
type merger struct {
	frame
	typ     vector.Type
	null    *vector.Vector
	parts   []part
	layouts []layout // by branch
	buffers [][]byte
	indexes scratch[int32]
	stacked *vector.Builder
}

type part struct {
	layout *layout
	value  *vector.Vector
	rows   []int32
}

func newMerger(account *memory.Account, t vector.Type, branches int) merger {
	return merger{
		frame: frame{account: account}, typ: t, null: vector.Value{Type: t}.Repeat(0),
		layouts: slices.Repeat([]layout{{account: account}}, branches),
	}
}

func (m *merger) reset(n int) { m.n, m.valid, m.parts = n, nil, m.parts[:0] }

func (m *merger) add(branch int, v *vector.Vector, rows []int32) {
	m.parts = append(m.parts, part{&m.layouts[branch], v, rows})
}

func (m *merger) merge() *vector.Vector {
	switch {
	case len(m.parts) == 0:
		m.null.Len = m.n
		return m.null
	case len(m.parts) == 1:
		return m.parts[0].value
	case m.typ.Kind.IsNested():
		return m.mergeNested()
	}
	width := 0
	for _, p := range m.parts {
		if p.value.Encoding != vector.Constant || !p.value.IsNull(0) {
			width = max(width, p.value.Type.Width())
		}
	}
	m.start(resized(m.typ, max(width, 8)))
	m.buffers = m.buffers[:0]
	for _, p := range m.parts {
		width := m.out.Type.Width()
		v, _ := p.layout.resize(p.layout.plain(p.value, p.rows), width, p.rows)
		switch width {
		case 1:
			scatter(output[uint8](&m.frame), v, p.rows)
		case 2:
			scatter(output[uint16](&m.frame), v, p.rows)
		case 4:
			scatter(output[uint32](&m.frame), v, p.rows)
		case 8:
			scatter(output[uint64](&m.frame), v, p.rows)
		default:
			scatter(output[vector.View](&m.frame), v, p.rows)
			m.adoptBuffers(v, p.rows)
		}
		for _, row := range whereNull(m.indexes.get(m.account, len(p.rows)), p.rows, v, true) {
			m.validity().Clear(int(row))
		}
	}
	m.out.Buffers = m.buffers
	return m.finish()
}

func scatter[T vector.Element](out []T, v *vector.Vector, rows []int32) {
	values := operandOf[T](v)
	for _, row := range rows {
		out[row] = values.at(row)
	}
}

// adoptBuffers lists v's buffers after those of earlier branches, and renumbers its long views.
func (m *merger) adoptBuffers(v *vector.Vector, rows []int32) {
	if base := uint64(len(m.buffers)); base > 0 && len(v.Buffers) > 0 {
		views := vector.Values[vector.View](&m.out)
		for _, row := range rows {
			views[row][1] += base * uint64(bit(views[row].Len() > vector.MaxInline))
		}
	}
	m.buffers = append(m.buffers, v.Buffers...)
}

func (m *merger) mergeNested() *vector.Vector {
	if m.stacked == nil {
		m.stacked = vector.NewBuilder(m.account, m.typ)
	}
	m.stacked.Reset()
	indexes := noRows(m.indexes.get(m.account, m.n))
	for _, p := range m.parts {
		for i, row := range p.rows {
			indexes[row] = int32(m.stacked.Len() + i)
		}
		m.stacked.AppendRows(p.value, p.rows)
	}
	m.start(m.typ)
	return m.build().Take(m.stacked.Vector(), indexes)
}
