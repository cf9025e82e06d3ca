package table

import (
	"context"
	"iter"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/sql/session"
	"github.com/millrace/millrace/vector"
)

// Change is one row of a changelog. An UpdateBefore or a Delete takes back an equal row.
type Change[T any] struct {
	Kind vector.RowKind
	Row  T
}

// Changes runs a job and yields each change of the table's rows as it happens, with records
// made as in [Collect]. Those of a batch query are all inserts. If the job fails, its error
// is the last element. Leaving the loop early stops the job.
func Changes[T any](ctx context.Context, t *Table) iter.Seq2[Change[T], error] {
	return func(yield func(Change[T], error) bool) {
		if err := lendChanges(ctx, t, func(change Change[T]) bool { return yield(change, nil) }); err != nil {
			yield(Change[T]{}, err)
		}
	}
}

func lendChanges[T any](ctx context.Context, t *Table, yield func(Change[T]) bool) error {
	mapping, err := rowtype.Of[T]()
	if err != nil {
		return err
	}
	node, err := planOf(rowSet(records[T](t, nil)))
	if err != nil {
		return err
	}
	run := func(ctx context.Context, sink connector.Sink) error {
		return t.program().Runner().Run(ctx, []*plan.Node{{Op: plan.Sink{Sink: sink}, Inputs: []*plan.Node{node}, Schema: node.Schema}})
	}
	var rows []T
	decoder := mapping.NewDecoder()
	failed := lendBatches(ctx, run, func(batch *vector.Batch) bool {
		if rows, err = decoder.Decode(rows[:0], batch); err != nil {
			return false
		}
		for i, row := range batch.Selected() {
			change := Change[T]{Row: rows[i]}
			if batch.Kinds != nil {
				change.Kind = batch.Kinds[row]
			}
			if !yield(change) {
				return false
			}
		}
		return true
	})
	if err != nil {
		return err
	}
	return failed
}

// final returns the rows that the changes of t leave in the end.
func (t *Table) final() *Table {
	if t.Err() != nil || !t.env.session.Config().Streams(t.relation.Node) {
		return t
	}
	return t.with(session.Final(t.relation).Node)
}
