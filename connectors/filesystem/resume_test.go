package filesystem_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/formats/arrowipc"
	"github.com/millrace/millrace/formats/avro"
	"github.com/millrace/millrace/formats/csv"
	"github.com/millrace/millrace/formats/debezium"
	"github.com/millrace/millrace/formats/json"
	"github.com/millrace/millrace/formats/parquet"
	"github.com/millrace/millrace/formats/text"
	"github.com/millrace/millrace/internal/files/filestest"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/vector"
)

var oneText = vector.Schema{{Name: "value", Type: vector.String.Type(), Nullable: true}}

func repeated(n int, pattern string) string {
	var s strings.Builder
	for i := range n {
		fmt.Fprintf(&s, pattern, i)
	}
	return s.String()
}

// inserts returns the rows v0, v1 and so on.
func inserts(n int) []string { return strings.Fields(repeated(n, "+I[v%d] ")) }

func store(t testing.TB, name, content string) string {
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
	require.NoError(t, os.WriteFile(name, []byte(content), 0o644))
	return name
}

func encoded(t *testing.T, format connector.Format, n int) string {
	var rows []flowtest.Row
	for i := range n {
		rows = append(rows, flowtest.Row{{Type: oneText[0].Type, Valid: true, Text: fmt.Sprint("v", i)}})
	}
	var out bytes.Buffer
	require.NoError(t, new(filestest.Job).Write(filesystem.ToWriter(&out, format), oneText, flowtest.Batch(oneText, rows[:n/3]), flowtest.Batch(oneText, rows[n/3:])))
	return out.String()
}

// batchOnly is a user's format, whose splits know nothing of streaming.
type batchOnly struct{ connector.Format }

func (f batchOnly) Splits(ctx context.Context, file connector.File, schema vector.Schema, scan connector.Scan) ([]connector.Split, error) {
	scan.Streaming = false
	return f.Format.Splits(ctx, file, schema, scan)
}

func TestResumingAtEveryBatchGivesTheRemainingRows(t *testing.T) {
	const n = 400
	lines, objects := repeated(n, "v%d\n"), repeated(n, `{"value":"v%d"}`+"\n")
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err := zipper.Write([]byte(strings.TrimSpace(objects)))
	require.NoError(t, errors.Join(err, zipper.Close()))
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lines)
	require.NoError(t, err)
	array := strings.TrimSuffix(repeated(n, "{\n \"value\": \"v%d\"\n} ,\n"), ",\n")
	for name, c := range map[string]struct {
		format  connector.Format
		content string
	}{
		"text":             {text.Format(), lines},
		"marked, unended":  {text.Format(), "\xEF\xBB\xBF" + strings.TrimSpace(lines)},
		"UTF-16":           {text.Format(), wide},
		"CSV":              {csv.Format(), "value,note\r\n" + repeated(n, "v%d,\"a\nb\"\r\n")},
		"JSON Lines":       {json.Format(), objects},
		"gzip":             {json.Format(), zipped.String()},
		"JSON array":       {json.Format(), "[\n" + array + "]\n"},
		"array in a line":  {json.Format(), `{"value":"v0"}` + "\n[" + strings.TrimSuffix(strings.ReplaceAll(objects[15:], "\n", ","), ",") + "]\n"},
		"Debezium":         {debezium.Format(), repeated(n, `{"after":{"value":"v%d"},"op":"c"}`+"\n")},
		"Parquet":          {parquet.Format(), encoded(t, parquet.Format(parquet.RowGroupRows(90)), n)},
		"Avro":             {avro.Format(), encoded(t, avro.Format(), n)},
		"Arrow":            {arrowipc.Format(), encoded(t, arrowipc.Format(), n)},
		"a format by rows": {batchOnly{text.Format()}, lines},
	} {
		t.Run(name, func(t *testing.T) {
			path := store(t, filepath.Join(t.TempDir(), "in"), c.content)
			for _, ordered := range []bool{false, true} {
				first := filestest.Stream{T: t, Source: filesystem.Source(path, c.format), Schema: oneText, Ordered: ordered, Parallelism: 3, BatchRows: 19}
				second := first
				second.Parallelism, second.BatchRows = 2, 7
				splits, again, done := first.Splits(), second.Splits(), 0
				require.Len(t, again, len(splits))
				require.True(t, len(splits) == 1 || !ordered)
				for i, split := range splits {
					require.Equal(t, split.(connector.Resumable).ID(), again[i].(connector.Resumable).ID())
					reader := first.Open(split, nil)
					rest := second.Open(again[i], reader.Position()).All()
					require.Equal(t, inserts(n)[done:done+len(rest)], rest)
					for done += len(rest); len(rest) > 0; {
						rows := reader.Next()
						require.Equal(t, rest[:len(rows)], rows)
						rest = rest[len(rows):]
						require.Equal(t, rest, second.Open(again[i], reader.Position()).All())
					}
					require.Empty(t, reader.All())
				}
				require.Equal(t, n, done)
			}
		})
	}
}

