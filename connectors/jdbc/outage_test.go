package jdbc_test

import (
	"bytes"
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

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/database/dbtest"
	"github.com/millrace/millrace/connectors/jdbc"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/vector"
)

const (
	exactlyOnce = "'sink.delivery-guarantee' = 'exactly-once'"
	terminate   = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name LIKE 'millrace-%'"
)

// appender drives one exactly-once writer of a new table with no key, where a repeated row shows.
type appender struct {
	pairs
	committer connector.Committer
	server    *dbtest.Server
	reports   []string
}

func newAppender(t *testing.T, s *dbtest.Server, url string, write connector.Write) *appender {
	s.Run(t, "DROP TABLE IF EXISTS appended; CREATE TABLE appended (k BIGINT, v BIGINT)")
	write.Schema, write.Parallelism, write.ID = pairSchema, 1, "appender"
	committer, err := jdbc.Sink(url, "appended", login, jdbc.ExactlyOnce()).Begin(t.Context(), write)
	require.NoError(t, err)
	a, task := &appender{pairs: pairs{t: t}, committer: committer, server: s}, newTask(t)
	if a.publisher, _ = committer.(connector.Publisher); a.publisher != nil {
		require.NoError(t, a.publisher.Recover(nil))
	}
	task.Report = func(trouble string) { a.reports = append(a.reports, trouble) }
	a.Writer, err = committer.NewWriter(task)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, committer.Abort()) })
	return a
}

// check expects one write of each key from 1 to last, and retries that were reported and cleared.
func (a *appender) check(last int) {
	var want []string
	for k := range last {
		want = append(want, fmt.Sprint(k+1, "|50000"))
	}
	assert.Equal(a.t, want, a.server.Run(a.t, "SELECT k, COUNT(*) FROM appended GROUP BY k ORDER BY k"))
	require.NotEmpty(a.t, a.reports)
	assert.Contains(a.t, a.reports[0], "retrying")
	assert.Empty(a.t, a.reports[len(a.reports)-1])
}

var checkpointed = connector.Write{Streaming: true, Checkpointed: true}

func testTerminatedTransaction(t *testing.T, s *dbtest.Server) {
	a := newAppender(t, s, s.URL, checkpointed)
	a.write(1, 0)
	s.Run(t, terminate)
	a.write(2, 0)
	s.Run(t, terminate)
	first := a.prepare()
	s.Run(t, terminate)
	a.write(3, 0)
	second := a.prepare() // it must not take the first for what it lost
	s.Restart()
	require.NoError(t, a.publisher.Publish(first))
	require.NoError(t, a.publisher.Publish(second))
	require.NoError(t, a.Close())
	a.check(3)
	assert.Empty(t, s.Run(t, "SELECT gid FROM pg_prepared_xacts"))
}

func testWholeJobOutage(t *testing.T, s *dbtest.Server) {
	a := newAppender(t, s, s.URL, connector.Write{})
	a.write(1, 0)
	s.Restart()
	a.write(2, 0)
	require.NoError(t, a.Close())
	s.Restart()
	require.NoError(t, a.committer.Prepare())
	require.NoError(t, a.committer.Commit())
	a.check(2)
}

// breakingProxy returns the URL of a proxy that hangs up on the first client to send a command. It
// passes the command on or not, and leaves the server's side open, as a broken network does.
func breakingProxy(t *testing.T, s *dbtest.Server, command string, delivers bool) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var broken atomic.Bool
	var relays sync.WaitGroup
	relay := func(client, server net.Conn) {
		defer func() { _ = client.Close() }()
		for buffer := make([]byte, 64<<10); ; {
			n, err := client.Read(buffer)
			if bytes.Contains(buffer[:n], []byte(command)) && !broken.Swap(true) {
				if _ = client.Close(); delivers {
					_, _ = server.Write(buffer[:n])
				}
				<-t.Context().Done()
				return
			}
			if _, failure := server.Write(buffer[:n]); err != nil || failure != nil {
				return
			}
		}
	}
	relays.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", s.Addr())
			if !assert.NoError(t, err) {
				return
			}
			relays.Go(func() { _, _ = io.Copy(client, server) })
			relays.Go(func() {
				relay(client, server)
				_ = server.Close()
			})
		}
	})
	t.Cleanup(func() {
		require.NoError(t, listener.Close())
		relays.Wait()
	})
	return strings.Replace(s.URL, s.Addr(), listener.Addr().String(), 1) + "?sslmode=disable"
}

func testLostMessages(t *testing.T, s *dbtest.Server) {
	for _, command := range []string{"PREPARE TRANSACTION", "COMMIT PREPARED"} {
		for _, delivers := range []bool{false, true} {
			t.Run(fmt.Sprint(command, " delivered ", delivers), func(t *testing.T) {
				a := newAppender(t, s, breakingProxy(t, s, command, delivers), checkpointed)
				a.write(1, 0)
				require.NoError(t, a.publisher.Publish(a.prepare()))
				assert.Empty(t, s.Run(t, "SELECT gid FROM pg_prepared_xacts"))
				assert.Empty(t, s.Run(t, "SELECT pid FROM pg_stat_activity WHERE state = 'idle in transaction'"))
				require.NoError(t, a.Close())
				a.check(1)
			})
		}
	}
}

func testJobUnderOutages(t *testing.T, s *dbtest.Server) {
	s.Run(t, "CREATE TABLE steady (n BIGINT)")
	jobs, ended := make(chan *engine.Job, 1), make(chan error, 1)
	script := dbtest.Streaming + `CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '2000', 'scan.parallelism' = '1',
		'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '1000000000');
		CREATE TABLE steady (n BIGINT)` + s.With("steady", exactlyOnce, "'sink.buffer-flush.max-rows' = '100'") + "INSERT INTO steady SELECT n FROM numbers"
	options := []engine.Option{engine.Checkpoints(t.TempDir(), engine.Interval(time.Hour)), engine.OnStart(func(job *engine.Job) { jobs <- job })}
	go func() { ended <- dbtest.Each(t.Context(), script, func(vector.RowKind, string) {}, options...) }()
	var job *engine.Job
	select {
	case job = <-jobs:
	case err := <-ended:
		require.FailNow(t, "the job did not start", "%v", err)
	}
	troubled := func() bool {
		return slices.ContainsFunc(job.Diagnose(), func(f engine.Finding) bool { return f.Cause == engine.ConnectorTrouble })
	}
	for _, outage := range []func(){
		func() { s.Run(t, terminate) },
		func() {
			s.Stop()
			dbtest.Await(t, "a finding", troubled)
			s.Start()
		},
	} {
		s.Await(t, "SELECT count(*) > 0 FROM pg_stat_activity WHERE application_name LIKE 'millrace-%' AND backend_xid IS NOT NULL", "t")
		outage()
		require.NoError(t, job.Checkpoint(t.Context()))
	}
	dbtest.Await(t, "no finding", func() bool { return !troubled() })
	require.NoError(t, job.Stop(t.Context(), engine.StopOptions{}))
	require.NoError(t, <-ended)
	status := job.Status()
	assert.Empty(t, status.Failures)
	read := status.Operators[0].Subtasks[0].RowsOut
	assert.Equal(t, []string{fmt.Sprintf("%d|%[1]d|%[1]d", read)}, s.Run(t, "SELECT count(*), count(DISTINCT n), max(n) FROM steady"))
}
