package exchange

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

var schema = vector.Schema{{Name: "k", Type: vector.String.Type(), Nullable: true}, {Name: "v", Type: vector.ListOf(vector.Int64.Type())}}

func TestRingKeepsOrderBetweenTwoGoroutines(t *testing.T) {
	const n = 100_000
	var r ring[int]
	r.init(4)
	ctx := &flow.Context{Context: t.Context()}
	producer, consumer := newParker(), newParker()
	go func() {
		for i := range n {
			_, _ = producer.await(ctx, flow.ForCredit, nil, func() bool { return r.push(i) })
			consumer.wake()
		}
	}()
	for i := range n {
		_, err := consumer.await(ctx, flow.ForInput, nil, func() bool { return !r.empty() })
		got, _ := r.pop()
		producer.wake()
		if err != nil || got != i {
			t.Fatalf("element %d is %d (%v)", i, got, err)
		}
	}
}

func drain(t *testing.T, ctx *flow.Context, gate *Gate) (rows []flowtest.Row) {
	assert.NoError(t, gate.Open(ctx))
	for {
		message, err := gate.Next()
		if !assert.NoError(t, err) || message.Kind == flow.EndOfInput {
			return rows
		}
		if message.Kind == flow.Data {
			rows = append(rows, flowtest.Rows(message.Batch)...)
		}
	}
}

// ship returns what each of three producers sent, and each consumer received.
func ship(t *testing.T, strategy spec.Ship, consumers, batchRows int) (sent, received [][]flowtest.Row) {
	job, rng, gates := flowtest.NewJob(t, 0, batchRows), rand.New(rand.NewPCG(1, 2)), NewGates(consumers)
	sent, received = make([][]flowtest.Row, 3), make([][]flowtest.Row, consumers)
	x := New(spec.Exchange{Ship: strategy, Schema: schema, Keys: []int{0}, Capacity: spec.Capacity{Depth: 2, BufferBytes: 1024}}, len(sent), gates)
	defer x.Close()
	var tasks sync.WaitGroup
	for p := range sent {
		sent[p] = flowtest.RandomRows(rng, schema, 600, 50)
		batches := flowtest.Batches(rng, schema, sent[p], batchRows)
		tasks.Go(func() {
			_, err := flowtest.Run(flowtest.NewContext(t, job, p, len(sent)), x.Writer(), batches)
			assert.NoError(t, err)
		})
	}
	for c, gate := range gates {
		tasks.Go(func() { received[c] = drain(t, flowtest.NewContext(t, job, c, consumers), gate) })
	}
	tasks.Wait()
	return sent, received
}

func TestEachStrategyDeliversEveryRowWhereItBelongs(t *testing.T) {
	all := func(parts [][]flowtest.Row) []string { return flowtest.SortedTexts(slices.Concat(parts...)) }
	for _, batchRows := range []int{1, 7, 2048} {
		sent, received := ship(t, spec.Forward, 3, batchRows)
		for i := range sent {
			assert.Equal(t, flowtest.Texts(sent[i]), flowtest.Texts(received[i]))
		}

		sent, received = ship(t, spec.Concatenate, 1, batchRows)
		assert.Equal(t, flowtest.Texts(slices.Concat(sent...)), flowtest.Texts(received[0]))

		sent, received = ship(t, spec.Broadcast, 2, batchRows)
		assert.Equal(t, all(sent), all(received[:1]))
		assert.Equal(t, all(sent), all(received[1:]))

		sent, received = ship(t, spec.Rebalance, 4, batchRows)
		assert.Equal(t, all(sent), all(received))
		for _, rows := range received {
			assert.InDelta(t, 450, len(rows), 10)
		}

		for _, consumers := range []int{2, 5} {
			sent, received = ship(t, spec.Hash, consumers, batchRows)
			assert.Equal(t, all(sent), all(received))
			owner := map[string]int{}
			for c, rows := range received {
				assert.NotEmpty(t, rows)
				for _, row := range rows {
					first, seen := owner[row[0].String()]
					require.True(t, !seen || first == c, "key %s went to two consumers", row[0])
					owner[row[0].String()] = c
				}
			}
		}
	}
}

// pair is one channel, with a producer that pushes a batch until it fails.
type pair struct {
	gate   *Gate
	pushed int
	err    error
	cancel func()
}

func startPair(t *testing.T, text string) *pair {
	job, p := flowtest.NewJob(t, 0, 1), &pair{gate: NewGates(1)[0]}
	x := New(spec.Exchange{Schema: schema[:1], Capacity: spec.Capacity{Depth: 4, BufferBytes: 1024}}, 1, []*Gate{p.gate})
	t.Cleanup(x.Close)
	ctx, writer := flowtest.NewContext(t, job, 0, 1), x.Writer()
	ctx.Context, p.cancel = context.WithCancel(ctx.Context)
	require.NoError(t, writer.Open(ctx, nil))
	require.NoError(t, p.gate.Open(ctx))
	batch := flowtest.Batch(schema[:1], []flowtest.Row{{{Valid: true, Text: text}}})
	go func() {
		for p.err = writer.Push(batch); p.err == nil; p.err = writer.Push(batch) {
			p.pushed++
		}
	}()
	synctest.Wait()
	return p
}

func TestASlowConsumerHoldsItsProducerBackByBuffersAndByBytes(t *testing.T) {
	for text, inFlight := range map[string]int{"short": 4, strings.Repeat("long", 2000): 1} {
		synctest.Test(t, func(t *testing.T) {
			p := startPair(t, text)
			assert.Equal(t, inFlight, p.pushed)
			for range 2 { // asking for the second returns the first
				_, err := p.gate.Next()
				require.NoError(t, err)
			}
			synctest.Wait()
			assert.Equal(t, inFlight+1, p.pushed)

			p.cancel()
			synctest.Wait()
			assert.ErrorIs(t, p.err, context.Canceled)
		})
	}
}

func TestAClosedGateStopsItsProducer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPair(t, "row")
		require.NoError(t, p.gate.Close())
		synctest.Wait()
		assert.ErrorIs(t, p.err, flow.ErrDone)
	})
}

func TestAnIdleFlushSendsAPartialBatchAndThenTheGateRunsDry(t *testing.T) {
	job, gate := flowtest.NewJob(t, 0, 0), NewGates(1)[0]
	x := New(spec.Exchange{Schema: schema[:1], Capacity: spec.Capacity{Depth: 1, BufferBytes: 1 << 16}}, 1, []*Gate{gate})
	defer x.Close()
	ctx, writer := flowtest.NewContext(t, job, 0, 1), x.Writer()
	require.NoError(t, writer.Open(ctx, nil))
	require.NoError(t, gate.Open(ctx))
	batch := flowtest.Batch(schema[:1], []flowtest.Row{{{Valid: true, Text: "a string too long to be inlined"}}})
	var kinds []flow.MessageKind
	round := func() {
		kinds = kinds[:0]
		if writer.Push(batch) != nil || writer.Flush(flow.Idle) != nil {
			return
		}
		for range 2 {
			message, _ := gate.Next()
			kinds = append(kinds, message.Kind)
		}
	}
	round()
	assert.Zero(t, testing.AllocsPerRun(10, round))
	assert.Equal(t, []flow.MessageKind{flow.Data, flow.Dry}, kinds)
}
