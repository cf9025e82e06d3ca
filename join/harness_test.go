package join

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type row = flowtest.Row

var (
	int64Type  = vector.Int64.Type()
	stringType = vector.String.Type()
)

func number(n int) vector.Value {
	return vector.Value{Type: int64Type, Valid: true, Int: vector.Widen(int64(n))}
}

func text(s string) vector.Value { return vector.Value{Type: stringType, Valid: true, Text: s} }

func schemaOf(types ...vector.Type) (schema vector.Schema) {
	for _, t := range types {
		schema = append(schema, vector.Field{Name: "c", Type: t, Nullable: true})
	}
	return schema
}

func allKinds() (kinds []spec.JoinKind) {
	for kind := range kindRules {
		kinds = append(kinds, spec.JoinKind(kind))
	}
	return kinds
}

// joinOf joins two inputs of one schema on its first columns, and emits all that the kind allows.
func joinOf(kind spec.JoinKind, schema vector.Schema, keys int) spec.Join {
	s := spec.Join{Kind: kind, Left: schema, Right: schema}
	for key := range keys {
		s.LeftKeys, s.RightKeys = append(s.LeftKeys, key), append(s.RightKeys, key)
	}
	for c := range 2 * len(schema) {
		if r := kindRules[kind]; r.pairs || c < len(schema) == (r.left != neither) {
			s.Output = append(s.Output, c)
		}
	}
	return s
}

// withCondition demands that the last column of the left is below that of the right.
func withCondition(t testing.TB, s spec.Join) spec.Join {
	both := slices.Concat(s.Left, s.Right)
	less := &scalar.Expr{Op: scalar.Call, Name: scalar.Less, Args: []*scalar.Expr{scalar.ColumnOf(both, len(s.Left)-1), scalar.ColumnOf(both, len(both)-1)}}
	var err error
	s.Condition, err = eval.Bind(less, both)
	require.NoError(t, err)
	return s
}

func orderOf(columns []int) func(a, b row) int {
	var keys []spec.SortKey
	for _, c := range columns {
		keys = append(keys, spec.SortKey{Column: c, NullsFirst: true})
	}
	return flowtest.Order(keys)
}

// reference is the join by its definition. The inputs have their keys in the same columns.
func reference(s spec.Join, left, right []row) (result []row) {
	emit := func(l, r row) {
		out := make(row, len(s.Output))
		for i, c := range s.Output {
			if c < len(s.Left) && l != nil {
				out[i] = l[c]
			} else if c >= len(s.Left) && r != nil {
				out[i] = r[c-len(s.Left)]
			}
		}
		result = append(result, out)
	}
	hasNull := func(r row) bool { return slices.ContainsFunc(s.LeftKeys, func(c int) bool { return !r[c].Valid }) }
	is := func(kinds ...spec.JoinKind) bool { return slices.Contains(kinds, s.Kind) }
	order := orderOf(s.LeftKeys)
	right = slices.SortedFunc(slices.Values(right), order)
	rightMatched, rightNull := make([]bool, len(right)), slices.ContainsFunc(right, hasNull)
	for _, l := range left {
		found := false
		i, _ := slices.BinarySearchFunc(right, l, order)
		for ; !hasNull(l) && i < len(right) && order(l, right[i]) == 0; i++ {
			if a, b := &l[len(l)-1], &right[i][len(s.Right)-1]; s.Condition == nil || a.Valid && b.Valid && a.Compare(*b) < 0 {
				if found, rightMatched[i] = true, true; is(spec.Inner, spec.LeftOuter, spec.RightOuter, spec.FullOuter) {
					emit(l, right[i])
				}
			}
		}
		if found && is(spec.LeftSemi) || !found && is(spec.LeftOuter, spec.FullOuter, spec.LeftAnti) ||
			is(spec.LeftNotIn) && !found && !rightNull && (!hasNull(l) || len(right) == 0) {
			emit(l, nil)
		}
	}
	for i, r := range right {
		if rightMatched[i] && is(spec.RightSemi) || !rightMatched[i] && is(spec.RightOuter, spec.FullOuter, spec.RightAnti) {
			emit(nil, r)
		}
	}
	return result
}

func requireRows(t *testing.T, want, got []row, about ...any) {
	t.Helper()
	wanted, gotten := flowtest.SortedTexts(want), flowtest.SortedTexts(got)
	require.Equal(t, len(wanted), len(gotten), about...)
	for i := range wanted {
		if wanted[i] != gotten[i] {
			require.Equal(t, wanted[i], gotten[i], about...)
		}
	}
}

