package s3_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	_ "github.com/millrace/millrace/connectors/blackhole"
	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/connectors/s3"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	_ "github.com/millrace/millrace/formats/arrowipc"
	_ "github.com/millrace/millrace/formats/avro"
	"github.com/millrace/millrace/formats/csv"
	_ "github.com/millrace/millrace/formats/json"
	_ "github.com/millrace/millrace/formats/parquet"
	"github.com/millrace/millrace/internal/servertest"
	"github.com/millrace/millrace/internal/sql/sqltest"
)

const root = "s3://" + servertest.S3Bucket + "/"

type server struct{ *servertest.S3 }

func TestWithAServer(t *testing.T) {
	s := startServer(t)
	t.Run("every format comes back", s.formats)
	t.Run("listings are paged and matched", s.listings)
	t.Run("tables are appended to and overwritten", s.tables)
	t.Run("an output appears only on success", s.outputs)
	t.Run("mistakes fail at the start", s.mistakes)
	t.Run("a deposed run stores nothing", s.lease)
	t.Run("a watch stops with a savepoint and resumes", s.savepoint)
	t.Run("a job outlasts a restart of the server", s.restart)
	t.Run("retries for checkpoints and savepoints show in the status", s.storageTrouble)
}

func startServer(t *testing.T) server {
	s := servertest.StartS3(t)
	for _, variable := range s.Variables() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	return server{s}
}

func (s server) put(t *testing.T, key, text string) {
	_, err := s.Client.PutObject(t.Context(), servertest.S3Bucket, key, strings.NewReader(text), int64(len(text)), "", "", minio.PutObjectOptions{})
	require.NoError(t, err)
}

func (s server) keys(t *testing.T, prefix string) (keys []string) {
	for info := range s.Client.ListObjectsIter(t.Context(), servertest.S3Bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		require.NoError(t, info.Err)
		if !strings.HasSuffix(info.Key, "/") {
			keys = append(keys, info.Key)
		}
	}
	return keys
}

func (s server) requireNoUploads(t *testing.T, prefix string) {
	page, err := s.Client.ListMultipartUploads(t.Context(), servertest.S3Bucket, prefix, "", "", "", 1000)
	require.NoError(t, err)
	require.Empty(t, page.Uploads)
}

func sequence(name string, rows int, options string) string {
	return fmt.Sprintf(`CREATE TABLE %s (n BIGINT, word STRING) WITH ('connector' = 'datagen', 'fields.n.kind' = 'sequence',
		'fields.n.start' = '1', 'fields.n.end' = '%d' %s);`, name, rows, options)
}

func (s server) formats(t *testing.T) {
	q := sqltest.New(t)
	q.Run(fmt.Sprintf("SET 's3.endpoint' = '%s'; SET 's3.ssl.ca-file' = '%s'; SET 's3.upload.min.part.size' = '5MiB';", s.TLSEndpoint, s.CAFile) +
		"SET 'execution.runtime-mode' = 'batch'; SET 'parallelism.default' = '1';" + sequence("numbers", 60_000, ", 'rows-per-second' = '1000000000'"))
	for format, rows := range map[string]int{"csv": 6000, "json": 6000, "parquet": 60_000, "avro": 6000, "arrow": 6000} {
		q.Run(fmt.Sprintf(`CREATE TABLE t_%[1]s (n BIGINT, word STRING) WITH ('connector' = 'filesystem', 'path' = '%[2]sformats/%[1]s', 'format' = '%[1]s');
			SET 'parallelism.default' = '1'; INSERT INTO t_%[1]s SELECT * FROM numbers WHERE n <= %[3]d; SET 'parallelism.default' = '3'`, format, root, rows))
		assert.Equal(t, []string{fmt.Sprintf("%d|%d|%d", rows, rows*(rows+1)/2, rows*100)}, q.Run("SELECT COUNT(*), SUM(n), SUM(CHAR_LENGTH(word)) FROM t_"+format), format)
	}
	assert.Equal(t, []string{"60000"}, q.Run("SELECT MAX(n) FROM '"+root+"formats/parquet'"))
}

