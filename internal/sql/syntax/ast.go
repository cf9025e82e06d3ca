// Package syntax parses Flink SQL scripts into trees. It checks grammar only:
// names, types and functions are the binder's to resolve.
//
// Every node is used by pointer, except [Ident] and the small parts of other
// nodes, and carries the [Pos] that an error about it should point at.
package syntax

// Pos is a byte offset in the script. Nodes embed it.
type Pos int

// Position returns p, so that embedding a Pos makes a [Node].
func (p Pos) Position() Pos { return p }

// Node is anything with a place in the script.
type Node interface{ Position() Pos }

// Ident is a case-sensitive name without its quotes. An absent one has no Name.
type Ident struct {
	Pos
	Name string
}

// Path is a dotted name, such as catalog.database.table.
type Path []Ident

// Expr is one of *Name, *Star, *Literal, *Interval, *Param, *Symbol, *Type,
// *Call, *Subquery, *NamedArg and *TableArg. Parentheses leave no node.
type Expr interface {
	Node
	expr()
}

// Name is a column, perhaps after its table's name or before fields.
type Name struct {
	Pos
	Path Path
}

// Star is * or qualifier.*, as a select item or as in COUNT(*).
type Star struct {
	Pos
	Qualifier Path
}

// LiteralKind says how a literal was written.
type LiteralKind string

// The kinds of literal. The text of dates and times is not checked.
const (
	NullLiteral         LiteralKind = "NULL"
	BooleanLiteral      LiteralKind = "BOOLEAN" // TRUE, FALSE or UNKNOWN
	IntegerLiteral      LiteralKind = "INTEGER" // digits, of any length
	DecimalLiteral      LiteralKind = "DECIMAL" // with a point
	DoubleLiteral       LiteralKind = "DOUBLE"  // with an exponent
	StringLiteral       LiteralKind = "STRING"
	BinaryLiteral       LiteralKind = "BINARY" // the bytes themselves
	DateLiteral         LiteralKind = "DATE"
	TimeLiteral         LiteralKind = "TIME"
	TimestampLiteral    LiteralKind = "TIMESTAMP"
	TimestampLTZLiteral LiteralKind = "TIMESTAMP_LTZ"
)

// Literal is a constant. Text has no quotes or escapes. A minus sign before a
// number is part of it.
type Literal struct {
	Pos
	Kind LiteralKind
	Text string
}

// Interval is INTERVAL [-]'Text' unit [TO unit]. Text is not checked, and may
// have a sign of its own. INTERVAL x DAY is x * INTERVAL '1' DAY.
type Interval struct {
	Pos
	Negative bool
	Text     string
	IntervalRange
}

// IntervalRange is From(Precision) TO To(Fraction). Units are upper-case and
// singular, To equals From when there is one unit, and absent numbers are -1.
type IntervalRange struct {
	From, To            string
	Precision, Fraction int
}

// Param is a ?. Index counts from 0 in each statement.
type Param struct {
	Pos
	Index int
}

// Symbol is a keyword passed to a [Call]: upper-case words, one space apart.
type Symbol struct {
	Pos
	Name string
}

// Type is a data type. Name is the canonical one of its synonyms: BOOLEAN,
// TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, DECIMAL, CHAR, VARCHAR, STRING,
// BINARY, VARBINARY, BYTES, DATE, TIME, TIMESTAMP, TIMESTAMP_LTZ,
// INTERVAL, ARRAY, MULTISET, MAP, ROW, VARIANT or NULL.
type Type struct {
	Pos
	Name     string
	Params   []int   // length, or precision and scale, as far as written
	Fields   []Field // of a ROW; unnamed: an element, or a MAP's key and value
	Interval IntervalRange
	NotNull  bool
}

// Field is a part of a nested type.
type Field struct {
	Name    Ident
	Type    *Type
	Comment string
}