// rig runs operators as the engine does.
type rig struct {
	t           testing.TB
	job         *flow.Job
	rng         *rand.Rand
	parallelism int
	batchRows   int // of the inputs
	metrics     flow.Metrics
}

func newRig(t testing.TB, budget int64, batchRows, parallelism int) *rig {
	job := flowtest.NewJob(t, budget, batchRows)
	return &rig{t: t, job: job, rng: rand.New(rand.NewPCG(1, uint64(parallelism))), parallelism: parallelism, batchRows: min(job.BatchRows, 300)}
}

func (r *rig) batches(schema vector.Schema, rows []row) []*vector.Batch {
	return flowtest.Batches(r.rng, schema, rows, r.batchRows)
}

// run deals the batches out to new operators, one per subtask.
func (r *rig) run(parent context.Context, parallelism int, newOp func() flow.Operator, batches []*vector.Batch, out func(subtask int, b *vector.Batch) error) error {
	cancellable, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	var tasks sync.WaitGroup
	errs := make([]error, parallelism)
	for subtask := range parallelism {
		op := newOp()
		tasks.Go(func() {
			ctx := &flow.Context{
				Context: cancellable, Job: r.job, Name: "join", Subtask: subtask, Parallelism: parallelism,
				Memory: r.job.Budget.NewAccount("join", memory.AnyNode), Metrics: &r.metrics,
			}
			defer ctx.Memory.Close()
			err := op.Open(ctx, flow.OutputFunc(func(b *vector.Batch) error {
				if b.Rows() > r.job.BatchRows {
					return errors.New("a batch has too many rows")
				}
				return cmp.Or(r.job.Budget.Check(), out(subtask, b))
			}))
			for i := subtask; i < len(batches) && err == nil; i += parallelism {
				err = op.Push(batches[i])
			}
			if unlessDone(err) == nil {
				err = op.Flush(flow.End)
			}
			if errs[subtask] = errors.Join(err, op.Close()); errs[subtask] != nil {
				cancel(errs[subtask])
			}
		})
	}
	tasks.Wait()
	return errors.Join(errs...)
}

func (r *rig) collect(parallelism int, newOp func() flow.Operator, batches []*vector.Batch) []row {
	outs := make([][]row, parallelism)
	require.NoError(r.t, r.run(r.t.Context(), parallelism, newOp, batches, func(subtask int, b *vector.Batch) error {
		outs[subtask] = append(outs[subtask], flowtest.Rows(b)...)
		return nil
	}))
	return slices.Concat(outs...)
}

func (r *rig) build(s spec.Join, right []row, reusable bool) *Hash {
	h := NewHash(r.job, "table", s, reusable)
	r.t.Cleanup(func() { require.NoError(r.t, h.Close()) })
	r.collect(r.parallelism, h.Build, r.batches(s.Right, right))
	<-h.Ready()
	return h
}

func (r *rig) probe(h *Hash, left []row) []row {
	pass := h.NewPass()
	defer pass.Close()
	return r.collect(r.parallelism, pass.Operator, r.batches(h.Left, left))
}

func (r *rig) hash(s spec.Join, left, right []row) []row {
	return r.probe(r.build(s, right, false), left)
}

func (r *rig) merge(s spec.Join, left, right []row) []row {
	sorted := func(rows []row) []row { return slices.SortedFunc(slices.Values(rows), orderOf(s.LeftKeys)) }
	open := opener(r.batches(s.Right, sorted(right)), new(int))
	return r.collect(1, func() flow.Operator { return NewMerge(s, open) }, r.batches(s.Left, sorted(left)))
}

type sliceCursor []*vector.Batch

func (c *sliceCursor) Next() (b *vector.Batch, err error) {
	if len(*c) > 0 {
		b, *c = (*c)[0], (*c)[1:]
	}
	return b, nil
}

func opener(batches []*vector.Batch, scans *int) func(*flow.Context) (flow.Cursor, error) {
	return func(*flow.Context) (flow.Cursor, error) {
		*scans++
		cursor := sliceCursor(batches)
		return &cursor, nil
	}
}

// starve leaves the job about that much elastic memory, so that small inputs spill.
func (r *rig) starve(left int64) *rig {
	hog := r.job.Budget.NewAccount("hog", memory.AnyNode)
	r.t.Cleanup(hog.Close)
	require.True(r.t, hog.Reserve().TryResize((r.job.Budget.Limit()*7/8-left)/2))
	return r
}

func (r *rig) spilled() bool { return r.metrics.SpilledBytes.Load() > 0 }
