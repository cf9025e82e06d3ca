package table

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/binder"
	"github.com/millrace/millrace/internal/sql/streaming"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/internal/typed"
	"github.com/millrace/millrace/vector"
)

// StreamOption says more about the table of a stream.
type StreamOption struct{ apply func(*streamSettings) }

type streamSettings struct {
	rowTime string
	key     []string
}

// RowTime adds a last column with each record's event time, as a TIMESTAMP_LTZ(3) time attribute. The stream must have watermarks.
func RowTime(column string) StreamOption {
	return StreamOption{func(s *streamSettings) { s.rowTime = column }}
}

// PrimaryKey names the columns that identify a row. With it the changes of a stream are upserts, which need no
// UpdateBefore and whose Delete needs only the key, and with [RowTime] the table is a versioned one.
func PrimaryKey(columns ...string) StreamOption {
	return StreamOption{func(s *streamSettings) { s.key = slices.Clone(columns) }}
}

// FromDataStream returns a stream as a table of inserts, whose columns are its fields. The two are planned as one job.
func FromDataStream[T any](env *Env, s datastream.DataStream[T], options ...StreamOption) *Table {
	return env.fromStream(typed.Stream(s).Relation(), nil, options)
}

// FromChangelogStream returns the table that a stream of changes makes. Those of one row must come in order.
func FromChangelogStream[T any](env *Env, s datastream.DataStream[Change[T]], options ...StreamOption) *Table {
	return env.fromStream(typed.Stream(s).Relation(), func(changes *plan.Node) (*plan.Node, error) {
		exprs := plan.ColumnsOf(changes.Schema, []int{0, 1})
		if !typed.IsStruct(rowtype.For[T]()) {
			return plan.NewProject(changes, exprs, []string{"kind", "value"}), nil
		}
		row, names := exprs[1], append([]string{"kind"}, exprs[1].Type.Fields.Names()...)
		exprs = exprs[:1]
		for _, name := range names[1:] {
			field, err := eval.Apply("field", row, scalar.LiteralOf(vector.Value{Type: vector.String.Type(), Valid: true, Text: name}))
			if err != nil {
				return nil, err
			}
			exprs = append(exprs, field)
		}
		return plan.NewProject(changes, exprs, names), nil
	}, options)
}

// fromStream takes, for a stream of changes, the function that spreads one into its kind and its row's columns.
func (e *Env) fromStream(stream *typed.Relation, spread func(*plan.Node) (*plan.Node, error), options []StreamOption) *Table {
	var settings streamSettings
	for _, option := range options {
		if option.apply != nil {
			option.apply(&settings)
		}
	}
	t := &Table{env: e}
	node, err := stream.Plan()
	if err == nil && spread != nil {
		node, err = spread(node)
	}
	if err != nil {
		return t.broken(err)
	}
	node = streaming.Import(node, spread != nil, settings.rowTime)
	op := plan.Table{Name: "of a stream"}
	if last := len(node.Schema) - 1; settings.rowTime != "" {
		if op.Time = []int{last}; !stream.Timed {
			return t.failed(errors.New("RowTime needs a stream with event times and watermarks"))
		} else if slices.Contains(node.Schema[:last].Names(), settings.rowTime) {
			return t.failed(fmt.Errorf("the records already have a field %q; give RowTime another name", settings.rowTime))
		}
	}
	for _, name := range settings.key {
		column, err := node.Schema.Find(name)
		if err != nil {
			return t.failed(err)
		}
		op.Key = append(op.Key, column)
	}
	if spread != nil {
		if op.Changelog = connector.Retract; len(op.Key) > 0 {
			op.Changelog = connector.Upsert
		}
	}
	t.relation = binder.Relation{Node: newNode(op, node.Schema, node), Columns: types.Columns(node.Schema)}
	return t
}

// ToDataStream returns a table that has only inserts as a stream of the session's engine.Env, with records
// made as in [Collect]. If the table has exactly one event-time attribute, that is their event time.
// Its jobs have that environment's options, whatever SET has said.
func ToDataStream[T any](t *Table) datastream.DataStream[T] {
	node, timed, err := exported[T](t, false)
	return datastream.DataStream[T](typed.StreamOf(rowtype.For[T](), t.engineProgram(), node, timed, err))
}

// ToChangelogStream is [ToDataStream] for the changes of any table.
func ToChangelogStream[T any](t *Table) datastream.DataStream[Change[T]] {
	node, timed, err := exported[T](t, true)
	if err == nil {
		width := len(node.Schema)
		fields := plan.ColumnsOf(node.Schema, plan.Span(0, width))
		row := fields[0]
		if typed.IsStruct(rowtype.For[T]()) || typed.IsRow(rowtype.For[T]()) {
			row = typed.Pack(fields, node.Schema.Names(), nil)
		}
		node = streaming.WithKinds(node)
		node = plan.NewProject(node, []*scalar.Expr{scalar.ColumnOf(node.Schema, width), row}, []string{"Kind", "Row"})
	}
	return datastream.DataStream[Change[T]](typed.StreamOf(rowtype.For[Change[T]](), t.engineProgram(), node, timed, err))
}

// exported returns the streaming plan of a table, with the columns of T.
func exported[T any](t *Table, changes bool) (node *plan.Node, timed bool, err error) {
	if err := t.Err(); err != nil {
		return nil, false, err
	}
	if node, timed, err = t.env.session.Config().Export(t.relation.Node, changes); err != nil {
		return nil, false, located(err)
	}
	node, err = planOf(rowSet(records[T](t.with(node), nil)))
	return node, timed, err
}

// engineProgram returns the program of the session's engine.Env, or nil if t has none.
func (t *Table) engineProgram() *plan.Program {
	if t == nil || t.env == nil {
		return nil
	}
	return (*plan.Program)(t.env.engine)
}
