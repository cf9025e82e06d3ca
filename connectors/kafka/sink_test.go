package kafka

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/formats/csv"
	"github.com/millrace/millrace/formats/json"
	"github.com/millrace/millrace/internal/servertest"
	"github.com/millrace/millrace/vector"
)

// run is one run of a job's exactly-once sink, which a test drives as the engine does.
type run struct {
	connector.Committer
	connector.Publisher
	t       *testing.T
	writers map[int]connector.Writer
}

func (f *fixture) restore(topic string, committables [][]byte, options ...Option) (*run, error) {
	sink := Sink(f.Cluster, topic, csv.Format(), append(options, ExactlyOnce("test"))...)
	committer, err := sink.Begin(f.t.Context(), connector.Write{Schema: eventSchema, Streaming: true, Unbounded: true, Checkpointed: true, ID: topic})
	require.NoError(f.t, err)
	r := &run{committer, committer.(connector.Publisher), f.t, map[int]connector.Writer{}}
	f.t.Cleanup(r.kill)
	return r, r.Recover(committables)
}

func (f *fixture) mustRestore(topic string, committables ...[]byte) *run {
	r, err := f.restore(topic, committables)
	require.NoError(f.t, err)
	return r
}

// prepare writes a row and takes a checkpoint, which is not yet complete.
func (r *run) prepare(subtask int, id int64) []byte {
	if r.writers[subtask] == nil {
		writer, err := r.NewWriter(newTask(r.t, subtask, nil))
		require.NoError(r.t, err)
		r.writers[subtask] = writer
	}
	column := vector.Value{Type: vector.Int64.Type(), Valid: true, Int: vector.Widen(id)}.Repeat(1)
	require.NoError(r.t, r.writers[subtask].Write(&vector.Batch{Columns: []*vector.Vector{column}, Len: 1}))
	committable, err := r.writers[subtask].(connector.Transactional).Prepare(false)
	require.NoError(r.t, err)
	return committable
}

// kill leaves what was prepared open.
func (r *run) kill() {
	for subtask, writer := range r.writers {
		require.NoError(r.t, writer.Close())
		delete(r.writers, subtask)
	}
	require.NoError(r.t, r.Abort())
}

func TestARestoreCompletesItsCommitOnceAndAbortsLeftoversAfterScalingDown(t *testing.T) {
	f := newFixture(t)
	topic := f.topic(1)
	first := f.mustRestore(topic)
	checkpoint := [][]byte{first.prepare(0, 1), first.prepare(2, 2)}
	first.prepare(0, 3)
	first.prepare(1, 4)
	first.prepare(2, 5)
	require.NoError(t, first.Publish(checkpoint[0]))
	first.kill()
	assert.Equal(t, []string{"1"}, f.values(topic))

	second := f.mustRestore(topic, checkpoint...)
	second.prepare(0, 6)
	second.kill()
	third := f.mustRestore(topic, checkpoint...)
	require.NoError(t, third.Publish(third.prepare(0, 7)))
	eventually(t, func() bool { return len(f.values(topic)) >= 3 })
	assert.Equal(t, []string{"1", "2", "7"}, f.values(topic))
}

func TestFewIDsAreReusedAndAnOldSavepointStillRestores(t *testing.T) {
	f := newFixture(t)
	topic := f.topic(1)
	first, used := f.mustRestore(topic), map[string]bool{}
	var checkpoints [][]byte
	for id := range int64(6) {
		checkpoints = append(checkpoints, first.prepare(0, id))
		require.NoError(t, first.Publish(checkpoints[id]))
		prepared, err := parseTransaction(checkpoints[id])
		require.NoError(t, err)
		used[prepared.ID] = true
	}
	first.prepare(0, 6)
	first.kill()
	assert.Len(t, used, 2)
	f.mustRestore(topic, checkpoints[0])
	assert.Equal(t, []string{"0", "1", "2", "3", "4", "5"}, f.values(topic))
}

