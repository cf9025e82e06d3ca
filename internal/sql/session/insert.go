package session

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/binder"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// insertion is what a statement writes to a table.
type insertion struct {
	rows      binder.Relation
	columns   []string // the table's, for each of rows; nil for all that partition leaves
	partition map[string]functions.Value
	overwrite bool
}

func (s *scope) insertAll(o *Outcome, inserts ...*syntax.Insert) error {
	for _, c := range inserts {
		rows, err := s.binder().Query(c.Query)
		if err != nil {
			return err
		}
		sink, err := s.insert(c, rows)
		if err != nil {
			return err
		}
		o.Sinks = append(o.Sinks, sink)
	}
	return nil
}

func (s *scope) insert(c *syntax.Insert, rows binder.Relation) (*plan.Node, error) {
	name, o, err := s.lookup(c.Table)
	switch {
	case err != nil:
		return nil, err
	case o.table == nil:
		return nil, s.errorf(c.Table[0], "%s is a view, and cannot be written", c.Table)
	case o.table.inferred != nil:
		return nil, s.errorf(c.Table[0], "the columns of %s are inferred; declare them to write to it", c.Table)
	}
	t, err := s.hinted(o.table, c.Hints)
	if err != nil {
		return nil, err
	}
	in := insertion{rows: rows, columns: identNames(c.Columns), overwrite: c.Overwrite, partition: map[string]functions.Value{}}
	for _, item := range c.Partition {
		key := item.Alias.Name
		if _, repeated := in.partition[key]; repeated {
			return nil, s.errorf(item.Alias, "PARTITION names %s twice", key)
		}
		if !slices.Contains(t.partitionKeys, key) {
			return nil, s.errorf(item.Alias, "the table is not partitioned by %s%s", key, suggest(key, t.partitionKeys, ""))
		}
		if item.Expr == nil {
			continue
		}
		value, err := s.binder().Expr(item.Expr, constantRows(nil, nil))
		if err == nil {
			in.partition[key], err = functions.Cast(s.context(), value, t.columns[t.index(key)].Type, false)
		}
		if err != nil {
			return nil, s.at(item.Expr, err)
		}
	}
	sink, err := s.sink(name.name, t, in)
	return sink, s.at(c.Table[0], err)
}

// sink returns the node that writes to a table.
func (s *scope) sink(name string, t *table, in insertion) (_ *plan.Node, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("table %s: %w", name, err)
		}
	}()
	e, err := s.open(name, t)
	switch {
	case err != nil:
		return nil, err
	case e.driver.Sink == nil:
		return nil, fmt.Errorf("the connector '%s' cannot be written", e.driverName)
	case in.overwrite && !e.driver.Overwrites:
		return nil, fmt.Errorf("the connector '%s' does not support INSERT OVERWRITE", e.driverName)
	}
	if e.Metadata, err = e.writtenMetadata(t); err != nil {
		return nil, err
	}
	e.Overwrite, e.Partition = in.overwrite, map[string]vector.Value{}
	for key, value := range in.partition {
		var ok bool
		if e.Partition[key], ok = value.Constant(); !ok {
			return nil, fmt.Errorf("the value of the partition key %s is not a constant of type %s", key, value.Type.Name())
		}
	}
	sink, err := e.driver.Sink(e.Table)
	if err = e.check(err); err != nil {
		return nil, err
	}
	targets, exprs, err := s.assignStored(t, e.Metadata, in)
	if err != nil {
		return nil, err
	}
	rows := s.enforceNotNull(plan.NewProject(in.rows.Node, exprs, namesOf(targets)), name, targets)
	if s.streaming && len(t.primaryKey) > 0 {
		rows = &plan.Node{Op: plan.SinkKey{Key: positionsOf(t.primaryKey, targets)}, Inputs: []*plan.Node{rows}, Schema: rows.Schema}
	}
	return &plan.Node{Op: plan.Sink{Sink: sink}, Inputs: []*plan.Node{rows}, Schema: rows.Schema, Name: name, Parallelism: e.sinkParallelism}, nil
}

