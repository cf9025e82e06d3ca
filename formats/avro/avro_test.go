package avro

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/internal/formattest"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type scan = formattest.Scan

const (
	marker       = "0123456789abcdef"
	sampleSchema = `{"type":"record","name":"Order","namespace":"shop","fields":[
{"name":"id","type":"long"},{"name":"note","type":["string","null"]},{"name":"paid","type":"boolean"},
{"name":"state","type":{"type":"enum","name":"State","symbols":["NEW","SHIPPED_TO_THE_CUSTOMER"]}},
{"name":"history","type":{"type":"array","items":["null","shop.State"]}},
{"name":"size","type":["null",{"type":"record","name":"Size","fields":[{"name":"w","type":"float"},{"name":"h","type":"double"}]}]},
{"name":"parts","type":{"type":"map","values":"Size"}},
{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}},
{"name":"tax","type":{"type":"fixed","name":"Tax","size":17,"logicalType":"decimal","precision":38,"scale":1}},
{"name":"key","type":{"type":"fixed","name":"Key","size":16,"logicalType":"uuid"}},
{"name":"code","type":{"type":"fixed","name":"Code","size":2}},
{"name":"day","type":{"type":"int","logicalType":"date"}},{"name":"clock","type":{"type":"int","logicalType":"time-millis"}},
{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},
{"name":"wall","type":{"type":"long","logicalType":"local-timestamp-nanos"}}]}`
	sampleColumns = "id INT64, note STRING, paid BOOL, state STRING, history LIST<STRING>, size STRUCT<w FLOAT32, h FLOAT64>, " +
		"parts MAP<STRING, STRUCT<w FLOAT32, h FLOAT64>>, price DECIMAL(9,2), tax DECIMAL(38,1), key STRING, code BYTES, " +
		"day DATE, clock TIME(3), at INSTANT(3), wall TIMESTAMP(9)"
	sampleRest = "true|SHIPPED_TO_THE_CUSTOMER|[NEW, NULL]|%s|{a=(1.5, -2)}|-12.34|0.5|01020000-0000-0000-0000-0000000000ff|ab|" +
		"1969-12-31|00:00:01.5|1969-12-31 23:59:59.5|1970-01-01 00:00:00.000000007"
)

// reference writes orders with another implementation, and returns their cells.
func reference(t testing.TB, n int, options ...ocf.WriterOpt) (data []byte, rows [][]string) {
	var out bytes.Buffer
	w, err := ocf.NewWriter(&out, avro.MustParse(sampleSchema), append(options, ocf.WithSyncMarker([syncBytes]byte([]byte(marker))))...)
	require.NoError(t, err)
	for i := range n {
		id, size := int64(1-i%2*2)<<(i%64)+int64(i), object{"w": float32(1.5), "h": -2.0}
		order := object{
			"id": id, "note": nil, "paid": true, "state": "SHIPPED_TO_THE_CUSTOMER", "history": []any{"NEW", nil}, "size": nil,
			"parts": object{"a": size}, "price": big.NewRat(-1234, 100), "tax": big.NewRat(1, 2), "key": [16]byte{1, 2, 15: 255}, "code": []byte("ab"),
			"day": int32(-1), "clock": 1500 * time.Millisecond, "at": time.UnixMilli(-500), "wall": time.Unix(0, 7).UTC(),
		}
		row := fmt.Sprintf("%d|NULL|"+sampleRest, id, "NULL")
		if i%3 > 0 {
			order["note"], order["size"] = strings.Repeat("n", i%20), size
			row = fmt.Sprintf("%d|%s|"+sampleRest, id, order["note"], "(1.5, -2)")
		}
		require.NoError(t, w.Encode(order))
		rows = append(rows, strings.Split(row, "|"))
	}
	require.NoError(t, w.Close())
	return out.Bytes(), rows
}

