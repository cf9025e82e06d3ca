package syntax

// Query is [WITH ...] Body [ORDER BY ...] [LIMIT ...] [OFFSET ...].
type Query struct {
	Pos
	With          []CTE
	Body          QueryBody
	OrderBy       []OrderItem
	Limit, Offset Expr // an integer *Literal, a *Param or nil; FETCH sets Limit
}

// CTE is one query of a WITH clause.
type CTE struct {
	Name    Ident
	Columns []Ident
	Query   *Query
}

// QueryBody is *Select, *Values, *SetOp, or a *Query in parentheses.
type QueryBody interface {
	Node
	queryBody()
}

// Select is one SELECT. TABLE t is parsed as SELECT * FROM t.
type Select struct {
	Pos
	Hints    []Hint
	Distinct bool
	Items    []SelectItem
	From     TableExpr // nil without FROM
	Where    Expr
	GroupBy  []Expr // GROUP BY () is one empty ROW call
	// GroupDistinct is GROUP BY DISTINCT, which drops repeated grouping sets.
	GroupDistinct bool
	Having        Expr
	Windows       []NamedWindow
	Qualify       Expr
}

// SelectItem is an expression and its optional alias.
type SelectItem struct {
	Expr  Expr
	Alias Ident
}

// NamedWindow is one definition of a WINDOW clause.
type NamedWindow struct {
	Name   Ident
	Window *Window
}

// Values is a VALUES list. Its rows may differ in length.
type Values struct {
	Pos
	Rows [][]Expr
}

// SetOp combines two queries. INTERSECT binds tighter than the others.
type SetOp struct {
	Pos
	Op          string // "UNION", "INTERSECT" or "EXCEPT"
	All         bool
	Left, Right QueryBody
}

// Hint is NAME, NAME(argument, ...) or NAME(key = value, ...), in a /*+ */ comment.
type Hint struct {
	Pos
	Name    string // upper-case
	Args    []Ident
	Options []Option
}

// Option is 'key' = 'value'.
type Option struct {
	Pos
	Key, Value string
}

// TableExpr is *TableName, *File, *Derived, *TableFunc, *Unnest, *Join, *Match,
// or one of them in an *Aliased.
type TableExpr interface {
	Node
	tableExpr()
}

// TableName is a table, a view or a CTE.
type TableName struct {
	Pos
	Path  Path
	Hints []Hint
	AsOf  Expr // FOR SYSTEM_TIME AS OF
}

// File is FROM 'path'.
type File struct {
	Pos
	Path  string
	Hints []Hint
}

// Derived is a query in FROM.
type Derived struct {
	Pos
	Query   *Query
	Lateral bool
}

// TableFunc is [LATERAL] TABLE(call), or the call alone.
type TableFunc struct {
	Pos
	Call    *Call
	Lateral bool
}

// Unnest is UNNEST(...) [WITH ORDINALITY]. It is always lateral.
type Unnest struct {
	Pos
	Args       []Expr
	Ordinality bool
}

// Aliased is Table [AS] Alias [(Columns)].
type Aliased struct {
	Pos
	Table   TableExpr
	Alias   Ident
	Columns []Ident
}

// JoinKind is the kind of a join.
type JoinKind string

// The kinds of join. A comma and CROSS APPLY are CrossJoin; OUTER APPLY is a
// LeftJoin on TRUE. APPLY makes its right side lateral.
const (
	InnerJoin JoinKind = "INNER"
	LeftJoin  JoinKind = "LEFT"
	RightJoin JoinKind = "RIGHT"
	FullJoin  JoinKind = "FULL"
	CrossJoin JoinKind = "CROSS"
)

// Join joins two tables. Commas and JOINs associate to the left, with equal
// precedence. At most one of Natural, On and Using is set; the binder decides
// whether a join may have none.
type Join struct {
	Pos
	Kind        JoinKind
	Left, Right TableExpr
	Natural     bool
	On          Expr
	Using       []Ident
}

// Match is Input MATCH_RECOGNIZE (...).
type Match struct {
	Pos
	Input       TableExpr
	PartitionBy []Expr
	OrderBy     []OrderItem
	Measures    []SelectItem
	AllRows     bool   // ALL ROWS PER MATCH
	Skip        string // "TO NEXT ROW" (the default), "PAST LAST ROW", "TO FIRST" or "TO LAST"
	SkipTo      Ident
	Pattern     *Pattern
	Within      Expr
	Subsets     []Subset
	Define      []SelectItem // Alias is the variable
}

// Subset names a union of pattern variables.
type Subset struct {
	Name      Ident
	Variables []Ident
}

// PatternKind is the kind of a node of a row pattern.
type PatternKind int

// The kinds of pattern.
const (
	PatternVariable    PatternKind = iota // Variable
	PatternSequence                       // Parts, in order
	PatternAlternation                    // any of Parts
	PatternPermute                        // Parts, in any order
	PatternExclude                        // {- Parts[0] -}
	PatternRepeat                         // Parts[0], Min to Max times
)

// Pattern is a row pattern.
type Pattern struct {
	Pos
	Kind      PatternKind
	Variable  Ident
	Parts     []*Pattern
	Min, Max  int // Max is -1 when unbounded
	Reluctant bool
}

func (*Query) queryBody()  {}
func (*Select) queryBody() {}
func (*Values) queryBody() {}
func (*SetOp) queryBody()  {}

func (*TableName) tableExpr() {}
func (*File) tableExpr()      {}
func (*Derived) tableExpr()   {}
func (*TableFunc) tableExpr() {}
func (*Unnest) tableExpr()    {}
func (*Aliased) tableExpr()   {}
func (*Join) tableExpr()      {}
func (*Match) tableExpr()     {}
