package textio_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/text/encoding/unicode"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/files"
	"github.com/millrace/millrace/internal/files/filestest"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// bothWays returns text as a file that is cut into ranges, and as a stream.
func bothWays(text []byte, format connector.Format) []connector.Source {
	return []connector.Source{
		files.NewSource("in", format, files.SourceOptions{FS: fstest.MapFS{"in": {Data: text}}}),
		files.NewSource("in", format, files.SourceOptions{Reader: bytes.NewReader(text)}),
	}
}

func FuzzLines(f *testing.F) {
	for _, text := range []string{"", "\n", "a", "\r\n\r\nb\r", "one\n\na line of more than twelve bytes\r\n\xff\xc0\nlast", "\xEF\xBB\xBFa\nb\n"} {
		for size := range uint8(len(text) + 1) {
			f.Add(text, size, size%5)
		}
	}
	f.Fuzz(func(t *testing.T, text string, splitBytes, chunkBytes uint8) {
		if textio.IsConverted([]byte(text)) {
			return
		}
		want := []string{}
		for line := range strings.Lines(strings.TrimPrefix(text, "\xEF\xBB\xBF")) {
			want = append(want, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
		}
		format := textio.LinesCut(textio.Options{SplitBytes: int64(splitBytes), ChunkBytes: int(chunkBytes)})
		for _, job := range []*filestest.Job{{BatchRows: 1}, {BatchRows: 7}, {Parallelism: 3}} {
			for _, source := range bothWays([]byte(text), format) {
				rows, err := job.Read(source)
				require.NoError(t, err)
				if job.Parallelism > 1 {
					require.ElementsMatch(t, want, flowtest.Texts(rows))
				} else {
					require.Equal(t, want, flowtest.Texts(rows))
				}
			}
		}
	})
}

func TestUTF16IsConverted(t *testing.T) {
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().Bytes([]byte("Zoë\r\n😀"))
		for _, source := range bothWays(text, textio.Lines()) {
			rows, err := new(filestest.Job).Read(source)
			require.NoError(t, err)
			require.Equal(t, []string{"Zoë", "😀"}, flowtest.Texts(rows))
		}
	}
}

type countedFile struct {
	text []byte
	read atomic.Int64
}

func (f *countedFile) Name() string { return "in" }
func (f *countedFile) Size() int64  { return int64(len(f.text)) }
func (f *countedFile) Close() error { return nil }

func (f *countedFile) Open(context.Context) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(f.text)), nil
}

func (f *countedFile) OpenAt(context.Context) (connector.ReaderAtCloser, error) { return f, nil }

func (f *countedFile) ReadAt(p []byte, offset int64) (int, error) {
	f.read.Add(int64(len(p)))
	return bytes.NewReader(f.text).ReadAt(p, offset)
}

// visitedFile calls visit for every chunk of a file, and has no rows.
type visitedFile struct {
	file    connector.File
	options textio.Options
	visit   func(c *textio.Chunks, chunk []byte)
}

func (visitedFile) Schema() (vector.Schema, error) { return nil, nil }

func (s visitedFile) Splits(ctx context.Context, scan connector.Scan) ([]connector.Split, error) {
	return textio.Splits(ctx, s.file, scan, s.options, func(_ *connector.Task, c *textio.Chunks) connector.Reader { return chunkReader{c, s.visit} })
}

type chunkReader struct {
	*textio.Chunks
	visit func(c *textio.Chunks, chunk []byte)
}

func (r chunkReader) Read() (*vector.Batch, error) {
	chunk, err := r.Next()
	if err == nil {
		r.visit(r.Chunks, chunk)
	}
	return &vector.Batch{}, err
}

