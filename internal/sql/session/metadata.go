package session

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

func (c column) isWrittenMetadata() bool { return c.metadata != "" && !c.virtual }

// writtenMetadata returns the connector's field for each metadata column that is not VIRTUAL.
func (e endpoint) writtenMetadata(t *table) (fields vector.Schema, err error) {
	for _, c := range t.columns {
		if !c.isWrittenMetadata() {
			continue
		}
		i := slices.Index(e.driver.WritableMetadata.Names(), c.metadata)
		if i < 0 {
			return nil, fmt.Errorf("the metadata column %s cannot be written; declare it VIRTUAL", c.Name)
		}
		fields = append(fields, e.driver.WritableMetadata[i])
	}
	return fields, nil
}

// assignStored returns what a sink is given: the physical columns, and then the metadata in the connector's types.
func (s *scope) assignStored(t *table, metadata vector.Schema, in insertion) (targets []types.Column, exprs []*scalar.Expr, err error) {
	stored := t.where(func(c column) bool { return c.isPhysical() || c.isWrittenMetadata() })
	assigned, err := s.assign(stored, in)
	if err != nil {
		return nil, nil, err
	}
	targets = slices.Concat(t.where(column.isPhysical), t.where(column.isWrittenMetadata))
	for _, position := range positionsOf(namesOf(targets), stored) {
		exprs = append(exprs, assigned[position])
	}
	for i, field := range metadata {
		i += len(targets) - len(metadata)
		declared := targets[i].Type
		targets[i].Type = types.FromField(field).WithNullable(declared.Nullable)
		cast, err := functions.Cast(s.context(), functions.Value{Expr: exprs[i], Type: declared.WithNullable(true)}, targets[i].Type.WithNullable(true), false)
		if err != nil {
			return nil, nil, fmt.Errorf("column %s: %w", targets[i].Name, err)
		}
		exprs[i] = cast.Expr
	}
	return targets, exprs, nil
}
