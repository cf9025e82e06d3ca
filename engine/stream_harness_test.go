package engine_test

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/vector"
)

var (
	eventSchema = vector.Schema{{Name: "key", Type: vector.Int64.Type()}, {Name: "time", Type: vector.Timestamp.Type()}}
	textSchema  = vector.Schema{{Name: "text", Type: vector.String.Type()}}
)

// partition is a resumable split of events at whole seconds, to which a test can append.
type partition struct {
	name    string
	mu      sync.Mutex
	seconds []int64
	closed  bool
	grown   chan struct{}
	keys    int64
	acked   int
}

func newPartition(name string, seconds ...int64) *partition {
	return &partition{name: name, seconds: seconds, grown: make(chan struct{}), keys: 1}
}

func (p *partition) add(seconds ...int64) *partition {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seconds = append(p.seconds, seconds...)
	close(p.grown)
	p.grown = make(chan struct{})
	return p
}

func (p *partition) end() *partition {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	return p.add()
}

func (p *partition) ID() string { return p.name }

func (p *partition) Open(task *connector.Task) (connector.Reader, error) {
	return &partitionReader{partition: p, task: task, rows: vector.NewBatchBuilder(task.Memory, eventSchema)}, nil
}

func (p *partition) Resume(task *connector.Task, position []byte) (connector.Reader, error) {
	r, err := p.Open(task)
	r.(*partitionReader).at = int(binary.BigEndian.Uint32(position))
	return r, err
}

func (p *partition) Acknowledge(_ context.Context, position []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.acked = int(binary.BigEndian.Uint32(position))
	return nil
}

type partitionReader struct {
	*partition
	task *connector.Task
	rows *vector.BatchBuilder
	at   int
}

func (r *partitionReader) Read() (*vector.Batch, error) {
	for {
		r.mu.Lock()
		rest, closed, grown := r.seconds[r.at:], r.closed, r.grown
		r.mu.Unlock()
		if r.rows.Reset(); len(rest) > 0 {
			for _, second := range rest[:min(len(rest), r.task.BatchRows)] {
				vector.Append(r.rows.Columns[0], int64(r.at)%r.keys)
				vector.Append(r.rows.Columns[1], second*1e6)
				r.at++
			}
			return r.rows.Batch(), nil
		}
		if closed {
			return nil, io.EOF
		}
		select {
		case <-grown:
		case <-r.task.Context.Done():
			return nil, r.task.Context.Err()
		}
	}
}

func (r *partitionReader) AppendPosition(dst []byte) []byte {
	return binary.BigEndian.AppendUint32(dst, uint32(r.at))
}
func (r *partitionReader) Close() error { return nil }

type topic struct {
	partitions []*partition
	bounded    bool
}

func (topic) Schema() (vector.Schema, error) { return eventSchema, nil }
func (t topic) IsUnbounded() bool            { return !t.bounded }

func (t topic) Splits(context.Context, connector.Scan) (splits []connector.Split, err error) {
	for _, p := range t.partitions {
		splits = append(splits, p)
	}
	return splits, nil
}

// tumbling counts each key's rows in windows of ten seconds.
type tumbling struct {
	flow.Stateless
	ctx   *flow.Context
	out   flow.Output
	table state.Table
}

func (w *tumbling) Open(ctx *flow.Context, out flow.Output) (err error) {
	w.ctx, w.out = ctx, out
	w.table, err = ctx.State.Table(state.Spec{Name: "counts", Key: eventSchema[:1], Partition: 1, Words: 1, Layout: "count"})
	return err
}

func (w *tumbling) Push(batch *vector.Batch) error {
	for _, row := range batch.Selected() {
		start := batch.Times[row] / 10_000 * 10_000
		if start+9999 <= w.ctx.Stream.Watermark() {
			w.ctx.Metrics.CountLate(1, batch.Times[row])
			continue
		}
		w.ctx.Metrics.NextFiring.Store(min(cmp.Or(w.ctx.Metrics.NextFiring.Load(), flow.MaxTime), start+9999))
		ids, err := w.table.Upsert(start, batch.Columns[:1], []int32{row}, batch.Len)
		if err != nil {
			return err
		}
		words, stride := w.table.Words()
		words[int(ids[0])*stride]++
	}
	return nil
}