func cells(s scan, f connector.Format, file connector.File) (rows [][]string, err error) {
	err = s.Each(f, file, func(b *vector.Batch) error {
		for _, row := range flowtest.Rows(b) {
			texts := []string{}
			for _, cell := range row {
				texts = append(texts, cell.String())
			}
			rows = append(rows, texts)
		}
		return nil
	})
	return rows, err
}

func requireCells(t *testing.T, want [][]string, s scan, f connector.Format, data []byte) {
	for _, file := range formattest.Both(data) {
		got, err := cells(s, f, file)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

func referenceCodecs() [][]ocf.WriterOpt {
	return [][]ocf.WriterOpt{{}, {ocf.WithCodec(ocf.DeflateCodec(5))}, {ocf.WithCodec(ocf.SnappyCodec())}, {ocf.WithCodec(ocf.MustZstdCodec(nil, nil))}}
}

func TestReadsWhatAnotherImplementationWrites(t *testing.T) {
	for _, codec := range referenceCodecs() {
		data, want := reference(t, 700, append(codec, ocf.WithBlockCount(300))...)
		schema, err := Format().Infer(t.Context(), formattest.Both(data))
		require.NoError(t, err)
		require.Equal(t, sampleColumns, schema.String())
		for _, s := range []scan{{BatchRows: 1}, {BatchRows: 7}, {Budget: 1 << 20}} {
			requireCells(t, want, s, Format(), data)
		}
	}
}

func TestEachColumnReadsAloneWhileTheOthersAreSkipped(t *testing.T) {
	data, rows := reference(t, 20)
	for c := range rows[0] {
		var want [][]string
		for _, row := range rows {
			want = append(want, row[c:c+1])
		}
		requireCells(t, want, scan{Columns: []int{c}}, Format(), data)
	}
	requireCells(t, slices.Repeat([][]string{{}}, 20), scan{Columns: []int{}}, Format(), data)
}

func TestSplitsOfEverySizeGiveEachRowOnce(t *testing.T) {
	data, want := reference(t, 5, ocf.WithBlockCount(2))
	for size := range int64(300) {
		requireCells(t, want, scan{Parallelism: math.MaxInt32}, &format{leastSplit: size + 1}, data)
	}
	data, want = reference(t, 400, ocf.WithBlockCount(100))
	requireCells(t, want, scan{Parallelism: math.MaxInt32}, &format{leastSplit: 1021}, data)
	rows := Format().(connector.FormatEstimator).Estimate(t.Context(), formattest.Random{Stream: data}, nil).Rows
	require.InDelta(t, 400, rows, 20)
}

// rewrite decodes a file with another implementation and encodes it again.
func rewrite(t *testing.T, data []byte) []byte {
	r, err := ocf.NewReader(bytes.NewReader(data))
	require.NoError(t, err)
	defer r.Close()
	var out bytes.Buffer
	w, err := ocf.NewWriter(&out, r.Schema(), ocf.WithSchema(string(r.Metadata()[schemaKey])))
	require.NoError(t, err)
	for {
		var record any
		err := r.Decode(&record)
		if errors.Is(err, io.EOF) {
			require.NoError(t, w.Close())
			return out.Bytes()
		}
		require.NoError(t, err)
		require.NoError(t, w.Encode(record))
	}
}

func TestWhatIsWrittenReadsBackHereAndElsewhere(t *testing.T) {
	schema := append(formattest.AllTypes(), vector.Field{Name: "none", Nullable: true})
	rows := flowtest.RandomRows(rand.New(rand.NewPCG(1, 2)), schema, 300, 100_000)
	for _, row := range rows {
		for i := range row {
			switch cell := &row[i]; cell.Type.Kind {
			case vector.Time:
				cell.Int.Lo -= cell.Int.Lo % 1000
			case vector.Map: // the other implementation does not keep the order
				cell.Items = cell.Items[:min(len(cell.Items), 1)]
			}
		}
	}
	for i, codec := range []Codec{Uncompressed, Deflate, Snappy, Zstd} {
		data := formattest.Write(t, Format(Compression(codec)), schema, rows, 1+i%2, []int{1, 7, 2048}[i%3])
		for _, data := range [][]byte{data, rewrite(t, data)} {
			got, err := scan{Schema: schema}.Rows(Format(), formattest.Random{Stream: data})
			require.NoError(t, err)
			slices.Sort(got)
			require.Equal(t, flowtest.SortedTexts(rows), got)
		}
	}
	requireCells(t, nil, scan{}, Format(), formattest.Write(t, Format(), schema, nil, 2, 7))
}

func TestWriterNamesWhatAvroCannotHold(t *testing.T) {
	number := vector.Int64.Type()
	for want, f := range map[string]vector.Field{
		`column "sum(x)": Avro's names`: {Name: "sum(x)", Type: number},
		`column "s.1": Avro's names`:    {Name: "s", Type: vector.StructOf(vector.Field{Name: "1", Type: number})},
		`column "m": the keys`:          {Name: "m", Type: vector.MapOf(number, number)},
	} {
		_, err := Format().NewEncoder(io.Discard, vector.Schema{f})
		require.ErrorContains(t, err, want)
	}
	_, err := Format(Compression("xz")).NewEncoder(io.Discard, nil)
	require.ErrorContains(t, err, `"xz"`)

	schema := vector.Schema{{Name: "t", Type: vector.Time.Type()}}
	e, err := Format().NewEncoder(io.Discard, schema)
	require.NoError(t, err)
	w, err := e.NewWriter(flowtest.NewTask(t, flowtest.NewJob(t, 0, 0), 0, 1))
	require.NoError(t, err)
	require.ErrorContains(t, w.Write(flowtest.Batch(schema, []flowtest.Row{{{Type: schema[0].Type, Valid: true, Int: vector.Widen(1)}}})), "more digits")
}

func longs(values ...int64) (data []byte) {
	for _, n := range values {
		data = binary.AppendVarint(data, n)
	}
	return data
}

// container frames one block.
func container(schema, codec string, rows int64, data []byte) []byte {
	w := valueWriter{data: append([]byte(magic), longs(2)...)}
	for _, text := range []string{schemaKey, schema, codecKey, codec} {
		w.bytes([]byte(text))
	}
	return slices.Concat(w.data, longs(0), []byte(marker), longs(rows, int64(len(data))), data, []byte(marker))
}

func TestReadsBzip2AndSizedRuns(t *testing.T) {
	packed, err := hex.DecodeString("425a68393141592653591488b7ea0000004000150020002198198461772453850901488b7ea0")
	require.NoError(t, err)
	requireCells(t, [][]string{{"1"}, {"2"}, {"3"}}, scan{}, Format(), container(`"int"`, "bzip2", 3, packed))
	data := container(`{"type":"array","items":"int"}`, "null", 1, longs(-2, 2, 7, 8, 1, 9, 0))
	requireCells(t, [][]string{{"[7, 8, 9]"}}, scan{}, Format(), data)
	requireCells(t, [][]string{{}}, scan{Columns: []int{}}, Format(), data)
}

func TestUnsupportedColumnsFailOnlyWhenTheyAreRead(t *testing.T) {
	const schema = `{"type":"record","name":"N","fields":[{"name":"u","type":["int","string"]},{"name":"next","type":["null","N"]},{"name":"n","type":"int"}]}`
	data := container(schema, "null", 1, longs(0, 5, 1, 1, 0, 0, 6, 7))
	declared := vector.Schema{{Name: "u", Type: vector.String.Type()}, {Name: "next", Type: vector.String.Type()}, {Name: "N", Type: vector.DecimalOf(3, 1)}}
	requireCells(t, [][]string{{"7.0"}}, scan{Schema: declared, Columns: []int{2}}, Format(), data)
	for c, want := range []string{`column "u": an Avro union`, `column "next": the recursive Avro type "N"`} {
		_, err := cells(scan{Schema: declared, Columns: []int{c}}, Format(), formattest.Stream(data))
		require.ErrorContains(t, err, want)
	}
	deep := container(schema, "null", 1, bytes.Repeat(longs(0, 0, 1), maxSkipDepth))
	_, err := cells(scan{Schema: declared, Columns: []int{2}}, Format(), formattest.Stream(deep))
	require.ErrorContains(t, err, "levels")
}

func TestSmallFilesThatClaimMuchAreRefused(t *testing.T) {
	doubling := `{"type":"record","name":"R0","fields":[]}`
	for i := range 30 {
		doubling = fmt.Sprintf(`{"type":"record","name":"R%d","fields":[{"name":"a","type":%s},{"name":"b","type":"R%d"}]}`, i+1, doubling, i)
	}
	for want, data := range map[string][]byte{
		"100000 types":           container(doubling, "null", 0, nil),
		"64 levels":              container(strings.Repeat(`{"type":"array","items":`, 70)+`"int"`+strings.Repeat("}", 70), "null", 0, nil),
		memory.ErrBudget.Error(): container(`{"type":"array","items":"null"}`, "null", 1, longs(math.MaxInt32, 0)),
		"states a wrong length":  container(`"int"`, "snappy", 1, []byte("\xff\xff\xff\xff\x030000")),
		"past the end":           container(`"string"`, "null", 1, longs(1<<40)),
		"more digits":            container(`{"type":"bytes","logicalType":"decimal","precision":2}`, "null", 1, []byte{2, 100}),
		`codec "xz"`:             container(`"int"`, "xz", 0, nil),
		"not an Avro container":  []byte("id,name\n1,a\n"),
	} {
		_, err := cells(scan{}, Format(), formattest.Stream(data))
		require.ErrorContains(t, err, want)
	}
}

func samples(t testing.TB) (files [][]byte) {
	for _, codec := range referenceCodecs() {
		data, _ := reference(t, 4, append(codec, ocf.WithBlockCount(2))...)
		files = append(files, data)
	}
	return files
}

// A file that ends after a sync marker is a valid, shorter file.
func TestEveryCutWithinABlockIsAnError(t *testing.T) {
	for _, data := range samples(t)[:2] {
		for size := range data {
			for _, file := range formattest.Both(data[:size]) {
				_, err := cells(scan{}, &format{leastSplit: 50}, file)
				require.Equal(t, bytes.HasSuffix(data[:size], []byte(marker)), err == nil, "%d bytes: %v", size, err)
			}
		}
	}
}

func TestNoFlippedByteLosesARow(t *testing.T) {
	for _, data := range samples(t) {
		formattest.RequireFlipsKeepRowCount(t, &format{leastSplit: 200}, data, 4)
	}
}

func FuzzRead(f *testing.F) {
	for _, data := range samples(f) {
		f.Add(data)
	}
	f.Add(container(`{"type":"map","values":["null",{"type":"array","items":"int"}]}`, "null", 1, longs(1, 0, 1, 2, 7, 8, 0, 0)))
	formattest.Fuzz(f, Format())
}

func BenchmarkRead(b *testing.B) {
	schema := vector.Schema{{Name: "id", Type: vector.Int64.Type()}, {Name: "name", Type: vector.String.Type(), Nullable: true}, {Name: "x", Type: vector.Float64.Type()}}
	rows := flowtest.RandomRows(rand.New(rand.NewPCG(3, 4)), schema, 100_000, 1<<20)
	file := formattest.Random{Stream: formattest.Write(b, Format(Compression(Uncompressed)), schema, rows, 1, 2048)}
	b.SetBytes(file.Size())
	for b.Loop() {
		require.NoError(b, scan{Budget: 256 << 20, Parallelism: 1}.Each(Format(), file, func(*vector.Batch) error { return nil }))
	}
}
