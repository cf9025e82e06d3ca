package filesystem_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/formats/arrowipc"
	"github.com/millrace/millrace/formats/avro"
	"github.com/millrace/millrace/formats/csv"
	"github.com/millrace/millrace/formats/debezium"
	"github.com/millrace/millrace/formats/json"
	"github.com/millrace/millrace/formats/parquet"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/vector"
)

func TestPartFilesReadBackInEveryFormatAndCodec(t *testing.T) {
	orders := make([]order, 300)
	for i := range orders {
		orders[i] = order{ID: int64(i), Note: fmt.Sprint("a note\non ", i), Placed: time.Unix(1.7e9, 0).UTC(), Sizes: []int32{int32(i)}, Shop: int64(i % 3)}
	}
	for _, format := range []connector.Format{csv.Format(), json.Format(), json.Format(json.Array()), parquet.Format(), avro.Format(), arrowipc.Format()} {
		for _, codec := range []filesystem.Codec{filesystem.Uncompressed, filesystem.Gzip, filesystem.Zstd} {
			env, flat, divided := engine.NewEnv(engine.Parallelism(2)), t.TempDir(), t.TempDir()
			all := dataset.FromSlice(env, orders)
			all.Write(filesystem.PartFiles(flat, format, filesystem.Compression(codec), filesystem.RollSize(2<<10)))
			all.Write(filesystem.PartFiles(divided, format, filesystem.Compression(codec), filesystem.PartitionBy("Shop")))
			_, err := env.Execute(t.Context())
			require.NoError(t, err)
			assert.Greater(t, len(entriesBelow(t, flat)), 2)
			for _, folder := range []string{flat, divided} {
				got, err := dataset.Read[order](env, filesystem.Source(folder, format)).OrderBy(expr.Asc("ID")).Collect(t.Context())
				require.NoError(t, err)
				require.Equal(t, orders, got, "%s, codec %d", format, codec)
			}
		}
	}
}

func TestABatchJobShowsPartFilesOnlyWhenItSucceeds(t *testing.T) {
	enter(t, nil)
	sink := filesystem.PartFiles("out", csv.Format())
	committer := stage(t, sink)
	assert.Regexp(t, `^out/\.part-`, tree(t)[1])
	require.NoError(t, committer.Abort())
	assert.Equal(t, []string{"out"}, tree(t))
	require.NoError(t, stage(t, sink).Commit())
	require.NoError(t, stage(t, sink).Commit())
	assert.Len(t, read(t, filesystem.Source("out", csv.Format())), 2)
}

func TestOptionsOfTheOtherSinkAreRefused(t *testing.T) {
	enter(t, map[string]string{"file": ""})
	for want, sink := range map[string]connector.Sink{
		"Overwrite does not apply":        filesystem.PartFiles("out", csv.Format(), filesystem.Overwrite()),
		"must be positive":                filesystem.PartFiles("out", csv.Format(), filesystem.RollEvery(0)),
		"must be a folder":                filesystem.PartFiles("file", csv.Format()),
		"options of filesystem.PartFiles": filesystem.Sink("out", csv.Format(), filesystem.RollSize(1)),
	} {
		assert.ErrorContains(t, write(sink, pair(1, "a")), want)
	}
	_, err := filesystem.Sink("out.csv", csv.Format()).Begin(t.Context(), connector.Write{Schema: pairs, Streaming: true, Checkpointed: true})
	assert.ErrorContains(t, err, "write a folder with filesystem.PartFiles")
	assert.Equal(t, []string{"file"}, tree(t))
}

// streamInto starts a checkpointed job's only writer, and writes a batch.
func streamInto(t *testing.T, sink connector.Sink, batch *vector.Batch) (connector.Committer, connector.Writer) {
	committer, err := sink.Begin(t.Context(), connector.Write{Schema: pairs, Parallelism: 1, Streaming: true, Checkpointed: true, ID: "job"})
	require.NoError(t, err)
	writer, err := committer.NewWriter(flowtest.NewTask(t, flowtest.NewJob(t, 0, 0), 0, 1))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, writer.Close()) })
	require.NoError(t, writer.Write(batch))
	return committer, writer
}

func TestAFlushReachesTheReaderOfAStream(t *testing.T) {
	for _, format := range []connector.Format{csv.Format(), json.Format(), avro.Format(), arrowipc.Format(arrowipc.Stream())} {
		var out bytes.Buffer
		_, writer := streamInto(t, filesystem.ToWriter(&out, format, filesystem.Compression(filesystem.Gzip)), flowtest.Batch(pairs, []flowtest.Row{pair(1, "prompt")}))
		require.NoError(t, writer.(connector.Flusher).Flush(false))
		r, err := gzip.NewReader(&out)
		require.NoError(t, err)
		text, err := io.ReadAll(r)
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)
		assert.Contains(t, string(text), "prompt", format)
	}
}

func TestAStreamingTableWritesItsChangelogInPartitions(t *testing.T) {
	dir := t.TempDir()
	sink, err := streamingSink(t, map[string]string{
		"path": dir, "format": "debezium-json", "sink.rolling-policy.file-size": "128 MB",
		"sink.rolling-policy.rollover-interval": "30 min", "sink.rolling-policy.check-interval": "1 min",
	})
	require.NoError(t, err)
	assert.Equal(t, debezium.Format().(connector.Updating).Changelog(), sink.(connector.Updating).Changelog())
	rows := []flowtest.Row{pair(1, ""), pair(1, "")}
	rows[0][1].Valid, rows[1][1].Valid = false, false
	batch := flowtest.Batch(pairs, rows)
	batch.Kinds = []vector.RowKind{vector.Insert, vector.Delete}
	committer, writer := streamInto(t, sink, batch)
	committable, err := writer.(connector.Transactional).Prepare(false)
	require.NoError(t, err)
	require.NoError(t, committer.(connector.Publisher).Publish(committable))
	parts, err := filepath.Glob(filepath.Join(dir, "key=__DEFAULT_PARTITION__", "part-*"))
	require.NoError(t, err)
	require.Len(t, parts, 1)
	text, err := os.ReadFile(parts[0])
	require.NoError(t, err)
	assert.Regexp(t, `^.*"op":"c".*\n.*"op":"d".*$`, strings.TrimSpace(string(text)))
}

func TestAStreamingTableRefusesWhatItCannotDo(t *testing.T) {
	for key, value := range map[string]string{
		"sink.partition-commit.policy.kind": "success-file", "auto-compaction": "true",
		"sink.rolling-policy.file-size": "large", "sink.rolling-policy.rollover-interval": "0 s",
	} {
		_, err := streamingSink(t, map[string]string{"path": "out", "format": "csv", key: value})
		assert.ErrorContains(t, err, key)
	}
}

func streamingSink(t *testing.T, values map[string]string) (connector.Sink, error) {
	driver, err := connector.Lookup("filesystem")
	require.NoError(t, err)
	options := connector.NewOptions(values)
	sink, err := driver.Sink(&connector.Table{Schema: pairs, PartitionKeys: []string{"key"}, Options: options, Streaming: true})
	require.NoError(t, err)
	unknown, _, err := options.Check()
	require.Empty(t, unknown)
	return sink, err
}
