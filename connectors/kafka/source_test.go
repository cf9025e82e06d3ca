package kafka

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/formats/json"
	"github.com/millrace/millrace/internal/servertest"
	"github.com/millrace/millrace/memory"
)

func (f *fixture) read(topic string, options ...Option) ([]int64, error) {
	env, got := engine.NewEnv(engine.Parallelism(2), engine.BatchSize(7)), &collector{}
	dataset.Read[event](env, Source(f.Cluster, topic, json.Format(), append([]Option{EndAt(Latest())}, options...)...)).Write(got)
	_, err := env.Execute(f.t.Context())
	return got.sorted(), err
}

// follow starts a streaming job, which stop ends.
func (f *fixture) follow(source connector.Source, options ...engine.Option) (job *engine.Job, got *collector, stop func()) {
	env, got := engine.NewEnv(append([]engine.Option{engine.Parallelism(2)}, options...)...), &collector{}
	datastream.Read[event](env, source).Write(got)
	job, err := env.Start(f.t.Context())
	require.NoError(f.t, err)
	stop = func() {
		job.Cancel()
		<-job.Done()
	}
	f.t.Cleanup(stop)
	return job, got, stop
}

func TestStartsAndEndsByOffsetTimeAndGroup(t *testing.T) {
	f := newFixture(t)
	topic := f.topic(3)
	f.produce(slices.Concat(events(topic, 0, ids(0, 50)...), events(topic, 1, ids(50, 100)...))...)
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, 45, -1)
	require.NoError(t, f.admin.CommitAllOffsets(t.Context(), topic, offsets))
	for name, c := range map[string]struct {
		options []Option
		want    []int64
	}{
		"all":          {nil, ids(0, 100)},
		"latest":       {[]Option{StartAt(Latest())}, nil},
		"time":         {[]Option{StartAt(Time(time.Unix(40, 0))), EndAt(Time(time.Unix(61, 0)))}, ids(40, 61)},
		"specific":     {[]Option{StartAt(Specific(map[int32]int64{0: 48}, Earliest())), EndAt(Specific(map[int32]int64{1: 3}, Latest()))}, ids(48, 53)},
		"group":        {[]Option{Group(topic), StartAt(Committed(Latest()))}, ids(45, 50)},
		"up to group":  {[]Option{Group(topic), EndAt(Committed(Earliest()))}, ids(0, 45)},
		"unused group": {[]Option{Group("new" + topic), StartAt(Committed(Earliest()))}, ids(0, 100)},
	} {
		got, err := f.read(topic, c.options...)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, got, name)
	}
}

func TestReadCommittedLeavesOutAbortedAndOpenTransactions(t *testing.T) {
	f := newFixture(t)
	topic := f.topic(1)
	producer := f.newClient(kgo.TransactionalID(topic))
	for i, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		require.NoError(t, producer.BeginTransaction())
		require.NoError(t, producer.ProduceSync(t.Context(), events(topic, 0, ids(10*i, 10*i+10)...)...).FirstErr())
		require.NoError(t, producer.EndTransaction(t.Context(), end))
	}
	require.NoError(t, producer.BeginTransaction())
	require.NoError(t, producer.ProduceSync(t.Context(), events(topic, 0, 40)...).FirstErr())

	got, err := f.read(topic, ReadCommitted())
	require.NoError(t, err)
	assert.Equal(t, slices.Concat(ids(0, 10), ids(20, 30)), got)
	got, err = f.read(topic)
	require.NoError(t, err)
	assert.Equal(t, ids(0, 41), got)
}

func TestARestoreGoesOnFromTheCheckpointAndReadsNewPartitionsWhole(t *testing.T) {
	f := newFixture(t)
	topic, checkpoints := f.topic(2), engine.Checkpoints(t.TempDir(), engine.Interval(20*time.Millisecond))
	f.produce(events(topic, 0, 1000)...)
	source := Source(f.Cluster, topic, json.Format(), StartAt(Latest()), Group(topic))
	groupIsAt := func(offset int64) func() bool {
		return func() bool {
			offsets, _ := f.admin.FetchOffsets(t.Context(), topic) // a group that is not there yet has none
			return len(offsets[topic]) == 2 && offsets[topic][0].At == offset
		}
	}
	_, got, stop := f.follow(source, checkpoints)
	eventually(t, groupIsAt(1))
	f.produce(events(topic, 0, ids(0, 10)...)...)
	got.await(t, ids(0, 10))
	eventually(t, groupIsAt(11))
	stop()

	_, err := f.admin.CreatePartitions(t.Context(), 1, topic)
	require.NoError(t, err)
	require.NoError(t, f.newClient().ProduceSync(t.Context(), slices.Concat(events(topic, 0, 10), events(topic, 1, 11), events(topic, 2, 12))...).FirstErr())
	_, got, _ = f.follow(source, checkpoints, engine.Parallelism(3))
	got.await(t, ids(10, 13))
}