func (w *tumbling) Advance(watermark int64) error {
	w.ctx.Metrics.NextFiring.Store(0)
	for _, start := range slices.Clone(w.table.Namespaces()) {
		if start+9999 > watermark {
			w.ctx.Metrics.NextFiring.Store(start + 9999)
			break
		}
		rows := vector.NewBatchBuilder(nil, textSchema)
		if err := w.table.Scan(start, 64, func(ids []int32) error {
			words, stride := w.table.Words()
			for _, id := range ids {
				rows.Columns[0].AppendString(fmt.Sprintf("[%d,%d)=%d", start/1000, start/1000+10, words[int(id)*stride]))
			}
			return nil
		}); err != nil {
			return err
		}
		if err := cmp.Or(w.out.Push(rows.Batch()), w.table.Drop(start)); err != nil {
			return err
		}
	}
	return w.ctx.Stream.EmitWatermark(watermark)
}

// ledger is a transactional sink of text.
type ledger struct {
	mu        sync.Mutex
	published map[string][]string
	prepared  int
	onWrite   func()
}

func (l *ledger) rows() (rows []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, part := range l.published {
		rows = append(rows, part...)
	}
	slices.Sort(rows)
	return rows
}

func (l *ledger) Begin(context.Context, connector.Write) (connector.Committer, error) { return l, nil }
func (l *ledger) NewWriter(*connector.Task) (connector.Writer, error) {
	return &ledgerWriter{ledger: l}, nil
}
func (*ledger) Prepare() error { return nil }
func (*ledger) Commit() error  { return nil }
func (*ledger) Abort() error   { return nil }

func (l *ledger) Recover(committables [][]byte) (err error) {
	for _, c := range committables {
		err = cmp.Or(err, l.Publish(c))
	}
	return err
}

func (l *ledger) Publish(committable []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.published == nil {
		l.published = map[string][]string{}
	}
	fields := strings.Fields(string(committable))
	l.published[fields[0]] = fields[1:]
	return nil
}

type ledgerWriter struct {
	ledger *ledger
	rows   []string
}

func (w *ledgerWriter) Write(batch *vector.Batch) error {
	if w.ledger.onWrite != nil {
		w.ledger.onWrite()
	}
	for _, row := range batch.Selected() {
		w.rows = append(w.rows, string(batch.Columns[0].Bytes(int(row))))
	}
	return nil
}

func (w *ledgerWriter) Prepare(bool) ([]byte, error) {
	if len(w.rows) == 0 {
		return nil, nil
	}
	w.ledger.mu.Lock()
	defer w.ledger.mu.Unlock()
	w.ledger.prepared++
	committable := fmt.Appendf(nil, "%d %s", w.ledger.prepared, strings.Join(w.rows, " "))
	w.rows = nil
	return committable, nil
}

func (*ledgerWriter) Close() error { return nil }

// windowJob counts the rows of some topics in windows.
type windowJob struct {
	topics []topic
	timing spec.Watermarks
	out    ledger
	hooks  plan.Hooks
	uid    string
}

func live(partitions ...*partition) []topic { return []topic{{partitions: partitions}} }

func (w *windowJob) declare(options ...engine.Option) *engine.Env {
	options = append([]engine.Option{engine.Parallelism(2), engine.Logger(slog.New(slog.DiscardHandler))}, options...)
	program := (*plan.Program)(engine.NewEnv(options...)).Runner().Instrument(w.hooks)
	w.timing.Time, w.timing.Mark, w.timing.Stamp = 1, 1, true
	union := &plan.Node{Op: plan.Union{}, Schema: eventSchema}
	for _, t := range w.topics {
		source := &plan.Node{Op: plan.Source{Source: t, Schema: eventSchema, Columns: []int{0, 1}}, Schema: eventSchema}
		union.Inputs = append(union.Inputs, &plan.Node{Op: plan.Watermarks{Watermarks: w.timing}, Inputs: []*plan.Node{source}, Schema: eventSchema})
	}
	window := &plan.Node{Inputs: []*plan.Node{union}, Schema: textSchema, UID: w.uid, Op: plan.Stream{
		Title: "Window", Inputs: []plan.StreamInput{{Keyed: true, Keys: []int{0}}}, New: func() flow.Operator { return &tumbling{} },
	}}
	program.Add(&plan.Node{Op: plan.Sink{Sink: &w.out, Streaming: true}, Inputs: []*plan.Node{window}}, nil)
	return (*engine.Env)(program)
}

func (w *windowJob) start(t *testing.T, options ...engine.Option) *engine.Job {
	env := w.declare(options...)
	job, err := env.Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() {
		job.Cancel()
		<-job.Done()
	})
	return job
}

func lateRows(job *engine.Job) (late int64) {
	for _, operator := range job.Status().Operators {
		for _, subtask := range operator.Subtasks {
			late += subtask.LateRows
		}
	}
	return late
}