func (s server) listings(t *testing.T) {
	for i := range 1010 {
		s.put(t, fmt.Sprintf("many/_%04d", i), "")
	}
	for key, text := range map[string]string{
		"many/last.csv": "n\n7\n", "tree/day=1/a.csv": "n\n1\n", "tree/day=2/b c+é.csv": "n\n2\n", "tree/day=2/deep/c.csv": "n\n4\n",
		"tree/day=2/.hidden.csv": "n\n8\n", "tree/_work/d.csv": "n\n16\n", "tree-other/e.csv": "n\n32\n",
	} {
		s.put(t, key, text)
	}
	q := sqltest.New(t)
	for path, sum := range map[string]string{
		"many": "7", "tree": "7", "tree/": "7", "tree/*/*.csv": "3", "tree/**/c.csv": "4", "tree/day=[2-9]": "6", "tree/day=1/a.csv": "1", "tree-*/?.csv": "32",
	} {
		assert.Equal(t, []string{sum}, q.Run("SELECT SUM(n) FROM '"+root+path+"'"), path)
	}
	assert.Equal(t, []string{"6"}, q.Run("SELECT SUM(n) FROM '"+root+"tree' WHERE `day` = 2"))
	q.Fails("SELECT * FROM '"+root+"tree/*.json'", "no file matches "+root+"tree/*.json")
	q.Fails("SELECT * FROM '"+root+"tre'", "cannot read "+root+"tre: file does not exist")
}

func (s server) tables(t *testing.T) {
	q := sqltest.New(t)
	q.Run(`CREATE TABLE t (n INT, p STRING) PARTITIONED BY (p) WITH ('connector' = 'filesystem', 'path' = '` + root + `table', 'format' = 'json');
		INSERT INTO t SELECT * FROM (VALUES (1, 'a')) AS v (n, p) WHERE n > 1`)
	assert.Empty(t, q.Run("SELECT * FROM t"))
	q.Run(`INSERT INTO t VALUES (1, 'a'), (2, 'b/c'), (3, CAST(NULL AS STRING)); INSERT INTO t VALUES (4, 'a');
		INSERT OVERWRITE t /*+ OPTIONS('sink.partition-commit.policy.kind' = 'success-file') */ SELECT n * 10, p FROM t WHERE p = 'a'`)
	want := []string{"2|b/c", "3|NULL", "10|a", "40|a"}
	assert.Equal(t, want, q.Run("SELECT * FROM t ORDER BY n"))
	assert.Contains(t, s.keys(t, "table/"), "table/p=a/_SUCCESS")
	q.Fails("INSERT OVERWRITE t SELECT 10 / (n - 40), p FROM t", "zero")
	assert.Equal(t, want, q.Run("SELECT * FROM t ORDER BY n"))
	s.requireNoUploads(t, "table/")
}

type row struct{ N, Group int64 }

func (s server) outputs(t *testing.T) {
	write := func(path string, rows []row, options ...filesystem.SinkOption) error {
		env := engine.NewEnv(engine.BatchSize(1))
		dataset.TryMap(dataset.FromSlice(env, rows), func(r row) (row, error) {
			if r.N < 0 {
				return r, errors.New("negative")
			}
			return r, nil
		}).Write(filesystem.Sink(root+path, csv.Format(), options...))
		_, err := env.Execute(t.Context())
		return err
	}
	q := sqltest.New(t)
	for path, options := range map[string][]filesystem.SinkOption{"out/one.csv.gz": nil, "out/folder": {filesystem.PartitionBy("Group")}} {
		query := "SELECT SUM(N) FROM '" + root + path + "'"
		require.ErrorContains(t, write(path, []row{{1, 1}, {-1, 1}}, options...), "negative")
		assert.Empty(t, s.keys(t, path))
		require.NoError(t, write(path, []row{{1, 1}, {2, 2}}, options...))
		require.ErrorIs(t, write(path, []row{{4, 1}}, options...), fs.ErrExist)
		assert.Equal(t, []string{"3"}, q.Run(query))
		require.NoError(t, write(path, []row{{8, 1}}, append(options, filesystem.Overwrite())...))
		assert.Equal(t, []string{"8"}, q.Run(query))
	}
	require.ErrorContains(t, write("out", []row{{1, 1}}, filesystem.PartitionBy("Group"), filesystem.Overwrite()), "an overwrite does not replace")
	s.requireNoUploads(t, "out/")
}

