// Package streamop holds what the streaming operators that keep whole rows have in common.
package streamop

import (
	"errors"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/vector"
)

// Retracts reports whether a kind takes a row back.
func Retracts(kind vector.RowKind) bool { return kind == vector.UpdateBefore || kind == vector.Delete }

// KindOf returns the kind of a physical row.
func KindOf(batch *vector.Batch, row int32) vector.RowKind {
	if batch.Kinds == nil {
		return vector.Insert
	}
	return batch.Kinds[row]
}

var errNotInserts = errors.New("its input has updates or deletes, but it takes only inserts")

// OnlyInserts fails if a selected row is not an insert.
func OnlyInserts(batch *vector.Batch) error {
	if batch.Kinds != nil && slices.ContainsFunc(batch.Selected(), func(row int32) bool { return batch.Kinds[row] != vector.Insert }) {
		return errNotInserts
	}
	return nil
}

// Pick replaces the contents of dst by the listed columns of a batch.
func Pick(dst []*vector.Vector, batch *vector.Batch, columns []int) []*vector.Vector {
	dst = dst[:0]
	for _, column := range columns {
		dst = append(dst, batch.Columns[column])
	}
	return dst
}

// Resize returns s with length n and arbitrary contents.
func Resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// Types describes the stored form of rows, for a state.Spec's Layout.
func Types(schema vector.Schema) string {
	types := make([]string, len(schema))
	for i, field := range schema {
		types[i] = field.Type.String()
	}
	return "(" + strings.Join(types, ", ") + ")"
}

// Send pushes the selected rows of a batch in parts that respect the job's limits. It changes the selection.
func Send(ctx *flow.Context, out flow.Output, batch *vector.Batch) error {
	for rows := batch.Selected(); len(rows) > 0; {
		count, _ := batch.Fit(rows[:min(len(rows), ctx.BatchRows)], ctx.BatchBytes)
		if batch.Sel, rows = rows[:count], rows[count:]; count == batch.Len {
			batch.Sel = nil
		}
		if err := out.Push(batch); err != nil {
			return err
		}
	}
	return nil
}
