package filesystem_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/formats/csv"
	"github.com/millrace/millrace/formats/json"
	"github.com/millrace/millrace/formats/parquet"
	"github.com/millrace/millrace/formats/text"
	"github.com/millrace/millrace/internal/files/filestest"
)

func appendTo(t *testing.T, name, content string) {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	_, err = file.WriteString(content)
	require.NoError(t, errors.Join(err, file.Close()))
}

func TestAPipeGivesEachRowAsItArrives(t *testing.T) {
	for name, c := range map[string]struct {
		format        connector.Format
		first, second string
	}{
		"text":        {text.Format(), "a\nb", "\n"},
		"CSV":         {csv.Format(csv.SkipLines(1)), "title\nvalue\na\n", "b\n"},
		"JSON Lines":  {json.Format(), `{"value":"a"}` + "\n", `{"value":"b"}` + "\n"},
		"spread JSON": {json.Format(), "{\n\"value\":\"a\"\n}\n", "{\n\"value\":\"b\"\n}\n"},
	} {
		t.Run(name, func(t *testing.T) {
			in, out, err := os.Pipe()
			require.NoError(t, err)
			defer func() { assert.NoError(t, in.Close()) }()
			s := filestest.Stream{T: t, Source: filesystem.FromReader(in, c.format), Schema: oneText, Parallelism: 2}
			split := s.Splits()[0]
			assert.NotImplements(t, (*connector.Resumable)(nil), split)
			reader := s.Open(split, nil)
			for _, step := range [][2]string{{c.first, "+I[a]"}, {c.second, "+I[b]"}} {
				_, err = io.WriteString(out, step[0])
				require.NoError(t, err)
				assert.Equal(t, step[1:], reader.Next())
			}
			require.NoError(t, out.Close())
			assert.Empty(t, reader.All())
		})
	}
}

func TestAWatchedFolderMayStartAbsent(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "in")
	source := filesystem.Watch(folder, csv.Format(), time.Second)
	assert.True(t, source.(connector.Unbounded).IsUnbounded())
	assert.Equal(t, time.Second, source.(connector.Discovering).DiscoveryInterval())
	_, err := source.Schema()
	assert.ErrorContains(t, err, "declare the schema")

	s := filestest.Stream{T: t, Source: source, Schema: oneText}
	assert.Empty(t, s.Splits())
	store(t, filepath.Join(folder, ".b.tmp"), "value\nb\n")
	store(t, filepath.Join(folder, "empty"), "")
	assert.Empty(t, s.Splits())
	require.NoError(t, os.Rename(filepath.Join(folder, ".b.tmp"), filepath.Join(folder, "b")))
	id := s.Splits()[0].(connector.Resumable).ID()
	store(t, filepath.Join(folder, "a"), "value\na\n")
	splits := s.Splits()
	assert.Equal(t, id, splits[1].(connector.Resumable).ID())
	assert.Equal(t, []string{"+I[a]"}, s.Open(splits[0], nil).All())

	_, err = filesystem.Watch(folder, csv.Format(), 0).Schema()
	assert.ErrorContains(t, err, "interval above zero")
}

func TestATailFollowsGrowthRotationAndTruncation(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	s := filestest.Stream{T: t, Source: filesystem.Tail(path, csv.Format()), Schema: oneText}
	split := s.Splits()[0]
	reader := s.Open(split, nil)
	store(t, path, "value\na\nhal")
	assert.Equal(t, []string{"+I[a]"}, reader.Next())
	reader = s.Open(split, reader.Position())
	appendTo(t, path, "f\n")
	assert.Equal(t, []string{"+I[half]"}, reader.Next())

	position := reader.Position()
	appendTo(t, path, "last")
	require.NoError(t, os.Rename(path, path+".1"))
	store(t, path, "value\nnew\n")
	for _, r := range []*filestest.Reader{reader, s.Open(split, position)} {
		assert.Equal(t, []string{"+I[last]", "+I[new]"}, append(r.Next(), r.Next()...))
	}

	store(t, path, "value\nlonger than before\n")
	assert.Equal(t, []string{"+I[longer than before]"}, reader.Next())
	assert.Contains(t, s.Reports[0], "truncated")

	require.NoError(t, os.Remove(path+".1"))
	_, err := split.(connector.Resumable).Resume(&connector.Task{Context: t.Context()}, position)
	assert.ErrorContains(t, err, "was replaced")
}

func TestOnlyLinesCanBeTailed(t *testing.T) {
	path := store(t, filepath.Join(t.TempDir(), "log"), "PAR1")
	s := filestest.Stream{T: t, Source: filesystem.Tail(path, parquet.Format()), Schema: oneText}
	_, err := s.Open(s.Splits()[0], nil).Read()
	assert.ErrorContains(t, err, "only text, CSV and JSON")
}
