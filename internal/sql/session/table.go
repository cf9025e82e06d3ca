package session

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/objects"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/binder"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

// table is what CREATE TABLE declared. Its options are checked when it is used.
type table struct {
	columns       []column
	watermark     *watermark
	primaryKey    []string
	partitionKeys []string
	comment       string
	options       map[string]string
	// inferred is the source that the columns came from, if they were not declared.
	inferred connector.Source
}

// column is physical, unless it is computed or has a metadata key.
type column struct {
	types.Column
	computed *expression
	metadata string
	virtual  bool
	comment  string
}

func (c column) isPhysical() bool { return c.computed == nil && c.metadata == "" }

// expression is bound again at each use, with that statement's time and zone.
type expression struct {
	origin
	tree syntax.Expr
	text string
}

type watermark struct {
	column string
	expression
}

// where returns the names and types of the columns that match.
func (t *table) where(match func(column) bool) (columns []types.Column) {
	for _, c := range t.columns {
		if match(c) {
			columns = append(columns, c.Column)
		}
	}
	return columns
}

func (t *table) all() []types.Column { return t.where(func(column) bool { return true }) }

func (t *table) index(name string) int {
	return slices.IndexFunc(t.columns, func(c column) bool { return c.Name == name })
}

// hinted returns the table with the options of its OPTIONS hints.
func (s *scope) hinted(t *table, hints []syntax.Hint) (*table, error) {
	for _, hint := range hints {
		if hint.Name != "OPTIONS" {
			continue
		}
		switch {
		case len(hint.Args) > 0:
			return nil, s.errorf(hint, "the hint OPTIONS takes pairs such as 'key' = 'value'")
		case s.state.config.noOptionHints:
			return nil, s.errorf(hint, "the hint OPTIONS is turned off by 'table.dynamic-table-options.enabled'")
		}
		changed := *t
		changed.options, changed.inferred = withOptions(t.options, hint.Options), nil
		if t.inferred != nil {
			changed.columns = nil
		}
		t = &changed
	}
	return t, nil
}

func withOptions(base map[string]string, options []syntax.Option) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, base)
	for _, option := range options {
		merged[option.Key] = option.Value
	}
	return merged
}

// endpoint is a table on its way to being a source or a sink.
type endpoint struct {
	*connector.Table
	driver     connector.Driver
	driverName string
	// parallelism is that of the source, and sinkParallelism that of the sink, or 0.
	parallelism, sinkParallelism int
	stream                       streamOptions
}

func (s *scope) open(name string, t *table) (e endpoint, err error) {
	physical := t.where(column.isPhysical)
	e.Table = &connector.Table{
		Name: name, Schema: types.Schema(physical), PartitionKeys: t.partitionKeys, PrimaryKey: t.primaryKey, Streaming: s.streaming,
		Options: connector.NewOptions(objects.WithSession(t.options, s.state.settings)), Zone: s.state.config.Zone, Output: s.session.output, Files: s.session.Host.Files,
	}
	if err := s.session.Host.checkOptions(t.options); err != nil {
		return e, err
	}
	for _, c := range physical {
		e.SQLTypes = append(e.SQLTypes, c.Type.Name())
	}
	e.parallelism = int(e.Options.Int("scan.parallelism", 0, 1, plan.MaxParallelism))
	e.sinkParallelism = int(e.Options.Int("sink.parallelism", 0, 1, plan.MaxParallelism))
	e.stream = streamOptionsOf(e.Options, s.state.config.stream)
	if e.driverName, _ = e.Options.Lookup("connector"); e.driverName == "" {
		return e, errors.New("the option 'connector' is missing")
	}
	e.driver, err = connector.Lookup(e.driverName)
	return e, err
}

// check returns what is wrong with the options, given the error of the driver that read them.
func (e endpoint) check(failed error) error {
	unknown, known, refused := e.Options.Check()
	if err := cmp.Or(refused, failed); err != nil || len(unknown) == 0 {
		return err
	}
	return fmt.Errorf("the option '%s' is not supported by the connector '%s' with these options%s", unknown[0], e.driverName, suggest(unknown[0], known, "'"))
}

