package kafka

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/servertest"
	"github.com/millrace/millrace/table"
)

// serveBroker takes a port and a folder.
func serveBroker(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	port, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	cluster, err := kfake.NewCluster(kfake.Ports(port), kfake.DataDir(args[1]))
	if err != nil {
		return err
	}
	<-ctx.Done()
	cluster.Close()
	return nil
}

// runWindowJob takes a folder for checkpoints, a parallelism and a script.
func runWindowJob(args []string) error {
	parallelism, err := strconv.Atoi(args[1])
	if err != nil {
		return err
	}
	env := table.NewEnv(engine.NewEnv(engine.Parallelism(parallelism), engine.Checkpoints(args[0], engine.Interval(30*time.Millisecond)),
		engine.Restarts(engine.FixedDelay(10, 100*time.Millisecond))), table.PrintTo(os.Stdout))
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	for _, err := range env.Script(ctx, args[2]) {
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

func TestSoakKafkaToWindowToKafkaLosesAndRepeatsNothing(t *testing.T) {
	servertest.Require(t)
	const partitions, keys, secondsPerRun = 3, 5, 300
	brokers, restart := realBrokers(), func() {}
	if len(brokers) == 0 {
		server := servertest.New(t)
		server.Command = func() *exec.Cmd { return servertest.Self("broker", strconv.Itoa(server.Port), server.Dir) }
		server.Start()
		brokers, restart = []string{server.Addr()}, server.Restart
	}
	f, runs := connectTo(t, brokers), servertest.Kills(t)+1
	in, out := f.topic(partitions), f.topic(2)
	script := streaming + `CREATE TABLE events (id BIGINT, ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', WATERMARK FOR ts AS ts)` +
		f.with("kafka", in, "'format' = 'json', 'scan.startup.mode' = 'earliest-offset'") +
		"CREATE TABLE sums (k BIGINT, first_id BIGINT, n BIGINT, total BIGINT)" + f.with("kafka", out, "'format' = 'csv', 'sink.delivery-guarantee' = 'exactly-once'") +
		fmt.Sprintf(`INSERT INTO sums SELECT MOD(id, %d), MIN(id), COUNT(*), SUM(id) FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '20' SECOND))
			GROUP BY window_start, window_end, MOD(id, %[1]d)`, keys)

	var want []string
	for first := range runs * secondsPerRun {
		if first%20 < keys {
			want = append(want, fmt.Sprintf("%d,%d,4,%d", first%keys, first, 4*first+6*keys))
		}
	}
	dir, fed := t.TempDir(), make(chan error, runs)
	feed := func(run int) (err error) {
		for id := int64(run * secondsPerRun); id < int64((run+1)*secondsPerRun) && err == nil; id++ {
			err = f.client.ProduceSync(t.Context(), events(in, int32(id%partitions), id)...).FirstErr()
			time.Sleep(time.Millisecond) // spreads the rows over the run's life
		}
		return err
	}
	fed <- nil
	var last *exec.Cmd
	servertest.KillLoop{
		Job: func(run int, _ bool) *exec.Cmd {
			last = servertest.Self("job", dir, strconv.Itoa(1+run%3), script)
			return last
		},
		Started: func(run int) {
			require.NoError(t, <-fed)
			go func() { fed <- feed(run) }()
			if run%3 == 2 {
				time.Sleep(200 * time.Millisecond) // any moment will do
				restart()
			}
			if run < runs-1 {
				return
			}
			require.NoError(t, <-fed)
			var closers []*kgo.Record
			for p := range int32(partitions) {
				closers = append(closers, events(in, p, int64(runs*secondsPerRun+1))...)
			}
			f.produce(closers...)
			eventually(t, func() bool { return len(f.values(out)) >= len(want) })
			require.NoError(t, last.Process.Signal(syscall.SIGTERM))
		},
	}.Run(t)
	require.ElementsMatch(t, want, f.values(out))
}
