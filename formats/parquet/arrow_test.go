package parquet_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	reference "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/vector"
)

// arrowTable has n rows of many types, with a NULL in every seventh cell.
func arrowTable(t testing.TB, n int) arrow.Table {
	columns := []struct {
		name string
		typ  arrow.DataType
		json string
	}{
		{"i32", arrow.PrimitiveTypes.Int32, "-%d"}, {"i64", arrow.PrimitiveTypes.Int64, "%d000000"},
		{"f32", arrow.PrimitiveTypes.Float32, "%d.5"}, {"f64", arrow.PrimitiveTypes.Float64, "-%d.125"},
		{"s", arrow.BinaryTypes.String, `"a shared prefix %d"`}, {"t", arrow.BinaryTypes.String, `"%d"`},
		{"fixed", &arrow.FixedSizeBinaryType{ByteWidth: 6}, `"%08d"`},
		{"d12", &arrow.Decimal128Type{Precision: 12, Scale: 2}, `"-%d.25"`}, {"d30", &arrow.Decimal128Type{Precision: 30}, `"-%d00000000000000000000"`},
		{"ts", &arrow.TimestampType{Unit: arrow.Microsecond}, "%d000000007"},
		{"l", arrow.ListOf(arrow.ListOf(arrow.BinaryTypes.String)), `[["%d", null], [], null, ["long enough not to be inlined"]]`},
		{"st", arrow.StructOf(arrow.Field{Name: "a", Type: arrow.PrimitiveTypes.Uint16, Nullable: true}), `{"a": %d}`},
		{"b", arrow.FixedWidthTypes.Boolean, ""},
	}
	var fields []arrow.Field
	var arrays [][]arrow.Array
	for c, column := range columns {
		cells := make([]string, n)
		for i := range cells {
			if cells[i] = fmt.Sprintf(column.json, 1+i*i%1009); (i+c)%7 == 0 {
				cells[i] = "null"
			} else if column.json == "" {
				cells[i] = fmt.Sprint(i%3 == 0 || i > n/2)
			}
		}
		values, _, err := array.FromJSON(memory.DefaultAllocator, column.typ, strings.NewReader("["+strings.Join(cells, ",")+"]"))
		require.NoError(t, err)
		fields, arrays = append(fields, arrow.Field{Name: column.name, Type: column.typ, Nullable: true}), append(arrays, []arrow.Array{values})
	}
	return array.NewTableFromSlice(arrow.NewSchema(fields, nil), arrays)
}

// arrowFiles returns the table as Arrow writes it, in every encoding, codec and page version.
func arrowFiles(t testing.TB, table arrow.Table) map[string]memFile {
	encode := func(e reference.Encoding, paths ...string) (properties []reference.WriterProperty) {
		for _, path := range paths {
			properties = append(properties, reference.WithDictionaryFor(path, false), reference.WithEncodingFor(path, e))
		}
		return properties
	}
	e, v2 := reference.Encodings, reference.WithDataPageVersion(reference.DataPageV2)
	files := map[string]memFile{}
	for name, properties := range map[string][]reference.WriterProperty{
		"plain":      {reference.WithDictionaryDefault(false)},
		"dictionary": {v2},
		"fallback":   {reference.WithDictionaryPageSizeLimit(300), reference.WithCompression(compress.Codecs.Snappy)},
		"delta":      append(encode(e.DeltaBinaryPacked, "i32", "i64"), encode(e.DeltaByteArray, "s", "t")...),
		"lengths":    append(append(encode(e.DeltaLengthByteArray, "s", "t"), encode(e.RLE, "b")...), v2),
		"streams":    encode(e.ByteStreamSplit, "i32", "i64", "f32", "f64", "fixed", "d12"),
		"brotli":     {v2, reference.WithCompression(compress.Codecs.Brotli), reference.WithCompressionLevel(1)},
		"gzip":       {reference.WithCompression(compress.Codecs.Gzip), reference.WithStoreDecimalAsInteger(true)},
		"zstd":       {v2, reference.WithCompression(compress.Codecs.Zstd)},
		"lz4":        {reference.WithCompression(compress.Codecs.Lz4Raw)},
	} {
		var out bytes.Buffer
		properties = append(properties, reference.WithDataPageSize(300), reference.WithBatchSize(50))
		require.NoError(t, pqarrow.WriteTable(table, &out, 200, reference.NewWriterProperties(properties...), pqarrow.DefaultWriterProps()), name)
		files[name] = out.Bytes()
	}
	return files
}

func TestArrowReadsBackWhatWeCopyFromIt(t *testing.T) {
	table := arrowTable(t, 300)
	cells := func(table arrow.Table) (texts []string) {
		for c := range int(table.NumCols()) {
			for _, chunk := range table.Column(c).Data().Chunks() {
				for i := range chunk.Len() {
					texts = append(texts, chunk.ValueStr(i))
				}
			}
		}
		return texts
	}
	want := cells(table)
	for name, file := range arrowFiles(t, table) {
		for _, batchRows := range []int{1, 7, 0} {
			t.Run(fmt.Sprint(name, batchRows), func(t *testing.T) {
				var out bytes.Buffer
				rewrite(t, flowtest.NewJob(t, 0, batchRows), file, &out)
				got, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(out.Bytes()), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
				require.NoError(t, err)
				require.Equal(t, want, cells(got))
			})
		}
	}
}

func TestInt96KeepsNanosecondsWhenDeclared(t *testing.T) {
	nanos := &arrow.TimestampType{Unit: arrow.Nanosecond}
	values, _, err := array.FromJSON(memory.DefaultAllocator, nanos, strings.NewReader(`["2024-02-29 12:00:01.123456789"]`))
	require.NoError(t, err)
	table := array.NewTableFromSlice(arrow.NewSchema([]arrow.Field{{Name: "x", Type: nanos}}, nil), [][]arrow.Array{{values}})
	var out bytes.Buffer
	require.NoError(t, pqarrow.WriteTable(table, &out, 10, nil, pqarrow.NewArrowWriterProperties(pqarrow.WithDeprecatedInt96Timestamps(true))))
	file := memFile(out.Bytes())
	assert.Equal(t, []string{"2024-02-29 12:00:01.123456"}, query{}.texts(t, file))
	assert.Equal(t, []string{"2024-02-29 12:00:01.123456789"}, query{schema: columnX(vector.Type{Kind: vector.Instant, Precision: 9})}.texts(t, file))
}
