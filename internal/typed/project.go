package typed

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Project computes a record of a type from each of r's, as dataset.Project documents.
//
//go:noinline
func (r *Relation) Project(of *rowtype.Go, outputs []expr.Expr) *Relation {
	return r.Derive(func(r *Relation, at Call) (*Relation, error) { return project(of, r, outputs, at) })
}

func project(of *rowtype.Go, r *Relation, outputs []expr.Expr, at Call) (*Relation, error) {
	named, err := BindOutputs(outputs, func(tree *scalar.Expr) (*scalar.Expr, error) { return BindWith(r.Field, tree) })
	if err != nil {
		return nil, err
	}
	if len(named) == 0 && (IsRow(of) || !IsStruct(of)) {
		for i, e := range r.View {
			named = append(named, Output{r.Names[i], e})
		}
	}
	exprs, names, err := Fill(of, named, r.Field)
	if err != nil {
		return nil, err
	}
	node, err := explode(r.Node, exprs, at)
	if err != nil {
		return nil, err
	}
	return r.Projected(node, exprs, names, IsStruct(of), at), nil
}

func (r *Relation) Projected(input *plan.Node, exprs []*scalar.Expr, names []string, isStruct bool, at Call) *Relation {
	node := plan.NewProject(input, exprs, names)
	node.Site = at.Site
	return r.Of(node, isStruct)
}

// explode turns the Explode in exprs, if any, into a node, and makes them read its column.
func explode(input *plan.Node, exprs []*scalar.Expr, at Call) (_ *plan.Node, err error) {
	var exploded *scalar.Expr
	schema := slices.Clip(input.Schema)
	for i, e := range exprs {
		exprs[i] = e.Rewrite(func(n *scalar.Expr) *scalar.Expr {
			if n.Op != scalar.Explode {
				return nil
			}
			if exploded == nil {
				exploded, schema = n, append(schema, vector.Field{Name: "element", Type: n.Type, Nullable: n.Nullable})
			}
			if !n.Same(exploded) || n.Args[0].Has(scalar.Explode) {
				err = errors.New("a projection can explode only one list; use two projections")
			}
			return scalar.ColumnOf(schema, len(input.Schema))
		})
	}
	if exploded == nil || err != nil {
		return input, err
	}
	return at.Node(plan.Explode{List: exploded.Args[0], Keep: plan.Span(0, len(input.Schema))}, schema, input), nil
}

// Output is a bound expression and the name of the field that it is for, if it has one.
type Output struct {
	Name  string
	Value *scalar.Expr
}

// BindOutputs binds and names expressions.
func BindOutputs(exprs []expr.Expr, bind func(*scalar.Expr) (*scalar.Expr, error)) ([]Output, error) {
	outputs := make([]Output, len(exprs))
	for i, e := range exprs {
		tree, alias := scalar.Handle(e).Unwrap()
		bound, err := bind(tree)
		if err != nil {
			return nil, err
		}
		outputs[i] = Output{cmp.Or(alias, impliedName(tree)), bound}
	}
	return outputs, nil
}

// impliedName names a field, and an aggregate of one, after that field, and anything else after its text.
func impliedName(tree *scalar.Expr) string {
	switch {
	case tree.Op == scalar.Field:
		return tree.Name[strings.LastIndexByte(tree.Name, '.')+1:]
	case tree.Op == scalar.Aggregate && tree.Func == nil && len(tree.Args) == 1 && tree.Args[0].Op == scalar.Field:
		return impliedName(tree.Args[0])
	case tree.Op == scalar.Aggregate && len(tree.Args) == 0:
		return tree.Name
	}
	return tree.String()
}

// Fill returns the value and name of each field of a type, from the outputs or else from other.
func Fill(of *rowtype.Go, outputs []Output, other Lookup) (values []*scalar.Expr, names []string, err error) {
	if IsRow(of) {
		for _, o := range outputs {
			if slices.Contains(names, o.Name) {
				return nil, nil, fmt.Errorf("two outputs are named %q; rename one with As", o.Name)
			}
			values, names = append(values, o.Value), append(names, o.Name)
		}
		return values, names, nil
	}
	t, err := LayoutOf(of)
	if err != nil {
		return nil, nil, err
	}
	goType := of.Type
	values = make([]*scalar.Expr, len(t.Schema))
	if !t.IsStruct {
		if len(outputs) != 1 {
			return nil, nil, fmt.Errorf("a %s is made from one value, not %d", goType, len(outputs))
		}
		outputs = []Output{{t.Schema[0].Name, outputs[0].Value}}
	}
	for _, o := range outputs {
		i, err := t.Schema.Find(o.Name)
		if err != nil {
			return nil, nil, fmt.Errorf("%s has %w; say with As which one the output fills", goType, err)
		}
		if values[i] != nil {
			return nil, nil, fmt.Errorf("two outputs fill field %s of %s; rename one with As", t.Schema[i].Name, goType)
		}
		values[i] = o.Value
	}
	for i, f := range t.Schema {
		if values[i] == nil {
			if values[i], err = other(f.Name); err != nil {
				return nil, nil, fmt.Errorf("nothing fills field %s of %s: %w", f.Name, goType, err)
			}
		}
		if values[i], err = eval.Coerce(values[i], f.Type); err != nil {
			return nil, nil, fmt.Errorf("field %s of %s: %w", f.Name, goType, err)
		}
	}
	return values, t.Schema.Names(), nil
}

// Func makes an expression of a Go function of the record.
func Func[T, K any](f func(T) K) expr.Expr {
	in, inErr := TypeOf[T]()
	out, outErr := TypeOf[K]()
	if err := cmp.Or(inErr, outErr, RequireFunctions(f != nil)); err != nil {
		return Invalid(err)
	}
	function := &scalar.Func{Params: in.Schema, Result: out.Whole()}
	function.New = func(account *memory.Account) func([]*vector.Vector, int) (*vector.Vector, error) {
		decode, encode := in.NewDecoder(), out.NewEncoder(account)
		var records []T
		var results []K
		whole := &vector.Vector{Type: function.Result.Type}
		return func(args []*vector.Vector, n int) (_ *vector.Vector, err error) {
			if records, err = decode(records[:0], &vector.Batch{Columns: args, Len: n}); err != nil {
				return nil, err
			}
			results = results[:0]
			for _, record := range records {
				results = append(results, f(record))
			}
			batch, err := encode(results)
			switch {
			case err != nil:
				return nil, err
			case !out.IsStruct:
				return batch.Columns[0], nil
			}
			whole.Len, whole.Children = n, batch.Columns
			return whole, nil
		}
	}
	return OverRecord(scalar.User, "func", function)
}

// OverRecord returns the call of a function with the record's fields that its parameters name.
func OverRecord(op scalar.Op, name string, f *scalar.Func) expr.Expr {
	tree := &scalar.Expr{Op: op, Name: name, Func: f}
	for _, param := range f.Params {
		tree.Args = append(tree.Args, &scalar.Expr{Op: scalar.Field, Name: param.Name})
	}
	return expr.Expr(scalar.Wrap(tree, ""))
}
