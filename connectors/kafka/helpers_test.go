package kafka

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/connector"
	_ "github.com/millrace/millrace/formats/avro"
	_ "github.com/millrace/millrace/formats/csv"
	_ "github.com/millrace/millrace/formats/debezium"
	_ "github.com/millrace/millrace/formats/text"
	"github.com/millrace/millrace/internal/servertest"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

const patience = time.Minute

func TestMain(m *testing.M) {
	servertest.Play("broker", serveBroker)
	servertest.Play("job", runWindowJob)
	goleak.VerifyTestMain(m)
}

// fixture is a cluster, and a client of it.
type fixture struct {
	Cluster
	t      *testing.T
	client *kgo.Client
	admin  *kadm.Client
}

// realBrokers is a cluster in plain text that tests use in place of kfake, where they can.
func realBrokers() []string {
	return strings.FieldsFunc(os.Getenv("MILLRACE_KAFKA_BROKERS"), func(r rune) bool { return r == ',' })
}

func newFixture(t *testing.T) *fixture {
	if brokers := realBrokers(); len(brokers) > 0 {
		return connectTo(t, brokers)
	}
	return connectTo(t, fake(t).ListenAddrs())
}

func fake(t *testing.T, options ...kfake.Opt) *kfake.Cluster {
	cluster, err := kfake.NewCluster(options...)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

func connectTo(t *testing.T, brokers []string) *fixture {
	f := &fixture{Cluster: Cluster{Brokers: brokers}, t: t}
	f.client = f.newClient()
	f.admin = kadm.NewClient(f.client)
	return f
}

func (f *fixture) newClient(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(f.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0), kgo.MetadataMinAge(10*time.Millisecond), kgo.DisableClientMetrics())...)
	require.NoError(f.t, err)
	f.t.Cleanup(client.Close)
	return client
}

func (f *fixture) topic(partitions int32) string { return f.create("t"+rand.Text()[:8], partitions) }

func (f *fixture) create(name string, partitions int32) string {
	_, err := f.admin.CreateTopic(f.t.Context(), partitions, -1, nil, name)
	require.NoError(f.t, err)
	return name
}

type event struct {
	ID int64 `millrace:"id"`
}

var eventSchema = vector.Schema{{Name: "id", Type: vector.Int64.Type()}}

func ids(from, to int) (ids []int64) {
	for id := from; id < to; id++ {
		ids = append(ids, int64(id))
	}
	return ids
}

// events makes a message of each id, which is also its timestamp in seconds.
func events(topic string, partition int32, ids ...int64) (records []*kgo.Record) {
	for _, id := range ids {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: fmt.Appendf(nil, `{"id":%d}`, id), Timestamp: time.Unix(id, 0)})
	}
	return records
}

func (f *fixture) produce(records ...*kgo.Record) {
	require.NoError(f.t, f.client.ProduceSync(f.t.Context(), records...).FirstErr())
}

// committed returns what a read_committed consumer sees of a topic by now.
func (f *fixture) committed(topic string) (records []*kgo.Record) {
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	defer cancel()
	ends, err := f.admin.ListCommittedOffsets(ctx, topic)
	require.NoError(f.t, err)
	require.NoError(f.t, ends.Error())
	left := map[int32]int64{}
	ends.Each(func(o kadm.ListedOffset) {
		if o.Offset > 0 {
			left[o.Partition] = o.Offset
		}
	})
	client := f.newClient(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(10*time.Millisecond))
	defer client.Close()
	for len(left) > 0 {
		fetches := client.PollFetches(ctx)
		require.NoError(f.t, fetches.Err())
		for record := range fetches.RecordsAll() {
			if !record.Attrs.IsControl() {
				records = append(records, record)
			}
			if record.Offset+1 >= left[record.Partition] {
				delete(left, record.Partition)
			}
		}
	}
	return records
}

func (f *fixture) values(topic string) (values []string) {
	for _, record := range f.committed(topic) {
		values = append(values, string(record.Value))
	}
	return values
}

// with returns a WITH clause.
func (f *fixture) with(driver, topic, more string) string {
	return fmt.Sprintf(" WITH ('connector' = '%s', 'topic' = '%s', 'properties.bootstrap.servers' = '%s', %s);\n", driver, topic, f.Cluster, more)
}

func newTask(t *testing.T, subtask int, budget *memory.Budget) *connector.Task {
	if budget == nil {
		budget = memory.NewBudget(1 << 30)
	}
	account := budget.NewAccount("test", memory.AnyNode)
	t.Cleanup(account.Close)
	return &connector.Task{
		Context: t.Context(), Subtask: subtask, Parallelism: 1, BatchRows: 100, BatchBytes: 8 << 10, Memory: account,
		CountBad: func(int) {}, Report: func(string) {},
	}
}

// collector is a sink that keeps the first column.
type collector struct {
	immediate
	mu  sync.Mutex
	ids []int64
}

func (c *collector) Begin(context.Context, connector.Write) (connector.Committer, error) {
	return c, nil
}
func (c *collector) NewWriter(*connector.Task) (connector.Writer, error) { return c, nil }
func (c *collector) Close() error                                        { return nil }

func (c *collector) Write(batch *vector.Batch) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ids = appendIDs(c.ids, batch)
	return nil
}

func appendIDs(ids []int64, batch *vector.Batch) []int64 {
	for _, row := range batch.Selected() {
		ids = append(ids, int64(batch.Columns[0].Value(int(row)).Int.Lo))
	}
	return ids
}

func (c *collector) sorted() []int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(slices.Values(c.ids))
}

func (c *collector) await(t *testing.T, want []int64) {
	t.Helper()
	eventually(t, func() bool { return len(c.sorted()) >= len(want) })
	require.Equal(t, want, c.sorted())
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "the condition never held")
	}
}
