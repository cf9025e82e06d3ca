// Package binder turns a query's syntax tree into a logical plan.
//
// It resolves names and types into an algebra whose columns have ids (rel.go).
// Each subquery becomes a join as soon as it is bound: by lifting its correlated
// conditions where that is possible (decorrelate.go), and otherwise by computing
// it for all distinct outer values at once (domain.go). Last, the algebra is
// lowered to plan nodes, whose columns have positions (lower.go).
package binder

import (
	"fmt"
	"sort"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

// Relation is a plan with the SQL name and type of each of its columns.
type Relation struct {
	Node    *plan.Node
	Columns []types.Column
}

// Catalog is what a query can name. An error that is not a *syntax.Error gets the place of the name.
type Catalog interface {
	// Table returns a table or view, with new source nodes at each call. The binder handles AsOf, but not Hints.
	Table(name *syntax.TableName) (r Relation, found bool, err error)
	// File returns the table for FROM 'path'.
	File(file *syntax.File) (Relation, error)
	// Function returns a user's function, which hides a built-in one. The name is in upper case.
	Function(name string) (f Function, found bool)
	// Names lists the tables and views, and the user's functions, for suggestions.
	Names() (tables, functions []string)
}

// Function is a user's function. It is an aggregate if Func.Aggregate holds a
// *spec.Custom, and then the rest of Func is not used.
type Function struct {
	Func *scalar.Func
	// Table marks a table function. Its result is a list with an element for each row: a struct, or the only column.
	Table bool
}

// Binder binds the parts of one statement.
type Binder struct {
	// Notice, unless nil, is told of what has no effect.
	Notice func(notice string)

	catalog    Catalog
	ctx        functions.Context
	source     string
	parameters []vector.Value

	columns    []*scalar.Expr // a reference to each column, by id
	lineStarts []int
	trailing   []int      // the offsets of the bytes that start no character
	pos        syntax.Pos // of what is being bound
	site       string     // pos, as nodes show it
	ttls       []*ttlHint // of the SELECT that is being bound
	rels       int
	cells      int // columns of all rels together
}

// New returns a binder for trees parsed from source. Parameters are the values of each ?, in order.
func New(catalog Catalog, ctx functions.Context, source string, parameters []vector.Value) *Binder {
	return &Binder{catalog: catalog, ctx: ctx, source: source, parameters: parameters}
}

// Query returns a query's plan. Its columns have distinct names. Errors are of type *syntax.Error.
func (b *Binder) Query(query *syntax.Query) (result Relation, err error) {
	err = b.try(func() {
		t := b.query(query, nil)
		used := map[string]bool{}
		result.Columns = mapSlice(t.fields, func(f field) types.Column { return types.Column{Name: uniqueName(f.name, used), Type: f.typ} })
		in := b.lower(t.rel)
		result.Node = b.lowerProject(in, b.refs(t.ids()), types.Schema(result.Columns).Names())
		for i, f := range result.Node.Schema {
			result.Columns[i].Type.Nullable = f.Nullable
		}
	})
	return result, err
}

// Expr binds an expression of one row, with no subquery or aggregate. The result
// reads the columns of over by position. Over's Node is not used.
func (b *Binder) Expr(e syntax.Expr, over Relation) (result functions.Value, err error) {
	err = b.try(func() {
		schema := types.Schema(over.Columns)
		t := b.tableOf(Relation{Node: &plan.Node{Schema: schema}, Columns: over.Columns})
		result = b.value(e, &scope{fields: t.fields, clause: "this expression"})
		result.Expr = positional([]*scalar.Expr{result.Expr}, t.ids(), schema)[0]
	})
	return result, err
}

// failure carries an error from deep in a tree to try.
type failure struct{ err error }

// try returns the error with which bind failed.
func (b *Binder) try(bind func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			f, ok := r.(failure)
			if !ok {
				panic(r)
			}
			err = b.placed(b.pos, f.err)
		}
	}()
	bind()
	return nil
}

func (b *Binder) placed(at syntax.Node, err error) error {
	if placed, ok := err.(*syntax.Error); ok { //nolint:errorlint // a wrapped one is about another text, such as a view's
		return placed
	}
	return syntax.Errorf(b.source, at.Position(), "%v", err)
}

func (b *Binder) failf(at syntax.Node, format string, args ...any) {
	panic(failure{syntax.Errorf(b.source, at.Position(), format, args...)})
}

func (b *Binder) check(at syntax.Node, err error) {
	if err != nil {
		panic(failure{b.placed(at, err)})
	}
}

// suggest returns the end of an error message that offers the nearest candidate, if one is near.
func suggest(name string, candidates []string) string {
	if nearest := syntax.Nearest(name, candidates); nearest != "" {
		return "; did you mean " + syntax.Quote(nearest) + "?"
	}
	return ""
}

// at makes a place the site of the nodes that are built next.
func (b *Binder) at(node syntax.Node) {
	if b.lineStarts == nil {
		b.lineStarts = []int{0}
		for i := range len(b.source) {
			if b.source[i] == '\n' {
				b.lineStarts = append(b.lineStarts, i+1)
			} else if !utf8.RuneStart(b.source[i]) {
				b.trailing = append(b.trailing, i)
			}
		}
	}
	b.pos = node.Position()
	end := min(max(int(b.pos), 0), len(b.source))
	line := sort.SearchInts(b.lineStarts, end+1)
	start := b.lineStarts[line-1]
	trailing := sort.SearchInts(b.trailing, end) - sort.SearchInts(b.trailing, start)
	b.site = fmt.Sprintf("line %d:%d", line, end-start-trailing+1)
}

// The limits on the size of a statement's algebra.
const (
	maxColumns = 10_000
	maxRels    = 10_000
	maxCells   = 2_000_000
)

// grow counts a new rel, and refuses a statement that would take too long to plan.
func (b *Binder) grow(columns int) {
	b.rels++
	if b.cells += columns; b.rels > maxRels || b.cells > maxCells {
		b.failf(b.pos, "the query is too large to plan: the limit is %d operations, with %d columns among them; split it into several statements", maxRels, maxCells)
	}
}
