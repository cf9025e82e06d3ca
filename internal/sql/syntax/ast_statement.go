package syntax

// Span is the byte range [Start, End) of the script.
type Span struct{ Start, End Pos }

// Text returns the part of source that s covers.
func (s Span) Text(source string) string { return source[s.Start:s.End] }

// Statement is one statement of a script. Its Span leaves out the semicolon.
type Statement struct {
	Span
	Command Command
	Params  int // how many ? it has
}

// Command is *Query, *CreateTable, *Alter, *CreateView, *CreateDatabase, *Drop,
// *DropDatabase, *Show, *Describe, *Set, *Reset, *Use, *Insert, *StatementSet
// or *Explain.
type Command interface {
	Node
	command()
}

// CreateTable is CREATE TABLE, REPLACE TABLE or CREATE OR REPLACE TABLE.
type CreateTable struct {
	Pos
	Name                   Path
	Temporary, IfNotExists bool
	Create, Replace        bool // which of the two verbs were written
	Columns                []Column
	Watermark              *Watermark
	PrimaryKey             *PrimaryKey // whether written on a column or on the table
	Comment                string
	Distribution           *Distribution
	PartitionedBy          []Ident
	Options                []Option
	Like                   *Like
	As                     *Query
}

// Column is physical (Type), computed (Expr) or metadata (Type and Metadata).
// With AS SELECT it may be a name alone.
type Column struct {
	Name     Ident
	Type     *Type
	Expr     Expr
	ExprSpan Span
	Metadata string // the key: the column's name, unless FROM gives another
	Virtual  bool
	Comment  string
}

// Watermark is WATERMARK FOR Column AS Expr.
type Watermark struct {
	Pos
	Column   Ident
	Expr     Expr
	ExprSpan Span
}

// PrimaryKey is [CONSTRAINT Name] PRIMARY KEY (Columns) [NOT ENFORCED].
type PrimaryKey struct {
	Pos
	Name        Ident
	Columns     []Ident
	NotEnforced bool
}

// Distribution is DISTRIBUTED [BY [Kind] (Columns)] [INTO Buckets BUCKETS].
type Distribution struct {
	Pos
	Kind    string // "HASH", "RANGE" or ""
	Columns []Ident
	Buckets int
}

// Like is LIKE Table (Options).
type Like struct {
	Pos
	Table   Path
	Options []LikeOption
}

// LikeOption says how one feature of the other table is merged.
type LikeOption struct {
	Pos
	Strategy string // INCLUDING, EXCLUDING or OVERWRITING
	Feature  string // ALL, CONSTRAINTS, DISTRIBUTION, GENERATED, METADATA, OPTIONS, PARTITIONS or WATERMARKS
}

// Alter is ALTER TABLE with one change, or ALTER VIEW with RENAME TO.
type Alter struct {
	Pos
	Name           Path
	View, IfExists bool
	Action         string // RENAME TO, RENAME, SET, RESET, ADD, MODIFY or DROP
	NewName        Path
	Options        []Option // of RESET, with no values
	// Elements has what is added or modified. Of what is dropped, it has an empty Watermark or PrimaryKey.
	Elements CreateTable
	Places   map[string]Ident // by column, the one that it comes after; empty for FIRST
	Columns  []Ident          // those dropped, or the old and new name of one
}

// CreateView is CREATE VIEW.
type CreateView struct {
	Pos
	Name                   Path
	Temporary, IfNotExists bool
	Columns                []Ident
	Comment                string
	Query                  *Query
	QuerySpan              Span
}

// CreateDatabase is CREATE DATABASE.
type CreateDatabase struct {
	Pos
	Name        Path
	IfNotExists bool
	Comment     string
	Options     []Option
}

// DropDatabase is DROP DATABASE [IF EXISTS] Name [RESTRICT | CASCADE].
type DropDatabase struct {
	Pos
	Name              Path
	IfExists, Cascade bool
}

// Drop is DROP TABLE or DROP VIEW.
type Drop struct {
	Pos
	Name                      Path
	View, Temporary, IfExists bool
}

// Show is a SHOW statement.
type Show struct {
	Pos
	// What is TABLES, VIEWS, COLUMNS, FUNCTIONS, USER FUNCTIONS, CATALOGS,
	// DATABASES, CURRENT CATALOG, CURRENT DATABASE, CREATE TABLE or CREATE VIEW.
	What    string
	Name    Path   // the table or view, or what follows FROM or IN
	Filter  string // "LIKE", "ILIKE" or ""
	Not     bool
	Pattern string
}

// Describe is DESCRIBE [EXTENDED] Name, or DESCRIBE 'path'.
type Describe struct {
	Pos
	Name     Path
	File     *File
	Extended bool
}

// Set is SET 'key' = 'value'. Without a Key it lists the settings.
type Set struct {
	Pos
	Key, Value string
}

// Reset is RESET 'key'. Without a Key it resets every setting.
type Reset struct {
	Pos
	Key string
}

// Use is USE [CATALOG] Name.
type Use struct {
	Pos
	Catalog bool
	Name    Path
}

// Insert is INSERT INTO or INSERT OVERWRITE.
type Insert struct {
	Pos
	Overwrite bool
	Table     Path
	Hints     []Hint
	Partition []SelectItem // Alias is the column; Expr is nil if it has no value
	Columns   []Ident
	Query     *Query
}

// StatementSet is EXECUTE STATEMENT SET BEGIN ... END, or the whole of
// BEGIN STATEMENT SET; ... END.
type StatementSet struct {
	Pos
	Inserts []*Insert
}

// Explain is EXPLAIN of a *Query, *Insert, *StatementSet or *CreateTable.
type Explain struct {
	Pos
	Analyze bool
	Details []string // ESTIMATED_COST, CHANGELOG_MODE, JSON_EXECUTION_PLAN, PLAN_ADVICE
	Command Command
}

func (*Query) command()          {}
func (*CreateTable) command()    {}
func (*Alter) command()          {}
func (*CreateView) command()     {}
func (*CreateDatabase) command() {}
func (*DropDatabase) command()   {}
func (*Drop) command()           {}
func (*Show) command()           {}
func (*Describe) command()       {}
func (*Set) command()            {}
func (*Reset) command()          {}
func (*Use) command()            {}
func (*Insert) command()         {}
func (*StatementSet) command()   {}
func (*Explain) command()        {}