// assign returns the value of each target column.
func (s *scope) assign(targets []types.Column, in insertion) ([]*scalar.Expr, error) {
	open := slices.DeleteFunc(namesOf(targets), func(name string) bool { return in.partition[name].Expr != nil })
	if in.columns == nil {
		in.columns = open
	}
	if repeated, ok := firstRepeat(in.columns); ok {
		return nil, fmt.Errorf("the column %s is listed twice", repeated)
	}
	for _, name := range in.columns {
		if !slices.Contains(open, name) {
			return nil, fmt.Errorf("%s is not a column that the query can fill%s", name, suggest(name, open, ""))
		}
	}
	if len(in.columns) != len(in.rows.Columns) {
		return nil, fmt.Errorf("the query has %d columns %v, and must have %d %v", len(in.rows.Columns), namesOf(in.rows.Columns), len(in.columns), in.columns)
	}
	exprs := make([]*scalar.Expr, len(targets))
	for i, target := range targets {
		value, static := in.partition[target.Name]
		switch from := slices.Index(in.columns, target.Name); {
		case from >= 0:
			given := functions.Value{Expr: scalar.ColumnOf(in.rows.Node.Schema, from), Type: in.rows.Columns[from].Type}
			var err error
			if value, err = functions.Assign(s.context(), given, target.Type.WithNullable(true)); err != nil {
				return nil, fmt.Errorf("column %s: %w", target.Name, err)
			}
		case static:
		case !target.Type.Nullable:
			return nil, fmt.Errorf("the column %s is NOT NULL, and gets no value", target.Name)
		default:
			value = functions.NullOf(target.Type)
		}
		exprs[i] = value.Expr
	}
	return exprs, nil
}

// enforceNotNull fails the job at a NULL in a NOT NULL column, or drops its row.
func (s *scope) enforceNotNull(rows *plan.Node, tableName string, targets []types.Column) *plan.Node {
	exprs := plan.ColumnsOf(rows.Schema, plan.Span(0, len(targets)))
	var conditions []*scalar.Expr
	for i, target := range targets {
		if target.Type.Nullable || !exprs[i].Nullable {
			continue
		}
		if s.state.config.dropNulls {
			conditions = append(conditions, isNotNull(exprs[i]))
		}
		exprs[i] = notNull(exprs[i], errors.New("the column "+target.Name+" of table "+tableName+
			" is NOT NULL, and a row has NULL in it; to drop such rows, SET 'table.exec.sink.not-null-enforcer' = 'DROP'"))
	}
	checked := plan.NewProject(plan.NewFilter(rows, conditions...), exprs, namesOf(targets))
	checked.Schema = types.Schema(targets) // so that a table's files have one schema, whatever the query
	return checked
}

func isNotNull(e *scalar.Expr) *scalar.Expr {
	return &scalar.Expr{Op: scalar.Call, Name: "is_not_null", Args: []*scalar.Expr{e}, Type: vector.Bool.Type()}
}

func notNull(e *scalar.Expr, failure error) *scalar.Expr {
	f := &scalar.Func{Params: vector.Schema{{Type: e.Type, Nullable: true}}, Result: vector.Field{Type: e.Type}}
	f.New = func(*memory.Account) func([]*vector.Vector, int) (*vector.Vector, error) {
		var out vector.Vector
		return func(args []*vector.Vector, n int) (*vector.Vector, error) {
			out = *args[0]
			for row := 0; out.Valid != nil && row < n; row++ {
				if !out.Valid.Get(row) {
					return nil, failure
				}
			}
			out.Valid = nil
			return &out, nil
		}
	}
	return &scalar.Expr{Op: scalar.User, Name: functions.NotNullName, Args: []*scalar.Expr{e}, Func: f, Type: e.Type}
}
