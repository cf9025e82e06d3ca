package csvio

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/files"
	"github.com/millrace/millrace/internal/files/filestest"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/vector"
)

func write(options Options, schema vector.Schema, batches ...*vector.Batch) (string, error) {
	var out strings.Builder
	err := (&filestest.Job{Parallelism: 2}).Write(files.NewStreamSink(&out, Format(options)), schema, batches...)
	return out.String(), err
}

func TestWrittenRowsReadBack(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	schema := vector.Schema{{Name: "a list", Type: vector.ListOf(vector.Int32.Type())}}
	for _, typ := range flowtest.Types() {
		if !typ.Kind.IsNested() {
			schema = append(schema, vector.Field{Name: typ.String(), Type: typ, Nullable: true})
		}
	}
	for _, options := range []Options{{Nulls: []string{""}}, {Delimiter: '\t', Nulls: []string{`\N`}, CRLF: true, Quote: '\''}, {Delimiter: ';', DecimalMark: ',', Nulls: []string{"-"}}} {
		for _, size := range []int{1, 7, 2048} {
			rows := flowtest.RandomRows(rng, schema, 200, 50)
			for _, row := range rows {
				// A list of one NULL reads as an empty one.
				row[0].Items = append(row[0].Items, vector.Value{Type: vector.Int32.Type(), Valid: true})
			}
			text, err := write(options, schema, flowtest.Batches(rng, schema, rows, size)...)
			require.NoError(t, err)
			got, err := (&filestest.Job{BatchRows: size}).Read(source(options, schema, text))
			require.NoError(t, err)
			require.Equal(t, flowtest.SortedTexts(rows), flowtest.SortedTexts(got))
		}
	}
}

func TestQuotesOnlyWhereNeeded(t *testing.T) {
	schema := vector.Schema{nullable("s,t", vector.String), nullable("n", vector.Int64)}
	minusOne := vector.Value{Type: vector.Int64.Type(), Valid: true, Int: vector.Widen(-1)}
	var rows []flowtest.Row
	for _, text := range []string{"a b", "", "5\"", "x\ny", "=1+1", "@a,b"} {
		rows = append(rows, flowtest.Row{{Type: vector.String.Type(), Valid: true, Text: text}, minusOne})
	}
	batch := flowtest.Batch(schema, append(rows, flowtest.Row{{}, minusOne}, flowtest.Row{{}, {}}))

	text, err := write(Options{GuardFormulas: true}, schema, batch)
	require.NoError(t, err)
	require.Equal(t, "\"s,t\",n\na b,-1\n\"\",-1\n\"5\"\"\",-1\n\"x\ny\",-1\n'=1+1,-1\n\"'@a,b\",-1\n,-1\n,\"\"\n", text)
	require.Len(t, read(t, source(Options{}, nil, text)), batch.Len)

	text, err = write(Options{}, schema)
	require.NoError(t, err)
	require.Equal(t, "\"s,t\",n\n", text)

	_, err = write(Options{NoQuote: true, NoHeader: true}, schema, batch)
	require.ErrorContains(t, err, "needs quotes")
}

func BenchmarkWrite(b *testing.B) {
	schema := vector.Schema{required("word", vector.String), required("count", vector.Int64)}
	rows := make([]flowtest.Row, 2048)
	for i := range rows {
		rows[i] = flowtest.Row{{Valid: true, Text: "wordsandwords"[:3+i%10]}, {Valid: true, Int: vector.Widen(int64(i * 7))}}
	}
	batches := make([]*vector.Batch, 500)
	for i := range batches {
		batches[i] = flowtest.Batch(schema, rows)
	}
	for b.Loop() {
		require.NoError(b, new(filestest.Job).Write(files.NewStreamSink(io.Discard, Format(Options{})), schema, batches...))
	}
}