func (s server) mistakes(t *testing.T) {
	table := func(path, options string) string {
		return "CREATE TABLE t (n INT) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = '" + path + "'" + options + ");"
	}
	const stream, wrongKey = "SET 'execution.runtime-mode' = 'streaming';", ", 's3.access-key' = 'millrace', 's3.secret-key' = 'wrong'"
	for _, statement := range []string{"SELECT * FROM t", "INSERT INTO t VALUES (1)", stream + "SELECT * FROM t /*+ OPTIONS('source.monitor-interval' = '1 s') */"} {
		for script, want := range map[string]string{
			table("s3://absent/x", ""):                               "there is no bucket absent",
			table(root+"x", wrongKey):                                "check the credentials",
			table(root+"x", ", 's3.endpoint' = '"+s.TLSEndpoint+"'"): "certificate",
			table(root+"x", ", 's3.speed' = 'high'"):                 "'s3.speed' is not supported",
		} {
			sqltest.New(t).Fails(script+statement, want)
		}
	}
	checkpointed := stream + "SET 'execution.checkpointing.dir' = '%s'; %s" + table(root+"x", ", 's3.profile' = 'default'") + "INSERT INTO t VALUES (1)"
	sqltest.New(t).Fails(fmt.Sprintf(checkpointed, "s3://absent/job", ""), "there is no bucket absent")
	sqltest.New(t).Fails(fmt.Sprintf(checkpointed, root+"job", "SET 's3.access-key' = 'millrace'; SET 's3.secret-key' = 'wrong';"), "checkpoint folder")
}

func (s server) lease(t *testing.T) {
	ctx := t.Context()
	open := func() (connector.Storage, func() error, error) {
		storage, err := connector.OpenStorage(root + "lease")
		require.NoError(t, err)
		unlock, err := storage.(connector.Locker).Lock(ctx)
		return storage, unlock, err
	}
	text := func(w io.Writer) error {
		_, err := io.WriteString(w, "text")
		return err
	}
	first, unlockFirst, err := open()
	require.NoError(t, err)
	require.NoError(t, first.Put(ctx, "a", text))
	_, _, err = open()
	require.ErrorContains(t, err, "locked by a job that is running")

	s3.Freeze(first)
	var second connector.Storage
	var unlock func() error
	require.ErrorContains(t, first.Put(ctx, "b", func(w io.Writer) error {
		second, unlock, err = open()
		require.NoError(t, err)
		return text(w)
	}), "another run has taken")
	_, err = first.List(ctx)
	require.Error(t, err)
	require.Error(t, first.Remove(ctx, "a"))
	require.NoError(t, unlockFirst())

	require.NoError(t, second.Put(ctx, "c", text))
	names, err := second.List(ctx)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"a", "c", "millrace-lock"}, names)
	_, err = second.Get(ctx, "b")
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.NoError(t, unlock())
}

// copying starts a job that copies the files of name/in to name/out.
func copying(ctx context.Context, t *testing.T, name string, options ...engine.Option) *engine.Job {
	return streaming(ctx, t, fmt.Sprintf(`
		CREATE TABLE a (n INT) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = '%[1]s/in', 'source.monitor-interval' = '50 ms');
		CREATE TABLE b (n INT) WITH ('connector' = 'filesystem', 'format' = 'parquet', 'path' = '%[1]s/out');
		INSERT INTO b SELECT * FROM a`, root+name), options...)
}

