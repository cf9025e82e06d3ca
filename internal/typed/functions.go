package typed

import (
	"cmp"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/operators/closure"
)

// Filter keeps the records for which keep is true.
//
//go:noinline
func Filter[T any](r *Relation, keep func(T) bool) *Relation {
	return r.filter(rowtype.For[T](), keep != nil, func(t *Layout) flow.Operator {
		return closure.NewEach(CodecOf[T](t), func(*flow.Context) (flow.Instance[closure.Each[T, T]], error) {
			return flow.Instance[closure.Each[T, T]]{Call: closure.Filter(keep)}, nil
		})
	})
}

//go:noinline
func (r *Relation) filter(of *rowtype.Go, present bool, newOperator func(*Layout) flow.Operator) *Relation {
	return r.Derive(func(r *Relation, at Call) (*Relation, error) {
		t, err := LayoutIn(of, r)
		if err = cmp.Or(err, RequireFunctions(present)); err != nil {
			return nil, err
		}
		op := plan.Closure{Title: at.Function, In: t.Records(), Out: t.Records(), Filters: true, New: func([]flow.Side) flow.Operator {
			return newOperator(t)
		}}
		return r.Of(at.Node(op, t.Schema, r.Rows()), t.IsStruct), nil
	})
}

// Transform adds an operator from records to records, with broadcast inputs for its sides.
//
//go:noinline
func (r *Relation) Transform(from, to *rowtype.Go, present bool, newOperator func(out *Layout, sides []flow.Side) flow.Operator, broadcast ...*Relation) *Relation {
	return r.Derive(func(r *Relation, at Call) (*Relation, error) {
		in, inErr := LayoutIn(from, r)
		out, outErr := LayoutOf(to)
		if err := cmp.Or(inErr, outErr, RequireFunctions(present)); err != nil {
			return nil, err
		}
		op := plan.Closure{Title: at.Function, In: in.Records(), Out: out.Records(), New: func(sides []flow.Side) flow.Operator {
			return newOperator(out, sides)
		}}
		inputs := []*plan.Node{r.Rows()}
		for _, side := range broadcast {
			inputs = append(inputs, side.Rows())
		}
		return r.Of(at.Node(op, out.Schema, inputs...), out.IsStruct), nil
	}, broadcast...)
}

// MapBatches transforms whole batches with a function of Arrow records.
//
//go:noinline
func (r *Relation) MapBatches(to *rowtype.Go, f func(arrow.RecordBatch) (arrow.RecordBatch, error)) *Relation {
	return r.Derive(func(r *Relation, at Call) (*Relation, error) {
		out, err := LayoutOf(to)
		if err = cmp.Or(err, RequireFunctions(f != nil)); err != nil {
			return nil, err
		}
		in, schema := r.Fields(), AllNullable(out.Schema)
		op := plan.Closure{Title: at.Function, New: func([]flow.Side) flow.Operator { return closure.NewBatches(in, schema, f) }}
		return r.Of(at.Node(op, schema, r.Rows()), out.IsStruct), nil
	})
}

// Closers are what a user's function wants called when its subtask ends.
type Closers []func() error

// Close calls them all, last first.
func (c *Closers) Close() (err error) {
	for _, f := range slices.Backward(*c) {
		err = errors.Join(err, flow.Guard(f))
	}
	return err
}

// Open runs a user's function that opens a subtask. The instance must be closed even if that fails.
func Open[S, F any](open func(S) (F, error), subtask S, closers *Closers) (flow.Instance[F], error) {
	instance := flow.Instance[F]{Close: closers.Close}
	err := flow.Guard(func() (err error) {
		instance.Call, err = open(subtask)
		return err
	})
	return instance, err
}
