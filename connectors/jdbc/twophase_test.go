package jdbc_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/database/dbtest"
	"github.com/millrace/millrace/connectors/jdbc"
	"github.com/millrace/millrace/vector"
)

var pairSchema = vector.Schema{{Name: "k", Type: vector.Int64.Type()}, {Name: "v", Type: vector.Int64.Type()}}

// pairs drives one writer of the table pairs.
type pairs struct {
	connector.Writer
	publisher connector.Publisher
	t         *testing.T
}

func newPairs(t *testing.T, s *dbtest.Server, task *connector.Task, write connector.Write, options ...jdbc.Option) pairs {
	write.Schema, write.Parallelism = pairSchema, 1
	committer, err := jdbc.Sink(s.URL, "pairs", append(options, login)...).Begin(t.Context(), write)
	require.NoError(t, err)
	w, err := committer.NewWriter(task)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, committer.Abort()) })
	publisher, _ := committer.(connector.Publisher)
	return pairs{w, publisher, t}
}

func exactPairs(t *testing.T, s *dbtest.Server, id string) pairs {
	return newPairs(t, s, newTask(t), connector.Write{Streaming: true, Checkpointed: true, ID: id}, jdbc.Key("k"), jdbc.ExactlyOnce())
}

// write writes a pair, often enough to fill several blocks.
func (p pairs) write(k, v int64) {
	number := func(n int64) *vector.Vector {
		return vector.Value{Type: vector.Int64.Type(), Valid: true, Int: vector.Widen(n)}.Repeat(50_000)
	}
	require.NoError(p.t, p.Write(&vector.Batch{Columns: []*vector.Vector{number(k), number(v)}, Len: 50_000}))
	require.NoError(p.t, p.Writer.(connector.Flusher).Flush(true))
}

func (p pairs) prepare() []byte {
	committable, err := p.Writer.(connector.Transactional).Prepare(false)
	require.NoError(p.t, err)
	return committable
}

func testHoldingBack(t *testing.T, s *dbtest.Server) {
	const query = "SELECT * FROM pairs ORDER BY k"
	s.Run(t, "DELETE FROM pairs")
	w := exactPairs(t, s, "holding")
	assert.Nil(t, w.prepare())
	w.write(1, 1)
	first := w.prepare()
	w.write(1, 2)
	w.write(2, 2)
	assert.Empty(t, s.Run(t, query))
	s.Crash()
	require.NoError(t, w.publisher.Publish(first))
	assert.Equal(t, []string{"1|1"}, s.Run(t, query))
	w.write(2, 3)
	require.NoError(t, w.publisher.Publish(w.prepare()))
	assert.Equal(t, []string{"1|2", "2|3"}, s.Run(t, query))
	require.NoError(t, w.Close())
}

func testRecovery(t *testing.T, s *dbtest.Server) {
	s.Run(t, "DELETE FROM pairs")
	prepared := func(id string, k int64) []byte {
		w := exactPairs(t, s, id)
		defer func() { require.NoError(t, w.Close()) }()
		w.write(k, k)
		return w.prepare()
	}
	kept, abandoned, others := prepared("job", 1), prepared("job", 2), prepared("other", 3)
	lingering := exactPairs(t, s, "job")
	lingering.write(4, 4)

	for range 2 {
		require.NoError(t, exactPairs(t, s, "job").publisher.Recover([][]byte{kept}))
		assert.Equal(t, []string{"1|1"}, s.Run(t, "SELECT * FROM pairs"))
	}
	_, err := lingering.Writer.(connector.Transactional).Prepare(false)
	require.ErrorContains(t, err, "a later run of the job has taken over")
	require.NoError(t, lingering.Close())
	require.ErrorContains(t, exactPairs(t, s, "job").publisher.Recover([][]byte{abandoned}), "its rows are lost")
	require.NoError(t, exactPairs(t, s, "other").publisher.Recover([][]byte{others}))
	assert.Empty(t, s.Run(t, "SELECT gid FROM pg_prepared_xacts"))
}

func testRestartWithinATransaction(t *testing.T, s *dbtest.Server) {
	s.Run(t, "DELETE FROM pairs")
	w := exactPairs(t, s, "restarted")
	w.write(1, 1)
	s.Restart()
	w.write(2, 2)
	s.Crash()
	require.NoError(t, w.publisher.Publish(w.prepare()))
	require.NoError(t, w.Close())
	assert.Equal(t, []string{"1|1", "2|2"}, s.Run(t, "SELECT * FROM pairs ORDER BY k"))
	assert.Empty(t, s.Run(t, "SELECT gid FROM pg_prepared_xacts"))
}

func testUnansweredCommit(t *testing.T, s *dbtest.Server) {
	s.Run(t, `CREATE TABLE shaky (n bigint); CREATE SEQUENCE commits;
CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
  IF nextval(''commits'') < 3 THEN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60); END IF; RETURN NULL; END';
CREATE CONSTRAINT TRIGGER hang_up AFTER INSERT ON shaky INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION hang_up()`)
	script := "CREATE TABLE t (n BIGINT)" + s.With("shaky") + "INSERT INTO t VALUES (1)"
	dbtest.Fails(t, script, "was not answered")
	dbtest.Rows(t, "SET 'execution.checkpointing.interval' = '1 s'; SET 'execution.checkpointing.dir' = '"+t.TempDir()+"';"+script)
	assert.Equal(t, []string{"1|3"}, s.Run(t, "SELECT n, last_value FROM shaky, commits"))
}