func TestALongLineIsLimitedOnlyByTheBudget(t *testing.T) {
	const size = 100 << 20
	file := &countedFile{text: slices.Concat([]byte("a\n"), bytes.Repeat([]byte("x"), size), []byte("\nb\n"))}
	var total atomic.Int64
	source := visitedFile{file: file, visit: func(_ *textio.Chunks, chunk []byte) { total.Add(int64(len(chunk))) }}
	job := &filestest.Job{Parallelism: 2, Budget: 256 << 20}
	_, err := job.Read(source)
	require.NoError(t, err)
	require.Equal(t, file.Size(), total.Load())
	require.LessOrEqual(t, job.Peak, job.Budget)
	require.Less(t, file.read.Load(), int64(size*21/10))

	_, err = (&filestest.Job{Budget: 4 << 20}).Read(source)
	require.ErrorIs(t, err, memory.ErrBudget)
	require.ErrorContains(t, err, "in, line 2")

	source.options.MaxRecordBytes = 1 << 20
	_, err = job.Read(source)
	require.ErrorContains(t, err, "longer than the limit")
}

func TestLineNumbersAreRightAndCostLinearTime(t *testing.T) {
	file := &countedFile{text: []byte("skipped\n")}
	for line := 2; len(file.text) < 3*textio.LineStep; line++ {
		file.text = fmt.Appendf(file.text, "%d %s\n", line, strings.Repeat("x", line%200))
	}
	for _, input := range []connector.File{file, struct{ connector.File }{file}} {
		var wrong, checked atomic.Int64
		_, err := (&filestest.Job{Parallelism: 2}).Read(visitedFile{input, textio.Options{Skip: 8, SplitBytes: 700_000}, func(c *textio.Chunks, chunk []byte) {
			offset := 0
			for line := range bytes.Lines(chunk) {
				if checked.Add(1); !bytes.HasPrefix(line, fmt.Appendf(nil, "%d ", c.Line(offset))) {
					wrong.Add(1)
				}
				offset += len(line)
			}
		}})
		require.NoError(t, err)
		require.Zero(t, wrong.Load())
		require.Equal(t, int64(bytes.Count(file.text, []byte{'\n'}))-1, checked.Load())
	}
	require.Less(t, file.read.Load(), 5*file.Size())
}

func TestAPanicInDecodingAheadIsAnError(t *testing.T) {
	var chunks atomic.Int64
	source := visitedFile{file: &countedFile{text: bytes.Repeat([]byte("a\n"), 50_000)}, visit: func(*textio.Chunks, []byte) {
		if chunks.Add(1) == 20 {
			panic("boom")
		}
	}}
	s := filestest.Stream{T: t, Source: source, Ordered: true}
	split := s.Splits()[0].(*textio.Ordered)
	split.Crew = textio.NewCrew(3)
	var err error
	for reader := s.Open(split, nil); err == nil; {
		_, err = reader.Read()
	}
	require.ErrorContains(t, err, "decoding in: panic: boom")
}

func TestRowsAreWrittenAsValuesOrTuples(t *testing.T) {
	schema := vector.Schema{{Name: "s", Type: vector.String.Type(), Nullable: true}, {Name: "n", Type: vector.Int64.Type()}}
	rng := rand.New(rand.NewPCG(1, 2))
	for width, layout := range map[int]string{1: "%[1]s\n", 2: "(%s, %s)\n"} {
		rows := flowtest.RandomRows(rng, schema[:width], 500, 20)
		var got, want strings.Builder
		for _, row := range rows {
			fmt.Fprintf(&want, layout, row[0], row[width-1])
		}
		job := &filestest.Job{Budget: 1 << 20}
		require.NoError(t, job.Write(files.NewStreamSink(&got, textio.Lines()), schema[:width], flowtest.Batches(rng, schema[:width], rows, 7)...))
		require.Equal(t, want.String(), got.String())
	}
}

func TestEstimateIsNearTheLineCount(t *testing.T) {
	source := bothWays(bytes.Repeat([]byte("some words\n"), 100_000), textio.Lines())[0]
	require.InEpsilon(t, 100_000, source.(connector.Estimator).Estimate().Rows, 0.01)
}

func BenchmarkLines(b *testing.B) {
	const count = 400_000
	var text []byte
	for i := range count {
		text = append(append(text, strings.Repeat("word ", 1+i*7919%17)...), '\n')
	}
	source := bothWays(text, textio.Lines())[0]
	for b.Loop() {
		require.NoError(b, new(filestest.Job).Scan(source, func(*vector.Batch) {}))
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*count), "ns/line")
}
