package datastream

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/vector"
)

// Query reads one key's state in a running job, and reports whether the key has any. The operator is
// named by its UID or Name, and a key of several fields is a struct of them, in order.
// The state may be ahead of the committed output.
//
// V is the value's type, a slice for a [ListState], a map for a [MapState], and the accumulator for an
// [AggregatingState]. Reduce, Sum and the like give their latest record, under any state name.
func Query[V, K any](ctx context.Context, job *engine.Job, operator, state string, key K) (value V, found bool, err error) {
	if job == nil {
		return value, false, errors.New("the job is nil")
	}
	whole, err := rowtype.ValueOf(key)
	if err != nil {
		return value, false, fmt.Errorf("the key: %w", err)
	}
	stored, found, err := job.QueryState(ctx, operator, state, whole)
	if !found || err != nil {
		return value, false, err
	}
	value, err = rowtype.As[V](stored)
	if err != nil && stored.Type.Kind == vector.Struct && len(stored.Items) > 0 && stored.Type.Fields[0].Name == "value" {
		value, err = rowtype.As[V](stored.Items[0]) // a rolling aggregate of records that are not structs
	}
	return value, err == nil, err
}
