// Package streamtest drives one streaming operator by hand, on a real state backend.
package streamtest

import (
	"bytes"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/checkpoint"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/vector"
)

// Row is an emitted row.
type Row struct {
	Values flowtest.Row
	Kind   vector.RowKind
	Time   int64
	Port   int
}

// Harness is an operator's runtime. Any error fails the test.
type Harness struct {
	Context  *flow.Context
	Operator flow.Operator
	Backend  state.Backend
	// Rows collects batches of columns, unless Receive is set to take all batches.
	Rows    []Row
	Receive func(port int, batch *vector.Batch) error
	// Emitted is the operator's latest watermark.
	Emitted int64
	// Yielding is what Yield answers.
	Yielding bool

	t                    testing.TB
	kind                 state.Kind
	build                func() flow.Operator
	files                Files
	watermark, now, wake int64
	mu                   sync.Mutex
	mail                 []func() error
}

// New opens an operator as the only subtask of a job from flowtest.NewJob.
func New(t testing.TB, job *flow.Job, kind state.Kind, build func() flow.Operator) *Harness {
	h := &Harness{Context: flowtest.NewContext(t, job, 0, 1), Emitted: flow.MinTime, t: t, kind: kind, build: build, watermark: flow.MinTime}
	h.open(nil, nil)
	t.Cleanup(h.close)
	return h
}

func (h *Harness) open(parts [][]byte, handles []state.Handle) {
	ctx := *h.Context
	ctx.Memory, ctx.Stream = ctx.Memory.Child("operator"), h
	h.Context, h.Operator, h.wake, h.mail = &ctx, h.build(), flow.MaxTime, nil
	var err error
	h.Backend, err = checkpoint.NewBackend(ctx, state.Config{
		Kind: h.kind, Memory: ctx.Memory, Share: ctx.Share / 2, Dir: filepath.Join(h.t.TempDir(), "state"),
		Parallelism: 1, Restored: handles, Files: &h.files, Continues: true,
	})
	require.NoError(h.t, err)
	ctx.State = h.Backend
	require.NoError(h.t, h.Operator.Open(&ctx, h.SideOutput(0)))
	require.NoError(h.t, h.Backend.Opened())
	h.did(h.Operator.Restore(parts))
}

func (h *Harness) close() {
	require.NoError(h.t, h.Operator.Close())
	require.NoError(h.t, h.Backend.Close())
	h.Context.Memory.Close()
}

func (h *Harness) did(err error) {
	h.t.Helper()
	require.NoError(h.t, err)
	require.NoError(h.t, h.Backend.Settle())
}

// Push gives the operator a batch of its first input.
func (h *Harness) Push(batch *vector.Batch) { h.did(h.Operator.Push(batch)) }

// PushSecond gives the operator a batch of its second input.
func (h *Harness) PushSecond(batch *vector.Batch) {
	h.did(h.Operator.(flow.TwoInput).PushSecond(batch))
}

// Advance gives the operator a watermark.
func (h *Harness) Advance(watermark int64) {
	h.watermark = max(h.watermark, watermark)
	if advancer, ok := h.Operator.(flow.Advancer); ok {
		h.did(advancer.Advance(h.watermark))
		return
	}
	h.Flush(flow.Idle)
	h.Emitted = h.watermark
}

// SetNow sets the processing time, and wakes the operator if it asked for that.
func (h *Harness) SetNow(now int64) {
	for h.now = now; h.wake <= now && !h.Yielding; {
		h.wake = flow.MaxTime
		h.did(h.Operator.(flow.Waker).Wake(now))
	}
}

// Flush runs what was posted, and flushes the operator.
func (h *Harness) Flush(reason flow.FlushReason) {
	h.mu.Lock()
	mail := h.mail
	h.mail = nil
	h.mu.Unlock()
	for _, f := range mail {
		h.did(f())
	}
	h.did(h.Operator.Flush(reason))
}

// End ends the input.
func (h *Harness) End() {
	h.Advance(flow.MaxTime)
	h.Flush(flow.End)
}

// Restart takes a checkpoint, and goes on with a new operator that is restored from it on that backend.
func (h *Harness) Restart(kind state.Kind) {
	h.Flush(flow.Barrier)
	var part bytes.Buffer
	require.NoError(h.t, h.Operator.Snapshot(&part))
	upload, err := h.Backend.Snapshot()
	require.NoError(h.t, err)
	handle, err := upload(h.Context, &h.files)
	require.NoError(h.t, err)
	h.close()
	h.kind = kind
	h.open([][]byte{part.Bytes()}, []state.Handle{handle})
	h.Advance(h.watermark)
}

func (h *Harness) Watermark() int64  { return h.watermark }
func (h *Harness) Now() int64        { return h.now }
func (h *Harness) WakeAt(time int64) { h.wake = min(h.wake, time) }
func (h *Harness) Yield() bool       { return h.Yielding }

func (h *Harness) EmitWatermark(time int64) error {
	h.Emitted = max(h.Emitted, time)
	return nil
}

func (h *Harness) Post(f func() error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.mail = append(slices.Clip(h.mail), f)
}

func (h *Harness) SideOutput(port int) flow.Output {
	return flow.OutputFunc(func(batch *vector.Batch) error {
		if h.Receive != nil {
			return h.Receive(port, batch)
		}
		for i, values := range flowtest.Rows(batch) {
			row, at := Row{Values: values, Port: port}, batch.Selected()[i]
			if batch.Kinds != nil {
				row.Kind = batch.Kinds[at]
			}
			if batch.Times != nil {
				row.Time = batch.Times[at]
			}
			h.Rows = append(h.Rows, row)
		}
		return nil
	})
}