func TestDiscoversTheTopicsOfAPattern(t *testing.T) {
	f := newFixture(t)
	topic := f.topic(1)
	f.produce(events(topic, 0, 0)...)
	_, got, _ := f.follow(Source(f.Cluster, topic+"(-b)?", json.Format(), Pattern(), DiscoverEvery(10*time.Millisecond)))
	got.await(t, ids(0, 1))
	f.produce(slices.Concat(events(f.create(topic+"-bad", 1), 0, 7), events(f.create(topic+"-b", 2), 1, 1))...)
	got.await(t, ids(0, 2))
}

func TestOffsetsThatRetentionHasPassedAreAnError(t *testing.T) {
	f := newFixture(t)
	topic := f.topic(1)
	f.produce(events(topic, 0, ids(0, 5)...)...)
	f.produce(events(topic, 0, ids(5, 10)...)...)
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, 5, -1)
	_, err := f.admin.DeleteRecords(t.Context(), offsets)
	require.NoError(t, err)

	behind := StartAt(Specific(map[int32]int64{0: 2}, Earliest()))
	_, err = f.read(topic, behind)
	require.ErrorContains(t, err, topic+"-0: the offsets from 2 to 4 were deleted")
	got, err := f.read(topic, behind, TolerateDataLoss())
	require.NoError(t, err)
	assert.Equal(t, ids(5, 10), got)
}

func TestOutlastsARestartOfTheBrokerAndReportsIt(t *testing.T) {
	options := []kfake.Opt{kfake.Ports(servertest.FreePort(t)), kfake.DataDir(t.TempDir())}
	first := fake(t, options...)
	f := connectTo(t, first.ListenAddrs())
	topic := f.topic(2)
	f.produce(events(topic, 0, 0)...)
	job, got, _ := f.follow(Source(f.Cluster, topic, json.Format()))
	got.await(t, ids(0, 1))
	retrying := func() bool { return strings.Contains(fmt.Sprintf("%+v", job.Status()), "retrying") }

	first.Close()
	eventually(t, retrying)
	fake(t, options...)
	f.produce(events(topic, 1, 1)...)
	got.await(t, ids(0, 2))
	eventually(t, func() bool { return !retrying() })
}

func TestAPoisonMessageBecomesADeadLetter(t *testing.T) {
	f := newFixture(t)
	topic := f.topic(1)
	f.produce(events(topic, 0, 1)[0], &kgo.Record{Topic: topic, Value: []byte("{oops")}, events(topic, 0, 2)[0])
	var letters []string
	format := json.Format(json.OnBadRecord(connector.BadRecordPolicy{DeadLetter: func(bad *connector.BadRecord) error {
		letters = append(letters, bad.File+": "+bad.Text)
		return nil
	}}))
	got, err := dataset.Read[event](engine.NewEnv(), Source(f.Cluster, topic, format, EndAt(Latest()))).Collect(t.Context())
	require.NoError(t, err)
	assert.ElementsMatch(t, []event{{1}, {2}}, got)
	require.Len(t, letters, 1)
	assert.Contains(t, letters[0], topic+", partition 0, offset 1: {oops")
}

func TestFollowsLeadersThatMove(t *testing.T) {
	cluster := fake(t)
	f := connectTo(t, cluster.ListenAddrs())
	topic := f.topic(4)
	_, got, _ := f.follow(Source(f.Cluster, topic, json.Format()))
	for round := range 2 {
		for p := range int32(4) {
			f.produce(events(topic, p, int64(4*round)+int64(p))...)
			require.NoError(t, cluster.MoveTopicPartition(topic, p, (cluster.LeaderFor(topic, p)+1)%3))
		}
		got.await(t, ids(0, 4*round+4))
	}
}

