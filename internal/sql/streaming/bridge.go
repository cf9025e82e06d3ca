package streaming

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/vector"
)

// Imported is the leaf of a logical plan that stands for a node of a DataStream program, which no rule changes.
type Imported struct{ Node *plan.Node }

// Describe implements plan.Op.
func (Imported) Describe([]vector.Schema) (string, string) { return importTitle, "" }

const importTitle = "FromDataStream"

// rowTimeType is that of the column that Import makes of event times.
var rowTimeType = vector.Type{Kind: vector.Instant, Precision: 3}

// reshape is a stateless operator that moves values between a batch's columns and its marks.
type reshape struct {
	flow.Stateless
	change func(batch *vector.Batch) error // of a copy, with its own list of columns
	out    flow.Output
	batch  vector.Batch
}

func (r *reshape) Open(_ *flow.Context, out flow.Output) error {
	r.out = out
	return nil
}

func (r *reshape) Push(batch *vector.Batch) error {
	columns := append(r.batch.Columns[:0], batch.Columns...)
	r.batch = *batch
	r.batch.Columns = columns
	if err := r.change(&r.batch); err != nil {
		return err
	}
	return r.out.Push(&r.batch)
}

// reshaped returns the node of a reshape, whose function newChange makes for each subtask.
func reshaped(title string, input *plan.Node, schema vector.Schema, newChange func() func(*vector.Batch) error) *plan.Node {
	return stateless(input, title, "", schema, inserts(input), func() flow.Operator { return &reshape{change: newChange()} })
}

func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// Import returns the logical plan of a DataStream's rows. With changes, the first column holds each row's
// kind, and is dropped. With a name for it, a last column is added for the event time.
func Import(node *plan.Node, changes bool, rowTime string) *plan.Node {
	schema := node.Schema
	if changes {
		schema = schema[1:]
	}
	if rowTime != "" {
		schema = append(slices.Clip(schema), vector.Field{Name: rowTime, Type: rowTimeType})
	}
	node = reshaped(importTitle, node, schema, func() func(*vector.Batch) error {
		var kinds []vector.RowKind
		var micros []int64
		var times vector.Vector
		return func(batch *vector.Batch) error {
			if changes {
				kinds = resized(kinds, batch.Len)
				for _, row := range batch.Selected() {
					stored, i := batch.Columns[0].Resolve(int(row))
					if kinds[row] = vector.RowKind(stored.Data[i]); kinds[row] > vector.Delete {
						return fmt.Errorf("a change has the kind %d, which is no vector.RowKind", kinds[row])
					}
				}
				batch.Kinds, batch.Columns = kinds, slices.Delete(batch.Columns, 0, 1)
			}
			if rowTime != "" {
				micros = resized(micros, batch.Len)
				for i, millis := range batch.Times {
					micros[i] = millis * 1e3
				}
				times = vector.Vector{Type: rowTimeType, Len: batch.Len, Data: vector.Cast[byte](micros)}
				batch.Columns = append(batch.Columns, &times)
			}
			batch.Times = nil
			return nil
		}
	})
	return &plan.Node{Op: Imported{node}, Schema: schema}
}

// Export lowers a logical plan for a DataStream program. If it has one event-time attribute, the rows are
// timed by that. Unless the program takes changes, they must be inserts.
func Export(rows *plan.Node, options Options, changes bool) (node *plan.Node, timed bool, err error) {
	root := &plan.Node{Op: plan.Sink{}, Inputs: []*plan.Node{rows}, Schema: rows.Schema}
	streams, err := lowerAll([]*plan.Node{root}, options, func(l *lowering, n *plan.Node) stream { return l.ordered(n.Inputs[0]) })
	if err != nil {
		return nil, false, err
	}
	s := streams[0]
	if s.updates() && !changes {
		return nil, false, fmt.Errorf("the table's rows are updated by %s; use ToChangelogStream", s.updater)
	}
	times := without(plan.Span(0, len(s.roles)), func(c int) bool { return s.roles[c].kind != eventTime })
	if len(times) != 1 {
		return s.node, false, nil
	}
	return reshaped("ToDataStream", s.node, s.schema(), func() func(*vector.Batch) error {
		var millis []int64
		return func(batch *vector.Batch) error {
			column := batch.Columns[times[0]]
			millis = resized(millis, batch.Len)
			for _, row := range batch.Selected() {
				if column.IsNull(int(row)) {
					return errors.New("the event time of a row is NULL; filter such rows out, or leave that column out")
				}
				stored, i := column.Resolve(int(row))
				millis[row], _ = convert.FloorDiv(vector.Values[int64](stored)[i], column.Type.UnitsPerSecond()/1e3)
			}
			batch.Times = millis
			return nil
		}
	}), true, nil
}

// WithKinds returns the node of inserts that have the columns of a changelog, and then each row's kind.
func WithKinds(changes *plan.Node) *plan.Node {
	t := vector.Uint8.Type()
	return reshaped("RowKinds", changes, append(slices.Clip(changes.Schema), vector.Field{Name: "Kind", Type: t}), func() func(*vector.Batch) error {
		var kinds vector.Vector
		insert := []byte{byte(vector.Insert)}
		return func(batch *vector.Batch) error {
			if kinds = (vector.Vector{Type: t, Len: batch.Len, Data: vector.Cast[byte](batch.Kinds)}); batch.Kinds == nil {
				kinds.Encoding, kinds.Data = vector.Constant, insert
			}
			batch.Columns, batch.Kinds = append(batch.Columns, &kinds), nil
			return nil
		}
	})
}
