// Package scalar holds the tree of an expression, from the user's text or
// calls through binding and optimization to evaluation.
package scalar

import (
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// Op is the kind of a node.
type Op uint8

const (
	// Field names a column. Binding replaces it with a Column.
	Field Op = iota
	// Column is the input column at Index. Name is only for display.
	Column
	// Literal is Value.
	Literal
	// Call applies the built-in function Name to Args.
	Call
	// Cast converts Args[0] to Type. Name is "cast" or "try_cast".
	Cast
	// User applies the Go function Func to Args.
	User
	// Aggregate applies the aggregate function Name to Args. Only an aggregation's outputs contain one.
	Aggregate
	// Explode gives one row per element of the list Args[0]. Only a projection's outputs contain one.
	Explode
	// Invalid stands for a mistake in building the expression, which binding reports as Err.
	Invalid
)

// The names of the functions that the optimizer looks for.
const (
	And          = "and"
	Or           = "or"
	Equal        = "="
	Less         = "<"
	LessEqual    = "<="
	Greater      = ">"
	GreaterEqual = ">="
	In           = "in"
	Words        = "words"
	Lower        = "lower"
)

// Expr is a node. Trees are immutable and may share nodes.
type Expr struct {
	Op    Op
	Name  string
	Index int
	Value vector.Value
	Args  []*Expr
	Func  *Func
	Err   error
	// Type and Nullable are set once the node is bound.
	Type     vector.Type
	Nullable bool
}

// Handle is the underlying type of the public expr.Expr, which converts to and
// from it. Only packages that can import this one can look inside.
type Handle struct {
	expr  *Expr
	alias string
}

// Wrap returns a handle for e, named alias unless that is empty.
func Wrap(e *Expr, alias string) Handle { return Handle{e, alias} }

// Unwrap returns the tree, which is nil for a zero handle, and its alias.
func (h Handle) Unwrap() (*Expr, string) { return h.expr, h.alias }

// Func is a user's function, applied a batch at a time.
type Func struct {
	Params vector.Schema // binding casts the arguments to these types
	Result vector.Field
	// New returns one subtask's instance. It is given flat, dense arguments of
	// n rows, and lends a result of n rows until its next call.
	New func(account *memory.Account) func(args []*vector.Vector, n int) (*vector.Vector, error)
	// Aggregate is the *spec.Custom of an Aggregate node, which has no New. That package imports this one.
	Aggregate any
}

// ColumnOf returns the bound reference to a column of a schema.
func ColumnOf(schema vector.Schema, index int) *Expr {
	f := schema[index]
	return &Expr{Op: Column, Name: f.Name, Index: index, Type: f.Type, Nullable: f.Nullable}
}

// Any reports whether match holds for e or any node below it.
func (e *Expr) Any(match func(*Expr) bool) bool {
	return match(e) || slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Any(match) })
}

// Has reports whether e contains a node of that kind.
func (e *Expr) Has(op Op) bool { return e.Any(func(n *Expr) bool { return n.Op == op }) }

// IsCall reports whether e calls the named built-in function.
func (e *Expr) IsCall(name string) bool { return e.Op == Call && e.Name == name }

// Columns returns the indexes of the columns that the expressions read, ascending.
func Columns(exprs ...*Expr) []int {
	var columns []int
	for _, e := range exprs {
		e.Any(func(n *Expr) bool {
			if n.Op == Column {
				columns = append(columns, n.Index)
			}
			return false
		})
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

// Rewrite returns e with each outermost node for which replace is not nil replaced.
func (e *Expr) Rewrite(replace func(*Expr) *Expr) *Expr {
	if replaced := replace(e); replaced != nil {
		return replaced
	}
	if len(e.Args) == 0 {
		return e
	}
	copied := *e
	copied.Args = make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		copied.Args[i] = arg.Rewrite(replace)
	}
	return &copied
}

// Remap returns e with each column's index replaced by to(index).
func (e *Expr) Remap(to func(index int) int) *Expr {
	return e.Rewrite(func(n *Expr) *Expr {
		if n.Op != Column {
			return nil
		}
		moved := *n
		moved.Index = to(n.Index)
		return &moved
	})
}

// Substitute returns e with each column replaced by the expression at its index.
func (e *Expr) Substitute(columns []*Expr) *Expr {
	return e.Rewrite(func(n *Expr) *Expr {
		if n.Op != Column {
			return nil
		}
		return columns[n.Index]
	})
}

// Conjuncts splits a condition at its ANDs.
func (e *Expr) Conjuncts() []*Expr {
	if !e.IsCall(And) {
		return []*Expr{e}
	}
	var conjuncts []*Expr
	for _, arg := range e.Args {
		conjuncts = append(conjuncts, arg.Conjuncts()...)
	}
	return conjuncts
}

// Conjoin returns the AND of bound conditions, or nil if there is none.
func Conjoin(conditions []*Expr) *Expr {
	switch len(conditions) {
	case 0:
		return nil
	case 1:
		return conditions[0]
	}
	nullable := slices.ContainsFunc(conditions, func(e *Expr) bool { return e.Nullable })
	return &Expr{Op: Call, Name: And, Args: conditions, Type: vector.Bool.Type(), Nullable: nullable}
}

// Same reports whether two bound trees compute the same thing.
func (e *Expr) Same(f *Expr) bool {
	switch {
	case e == f:
		return true
	case e.Op != f.Op || !e.Type.Equal(f.Type):
		return false
	case e.Op == Column:
		return e.Index == f.Index
	case e.Op == Literal:
		return e.Value.Compare(f.Value) == 0 && e.Value.String() == f.Value.String()
	}
	return e.Name == f.Name && e.Func == f.Func && slices.EqualFunc(e.Args, f.Args, (*Expr).Same)
}

func (e *Expr) String() string {
	args := make([]string, len(e.Args))
	for i, arg := range e.Args {
		args[i] = arg.String()
	}
	switch {
	case e.Op == Field || e.Op == Column:
		return e.Name
	case e.Op == Literal && e.Value.Valid && e.Value.Type.Kind.IsView():
		return strconv.Quote(e.Value.Text)
	case e.Op == Literal:
		return e.Value.String()
	case e.Op == Cast:
		return e.Name + "(" + args[0] + " as " + e.Type.String() + ")"
	case e.Op == Call && len(args) > 1 && (e.Name == And || e.Name == Or || strings.ContainsAny(e.Name, "+-*/%<=>")):
		return "(" + strings.Join(args, " "+e.Name+" ") + ")"
	}
	return e.Name + "(" + strings.Join(args, ", ") + ")"
}
