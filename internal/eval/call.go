package eval

import (
	"fmt"
	"strings"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// call applies a kernel. It deals with NULLs, encodings and the width of decimals, so that kernels need not.
type call struct {
	frame
	expr    *scalar.Expr
	kernel  kernel
	nodes   []node
	inputs  []*vector.Vector // as the nodes gave them
	plain   []*vector.Vector // with dictionaries decoded
	layouts []layout         // of each argument
	result  layout
	live    scratch[int32]
	passed  scratch[int32]

	null, constant *vector.Vector
	// variable is the only argument that is not a literal, or -1.
	variable int
	entries  entryCache
}

func (c *compiler) call(e *scalar.Expr, k kernel) *call {
	n := len(e.Args) - k.literals
	call := &call{
		frame: frame{account: c.account, args: make([]*vector.Vector, n), tolerant: k.tolerant},
		expr:  e, kernel: k, inputs: make([]*vector.Vector, n), plain: make([]*vector.Vector, n),
		result: layout{account: c.account}, null: vector.Value{Type: e.Type}.Repeat(0), constant: new(vector.Vector),
		variable: -1,
	}
	variables := 0
	for i, arg := range e.Args[:n] {
		call.nodes = append(call.nodes, c.node(arg))
		call.layouts = append(call.layouts, layout{account: c.account})
		if !isLiteral(arg) {
			call.variable = i
			variables++
		}
	}
	if variables != 1 || k.seesNulls || e.Type.Kind.IsNested() {
		call.variable = -1
	}
	return call
}

func (c *call) eval(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	if v, err := c.shortcut(batch, rows); v != nil || err != nil {
		return v, err
	}
	return c.apply(batch.Len, rows)
}

// choose is for kernels that have a test.
func (c *call) choose(batch *vector.Batch, rows []int32) ([]int32, error) {
	v, err := c.shortcut(batch, rows)
	switch {
	case err != nil:
		return nil, err
	case v != nil:
		return whereTrue(c.passed.get(c.account, len(rows)), rows, v), nil
	}
	c.load(batch.Len, rows)
	return c.test(), nil
}

// shortcut evaluates the arguments, and returns the result if that takes no work for each row.
func (c *call) shortcut(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	constant, null := true, len(rows) == 0
	for i, n := range c.nodes {
		v, err := n.eval(batch, rows)
		if err != nil {
			return nil, err
		}
		c.inputs[i] = v
		constant = constant && v.Encoding == vector.Constant
		null = null || v.Encoding == vector.Constant && v.IsNull(0) && !c.kernel.seesNulls
	}
	switch {
	case null:
		c.null.Len = batch.Len
		return c.null, nil
	case constant:
		v, err := c.apply(1, vector.Sequence(1))
		if err != nil {
			return nil, err
		}
		*c.constant = *v
		c.constant.Encoding, c.constant.Len = vector.Constant, batch.Len
		return c.constant, nil
	case c.variable >= 0 && c.inputs[c.variable].Encoding == vector.Dictionary:
		return c.perEntry(len(rows)), nil
	}
	return nil, nil
}

// load sets up the frame for the inputs.
func (c *call) load(n int, rows []int32) {
	c.n, c.rows, c.valid = n, rows, nil
	for i, v := range c.inputs {
		if c.kernel.seesNulls {
			c.plain[i] = v
			continue
		}
		c.plain[i] = c.layouts[i].plain(v, rows)
		if v.Encoding != vector.Constant && v.Valid != nil {
			c.require(v.Valid)
		}
	}
	if c.valid != nil {
		c.rows = whereBit(c.live.get(c.account, len(rows)), rows, c.valid, true)
	}
}

// resize lays out the frame's decimals in width bytes, or as declared if width is 0, and reports whether they fit.
func (c *call) resize(width int) (fits bool) {
	for i, v := range c.plain {
		if width == 0 {
			c.args[i] = c.layouts[i].declared(v, c.expr.Args[i].Type, c.rows)
		} else if c.args[i], fits = c.layouts[i].resize(v, width, c.rows); !fits {
			return false
		}
	}
	return true
}

func (c *call) test() []int32 {
	dst := c.passed.get(c.account, len(c.rows))
	if lanes := c.kernel.lanes; lanes != nil && c.resize(8) {
		return lanes.test(&c.frame, dst)
	}
	c.resize(c.kernel.decimalWidth())
	return c.kernel.test(&c.frame, dst)
}

func (c *call) apply(n int, rows []int32) (*vector.Vector, error) {
	c.load(n, rows)
	t := c.expr.Type
	if c.kernel.test != nil {
		c.start(t)
		out := output[uint8](&c.frame)
		clear(out)
		for _, row := range c.test() {
			out[row] = 1
		}
		return c.finish(), nil
	}
	if lanes := c.kernel.lanes; lanes != nil && c.resize(8) {
		c.start(resized(t, 8))
		c.tolerant = false
		err := lanes.run(&c.frame)
		if c.tolerant = c.kernel.tolerant; err == nil {
			return c.finish(), nil
		}
	}
	width := c.kernel.decimalWidth()
	c.resize(width)
	if width != 0 {
		t = resized(t, width)
	}
	c.start(t)
	if err := c.kernel.run(&c.frame); err != nil {
		return nil, c.explain(err)
	}
	if isWide(c.expr.Type) {
		return c.finish(), nil
	}
	return c.result.declared(c.finish(), c.expr.Type, c.rows), nil
}

// explain adds the expression and the failed row's values to an error.
func (c *call) explain(err error) error {
	const longest = 100
	if c.expr.Op == scalar.Cast && c.expr.Type.Kind.IsNested() {
		return fmt.Errorf("%s: %w", c.expr, err)
	}
	values := make([]string, len(c.args))
	for i, v := range c.args {
		values[i] = scalar.LiteralOf(v.Value(int(c.failed))).String()
		if len(values[i]) > longest {
			values[i] = strings.ToValidUTF8(values[i][:longest], "") + "..."
		}
	}
	written := strings.NewReplacer(wrapping+"+", "+", wrapping+"-", "-", wrapping+"*", "*", wrapping+"/", "/", wrapping+"%", "%").Replace(c.expr.String())
	return fmt.Errorf("%s failed for %s: %w%s", written, strings.Join(values, " and "), err, remedy(c.expr, err))
}

// mostEntries bounds the scratch that a dictionary larger than its batch can take.
const mostEntries = 1 << 13

// entryCache holds a function's results for the entries of a dictionary.
type entryCache struct {
	id, resultID uint64
	rows         int  // seen with this dictionary
	done         bool // results is final, and nil if an entry failed or gave NULL
	results      *vector.Vector
	builders     [2]*vector.Builder // by whether decimals are wide
	out          vector.Vector
}

func (e *entryCache) keep(account *memory.Account, v *vector.Vector) *vector.Vector {
	b := &e.builders[bit(isWide(v.Type))]
	if *b == nil {
		*b = vector.NewBuilder(account, v.Type)
	}
	(*b).Reset()
	(*b).AppendRows(v, vector.Sequence(v.Len))
	return (*b).Vector()
}

// perEntry applies the kernel to a dictionary, once as many rows as it has
// entries have been seen. It returns nil if the rows must be computed instead.
func (c *call) perEntry(rows int) *vector.Vector {
	v, cache := c.inputs[c.variable], &c.entries
	if v.DictID == 0 || v.DictID != cache.id {
		cache.id, cache.rows, cache.done, cache.results = v.DictID, 0, false, nil
	}
	cache.rows += rows
	if size := v.Dict.Len; !cache.done && 0 < size && size <= min(cache.rows, max(v.Len, mostEntries)) {
		c.inputs[c.variable] = v.Dict
		results, err := c.apply(size, vector.Sequence(size))
		c.inputs[c.variable] = v
		// An entry that fails may be one that no selected row uses.
		if cache.done = true; err == nil && results.Valid == nil {
			cache.results, cache.resultID = results, 0
			if v.DictID != 0 {
				cache.results, cache.resultID = cache.keep(c.account, results), vector.NewDictID()
			}
		}
	}
	if cache.results == nil {
		return nil
	}
	cache.out = *v
	cache.out.Type, cache.out.Dict, cache.out.DictID = cache.results.Type, cache.results, cache.resultID
	return &cache.out
}