func TestATransactionThatExpiredBeforeTheRestoreIsNamed(t *testing.T) {
	f := newFixture(t)
	topic := f.topic(1)
	first, err := f.restore(topic, nil, TransactionTimeout(2*time.Second))
	require.NoError(t, err)
	checkpoint := [][]byte{first.prepare(0, 1)}
	first.kill()
	eventually(t, func() bool {
		stable, err := f.admin.ListCommittedOffsets(t.Context(), topic)
		return err == nil && stable[topic][0].Offset > 0
	})
	for range 2 {
		_, err = f.restore(topic, checkpoint)
		require.ErrorContains(t, err, "the transaction test-"+topic+"-0-0 expired")
	}
	_, err = f.restore(topic, checkpoint, TolerateDataLoss())
	require.NoError(t, err)
	assert.Empty(t, f.values(topic))
}

func TestATimeoutAboveTheBrokersFailsAtTheStart(t *testing.T) {
	f := newFixture(t)
	r, err := f.restore(f.topic(1), nil, TransactionTimeout(500*time.Hour))
	require.NoError(t, err)
	_, err = r.NewWriter(newTask(t, 0, nil))
	require.ErrorContains(t, err, "transaction.max.timeout.ms")
}

func TestAWriterReportsABrokerThatIsGoneAndStopsWithTheJob(t *testing.T) {
	cluster := fake(t)
	f := connectTo(t, cluster.ListenAddrs())
	committer, err := Sink(f.Cluster, f.topic(1), csv.Format()).Begin(t.Context(), connector.Write{Schema: eventSchema})
	require.NoError(t, err)
	task := newTask(t, 0, nil)
	ctx, cancel := context.WithCancel(t.Context())
	task.Context, task.Report = ctx, func(string) { cancel() }
	writer, err := committer.NewWriter(task)
	require.NoError(t, err)
	cluster.Close()
	column := vector.Value{Type: vector.Int64.Type(), Valid: true}.Repeat(1)
	if err = writer.Write(&vector.Batch{Columns: []*vector.Vector{column}, Len: 1}); err == nil {
		err = writer.(connector.Flusher).Flush(true)
	}
	require.ErrorIs(t, err, context.Canceled)
	require.NoError(t, writer.Close())
}

func TestATransactionOutlastsItsConnections(t *testing.T) {
	cluster := fake(t, kfake.NumBrokers(1))
	f := connectTo(t, cluster.ListenAddrs())
	topic := f.topic(1)
	r := f.mustRestore(topic)
	require.NoError(t, r.Publish(r.prepare(0, 1)))
	var hangUps atomic.Int32
	keys := []kmsg.Key{kmsg.InitProducerID, kmsg.Produce, kmsg.EndTxn}
	for _, key := range keys {
		cluster.ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			hangUps.Add(1)
			return nil, io.EOF, true
		})
	}
	require.NoError(t, r.Publish(r.prepare(0, 2)))
	assert.EqualValues(t, len(keys), hangUps.Load())
	assert.Equal(t, []string{"1", "2"}, f.values(topic))
}

func TestAnExactlyOnceJobOutlastsARestartOfTheBrokerAndReportsIt(t *testing.T) {
	options := []kfake.Opt{kfake.Ports(servertest.FreePort(t)), kfake.DataDir(t.TempDir())}
	first := fake(t, options...)
	from, to := newFixture(t), connectTo(t, first.ListenAddrs())
	in, out := from.topic(1), to.topic(1)
	env := engine.NewEnv(engine.Parallelism(1), engine.Checkpoints(t.TempDir(), engine.Interval(20*time.Millisecond)))
	datastream.Read[event](env, Source(from.Cluster, in, json.Format())).Write(Sink(to.Cluster, out, csv.Format(), ExactlyOnce("test")))
	job, err := env.Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { <-job.Done() })
	retrying := func() bool { return strings.Contains(fmt.Sprint(job.Status().Operators), "retrying") }
	from.produce(events(in, 0, 1)...)
	eventually(t, func() bool { return len(to.values(out)) > 0 })

	first.Close()
	from.produce(events(in, 0, 2)...)
	eventually(t, retrying)
	fake(t, options...)
	eventually(t, func() bool { return len(to.values(out)) > 1 && !retrying() })
	require.NoError(t, job.Stop(t.Context(), engine.StopOptions{}))
	assert.Empty(t, job.Status().Failures)
	assert.Equal(t, []string{"1", "2"}, to.values(out))
}
