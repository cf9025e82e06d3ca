package arrowipc

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/internal/formattest"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/vector"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	scan   = formattest.Scan
	column struct {
		typ    arrow.DataType
		values string // JSON
	}
)

var (
	text, number = arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int32
	words        = &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: text}
	codecs       = [][]ipc.Option{nil, {ipc.WithLZ4()}, {ipc.WithZstd()}}
)

// layouts has three values of each of Arrow's layouts.
func layouts() []column {
	const texts, lists = `"p",null,"longer than twelve bytes"`, `["p"],null,["q",null,"longer than twelve"]`
	return []column{
		{number, `1,null,-3`}, {text, texts}, {arrow.BinaryTypes.StringView, texts}, {words, texts},
		{arrow.RunEndEncodedOf(number, text), `"a","a",null`}, {arrow.ListOf(text), lists}, {arrow.ListViewOf(text), lists},
		{arrow.MapOf(text, number), `[{"key":"a","value":1}],null,[]`}, {arrow.FixedWidthTypes.Boolean, `true,null,false`},
		{arrow.StructOf(arrow.Field{Name: "x", Type: arrow.FixedSizeListOf(2, number), Nullable: true}), `{"x":[1,2]},null,{"x":null}`},
		{arrow.Null, `null,null,null`}, {&arrow.Decimal64Type{Precision: 9, Scale: 2}, `"1.25",null,"-7.00"`},
		{arrow.BinaryTypes.LargeString, texts}, {arrow.LargeListOf(words), lists}, {arrow.LargeListViewOf(text), lists},
		{&arrow.FixedSizeBinaryType{ByteWidth: 3}, `"YWJj",null,"eHl6"`}, {arrow.FixedWidthTypes.Float16, `1.5,null,2`},
		{arrow.FixedWidthTypes.Time32s, `1,null,2`}, {arrow.FixedWidthTypes.Timestamp_ms, `1,null,2`},
		{arrow.FixedWidthTypes.Date64, `0,null,86400000`}, {arrow.FixedWidthTypes.Duration_us, `1,null,2`},
	}
}

func newRecord(t testing.TB, repeats int, columns ...column) arrow.RecordBatch {
	var fields []arrow.Field
	var arrays []arrow.Array
	for i, c := range columns {
		values, _, err := array.FromJSON(memory.DefaultAllocator, c.typ, strings.NewReader("["+strings.Repeat(","+c.values, repeats)[1:]+"]"))
		require.NoError(t, err)
		fields, arrays = append(fields, arrow.Field{Name: fmt.Sprint("c", i), Type: c.typ, Nullable: true}), append(arrays, values)
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, -1)
}

// reference writes with Arrow's own library.
func reference(t testing.TB, stream bool, options []ipc.Option, records ...arrow.RecordBatch) []byte {
	var out bytes.Buffer
	options = append([]ipc.Option{ipc.WithSchema(records[0].Schema())}, options...)
	var w interface {
		Write(arrow.RecordBatch) error
		Close() error
	} = ipc.NewWriter(&out, options...)
	if !stream {
		var err error
		w, err = ipc.NewFileWriter(&out, options...)
		require.NoError(t, err)
	}
	for _, record := range records {
		require.NoError(t, w.Write(record))
	}
	require.NoError(t, w.Close())
	return out.Bytes()
}

func texts(t *testing.T, records ...arrow.RecordBatch) (rows []string) {
	for _, record := range records {
		schema, err := vector.FromArrowSchema(record.Schema())
		require.NoError(t, err)
		b, err := vector.NewImporter(nil, schema).Import(record, 0, int(record.NumRows()))
		require.NoError(t, err)
		rows = append(rows, flowtest.Texts(flowtest.Rows(b))...)
	}
	return rows
}

