package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Where keeps the records for which the condition is true.
func (d DataSet[T]) Where(condition expr.Expr) DataSet[T] {
	return derive[T](d, func(r *relation, at call) (*relation, error) {
		bound, err := r.bindCondition(condition)
		if err != nil {
			return nil, err
		}
		return r.through(at.node(plan.Filter{Condition: bound}, r.node.Schema, r.node)), nil
	})
}

// Project computes a U from each record. Each output fills the field of its
// name, given by As, and the other fields of U come from the input's fields of
// the same names. A U that is not a struct takes one output, and a [Row] takes
// the outputs as they are. With [expr.Explode] in an output, Project is a flat map.
func Project[U, T any](d DataSet[T], outputs ...expr.Expr) DataSet[U] {
	return derive[U](d, func(r *relation, at call) (*relation, error) { return project[U](r, outputs, at) })
}

func project[U any](r *relation, outputs []expr.Expr, at call) (*relation, error) {
	named, err := bindOutputs(outputs, func(tree *scalar.Expr) (*scalar.Expr, error) { return bindWith(r.field, tree) })
	if err != nil {
		return nil, err
	}
	if len(named) == 0 && (isRow[U]() || !isStruct[U]()) {
		for i, e := range r.view {
			named = append(named, output{r.names[i], e})
		}
	}
	exprs, names, err := fill[U](named, r.field)
	if err != nil {
		return nil, err
	}
	node, err := explode(r.node, exprs, at)
	if err != nil {
		return nil, err
	}
	return r.projected(node, exprs, names, isStruct[U](), at), nil
}

func (r *relation) projected(input *plan.Node, exprs []*scalar.Expr, names []string, isStruct bool, at call) *relation {
	node := plan.NewProject(input, exprs, names)
	node.Site = at.site
	return r.of(node, isStruct)
}

func isStruct[T any]() bool {
	t, err := mapping[T]()
	return err != nil || t.IsStruct()
}

// explode turns the Explode in exprs, if any, into a node, and makes them read its column.
func explode(input *plan.Node, exprs []*scalar.Expr, at call) (_ *plan.Node, err error) {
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
	return at.node(plan.Explode{List: exploded.Args[0], Keep: plan.Span(0, len(input.Schema))}, schema, input), nil
}

// output is a bound expression and the name of the field that it is for, if it has one.
type output struct {
	name  string
	value *scalar.Expr
}

func bindOutputs(exprs []expr.Expr, bind func(*scalar.Expr) (*scalar.Expr, error)) ([]output, error) {
	outputs := make([]output, len(exprs))
	for i, e := range exprs {
		tree, alias := scalar.Handle(e).Unwrap()
		bound, err := bind(tree)
		if err != nil {
			return nil, err
		}
		outputs[i] = output{cmp.Or(alias, impliedName(tree)), bound}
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

// fill returns the value and name of each field of U, from the outputs or else from other.
func fill[U any](outputs []output, other lookup) (values []*scalar.Expr, names []string, err error) {
	if isRow[U]() {
		for _, o := range outputs {
			if slices.Contains(names, o.name) {
				return nil, nil, fmt.Errorf("two outputs are named %q; rename one with As", o.name)
			}
			values, names = append(values, o.value), append(names, o.name)
		}
		return values, names, nil
	}
	t, err := typeOf[U]()
	if err != nil {
		return nil, nil, err
	}
	goType := reflect.TypeFor[U]()
	values = make([]*scalar.Expr, len(t.schema))
	if !t.isStruct {
		if len(outputs) != 1 {
			return nil, nil, fmt.Errorf("a %s is made from one value, not %d", goType, len(outputs))
		}
		outputs = []output{{t.schema[0].Name, outputs[0].value}}
	}
	for _, o := range outputs {
		i, err := t.schema.Find(o.name)
		if err != nil {
			return nil, nil, fmt.Errorf("%s has %w; say with As which one the output fills", goType, err)
		}
		if values[i] != nil {
			return nil, nil, fmt.Errorf("two outputs fill field %s of %s; rename one with As", t.schema[i].Name, goType)
		}
		values[i] = o.value
	}
	for i, f := range t.schema {
		if values[i] == nil {
			if values[i], err = other(f.Name); err != nil {
				return nil, nil, fmt.Errorf("nothing fills field %s of %s: %w", f.Name, goType, err)
			}
		}
		if values[i], err = eval.Coerce(values[i], f.Type); err != nil {
			return nil, nil, fmt.Errorf("field %s of %s: %w", f.Name, goType, err)
		}
	}
	return values, t.schema.Names(), nil
}

// Func makes an expression of a Go function of the record, to use as a key or
// anywhere else. T is the record's type, or a struct with some of its fields.
func Func[T, K any](f func(T) K) expr.Expr {
	in, inErr := typeOf[T]()
	out, outErr := typeOf[K]()
	if err := cmp.Or(inErr, outErr, requireFunctions(f != nil)); err != nil {
		return invalid(err)
	}
	function := &scalar.Func{Params: in.schema, Result: out.whole()}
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
			case !out.isStruct:
				return batch.Columns[0], nil
			}
			whole.Len, whole.Children = n, batch.Columns
			return whole, nil
		}
	}
	return overRecord(scalar.User, "func", function)
}

// overRecord returns the call of a function with the record's fields that its parameters name.
func overRecord(op scalar.Op, name string, f *scalar.Func) expr.Expr {
	tree := &scalar.Expr{Op: op, Name: name, Func: f}
	for _, param := range f.Params {
		tree.Args = append(tree.Args, &scalar.Expr{Op: scalar.Field, Name: param.Name})
	}
	return expr.Expr(scalar.Wrap(tree, ""))
}

func invalid(err error) expr.Expr {
	return expr.Expr(scalar.Wrap(&scalar.Expr{Op: scalar.Invalid, Name: "invalid", Err: here().wrap(err)}, ""))
}

func requireFunctions(present bool) error {
	if !present {
		return errNilFunction
	}
	return nil
}
