package functions

import (
	"fmt"
	"slices"
	"sync"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// castNested casts each part of a collection or row. With try, a part that fails makes the whole NULL.
func (ctx Context) castNested(v Value, to types.Type, try bool) Value {
	parts := slices.Clone(v.Type.Fields)
	for i := range parts {
		parts[i].Type.Nullable = true
	}
	schema, casts := types.Schema(parts), make([]*scalar.Expr, len(parts))
	plain, strict := true, make([]bool, len(parts))
	for i, part := range parts {
		column, target := scalar.ColumnOf(schema, i), to.Fields[i].Type
		e := ctx.cast(Value{Expr: column, Type: part.Type}, target, try).Expr
		casts[i], strict[i] = e, try && (part.Type.Kind.IsText() || part.Type.Kind.IsNested())
		plain = plain && (e == column || e.Op == scalar.Cast && e.Args[0] == column)
	}
	if plain {
		return typed(v.Expr, to)
	}
	result := vector.Field{Type: to.Vector(), Nullable: try}
	f := &scalar.Func{Params: vector.Schema{{Type: v.Expr.Type}}, Result: result}
	f.New = func(account *memory.Account) func([]*vector.Vector, int) (*vector.Vector, error) {
		c := &nestedCaster{projection: eval.NewProjection(account, casts), strict: strict, input: vector.NewBuilder(account, v.Expr.Type), to: result.Type}
		for _, e := range casts {
			c.builders = append(c.builders, vector.NewBuilder(account, e.Type))
		}
		return c.apply
	}
	f = shareCast(fmt.Sprintf("%#v %#v %v %s", v.Type, to, try, ctx.zoneLiteral().Expr), f)
	return typed(&scalar.Expr{Op: scalar.User, Name: "cast", Func: f, Args: []*scalar.Expr{v.Expr}, Type: result.Type, Nullable: try || v.Expr.Nullable}, to)
}

// nestedCasts gives equal casts one function, so that GROUP BY sees that they are the same.
var nestedCasts = struct {
	sync.Mutex
	byKey map[string]*scalar.Func
}{byKey: map[string]*scalar.Func{}}

func shareCast(key string, f *scalar.Func) *scalar.Func {
	const mostCasts = 1 << 10
	nestedCasts.Lock()
	defer nestedCasts.Unlock()
	if earlier, found := nestedCasts.byKey[key]; found {
		return earlier
	}
	if len(nestedCasts.byKey) == mostCasts {
		clear(nestedCasts.byKey)
	}
	nestedCasts.byKey[key] = f
	return f
}

type nestedCaster struct {
	projection *eval.Projection
	strict     []bool // by part: whether it turns NULL only by failing
	to         vector.Type
	input      *vector.Builder
	builders   []*vector.Builder
	children   []*vector.Vector
	valid      vector.Bitmap
}

func (c *nestedCaster) apply(args []*vector.Vector, n int) (*vector.Vector, error) {
	// The copy has no elements but those of its rows.
	c.input.Reset()
	c.input.AppendRows(args[0], vector.Sequence(n))
	out := *c.input.Vector()
	parts := out.Children
	if c.to.Kind == vector.Map {
		parts = parts[0].Children
	}
	size := parts[0].Len
	columns, err := c.projection.Eval(&vector.Batch{Columns: parts, Len: size})
	if err != nil {
		return nil, err
	}
	c.children = c.children[:0]
	for i, column := range columns {
		c.children = append(c.children, c.builders[i].Flatten(column, nil))
	}
	if out.Type, out.Children = c.to, c.children; c.to.Kind == vector.Map {
		out.Children = []*vector.Vector{{Type: c.to.Fields[0].Type, Len: size, Children: c.children}}
	}
	if slices.Contains(c.strict, true) {
		out.Valid = c.succeeded(&out, parts)
	}
	return &out, nil
}

// succeeded returns the rows in which no part failed.
func (c *nestedCaster) succeeded(out *vector.Vector, parts []*vector.Vector) vector.Bitmap {
	c.valid = c.valid[:0]
	for row := range out.Len {
		if row%64 == 0 {
			c.valid = append(c.valid, ^uint64(0))
		}
		from, to := row, row+1
		if c.to.Kind != vector.Struct {
			offsets := vector.Values[int32](out)
			from, to = int(offsets[row]), int(offsets[row+1])
		}
		for i, part := range parts {
			for j := from; j < to && c.strict[i]; j++ {
				if c.children[i].IsNull(j) && !part.IsNull(j) {
					c.valid.Clear(row)
				}
			}
		}
	}
	return c.valid
}