func TestManyPartitionsShareFewConnectionsAndLittleMemory(t *testing.T) {
	const partitions, each, padding, limit = 100, 200, 1000, 8 << 20
	f := newFixture(t)
	topic := f.topic(partitions)
	var records []*kgo.Record
	for id := range partitions * each {
		records = append(records, &kgo.Record{Topic: topic, Partition: int32(id / each), Value: fmt.Appendf(nil, `{"id":%d%*s}`, id, padding, "")})
	}
	require.NoError(t, f.newClient(kgo.ProducerBatchCompression(kgo.ZstdCompression())).ProduceSync(t.Context(), records...).FirstErr())

	var dials dialCounter
	tuned := Option{set: func(c *config) { c.tuning = []kgo.Opt{kgo.WithHooks(&dials)} }}
	source, err := Source(f.Cluster, topic, json.Format(), EndAt(Latest()), tuned).(connector.Declarable).Declare(eventSchema)
	require.NoError(t, err)
	splits, err := source.Splits(t.Context(), connector.Scan{Columns: []int{0}})
	require.NoError(t, err)
	budget, got := memory.NewBudget(limit), make([][]int64, partitions)
	var readers []connector.Reader
	for _, split := range splits {
		reader, err := split.Open(newTask(t, 0, budget))
		require.NoError(t, err)
		defer reader.Close()
		readers = append(readers, reader)
	}
	// Each holds a record batch that it has only begun.
	for i, reader := range readers {
		batch, err := reader.Read()
		require.NoError(t, err)
		got[i] = appendIDs(nil, batch)
	}
	assert.Less(t, budget.Peak(), int64(limit))
	var group sync.WaitGroup
	for i, reader := range readers[:3] {
		group.Go(func() {
			batch, err := reader.Read()
			for ; err == nil; batch, err = reader.Read() {
				got[i] = appendIDs(got[i], batch)
			}
			assert.ErrorIs(t, err, io.EOF)
			assert.Equal(t, ids(i*each, (i+1)*each), got[i])
		})
	}
	group.Wait()
	assert.Less(t, dials.Load(), int32(20))
}

type dialCounter struct{ atomic.Int32 }

func (c *dialCounter) OnBrokerConnect(kgo.BrokerMetadata, time.Duration, net.Conn, error) { c.Add(1) }

func TestGoFieldsTakeKeysAndMetadata(t *testing.T) {
	type row struct {
		User    string
		Amount  int64
		At      time.Time
		Headers map[string]string
	}
	type placed struct {
		User      string
		Amount    int64
		At        time.Time
		Headers   map[string]string
		Partition int
	}
	f := newFixture(t)
	topic, at := f.topic(1), time.UnixMilli(1_700_000_000_123).UTC()
	options := []Option{Key(json.Format(), "User"), Metadata("At", "timestamp"), Metadata("Headers", "headers")}
	env := engine.NewEnv()
	datastream.FromSlice(env, []row{{"ann", 3, at, map[string]string{"trace": "x"}}}).Write(Sink(f.Cluster, topic, json.Format(), options...))
	_, err := env.Execute(t.Context())
	require.NoError(t, err)
	record := f.committed(topic)[0]
	assert.Equal(t, `{"User":"ann"} {"Amount":3}`, string(record.Key)+" "+string(record.Value))

	source := Source(f.Cluster, topic, json.Format(), append(options, Metadata("Partition", "partition"), EndAt(Latest()))...)
	got, err := dataset.Read[placed](engine.NewEnv(), source).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []placed{{"ann", 3, at, map[string]string{"trace": "x"}, 0}}, got)

	_, err = f.read(topic, Metadata("id", "topic"))
	require.ErrorContains(t, err, `the metadata "topic" is`)
	_, err = f.read(topic, ExactlyOnce(""))
	require.ErrorContains(t, err, "kafka.ExactlyOnce is not an option of kafka.Source")
}

func TestRefusesNewerCheckpoints(t *testing.T) {
	_, err := parsePosition([]byte{positionVersion + 1})
	require.ErrorContains(t, err, "upgrade")
	_, err = parseTransaction([]byte(`{"version":2}`))
	require.ErrorContains(t, err, "upgrade")
}