func streaming(ctx context.Context, t *testing.T, script string, options ...engine.Option) *engine.Job {
	jobs, ended := make(chan *engine.Job, 1), make(chan error, 1)
	q := sqltest.New(t, append(options, engine.OnStart(func(job *engine.Job) { jobs <- job }))...)
	go func() { ended <- q.Exec(ctx, "SET 'execution.runtime-mode' = 'streaming';"+script) }()
	select {
	case job := <-jobs:
		return job
	case err := <-ended:
		require.FailNow(t, "the job did not start", "%v", err)
		return nil
	}
}

func (s server) awaitOutput(t *testing.T, job *engine.Job, name string, files int) {
	for len(s.keys(t, name+"/out/")) < files {
		require.NoError(t, job.Checkpoint(t.Context()))
	}
}

func (s server) savepoint(t *testing.T) {
	for i, from := range []string{"", root + "watch/saved-0"} {
		s.put(t, fmt.Sprintf("watch/in/%d.csv", i), fmt.Sprintln(i))
		job := copying(t.Context(), t, "watch", engine.Checkpoints(fmt.Sprint(root, "watch/job-", i)), engine.RestoreFrom(from))
		s.awaitOutput(t, job, "watch", i+1)
		require.NoError(t, job.Stop(t.Context(), engine.StopOptions{Savepoint: fmt.Sprint(root, "watch/saved-", i)}))
	}
	assert.Equal(t, []string{"0", "1"}, sqltest.New(t).Run("SELECT n FROM '"+root+"watch/out' ORDER BY n"))
}

func (s server) restart(t *testing.T) {
	s.put(t, "restart/in/1.csv", "1\n")
	job := copying(t.Context(), t, "restart", engine.Checkpoints(root+"restart/job", engine.Interval(100*time.Millisecond)))
	s.awaitOutput(t, job, "restart", 1)
	s.Kill()
	s.Start()
	s.put(t, "restart/in/2.csv", "2\n")
	s.awaitOutput(t, job, "restart", 2)
	assert.Empty(t, job.Status().Failures)
	require.NoError(t, job.Stop(t.Context(), engine.StopOptions{}))
	assert.Equal(t, []string{"1", "2"}, sqltest.New(t).Run("SELECT n FROM '"+root+"restart/out' ORDER BY n"))
}

func (s server) storageTrouble(t *testing.T) {
	const script = `CREATE TABLE a (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '10');
		CREATE TABLE b (n INT, c BIGINT) WITH ('connector' = 'blackhole'); INSERT INTO b SELECT n, COUNT(*) FROM a GROUP BY n`
	checkpointed := streaming(t.Context(), t, script, engine.Checkpoints(root+"trouble/job", engine.Interval(100*time.Millisecond)))
	saving := streaming(t.Context(), t, script)
	troubled := func(job *engine.Job) bool {
		return slices.ContainsFunc(job.Diagnose(), func(f engine.Finding) bool {
			return f.Cause == engine.ConnectorTrouble && strings.Contains(f.Problem, "checkpoints or savepoints is in trouble: S3 at "+s.Addr())
		})
	}
	require.NoError(t, checkpointed.Checkpoint(t.Context()))
	assert.Empty(t, checkpointed.Status().Checkpoints.Trouble)

	s.Kill()
	saved := make(chan error, 1)
	go func() { saved <- saving.Savepoint(t.Context(), root+"trouble/saved") }()
	for _, job := range []*engine.Job{checkpointed, saving} {
		require.Eventually(t, func() bool { return troubled(job) }, time.Minute, 10*time.Millisecond)
		assert.Contains(t, job.Status().Checkpoints.Trouble, "retrying after attempt")
	}
	s.Start()
	require.NoError(t, <-saved)
	for _, job := range []*engine.Job{checkpointed, saving} {
		require.NoError(t, job.Checkpoint(t.Context()))
		require.Eventually(t, func() bool { return job.Status().Checkpoints.Trouble == "" && !troubled(job) }, time.Minute, 10*time.Millisecond)
		assert.Empty(t, job.Status().Failures)
		require.NoError(t, job.Stop(t.Context(), engine.StopOptions{}))
	}
}
