package typed

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Lookup gives the bound expression that a field name stands for.
type Lookup func(name string) (*scalar.Expr, error)

// BindWith binds an expression whose field names find resolves.
func BindWith(find Lookup, e *scalar.Expr) (bound *scalar.Expr, err error) {
	if e == nil {
		return eval.Bind(nil, nil)
	}
	resolved := e.Rewrite(func(n *scalar.Expr) (field *scalar.Expr) {
		if n.Op == scalar.Field && err == nil {
			field, err = find(n.Name)
		}
		return field
	})
	if err == nil {
		bound, err = eval.Bind(resolved, nil)
	}
	if err != nil {
		return nil, err
	}
	return unpack(bound), nil
}

// Bind binds an expression that gives one value per row.
func (r *Relation) Bind(e expr.Expr) (*scalar.Expr, error) {
	tree, _ := scalar.Handle(e).Unwrap()
	return r.BindTree(tree)
}

func (r *Relation) BindTree(tree *scalar.Expr) (*scalar.Expr, error) {
	if tree != nil && tree.Has(scalar.Explode) {
		return nil, fmt.Errorf("%s: Explode is allowed only in Project", tree)
	}
	return BindWith(r.Field, tree)
}

func (r *Relation) BindAll(exprs []expr.Expr) (bound []*scalar.Expr, err error) {
	bound = make([]*scalar.Expr, len(exprs))
	for i := 0; i < len(exprs) && err == nil; i++ {
		bound[i], err = r.Bind(exprs[i])
	}
	return bound, err
}

func (r *Relation) BindCondition(condition expr.Expr) (*scalar.Expr, error) {
	bound, err := r.Bind(condition)
	if err != nil {
		return nil, err
	}
	if kind := bound.Type.Kind; kind != vector.Bool && kind != vector.Null {
		return nil, fmt.Errorf("the condition %s is %s, not BOOL; compare it with something", bound, bound.Type)
	}
	return eval.Coerce(bound, vector.Bool.Type())
}

// ColumnsNamed returns the expression of each field.
//
//go:noinline
func ColumnsNamed(names []string) []expr.Expr {
	exprs := make([]expr.Expr, len(names))
	for i, name := range names {
		exprs[i] = expr.Col(name)
	}
	return exprs
}

// Field resolves a name: a field, a path such as Left.Price, or a field that just one side of a Pair has.
func (r *Relation) Field(name string) (*scalar.Expr, error) {
	i, err := r.Fields().Find(name)
	if err == nil {
		return r.View[i], nil
	}
	if dot := strings.LastIndexByte(name, '.'); dot > 0 {
		parent, err := r.Field(name[:dot])
		if err != nil {
			return nil, err
		}
		return fieldOf(parent, name[dot+1:])
	}
	if !r.IsStruct && r.View[0].Type.Kind == vector.Struct { // a pointer to a struct
		return fieldOf(r.View[0], name)
	}
	var found []*scalar.Expr
	var paths, all []string
	var search func(prefix string, exprs []*scalar.Expr, names []string)
	search = func(prefix string, exprs []*scalar.Expr, names []string) {
		for i, e := range exprs {
			if !IsPack(e) {
				all = append(all, prefix+names[i])
				continue
			}
			if j, err := e.Type.Fields.Find(name); err == nil {
				found, paths = append(found, e.Args[j]), append(paths, prefix+names[i]+"."+e.Type.Fields[j].Name)
			}
			search(prefix+names[i]+".", e.Args[:len(e.Type.Fields)], e.Type.Fields.Names())
		}
	}
	search("", r.View, r.Names)
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return nil, fmt.Errorf("field name %q is ambiguous; write %s", name, strings.Join(paths, " or "))
	case slices.ContainsFunc(r.View, IsPack):
		return nil, fmt.Errorf("no field %q; the fields are %s", name, strings.Join(all, ", "))
	}
	return nil, err
}

func fieldOf(parent *scalar.Expr, name string) (*scalar.Expr, error) {
	access, _ := scalar.Handle(expr.Expr(scalar.Wrap(parent, "")).Field(name)).Unwrap()
	return BindWith(nil, access)
}

const packName = "struct"

// Pack returns the struct of some fields. It is NULL where presence, which may be nil, is.
func Pack(fields []*scalar.Expr, names []string, presence *scalar.Expr) *scalar.Expr {
	t := vector.StructOf(FieldsOf(fields, names)...)
	args, params := slices.Clone(fields), slices.Clone(t.Fields)
	if presence != nil {
		args, params = append(args, presence), append(params, vector.Field{Type: presence.Type, Nullable: true})
	}
	f := &scalar.Func{Params: params, Result: vector.Field{Type: t, Nullable: presence != nil}}
	f.New = func(*memory.Account) func([]*vector.Vector, int) (*vector.Vector, error) {
		out := &vector.Vector{}
		return func(args []*vector.Vector, n int) (*vector.Vector, error) {
			*out = vector.Vector{Type: t, Len: n, Children: args[:len(fields)]}
			if presence != nil {
				out.Valid = args[len(fields)].Valid
			}
			return out, nil
		}
	}
	return &scalar.Expr{Op: scalar.User, Name: packName, Args: args, Func: f, Type: t, Nullable: presence != nil}
}

// IsPack reports whether e came from [Pack].
func IsPack(e *scalar.Expr) bool { return e.Op == scalar.User && e.Name == packName }

// presenceOf returns what makes a pack NULL, or nil.
func presenceOf(packed *scalar.Expr) *scalar.Expr {
	if !packed.Nullable {
		return nil
	}
	return packed.Args[len(packed.Args)-1]
}

// unpack replaces each field of a pack with what was packed, so that no struct is made just to be taken apart.
func unpack(e *scalar.Expr) *scalar.Expr {
	return e.Rewrite(func(n *scalar.Expr) *scalar.Expr {
		testsNull := n.IsCall("is_null") || n.IsCall("is_not_null")
		if !n.IsCall("field") && !testsNull {
			return nil
		}
		copied := *n
		copied.Args = slices.Clone(n.Args)
		copied.Args[0] = unpack(n.Args[0])
		switch parent := copied.Args[0]; {
		case !IsPack(parent):
		case !testsNull:
			i, _ := parent.Type.Fields.Find(n.Args[1].Value.Text)
			return parent.Args[i]
		case parent.Nullable:
			copied.Args[0] = presenceOf(parent)
		}
		return &copied
	})
}

// MatchKeys converts the keys of two inputs, in place, to common types.
func MatchKeys(left, right []*scalar.Expr) error {
	if len(left) != len(right) {
		return fmt.Errorf("the left side has %d keys and the right %d; they must pair up", len(left), len(right))
	}
	for i := range left {
		common, ok := eval.Common(left[i].Type, right[i].Type)
		if !ok {
			return fmt.Errorf("the key %s is %s and the key %s is %s; Cast one to the other's type", left[i], left[i].Type, right[i], right[i].Type)
		}
		var leftErr, rightErr error
		left[i], leftErr = eval.Coerce(left[i], common)
		right[i], rightErr = eval.Coerce(right[i], common)
		if err := cmp.Or(leftErr, rightErr); err != nil {
			return err
		}
	}
	return nil
}
