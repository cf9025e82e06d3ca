package hybrid_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/connectors/hybrid"
	"github.com/millrace/millrace/connectors/kafka"
	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/formats/json"
	"github.com/millrace/millrace/internal/sql/sqltest"
	"github.com/millrace/millrace/vector"
)

type event struct{ ID int64 }

// newTopic returns a cluster with the topic "live", and a way to write to it.
func newTopic(t *testing.T) (kafka.Cluster, func(id int)) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "live"))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("live"))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return kafka.Cluster{Brokers: cluster.ListenAddrs()}, func(id int) {
		require.NoError(t, client.ProduceSync(t.Context(), kgo.StringRecord(fmt.Sprintf(`{"id":%d}`, id))).FirstErr())
	}
}

// channel is a sink of the first column.
type channel chan int64

func (c channel) Begin(context.Context, connector.Write) (connector.Committer, error) { return c, nil }
func (c channel) NewWriter(*connector.Task) (connector.Writer, error)                 { return c, nil }
func (channel) Prepare() error                                                        { return nil }
func (channel) Commit() error                                                         { return nil }
func (channel) Abort() error                                                          { return nil }
func (channel) Close() error                                                          { return nil }

func (c channel) Write(batch *vector.Batch) error {
	for _, row := range batch.Selected() {
		c <- int64(batch.Columns[0].Value(int(row)).Int.Lo)
	}
	return nil
}

func TestReadsHistoryThenTheTopicAndRepeatsNeitherAfterARestore(t *testing.T) {
	cluster, produce := newTopic(t)
	history, checkpoints := t.TempDir(), t.TempDir()
	archive := func(id int) {
		require.NoError(t, os.WriteFile(filepath.Join(history, fmt.Sprint(id, ".json")), fmt.Appendf(nil, `{"id":%d}`, id), 0o666))
	}
	run := func(parallelism, rows int) (got []int64) {
		env, out := engine.NewEnv(engine.Parallelism(parallelism), engine.Checkpoints(checkpoints)), make(channel, 100)
		datastream.Read[event](env, hybrid.Source(
			filesystem.Source(history, json.Format()), kafka.Source(cluster, "live", json.Format(), kafka.DiscoverEvery(time.Millisecond)),
		)).Write(out)
		job, err := env.Start(t.Context())
		require.NoError(t, err)
		for len(got) < rows {
			select {
			case id := <-out:
				got = append(got, id)
			case <-job.Done():
				_, err := job.Wait()
				t.Fatal("the job ended: ", err)
			}
		}
		require.NoError(t, job.Checkpoint(t.Context()))
		job.Cancel()
		<-job.Done()
		assert.Empty(t, out)
		return got
	}
	for id := range 5 {
		archive(id)
	}
	produce(5)
	got := run(2, 6)
	slices.Sort(got[:5])
	assert.Equal(t, []int64{0, 1, 2, 3, 4, 5}, got)
	produce(6)
	assert.Equal(t, []int64{6}, run(3, 1))
}

func TestRefusesAnEndlessPartThatIsNotTheLast(t *testing.T) {
	live := kafka.Source(kafka.Cluster{}, "live", json.Format())
	_, err := hybrid.Source(live, live).Schema()
	require.ErrorContains(t, err, "part 1 of the hybrid source: it may never end")
	_, err = hybrid.Source().Schema()
	require.ErrorContains(t, err, "one or more parts")
}

func TestSQLTakesEachPartsOptionsUnderItsName(t *testing.T) {
	cluster, produce := newTopic(t)
	produce(2)
	s := sqltest.New(t, engine.Parallelism(1))
	s.File("old/a.json", `{"id":1}`)
	s.Run(`CREATE TABLE t (id INT) WITH ('connector' = 'hybrid', 'sources' = 'old;new',
		'old.connector' = 'filesystem', 'old.path' = '$DIR/old', 'old.format' = 'json',
		'new.connector' = 'kafka', 'new.topic' = 'live', 'new.format' = 'json', 'new.properties.bootstrap.servers' = '` + cluster.String() + `',
		'new.scan.startup.mode' = 'earliest-offset', 'new.scan.bounded.mode' = 'latest-offset')`)
	for _, mode := range []string{"batch", "streaming"} {
		assert.Equal(t, []string{"1", "2"}, s.Run("SET 'execution.runtime-mode' = '"+mode+"'; SELECT * FROM t"))
	}
	s.Fails("SELECT * FROM t /*+ OPTIONS('new.topc' = 'x') */", "'new.topic'")
}
