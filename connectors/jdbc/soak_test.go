package jdbc_test

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/connectors/internal/database/dbtest"
	_ "github.com/millrace/millrace/connectors/kafka"
	_ "github.com/millrace/millrace/formats/json"
	"github.com/millrace/millrace/table"
)

func TestMain(m *testing.M) {
	dbtest.Play(func(ctx context.Context, env *table.Env, args []string) error { return env.Exec(ctx, args[0]) })
	os.Exit(m.Run())
}

func TestSoakKafkaToPostgres(t *testing.T) {
	s := dbtest.Postgres(t)
	s.Run(t, "CREATE TABLE events (id bigint)")
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "events"))
	require.NoError(t, err)
	defer cluster.Close()
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("events"))
	require.NoError(t, err)
	defer producer.Close()

	script := dbtest.Streaming + `CREATE TABLE topic (id BIGINT) WITH ('connector' = 'kafka', 'topic' = 'events', 'format' = 'json',
'scan.startup.mode' = 'earliest-offset', 'properties.bootstrap.servers' = '` + cluster.ListenAddrs()[0] + "');\n" +
		"CREATE TABLE events (id BIGINT)" + s.With("events", "'sink.delivery-guarantee' = 'exactly-once'") + "INSERT INTO events SELECT id FROM topic"
	const perRun, step = 4000, 100
	sent := 0
	send := func(count int) {
		for range count {
			sent++
			producer.Produce(t.Context(), kgo.KeyStringRecord(fmt.Sprint(sent), fmt.Sprintf(`{"id":%d}`, sent)), nil)
		}
		require.NoError(t, producer.Flush(t.Context()))
	}
	s.Soak(t, []string{script}, func(int) {
		send(step)
		s.Await(t, fmt.Sprintf("SELECT count(*) > 0 FROM events WHERE id > %d", sent-step), "t")
		send(perRun) // for the job to be busy with when it or the server goes
	}, func() { s.Await(t, "SELECT count(DISTINCT id) FROM events", fmt.Sprint(sent)) })
	assert.Equal(t, []string{fmt.Sprintf("%d|%[1]d", sent)}, s.Run(t, "SELECT count(*), count(DISTINCT id) FROM events"))
}