// Call is a function or an operator; an operator's Pos is that of its sign.
// Name is upper-case, with dots if it was qualified. Every negated form (NOT IN,
// IS NOT NULL, ...) is NOT around the plain form. Special syntax maps to these
// names and arguments, where <x> is a *Symbol and its default is listed first:
//
//	AND, OR                    two or more operands, flattened
//	NOT, NEGATE                x (a unary plus leaves no node)
//	+ - * / % || = <> < <= > >=, IS DISTINCT FROM    a, b
//	IS NULL, IS TRUE, IS FALSE, IS UNKNOWN           x
//	IS JSON                    x, <VALUE|OBJECT|ARRAY|SCALAR>
//	BETWEEN, BETWEEN SYMMETRIC x, low, high
//	LIKE, ILIKE, SIMILAR TO    x, pattern [, escape]
//	IN                         x, value... or x, *Subquery
//	SOME, ALL                  x, <comparison>, then as IN (ANY is SOME)
//	EXISTS                     *Subquery
//	OVERLAPS                   start1, end1, start2, end2
//	CASE                       condition, result, ..., else (NULL if absent)
//	SIMPLE CASE                x, value, result, ..., else (NULL if absent)
//	CAST, TRY_CAST             x, *Type
//	ROW, ARRAY, MAP            elements; keys and values alternate
//	ARRAY QUERY, MAP QUERY, MULTISET QUERY           *Subquery
//	ITEM                       x, index
//	FIELD                      x, string *Literal (when x is not a Name)
//	EXTRACT                    <unit>, x
//	FLOOR, CEIL                x [, <unit>] (CEILING is CEIL)
//	TIMESTAMPADD, TIMESTAMPDIFF <unit>, a, b
//	TRIM                       <BOTH|LEADING|TRAILING>, characters, x
//	SUBSTRING                  x, start [, length]
//	POSITION                   needle, x [, start]
//	OVERLAY                    x, replacement, start [, length]
//	JSON_EXISTS                x, path, <FALSE|TRUE|UNKNOWN|ERROR>
//	JSON_VALUE                 x, path, *Type, on empty, on error: each is
//	                           <NULL|ERROR> or the DEFAULT expression
//	JSON_QUERY                 x, path, *Type, <WITHOUT|CONDITIONAL|UNCONDITIONAL>,
//	                           on empty, on error: <NULL|ERROR|EMPTY ARRAY|EMPTY OBJECT>
//	JSON_OBJECT, JSON_OBJECTAGG <NULL|ABSENT>, key, value, ...
//	JSON_ARRAY, JSON_ARRAYAGG  <ABSENT|NULL>, value...
//	RUNNING, FINAL             x (in MATCH_RECOGNIZE)
//
// RETURNING defaults to STRING. CURRENT_DATE and its kin are calls without
// arguments. The argument DEFAULT is a Symbol. In GROUP BY, ROLLUP, CUBE and
// GROUPING SETS are calls, and (a, b) and () are ROW calls.
//
// A script can call any name with any arguments, as in ITEM(1), so the binder
// checks the arguments of these names as it does those of other functions.
type Call struct {
	Pos
	Name        string
	Args        []Expr
	Distinct    bool
	IgnoreNulls bool
	Filter      Expr
	WithinGroup []OrderItem
	Over        *Window
}

// Subquery is a query in an expression.
type Subquery struct {
	Pos
	Query *Query
	Text  string // its source, which String compares
}

// NamedArg is the argument name => value.
type NamedArg struct {
	Pos
	Name  Ident
	Value Expr
}

// TableArg is the argument TABLE t [PARTITION BY ...] [ORDER BY ...]. A query
// without either clause is passed as a *Subquery instead.
type TableArg struct {
	Pos
	Table       TableExpr // *TableName or *Derived
	PartitionBy []Expr
	OrderBy     []OrderItem
	Text        string // its source, which String compares
}

// OrderItem is a sort key.
type OrderItem struct {
	Expr       Expr
	Descending bool
	Nulls      string // "FIRST", "LAST" or ""
}

// Window follows OVER, or AS in a WINDOW clause.
type Window struct {
	Pos
	Base        Ident // the named window that it refers to or extends
	PartitionBy []Expr
	OrderBy     []OrderItem
	Frame       *Frame
}

// Frame is ROWS or RANGE. End is the current row when only Start was written.
type Frame struct {
	Pos
	Rows       bool
	Start, End Bound
}

// BoundKind is the kind of one end of a frame.
type BoundKind int

// The kinds of bound, in order.
const (
	UnboundedPreceding BoundKind = iota
	Preceding
	CurrentRow
	Following
	UnboundedFollowing
)

// Bound is one end of a frame. Offset is set for Preceding and Following.
type Bound struct {
	Kind   BoundKind
	Offset Expr
}

func (*Name) expr()     {}
func (*Star) expr()     {}
func (*Literal) expr()  {}
func (*Interval) expr() {}
func (*Param) expr()    {}
func (*Symbol) expr()   {}
func (*Type) expr()     {}
func (*Call) expr()     {}
func (*Subquery) expr() {}
func (*NamedArg) expr() {}
func (*TableArg) expr() {}
