package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/keys"
	"github.com/millrace/millrace/internal/optimizer"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// QueryState reads one key's state in a running job, and reports whether the key has any. The operator is named by
// its [OperatorStatus.StateID], by its name or, if no other keyed one has it, by its kind. Each value of the key is
// converted to its column's type, so text will do. The state may be ahead of the committed output.
//
// In SQL, under any name of state, the kind GroupAggregate gives the group's current row as a struct, after HAVING and
// SELECT. Deduplicate gives the last row, and TopN a list of rows. Other SQL operators, and windows, give an error.
func (j *Job) QueryState(ctx context.Context, operator, state string, key ...vector.Value) (vector.Value, bool, error) {
	step, err := j.findKeyed(operator)
	if err != nil {
		return vector.Value{}, false, err
	}
	columns, err := keyColumns(step, key)
	if err != nil {
		return vector.Value{}, false, err
	}
	group := keys.Group(keys.NewHasher(nil).Hash(columns, nil, 1)[0])
	if len(columns) == 0 {
		group = 0
	}
	for range j.States(ctx) {
		if j.State() != Running {
			continue
		}
		a := j.attempt()
		running := a.Steps[slices.IndexFunc(a.Steps, func(s *optimizer.Step) bool { return s.StateID == step.StateID })]
		subtask := keys.Owner(group, running.Parallelism)
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(a.stream.over, func() { cancel(errors.New("the job is no longer running")) })()
		value, found, err := a.stream.group.Load().Query(ctx, step.StateID, subtask, state, columns)
		if kind, _ := step.Describe(); found && err == nil && kind == "GroupAggregate" {
			err = flow.Guard(func() (err error) { // it may call the user's functions
				value, found, err = a.selected(running, value)
				return err
			})
		}
		return value, found, err
	}
	return vector.Value{}, false, cmp.Or(context.Cause(ctx), errJobEnded)
}

// selected passes a group's row through the filters and the projection that directly follow its step, which
// are HAVING and SELECT. Only they make an AVG of its sum and its count, and give columns their names.
func (g *jobGraph) selected(step *optimizer.Step, row vector.Value) (vector.Value, bool, error) {
	batch := &vector.Batch{Len: 1}
	for _, item := range row.Items {
		batch.Columns = append(batch.Columns, columnOf(item.Type, item))
	}
	for len(g.outputs[step]) == 1 {
		step = g.outputs[step][0].consumer
		switch op := step.Op.(type) {
		case plan.Filter:
			if kept, err := eval.NewPredicate(nil, op.Condition).Select(batch); err != nil || len(kept) == 0 {
				return vector.Value{}, false, err
			}
		case plan.Project:
			columns, err := eval.NewProjection(nil, op.Exprs).Eval(batch)
			if err != nil {
				return vector.Value{}, false, err
			}
			return streamop.RowValue(step.Schema, columns, 0), true, nil
		default:
			return row, true, nil
		}
	}
	return row, true, nil
}

func columnOf(t vector.Type, value vector.Value) *vector.Vector {
	flat := vector.NewBuilder(nil, t)
	flat.AppendValue(value)
	return flat.Vector()
}

// keyFields returns the key of a keyed step.
func keyFields(step *optimizer.Step) vector.Schema {
	return step.Inputs[0].From.Schema.Select(step.Op.(plan.Stream).Input(0).Keys)
}

func (j *Job) findKeyed(operator string) (*optimizer.Step, error) {
	var named, ofKind []*optimizer.Step
	var known []string
	for _, s := range j.graph.Steps {
		if !s.Keyed {
			continue
		}
		kind, _ := s.Describe()
		switch operator {
		case "":
		case s.StateID:
			return s, nil
		case s.Name:
			named = append(named, s)
		case kind:
			ofKind = append(ofKind, s)
		}
		known = append(known, fmt.Sprintf("%q (%s by %s)", cmp.Or(s.Name, s.StateID), kind, keyFields(s)))
	}
	switch list := cmp.Or(strings.Join(known, ", "), "none"); {
	case len(named) > 0:
		return named[0], nil
	case len(ofKind) == 1:
		return ofKind[0], nil
	case len(ofKind) > 1:
		return nil, fmt.Errorf("the job has %d operators of the kind %s; name one of its keyed ones: %s", len(ofKind), operator, list)
	default:
		return nil, fmt.Errorf("the job has no keyed operator %q; it has %s", operator, list)
	}
}

// keyColumns makes a key into the columns by which a step is keyed.
func keyColumns(step *optimizer.Step, key []vector.Value) (columns []*vector.Vector, err error) {
	fields := keyFields(step)
	if len(key) == 1 && len(fields) != 1 && key[0].Type.Kind == vector.Struct {
		key = key[0].Items
	}
	if len(key) != len(fields) {
		return nil, fmt.Errorf("the key of %s is %s, and %d values were given", label(step), fields, len(key))
	}
	for i, value := range key {
		if !value.Type.Equal(fields[i].Type) {
			converted := eval.Fold(eval.Convert(scalar.LiteralOf(value), fields[i].Type, false))
			if converted.Op != scalar.Literal {
				return nil, fmt.Errorf("the key %q is no %s", value, fields[i].Type)
			}
			value = converted.Value
		}
		columns = append(columns, columnOf(fields[i].Type, value))
	}
	return columns, nil
}
