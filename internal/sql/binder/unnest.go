package binder

import (
	"errors"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// isExpansion reports whether a table is UNNEST or a user's table function, which turn a value into rows.
func (b *Binder) isExpansion(e syntax.TableExpr) bool {
	switch e := e.(type) {
	case *syntax.Aliased:
		return b.isExpansion(e.Table)
	case *syntax.TableFunc:
		f, _ := b.catalog.Function(e.Call.Name)
		return f.Table
	}
	_, ok := e.(*syntax.Unnest)
	return ok
}

// expand binds an expansion of each row of input, whose columns its relation keeps.
// With pad, a row that expands to nothing gives one row of NULLs.
func (b *Binder) expand(e syntax.TableExpr, input *rel, pad bool, outer *scope) table {
	s := (&scope{parent: outer}).in("a table function")
	var collection functions.Value
	ordinality := false
	switch e := e.(type) {
	case *syntax.Aliased:
		t := b.expand(e.Table, input, pad, outer)
		if _, ok := e.Table.(*syntax.Unnest); ok && len(t.fields) == 1 && t.fields[0].name == generatedName(0) {
			t.fields[0].name = e.Alias.Name
		}
		return b.nameColumns(t, e.Alias, e.Columns)
	case *syntax.TableFunc:
		f, _ := b.catalog.Function(e.Call.Name)
		collection = b.userCall(e.Call, f.Func, s)
	case *syntax.Unnest:
		if len(e.Args) != 1 {
			b.failf(e, "UNNEST of several collections is not supported; join one UNNEST for each")
		}
		collection, ordinality = b.value(e.Args[0], s), e.Ordinality
	}
	kind := collection.Type.Kind
	if kind != types.Array && kind != types.Map && kind != types.Multiset {
		b.failf(e, "UNNEST takes an ARRAY, MAP or MULTISET, not %s", collection.Type.Name())
	}
	input = s.steps.apply(input)
	b.at(e)

	list := collection.Expr
	numbers := pad || ordinality || kind == types.Multiset
	if numbers {
		list = numberElements(list, kind == types.Multiset, pad)
	}
	id := b.newColumn(&scalar.Expr{Name: "element", Type: list.Type.Fields[0].Type, Nullable: list.Type.Fields[0].Nullable})
	element := b.ref(id)
	if numbers {
		element = member(element, 0)
	}
	var outputs []output
	switch v := typedAs(element, collection.Type.Element()); {
	case kind == types.Map:
		outputs = []output{{"KEY", typedAs(member(element, 0), v.Type)}, {"VALUE", typedAs(member(element, 1), collection.Type.Fields[1].Type)}}
	case v.Type.Kind == types.Row:
		outputs = b.spread(e, v)
	default:
		outputs = []output{{generatedName(0), v}}
	}
	if ordinality {
		outputs = append(outputs, output{"ORDINALITY", typedAs(member(b.ref(id), 1), types.Int.Type())})
	}
	return b.extend(b.explode(input, list, id), outputs...)
}

// member returns a field of a struct.
func member(e *scalar.Expr, i int) *scalar.Expr {
	return call("field", e, scalar.LiteralOf(vector.Value{Type: vector.String.Type(), Valid: true, Text: e.Type.Fields[i].Name}))
}

// numberElements returns the list of a collection's elements, each beside its position
// from 1. A multiset's are repeated by their counts. With pad, no elements give one NULL.
func numberElements(collection *scalar.Expr, multiset, pad bool) *scalar.Expr {
	element := collection.Type.Fields[0].Type
	if multiset {
		element = element.Fields[0].Type
	}
	result := vector.ListOf(vector.StructOf(
		vector.Field{Name: "element", Type: element, Nullable: true}, vector.Field{Name: "position", Type: vector.Int32.Type(), Nullable: true}))
	return goCall("elements", collection, result, func(account *memory.Account) func([]*vector.Vector, int) (*vector.Vector, error) {
		out := vector.NewBuilder(account, result)
		return func(args []*vector.Vector, n int) (*vector.Vector, error) {
			out.Reset()
			appendNumbered(out, args[0], n, multiset, pad)
			return out.Vector(), nil
		}
	})
}

func appendNumbered(out *vector.Builder, collections *vector.Vector, n int, multiset, pad bool) {
	pairs, offsets, elements := out.Child(0), vector.Values[int32](collections), collections.Children[0]
	var counts []int32
	if multiset {
		elements, counts = elements.Children[0], vector.Values[int32](elements.Children[1])
	}
	var at [1]int32
	for row := range n {
		position := int32(0)
		for at[0] = offsets[row]; at[0] < offsets[row+1] && !collections.IsNull(row); at[0]++ {
			copies := int32(1)
			if multiset {
				copies = counts[at[0]]
			}
			for range copies {
				position++
				pairs.Child(0).AppendRows(elements, at[:])
				vector.Append(pairs.Child(1), position)
				pairs.EndRow()
			}
		}
		if pad && position == 0 {
			pairs.AppendNull()
		}
		out.EndRow()
	}
}

// goCall applies Go code to one argument.
func goCall(name string, arg *scalar.Expr, result vector.Type, code func(*memory.Account) func([]*vector.Vector, int) (*vector.Vector, error)) *scalar.Expr {
	f := &scalar.Func{Params: vector.Schema{{Type: arg.Type, Nullable: true}}, Result: vector.Field{Type: result, Nullable: true}, New: code}
	return &scalar.Expr{Op: scalar.User, Name: name, Func: f, Args: []*scalar.Expr{arg}, Type: result, Nullable: true}
}

// raise returns an expression that fails for any row that reaches it.
func raise(name string, arg *scalar.Expr, t vector.Type, message string) *scalar.Expr {
	return goCall(name, arg, t, func(*memory.Account) func([]*vector.Vector, int) (*vector.Vector, error) {
		return func([]*vector.Vector, int) (*vector.Vector, error) { return nil, errors.New(message) }
	})
}