func TestABigFileIsManySplitsUnlessOrderMatters(t *testing.T) {
	const n = 9000
	padding := strings.Repeat("x", 1000)
	path := store(t, filepath.Join(t.TempDir(), "in"), repeated(n, `{"value":"v%d","p":"`+padding+`"}`+"\n"))
	for ordered, count := range map[bool]int{false: 2, true: 1} {
		s := filestest.Stream{T: t, Source: filesystem.Source(path, json.Format()), Schema: oneText, Ordered: ordered, Parallelism: 4, BatchBytes: 64 << 10}
		var rows []string
		for _, split := range s.Splits() {
			reader := s.Open(split, nil)
			rows = append(append(append(rows, reader.Next()...), reader.Next()...), s.Open(split, reader.Position()).All()...)
		}
		assert.Len(t, s.Splits(), count)
		assert.Equal(t, inserts(n), rows)
	}
}

func TestBadRecordsKeepTheirLinesAndAreReportedOnceAcrossResumes(t *testing.T) {
	path := store(t, filepath.Join(t.TempDir(), "in"), repeated(300, "oops\n"+`{"value":"v%d"}`+"\n"))
	for _, ordered := range []bool{false, true} {
		var lines, want []int64
		policy := connector.BadRecordPolicy{DeadLetter: func(bad *connector.BadRecord) error { lines = append(lines, bad.Line); return nil }}
		s := filestest.Stream{T: t, Source: filesystem.Source(path, json.Format(json.OnBadRecord(policy))), Schema: oneText, Ordered: ordered, Parallelism: 4, BatchRows: 50}
		var position []byte
		for rows := 0; rows < 300; {
			reader := s.Open(s.Splits()[0], position)
			for i := 0; i < 3 && rows < 300; i++ {
				rows += len(reader.Next())
			}
			position = reader.Position()
			reader.Close()
		}
		for i := range int64(300) {
			want = append(want, 2*i+1)
		}
		assert.Equal(t, want, lines)
		assert.EqualValues(t, 300, s.Bad)
	}
}

func TestAChangedFileOrANewerPositionIsRefused(t *testing.T) {
	lines := repeated(3000, "v%d\n")
	path := store(t, filepath.Join(t.TempDir(), "in"), lines)
	s := filestest.Stream{T: t, Source: filesystem.Source(path, text.Format()), Schema: oneText, Ordered: true}
	reader := s.Open(s.Splits()[0], nil)
	read := len(reader.Next())
	resume := func(content string, position []byte) error {
		store(t, path, content)
		_, err := s.Splits()[0].(connector.Resumable).Resume(&connector.Task{Context: t.Context()}, position)
		return err
	}
	assert.ErrorContains(t, resume(lines[:9000], reader.Position()), "shrank")
	assert.ErrorContains(t, resume(strings.Replace(lines, "v2999", "w2999", 1), reader.Position()), "was replaced")
	assert.ErrorContains(t, resume(lines, []byte{2}), "version 2")
	store(t, path, lines+"v3000\n")
	assert.Equal(t, inserts(3001)[read:], s.Open(s.Splits()[0], reader.Position()).All(), "one that grew is read on")
}

func TestChangesKeepTheirKindsBesidePartitionColumns(t *testing.T) {
	folder := t.TempDir()
	store(t, filepath.Join(folder, "day=7", "in"), `{"before":{"value":"a"},"after":{"value":"b"},"op":"u"}`+"\n"+`{"before":{"value":"b"},"op":"d"}`)
	source := filesystem.Source(folder, debezium.Format())
	assert.Equal(t, connector.Retract, source.(connector.Updating).Changelog())
	s := filestest.Stream{T: t, Source: source, Schema: append(vector.Schema{{Name: "day", Type: vector.Int32.Type()}}, oneText...), BatchRows: 1}
	reader := s.Open(s.Splits()[0], nil)
	assert.Equal(t, []string{"-U[7, a]", "+U[7, b]"}, reader.Next())
	assert.Equal(t, []string{"-D[7, b]"}, s.Open(s.Splits()[0], reader.Position()).All())
}

func TestARecordBeyondTheBudgetFailsDecodingAhead(t *testing.T) {
	path := store(t, filepath.Join(t.TempDir(), "in"), repeated(2000, "v%d\n")+strings.Repeat("x", 4<<20))
	s := filestest.Stream{T: t, Source: filesystem.Source(path, text.Format()), Schema: oneText, Ordered: true, Parallelism: 2, Budget: 1 << 20}
	reader := s.Open(s.Splits()[0], nil)
	var err error
	for err == nil {
		_, err = reader.Read()
	}
	assert.NotErrorIs(t, err, io.EOF)
	assert.ErrorContains(t, err, "line 2001")
}