// sourceNode returns the node of the physical columns, and then of each metadata key in use.
func (e endpoint) sourceNode(t *table) (_ *plan.Node, err error) {
	if e.driver.Source == nil {
		return nil, fmt.Errorf("the connector '%s' cannot be read", e.driverName)
	}
	for _, c := range t.columns {
		if c.metadata == "" {
			continue
		}
		keys := e.driver.Metadata.Names()
		i := slices.Index(keys, c.metadata)
		if i < 0 {
			return nil, fmt.Errorf("column %s: the connector '%s' has no metadata '%s'%s", c.Name, e.driverName, c.metadata, suggest(c.metadata, keys, "'"))
		}
		e.Metadata = append(e.Metadata, e.driver.Metadata[i])
	}
	source := t.inferred
	if source == nil {
		source, err = e.driver.Source(e.Table)
		if err = e.check(err); err != nil {
			return nil, err
		}
	}
	schema, err := source.Schema()
	if err != nil {
		return nil, err
	}
	wanted := slices.Concat(e.Schema, e.Metadata)
	if len(wanted) > 0 && !slices.EqualFunc(schema, wanted, func(a, b vector.Field) bool { return a.Type.Equal(b.Type) && (b.Nullable || !a.Nullable) }) {
		return nil, fmt.Errorf("the connector '%s' gives the columns %s, and not %s", e.driverName, schema, wanted)
	}
	op := plan.Source{Source: source, Schema: schema, Columns: plan.Span(0, len(schema))}
	return &plan.Node{Op: op, Schema: schema, Name: e.Name, Parallelism: e.parallelism}, nil
}

// scan returns the rows of a table.
func (s *scope) scan(name string, t *table) (binder.Relation, error) {
	e, node, err := s.openSource(name, t)
	if err != nil {
		return binder.Relation{}, err
	}
	r, err := s.columnsOf(t, node)
	if err == nil && s.streaming {
		r.Node, err = s.declare(e, t, r, node.Op.(plan.Source).Source)
	}
	return r, err
}

// columnsOf returns the columns of a table, given the node of its source.
func (s *scope) columnsOf(t *table, node *plan.Node) (binder.Relation, error) {
	if len(t.columns) == 0 {
		return binder.Relation{Node: node, Columns: types.Columns(node.Schema)}, nil
	}
	physical, metadata := 0, len(t.where(column.isPhysical))
	if metadata == len(t.columns) {
		return binder.Relation{Node: node, Columns: t.all()}, nil
	}
	stored := t.where(func(c column) bool { return c.computed == nil })
	var exprs []*scalar.Expr
	for _, c := range t.columns {
		switch {
		case c.isPhysical():
			exprs = append(exprs, scalar.ColumnOf(node.Schema, physical))
			physical++
		case c.metadata != "":
			read := functions.Value{Expr: scalar.ColumnOf(node.Schema, metadata), Type: types.FromField(node.Schema[metadata])}
			cast, err := functions.Cast(s.context(), read, c.Type, false)
			if err != nil {
				return binder.Relation{}, fmt.Errorf("column %s: %w", c.Name, err)
			}
			exprs = append(exprs, cast.Expr)
			metadata++
		}
	}
	return s.addComputed(t, binder.Relation{Node: plan.NewProject(node, exprs, namesOf(stored)), Columns: stored})
}

func (s *scope) addComputed(t *table, stored binder.Relation) (binder.Relation, error) {
	columns := t.all()
	exprs, next := make([]*scalar.Expr, len(columns)), 0
	for i, c := range t.columns {
		if c.computed == nil {
			exprs[i] = scalar.ColumnOf(stored.Node.Schema, next)
			next++
			continue
		}
		value, err := s.bind(c.computed, stored.Columns)
		if err != nil {
			return binder.Relation{}, fmt.Errorf("column %s: %w", c.Name, err)
		}
		exprs[i], columns[i].Type = value.Expr, value.Type
	}
	return binder.Relation{Node: plan.NewProject(stored.Node, exprs, namesOf(columns)), Columns: columns}, nil
}

// bind binds a table's expression over some of its columns.
func (s *scope) bind(e *expression, columns []types.Column) (functions.Value, error) {
	return s.within(e.origin).binder().Expr(e.tree, constantRows(columns, nil))
}
