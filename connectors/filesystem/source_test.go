package filesystem_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/formats/csv"
	"github.com/millrace/millrace/formats/text"
	"github.com/millrace/millrace/internal/files/filestest"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/vector"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// enter makes a fresh working folder that holds these files.
func enter(t *testing.T, contents map[string]string) {
	t.Chdir(t.TempDir())
	for name, content := range contents {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o777))
		require.NoError(t, os.WriteFile(name, []byte(content), 0o666))
	}
}

func read(t *testing.T, source connector.Source) []string {
	t.Helper()
	rows, err := (&filestest.Job{Parallelism: 2}).Read(source)
	require.NoError(t, err)
	return flowtest.SortedTexts(rows)
}

func failure(source connector.Source) error {
	_, err := new(filestest.Job).Read(source)
	return err
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}

func TestPathsFoldersAndGlobs(t *testing.T) {
	enter(t, map[string]string{
		"d/a.txt": "a", "d/b.log": "b", "d/e/c.txt": "c", "d/e/f/g.txt": "g", "d/.h.txt": "h", "d/_tmp/i.txt": "i",
		"x[1]/j.txt": "j", "x1/k.txt": "k", "empty/_SUCCESS": "",
	})
	for path, want := range map[string]string{
		"d/a.txt": "a", "d": "abcg", "d/*.txt": "a", "d/**/*.txt": "acg", "d/**": "abcg", "**/**/g.txt": "g", "d/?/*.txt": "c",
		"d/.h.txt": "h", "d/_*": "i", "x[1]": "j", "x[1]/*.txt": "j", "x[0-9]/*": "k",
	} {
		require.Equal(t, want, strings.Join(read(t, filesystem.Source(path, text.Format())), ""), path)
		require.Equal(t, want, strings.Join(read(t, filesystem.FromFS(os.DirFS("."), path, text.Format())), ""), path)
	}
	for path, want := range map[string]string{
		"missing.txt": "cannot read missing.txt", "d/*.csv": "no file matches d/*.csv", "no/*": "no file matches",
		"empty": "holds no files", "d/[": "valid pattern", "": "empty",
	} {
		require.ErrorContains(t, failure(filesystem.Source(path, text.Format())), want)
	}
	require.ErrorIs(t, failure(filesystem.Source("missing.txt", text.Format())), fs.ErrNotExist)
}

func TestCompressionIsDetectedAndMustBeWhole(t *testing.T) {
	encoder, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	frame := func(text string) string { return string(encoder.EncodeAll([]byte(text), nil)) }
	for _, compress := range []func(string) string{gzipped, frame} {
		first, second := compress("n\n1\n2"), compress("3\n4\n")
		fsys := fstest.MapFS{"in.csv": {Data: []byte(first + second)}}
		require.Equal(t, []string{"1", "23", "4"}, read(t, filesystem.FromFS(fsys, "in.csv", csv.Format())))
		require.Equal(t, []string{"1", "23", "4"}, read(t, filesystem.FromReader(strings.NewReader(first+second), csv.Format())))
		for n := 4; n < len(first+second); n++ {
			if fsys["in.csv"].Data = []byte((first + second)[:n]); n != len(first) {
				require.ErrorContains(t, failure(filesystem.FromFS(fsys, "in.csv", text.Format())), "in.csv: ", "cut at %d", n)
			}
		}
	}
}

func TestOtherCodecsAreRefusedByName(t *testing.T) {
	for codec, content := range map[string]string{"bzip2": "BZh91AY&SY\xf2\n", "xz": "\xfd7zXZ\x00\x00\n", "LZ4": "\x04\x22\x4d\x18\x64\n"} {
		fsys := fstest.MapFS{"in": {Data: []byte(content)}}
		require.ErrorContains(t, failure(filesystem.FromFS(fsys, "in", csv.Format())), "in is compressed with "+codec)
		require.ErrorContains(t, failure(filesystem.FromReader(strings.NewReader(content), text.Format())), codec)
	}
	require.Equal(t, []string{"BZh9 is text"}, read(t, filesystem.FromReader(strings.NewReader("BZh9 is text"), text.Format())))
}

func TestAStreamIsReplayedAfterInferenceAndReadOnce(t *testing.T) {
	source := filesystem.FromReader(struct{ io.Reader }{strings.NewReader("n\n" + strings.Repeat("1234567\n", 50_000))}, csv.Format(csv.SampleBytes(100_000)))
	require.Len(t, read(t, source), 50_000)
	require.ErrorContains(t, failure(source), "already been read")
}

// cancelling blocks its reader, and cancels the job.
type cancelling struct {
	cancel  func()
	release chan struct{}
}

func (c cancelling) Read([]byte) (int, error) {
	c.cancel()
	<-c.release
	return 0, io.EOF
}

func TestCancellingEndsABlockedRead(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	input := cancelling{cancel, make(chan struct{})}
	defer close(input.release)
	_, err := (&filestest.Job{Context: ctx, Parallelism: 2}).Read(filesystem.FromReader(input, text.Format()))
	require.ErrorIs(t, err, context.Canceled)
}

func TestPartitionFoldersBecomeColumnsAndArePruned(t *testing.T) {
	enter(t, map[string]string{
		"t/year=2023/code=007/a.csv":                        "n\n1\n",
		"t/year=2024/code=a%2Fb/a.csv":                      "n\n2\n",
		"t/year=__HIVE_DEFAULT_PARTITION__/code=100%/a.csv": "n\n3\n",
	})
	source := filesystem.Source("t", csv.Format())
	schema, err := source.Schema()
	require.NoError(t, err)
	require.Equal(t, "n INT64, year INT64, code STRING", schema.String())
	require.Equal(t, []string{"1|2023|007", "2|2024|a/b", "3|NULL|100%"}, read(t, source))

	declared, err := source.(connector.Declarable).Declare(vector.Schema{{Name: "Code", Type: vector.String.Type()}, {Name: "N", Type: vector.Int8.Type()}})
	require.NoError(t, err)
	require.Equal(t, []string{"007|1", "100%|3", "a/b|2"}, read(t, declared))

	// The range appears at once, or only after the three files have been split.
	for _, delay := range []int{0, 3} {
		rows, err := (&filestest.Job{Columns: []int{2}, Ranges: func() []connector.Range {
			if delay--; delay >= 0 {
				return nil
			}
			return []connector.Range{{Column: 1, Min: vector.Value{Type: schema[1].Type, Valid: true, Int: vector.Widen(2024)}}}
		}}).Read(source)
		require.NoError(t, err)
		require.Equal(t, []string{"a/b"}, flowtest.Texts(rows))
	}

	require.NoError(t, os.WriteFile("t/stray.csv", []byte("n\n4\n"), 0o666))
	require.ErrorContains(t, failure(source), "t/stray.csv is in no")
}