func requireRows(t *testing.T, want []string, s scan, f connector.Format, data []byte) {
	for _, file := range formattest.Both(data) {
		got, err := s.Rows(f, file)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

func TestReadsEveryLayoutThatArrowWrites(t *testing.T) {
	record := newRecord(t, 41, layouts()...)
	want, inParts := texts(t, record, record), &format{splitBytes: 3000}
	for _, stream := range []bool{false, true} {
		for _, codec := range codecs {
			data := reference(t, stream, codec, record, record)
			for _, s := range []scan{{BatchRows: 1}, {BatchRows: 7, Budget: 1 << 20}, {}} {
				requireRows(t, want, s, inParts, data)
			}
		}
	}
}

func TestWhatIsWrittenReadsBackHereAndInArrow(t *testing.T) {
	schema := formattest.AllTypes()
	all := flowtest.RandomRows(rand.New(rand.NewPCG(1, 2)), schema, 200, 50)
	for i, options := range [][]Option{{}, {Stream()}, {Compression(LZ4)}, {Compression(Zstd)}, {Stream(), Compression(Zstd)}, {}} {
		rows, f := all[:200*min(5-i, 1)], Format(options...)
		data := formattest.Write(t, f, schema, rows, 1+i%2, []int{1, 7, 2048}[i%3])
		var records []arrow.RecordBatch
		if f.(*format).stream {
			r, err := ipc.NewReader(bytes.NewReader(data))
			require.NoError(t, err)
			for r.Next() {
				r.RecordBatch().Retain()
				records = append(records, r.RecordBatch())
			}
			require.NoError(t, r.Err())
		} else {
			r, err := ipc.NewFileReader(bytes.NewReader(data))
			require.NoError(t, err)
			for i := range r.NumRecords() {
				record, err := r.RecordBatchAt(i)
				require.NoError(t, err)
				records = append(records, record)
			}
		}
		require.ElementsMatch(t, flowtest.Texts(rows), texts(t, records...))
		requireRows(t, texts(t, records...), scan{Schema: schema}, f, data)
	}
}

func TestDictionariesAreReplacedAndExtended(t *testing.T) {
	var records []arrow.RecordBatch
	for _, values := range []string{`null,null`, `"a","b"`, `"a","b","longer than twelve"`, `"x","a"`} {
		records = append(records, newRecord(t, 2, column{words, values}))
	}
	for _, deltas := range []bool{false, true} {
		requireRows(t, texts(t, records...), scan{}, Format(), reference(t, true, []ipc.Option{ipc.WithDictionaryDeltas(deltas)}, records...))
	}
}

// The files were written by Polars 1.44, which gives the first message no length.
func TestReadsFilesOfPolars(t *testing.T) {
	for name, want := range map[string][]string{"polars": {"1|a|x", "NULL|longer than twelve|NULL"}, "polars_empty": nil} {
		data, err := os.ReadFile("testdata/" + name + ".arrow")
		require.NoError(t, err)
		requireRows(t, want, scan{}, Format(), data)
		_, err = scan{}.Rows(Format(), formattest.Stream(data[:len(data)-1]))
		require.ErrorContains(t, err, "cut off")
	}
}

func TestOneLargeRecordBatchIsSplitAndReadWithinTheBudget(t *testing.T) {
	const rows = 300_000
	numbers, names := array.NewInt64Builder(memory.DefaultAllocator), array.NewStringViewBuilder(memory.DefaultAllocator)
	for i := range rows {
		numbers.Append(int64(i))
		names.Append(fmt.Sprint("a long name ", i))
	}
	schema := arrow.NewSchema([]arrow.Field{{Name: "n", Type: numbers.Type()}, {Name: "s", Type: names.Type()}}, nil)
	file := formattest.Random{Stream: reference(t, false, nil, array.NewRecordBatch(schema, []arrow.Array{numbers.NewArray(), names.NewArray()}, rows))}
	f, next := &format{splitBytes: 1 << 20}, 0
	require.NoError(t, scan{Budget: 1 << 20}.Each(f, file, func(b *vector.Batch) error {
		require.Equal(t, fmt.Sprintf("%d a long name %[1]d", next), fmt.Sprint(b.Columns[0].Value(0), b.Columns[1].Value(0)))
		next += b.Len
		return nil
	}))
	require.Equal(t, rows, next)
	splits, err := f.Splits(t.Context(), file, nil, connector.Scan{})
	require.NoError(t, err)
	require.Greater(t, len(splits), 4)
	require.EqualValues(t, rows, f.Estimate(t.Context(), file, nil).Rows)
}

func TestScatteredViewsReadRight(t *testing.T) {
	var values []string
	for i := range 500 {
		values = append(values, fmt.Sprintf(`"a string of some length, number %d"`, i))
	}
	record := newRecord(t, 1, column{arrow.BinaryTypes.StringView, strings.Join(values, ",")})
	views := vector.Cast[vector.View](record.Column(0).Data().Buffers()[1].Bytes())[:500]
	rand.New(rand.NewPCG(5, 6)).Shuffle(len(views), func(i, j int) { views[i], views[j] = views[j], views[i] })
	requireRows(t, texts(t, record), scan{Budget: 128 << 10}, Format(), reference(t, false, nil, record))
}

func TestAnUnsupportedColumnFailsOnlyWhenItIsRead(t *testing.T) {
	union := arrow.DenseUnionOf([]arrow.Field{{Name: "n", Type: number}}, []arrow.UnionTypeCode{0})
	data := reference(t, false, nil, newRecord(t, 1, column{union, `[0,1]`}, column{arrow.FixedWidthTypes.MonthInterval, `null`}, column{number, `7`}))
	_, err := scan{}.Rows(Format(), formattest.Stream(data))
	require.ErrorContains(t, err, `sample: column "c0": the Arrow type dense_union`)
	declared := vector.Schema{{Name: "c1", Type: vector.Int64.Type()}, {Name: "C2", Type: vector.String.Type()}}
	requireRows(t, []string{"7"}, scan{Schema: declared, Columns: []int{1}}, Format(), data)
	requireRows(t, []string{""}, scan{Schema: declared, Columns: []int{}}, Format(), data)
	_, err = scan{Schema: declared}.Rows(Format(), formattest.Stream(data))
	require.ErrorContains(t, err, `column "c1"`)
}

func TestDeepSchemasAreRefused(t *testing.T) {
	typ := vector.Int8.Type()
	for range maxDepth {
		typ = vector.ListOf(typ)
	}
	schema := vector.Schema{{Name: "deep", Type: typ}}
	var out bytes.Buffer
	require.NoError(t, ipc.NewWriter(&out, ipc.WithSchema(schema.Arrow(false))).Close())
	_, err := scan{}.Rows(Format(), formattest.Stream(out.Bytes()))
	require.ErrorContains(t, err, "64 levels")
}

func samples(t testing.TB) [][]byte {
	record := newRecord(t, 1, layouts()[1:3]...)
	return [][]byte{
		reference(t, false, nil, record, record), reference(t, false, codecs[1], record, record), reference(t, true, codecs[2], record, record),
	}
}

func TestEveryCutIsAnError(t *testing.T) {
	for _, data := range samples(t) {
		for size := range data {
			for _, file := range formattest.Both(data[:size]) {
				require.ErrorContains(t, scan{}.Each(Format(), file, func(*vector.Batch) error { return nil }), formattest.Name, size)
			}
		}
	}
	record := newRecord(t, 1, layouts()[0])
	data := reference(t, true, nil, record)
	requireRows(t, texts(t, record), scan{}, Format(AllowMissingEnd()), data[:len(data)-len(endMarker)])
}

func TestNoFlippedByteLosesARow(t *testing.T) {
	for _, data := range samples(t) {
		formattest.RequireFlipsKeepRowCount(t, Format(), data, 6)
	}
	for _, c := range layouts()[3:12] {
		formattest.RequireFlipsKeepRowCount(t, Format(), reference(t, true, nil, newRecord(t, 1, c)), 3)
	}
}

func FuzzRead(f *testing.F) {
	for _, data := range samples(f) {
		f.Add(data)
	}
	for _, c := range layouts() {
		f.Add(reference(f, true, nil, newRecord(f, 4, c)))
	}
	formattest.Fuzz(f, Format())
}

func BenchmarkRead(b *testing.B) {
	record := newRecord(b, 1<<15, layouts()[:4]...)
	file := formattest.Random{Stream: reference(b, false, nil, record, record, record, record)}
	b.SetBytes(file.Size())
	for b.Loop() {
		require.NoError(b, scan{Budget: 256 << 20}.Each(Format(), file, func(*vector.Batch) error { return nil }))
	}
}

func TestAnUnknownCodecIsRefused(t *testing.T) {
	_, err := Format(Compression("xz"), Option{}).NewEncoder(&bytes.Buffer{}, nil)
	require.ErrorContains(t, err, `codec "xz"`)
}
