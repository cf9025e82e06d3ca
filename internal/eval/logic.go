package eval

import (
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

func init() {
	register(scalar.And, function{usage: "conditions", bind: variadic(vector.Bool)})
	register(scalar.Or, function{usage: "conditions", bind: variadic(vector.Bool)})
	register("not", function{usage: "a condition", bind: signature(boolType, vector.Bool),
		kernel: fixed(kernel{test: func(f *frame, dst []int32) []int32 { return whereByte(dst, f.rows, f.args[0], 0) }})})
	registerNullTest("is_null", true)
	registerNullTest("is_not_null", false)
}

func registerNullTest(name string, null bool) {
	register(name, function{
		usage: "one value",
		bind: func(e *scalar.Expr) error {
			if len(e.Args) != 1 {
				return errUsage
			}
			e.Type, e.Nullable = boolType, false
			return nil
		},
		kernel: fixed(kernel{seesNulls: true, test: func(f *frame, dst []int32) []int32 { return whereNull(dst, f.rows, f.args[0], null) }}),
	})
}

// whereByte writes to dst, which may be rows, the rows at which a BOOL vector holds a value. None may be NULL.
func whereByte(dst, rows []int32, v *vector.Vector, value uint8) []int32 {
	dst = dst[:len(rows)]
	n, flip := 0, value^1
	if v.Encoding == vector.Dictionary {
		entries, codes := v.Dict.Data, vector.Values[int32](v)
		for _, row := range rows {
			dst[n] = row
			n += int(entries[codes[row]] ^ flip)
		}
		return dst[:n]
	}
	values := operandOf[uint8](v)
	for _, row := range rows {
		dst[n] = row
		n += int(values.at(row) ^ flip)
	}
	return dst[:n]
}

func whereTrue(dst, rows []int32, v *vector.Vector) []int32 {
	return whereByte(dst, whereNull(dst, rows, v, false), v, 1)
}

// truth selects by a computed value.
type truth struct {
	account *memory.Account
	value   node
	passed  scratch[int32]
}

func (t *truth) choose(batch *vector.Batch, rows []int32) ([]int32, error) {
	v, err := t.value.eval(batch, rows)
	if err != nil {
		return nil, err
	}
	return whereTrue(t.passed.get(t.account, len(rows)), rows, v), nil
}

// conjunction narrows the rows by each term in turn.
type conjunction []selector

func (c conjunction) choose(batch *vector.Batch, rows []int32) (_ []int32, err error) {
	for _, term := range c {
		if rows, err = term.choose(batch, rows); len(rows) == 0 {
			break
		}
	}
	return rows, err
}

// disjunction gives each term the rows that those before it left.
type disjunction struct {
	account      *memory.Account
	terms        []selector
	left, passed scratch[int32]
}

func (d *disjunction) choose(batch *vector.Batch, rows []int32) ([]int32, error) {
	left := rows
	for _, term := range d.terms {
		passed, err := term.choose(batch, left)
		if err != nil {
			return nil, err
		}
		if len(passed) == len(left) {
			return rows, nil
		}
		left = without(d.left.get(d.account, len(rows)), left, passed)
	}
	return without(d.passed.get(d.account, len(rows)), rows, left), nil
}

// junction is the three-valued AND or OR.
type junction struct {
	frame
	terms    []node
	decisive uint8 // the value of a term that settles the result
	layout   layout
	open     scratch[int32]
}

func (c *compiler) junction(e *scalar.Expr) node {
	return &junction{frame: frame{account: c.account}, terms: c.guarded(e.Args), decisive: bit(e.Name == scalar.Or), layout: layout{account: c.account}}
}

// guarded compiles values each of which guards the rest.
func (c *compiler) guarded(values []*scalar.Expr) []node {
	nodes := []node{c.node(values[0])}
	defer c.guard()()
	for _, e := range values[1:] {
		nodes = append(nodes, c.node(e))
	}
	return nodes
}

func (j *junction) eval(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	j.n, j.valid = batch.Len, nil
	j.start(boolType)
	out, open := output[uint8](&j.frame), j.open.get(j.account, len(rows))
	for _, term := range j.terms {
		v, err := term.eval(batch, rows)
		if err != nil {
			return nil, err
		}
		v = j.layout.plain(v, rows)
		values, n := operandOf[uint8](v), 0
		if v.Valid == nil && j.valid == nil {
			for _, row := range rows {
				out[row], open[n] = values.at(row), row
				n += int(values.at(row) ^ j.decisive)
			}
		} else {
			n = j.mergeNulls(out, open, rows, v)
		}
		if rows = open[:n]; n == 0 {
			break
		}
	}
	return j.finish(), nil
}

// mergeNulls takes in a term where it or the result so far has NULLs, and counts the rows that stay open.
func (j *junction) mergeNulls(out []uint8, open, rows []int32, v *vector.Vector) (n int) {
	values, valid := operandOf[uint8](v), j.validity()
	for _, row := range rows {
		null := v.IsNull(int(row))
		if !null && values.at(row) == j.decisive {
			out[row] = j.decisive
			valid.Set(int(row))
			continue
		}
		if null {
			valid.Clear(int(row))
		}
		out[row], open[n] = j.decisive^1, row
		n++
	}
	return n
}
