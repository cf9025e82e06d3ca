package filesystem_test

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/formats/csv"
	"github.com/millrace/millrace/internal/files/filestest"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/vector"
)

var pairs = vector.Schema{{Name: "n", Type: vector.Int64.Type()}, {Name: "key", Type: vector.String.Type(), Nullable: true}}

func pair(n int, key string) flowtest.Row {
	return flowtest.Row{{Type: pairs[0].Type, Valid: true, Int: vector.Widen(int64(n))}, {Type: pairs[1].Type, Valid: true, Text: key}}
}

func write(sink connector.Sink, rows ...flowtest.Row) error {
	return (&filestest.Job{Parallelism: 2, Budget: 4 << 20}).Write(sink, pairs, flowtest.Batches(rand.New(rand.NewPCG(1, 2)), pairs, rows, 100)...)
}

func stage(t *testing.T, sink connector.Sink) connector.Committer {
	committer, err := new(filestest.Job).Stage(sink, pairs, flowtest.Batch(pairs, []flowtest.Row{pair(9, "new")}))
	require.NoError(t, err)
	require.NoError(t, committer.Prepare())
	return committer
}

// tree lists all that is in the working folder.
func tree(t *testing.T) (names []string) {
	require.NoError(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		names = append(names, filepath.ToSlash(path))
		return err
	}))
	return names[1:]
}

var layouts = map[string][]filesystem.SinkOption{"file": nil, "folders": {filesystem.PartitionBy("key")}}

func TestOutputAppearsAtCommitAndAbortLeavesNothing(t *testing.T) {
	for _, options := range layouts {
		enter(t, nil)
		sink := filesystem.Sink("a/b/out", csv.Format(), options...)
		require.NoError(t, stage(t, sink).Abort())
		require.Empty(t, tree(t))

		committer := stage(t, sink)
		require.ErrorContains(t, failure(filesystem.Source("a", csv.Format())), "holds no files")
		require.NoError(t, committer.Commit())
		require.Equal(t, []string{"9|new"}, read(t, filesystem.Source("a", csv.Format())))
	}
}

func TestOutputIsReplacedOnlyWhenAsked(t *testing.T) {
	for _, options := range layouts {
		enter(t, nil)
		sink, source := filesystem.Sink("out", csv.Format(), options...), filesystem.Source("out", csv.Format())
		late := stage(t, sink)
		require.NoError(t, write(sink, pair(1, "old")))
		require.ErrorIs(t, late.Commit(), fs.ErrExist)
		require.ErrorContains(t, write(sink), "Overwrite")

		sink = filesystem.Sink("out", csv.Format(), append(options, filesystem.Overwrite())...)
		require.NoError(t, stage(t, sink).Abort())
		require.Equal(t, []string{"1|old"}, read(t, source))
		require.NoError(t, stage(t, sink).Commit())
		require.Equal(t, []string{"9|new"}, read(t, source))
		entries, err := os.ReadDir(".")
		require.NoError(t, err)
		require.Len(t, entries, 1)
	}
}

func TestImpossibleOutputsAreRefused(t *testing.T) {
	enter(t, map[string]string{"mine/notes.txt": "keep"})
	by := filesystem.PartitionBy
	for want, sink := range map[string]connector.Sink{
		"it is a folder":              filesystem.Sink("mine", csv.Format(), filesystem.Overwrite()),
		"it holds notes.txt":          filesystem.Sink("mine", csv.Format(), filesystem.Overwrite(), by("key")),
		"cannot write mine/notes.txt": filesystem.Sink("mine/notes.txt/out", csv.Format()),
		`no field "other"`:            filesystem.Sink("out", csv.Format(), by("other")),
		"leaves no column":            filesystem.Sink("out", csv.Format(), by("key", "n")),
		"needs a folder":              filesystem.ToWriter(os.Stdout, csv.Format(), by("key")),
		"delimiter":                   filesystem.Sink("new/out", csv.Format(csv.Delimiter('\n'))),
	} {
		require.ErrorContains(t, write(sink), want)
	}
	require.Equal(t, []string{"mine", "mine/notes.txt"}, tree(t))
}

func TestEveryLayoutAndCodecReadsBack(t *testing.T) {
	rows := []flowtest.Row{{pair(0, "")[0], {}}}
	for _, key := range []string{"", "../../up", "a=b/c", "..", "100%", "é \xff", "__HIVE_DEFAULT_PARTITION__"} {
		rows = append(rows, pair(1, key))
	}
	for i := range 20_000 {
		rows = append(rows, pair(i, "k"+strconv.Itoa(i%10)))
	}
	for name, options := range layouts {
		for _, codec := range []filesystem.Codec{filesystem.Uncompressed, filesystem.Gzip, filesystem.Zstd} {
			enter(t, nil)
			options := append(options, filesystem.Compression(codec))
			require.NoError(t, write(filesystem.Sink("empty", csv.Format(), options...)))
			require.Empty(t, read(t, filesystem.Source("empty", csv.Format())))

			require.NoError(t, write(filesystem.Sink("out", csv.Format(), options...), rows...))
			source, err := filesystem.Source("out", csv.Format(csv.Null(""))).(connector.Declarable).Declare(
				vector.Schema{pairs[0], {Name: "key", Type: vector.Bytes.Type(), Nullable: true}})
			require.NoError(t, err)
			require.Equal(t, flowtest.SortedTexts(rows), read(t, source), name)
		}
	}
}

func TestTheExtensionChoosesTheCodec(t *testing.T) {
	enter(t, nil)
	for name, start := range map[string]string{"a.csv.GZ": "\x1f\x8b", "a.csv.zst": "\x28\xb5", "a.tsv": "n\t"} {
		require.NoError(t, write(filesystem.Sink(name, csv.TSV()), pair(1, "a")))
		content, err := os.ReadFile(name)
		require.NoError(t, err)
		require.Equal(t, start, string(content[:2]))
	}
}
