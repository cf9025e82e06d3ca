package vector_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/vector"
)

func arrowColumn(t *testing.T, typ arrow.DataType, json string) arrow.Array {
	column, _, err := array.FromJSON(memory.DefaultAllocator, typ, strings.NewReader(json))
	require.NoError(t, err, typ)
	return column
}

func arrowRecord(column arrow.Array) arrow.RecordBatch {
	schema := arrow.NewSchema([]arrow.Field{{Name: "c", Type: column.DataType(), Nullable: true}}, nil)
	return array.NewRecordBatch(schema, []arrow.Array{column}, -1)
}

func importColumn(column arrow.Array, from, to int) (*vector.Vector, error) {
	record := arrowRecord(column)
	schema, err := vector.FromArrowSchema(record.Schema())
	if err != nil {
		return nil, err
	}
	b, err := vector.NewImporter(nil, schema).Import(record, from, to)
	if err != nil {
		return nil, err
	}
	return b.Columns[0], nil
}

func TestArrowImportReadsEverySliceOfEveryLayout(t *testing.T) {
	text, number := arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int32
	const (
		texts, wantTexts = `["p","q","longer than twelve",null,"st","u"]`, "STRING|p|q|longer than twelve|NULL|st|u"
		lists, wantLists = `[["p"],[],["q",null],null,["st","u"]]`, "LIST<STRING>|[p]|[]|[q, NULL]|NULL|[st, u]"
		cents, wantCents = `["1.25",null,"-3.50"]`, "|1.25|NULL|-3.50"
	)
	words := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Uint8, ValueType: text}
	for _, test := range []struct {
		typ        arrow.DataType
		json, want string
	}{
		{text, texts, wantTexts}, {arrow.BinaryTypes.LargeString, texts, wantTexts}, {arrow.BinaryTypes.StringView, texts, wantTexts},
		{words, texts, wantTexts}, {&arrow.DictionaryType{IndexType: number, ValueType: text}, texts, wantTexts},
		{arrow.RunEndEncodedOf(number, text), `["a","a",null,null,"b","a"]`, "STRING|a|a|NULL|NULL|b|a"},
		{arrow.ListOf(text), lists, wantLists}, {arrow.LargeListOf(words), lists, wantLists},
		{arrow.ListViewOf(text), lists, wantLists}, {arrow.LargeListViewOf(text), lists, wantLists},
		{arrow.FixedSizeListOf(2, number), `[[1,2],null,[3,null]]`, "LIST<INT32>|[1, 2]|NULL|[3, NULL]"},
		{arrow.MapOf(text, number), `[[{"key":"a","value":1}],null,[{"key":"b","value":null}]]`, "MAP<STRING, INT32>|{a=1}|NULL|{b=NULL}"},
		{arrow.StructOf(arrow.Field{Name: "x", Type: arrow.ListOf(number)}), `[{"x":[1]},null,{"x":[2,3]}]`, "STRUCT<x LIST<INT32>>|([1])|NULL|([2, 3])"},
		{&arrow.Decimal32Type{Precision: 5, Scale: 2}, cents, "DECIMAL(5,2)" + wantCents},
		{&arrow.Decimal64Type{Precision: 15, Scale: 2}, cents, "DECIMAL(15,2)" + wantCents},
		{&arrow.Decimal128Type{Precision: 15, Scale: 2}, cents, "DECIMAL(15,2)" + wantCents},
		{&arrow.Decimal256Type{Precision: 38, Scale: 2}, cents, "DECIMAL(38,2)" + wantCents},
		{arrow.FixedWidthTypes.Boolean, `[true,false,null,true,true,false,false,true,false,true]`, "BOOL|true|false|NULL|true|true|false|false|true|false|true"},
		{arrow.FixedWidthTypes.Float16, `[1.5,-2,0]`, "FLOAT32|1.5|-2|0"},
		{arrow.FixedWidthTypes.Date64, `["1969-12-31","2024-02-29"]`, "DATE|1969-12-31|2024-02-29"},
		{arrow.FixedWidthTypes.Time32ms, `[1500,null]`, "TIME(3)|00:00:01.5|NULL"},
		{arrow.FixedWidthTypes.Time64us, `[7]`, "TIME(6)|00:00:00.000007"},
		{&arrow.TimestampType{Unit: arrow.Second}, `[-1,60]`, "TIMESTAMP(0)|1969-12-31 23:59:59|1970-01-01 00:01:00"},
		{&arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: "+02:00"}, `[1]`, "INSTANT(9)|1970-01-01 00:00:00.000000001"},
		{arrow.FixedWidthTypes.Duration_ms, `[1500]`, "DURATION|1.5s"},
		{&arrow.FixedSizeBinaryType{ByteWidth: 3}, `["YWJj",null,"eHl6"]`, "BYTES|abc|NULL|xyz"},
		{arrow.Null, `[null,null]`, "NULL|NULL|NULL"},
		{extensions.NewBool8Type(), `[true,null,false]`, "INT8|1|NULL|0"},
	} {
		whole, want := arrowColumn(t, test.typ, test.json), strings.Split(test.want, "|")
		for cut := range whole.Len() {
			column := array.NewSlice(whole, int64(cut), int64(whole.Len()))
			for to := range column.Len() + 1 {
				for from := range to + 1 {
					v, err := importColumn(column, from, to)
					require.NoError(t, err, test.typ)
					require.Equal(t, want[0], v.Type.String())
					require.Equal(t, to-from, v.Len)
					for row := range v.Len {
						require.Equal(t, want[1+cut+from+row], v.Value(row).String(), test.typ)
					}
				}
			}
		}
	}
}

func TestArrowDictionariesStayAndTheirNullsMoveToTheRows(t *testing.T) {
	typ := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int16, ValueType: arrow.BinaryTypes.String}
	words := func(entries string) arrow.RecordBatch {
		return arrowRecord(array.NewDictionaryArray(typ, arrowColumn(t, typ.IndexType, `[0,1,2]`), arrowColumn(t, typ.ValueType, entries)))
	}
	importer := vector.NewImporter(nil, vector.Schema{{Name: "c", Type: vector.String.Type(), Nullable: true}})
	load := func(record arrow.RecordBatch, from int) vector.Vector {
		b, err := importer.Import(record, from, from+2)
		require.NoError(t, err)
		return *b.Columns[0]
	}
	record := words(`["a",null,"c"]`)
	v := load(record, 0)
	require.Equal(t, vector.Dictionary, v.Encoding)
	require.Nil(t, v.Dict.Valid)
	require.Equal(t, "a NULL", fmt.Sprint(v.Value(0), v.Value(1)))
	require.Equal(t, v.DictID, load(record, 1).DictID)
	require.NotEqual(t, v.DictID, load(words(`["x","y","z"]`), 0).DictID)
}

func TestArrowImportNamesTheColumnThatItRefuses(t *testing.T) {
	required := arrow.StructOf(arrow.Field{Name: "x", Type: arrow.PrimitiveTypes.Int8})
	withNull, err := array.NewStructArrayWithFields([]arrow.Array{arrowColumn(t, arrow.PrimitiveTypes.Int8, `[null]`)}, required.Fields())
	require.NoError(t, err)
	for want, column := range map[string]arrow.Array{
		`column "c[]": the Arrow type month_interval`: arrowColumn(t, arrow.ListOf(arrow.FixedWidthTypes.MonthInterval), `[[]]`),
		"up to 38 digits":               arrowColumn(t, &arrow.Decimal256Type{Precision: 39}, `[null]`),
		"outside the range of DURATION": arrowColumn(t, arrow.FixedWidthTypes.Duration_s, `[10000000000]`),
		`column "c.x": a NULL`:          withNull,
	} {
		_, err := importColumn(column, 0, 1)
		require.ErrorContains(t, err, want)
	}
	record := arrowRecord(arrowColumn(t, arrow.PrimitiveTypes.Int8, `[1,null]`))
	strict := vector.NewImporter(nil, vector.Schema{{Name: "c", Type: vector.Int8.Type()}})
	_, err = strict.Import(record, 0, 1)
	require.NoError(t, err)
	_, err = strict.Import(record, 0, 2)
	require.ErrorContains(t, err, "NOT NULL")
	_, err = strict.Import(arrowRecord(withNull), 0, 1)
	require.ErrorContains(t, err, "(c INT8) are expected")
}

func TestArrowExportRoundTripsEveryTypeAndEncoding(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var schema vector.Schema
	for i, typ := range append(flowtest.Types(), vector.Null.Type(), vector.Type{Kind: vector.Timestamp, Precision: 3}) {
		schema = append(schema, vector.Field{Name: fmt.Sprint("a", i), Type: typ, Nullable: true}, vector.Field{Name: fmt.Sprint("b", i), Type: typ})
	}
	account := flowtest.NewContext(t, flowtest.NewJob(t, 0, 0), 0, 1).Memory
	exporter, importer := vector.NewExporter(account, schema), vector.NewImporter(account, schema)
	read := func(record arrow.RecordBatch) []flowtest.Row {
		for _, column := range record.Columns() {
			require.NoError(t, array.ValidateFull(column))
		}
		b, err := importer.Import(record, 0, int(record.NumRows()))
		require.NoError(t, err)
		return flowtest.Rows(b)
	}
	rows := flowtest.RandomRows(rng, schema, 200, 40)
	for _, size := range []int{1, 7, 2048} {
		var lent, copied []flowtest.Row
		var copies []arrow.RecordBatch
		for _, b := range flowtest.Batches(rng, schema, rows, size) {
			lent = append(lent, read(exporter.Lend(b))...)
			record, err := exporter.Copy(b)
			require.NoError(t, err)
			copies = append(copies, record)
			for _, v := range b.Columns {
				clear(v.Data)
				clear(v.Valid)
			}
		}
		for _, record := range copies {
			copied = append(copied, read(record)...)
		}
		require.Equal(t, flowtest.Texts(rows), flowtest.Texts(lent))
		require.Equal(t, flowtest.Texts(rows), flowtest.Texts(copied))
	}
}

func TestArrowLendAndImportShareMemory(t *testing.T) {
	schema := vector.Schema{{Name: "n", Type: vector.Int64.Type(), Nullable: true}, {Name: "s", Type: vector.String.Type()}}
	b := flowtest.Batch(schema, flowtest.RandomRows(rand.New(rand.NewPCG(3, 4)), schema, 100, 100))
	record, importer := vector.NewExporter(nil, schema).Lend(b), vector.NewImporter(nil, schema)
	back, err := importer.Import(record, 0, b.Len)
	require.NoError(t, err)
	require.Same(t, &b.Columns[0].Data[0], &back.Columns[0].Data[0])
	require.Same(t, &b.Columns[1].Data[0], &back.Columns[1].Data[0])
	require.Same(t, &b.Columns[1].Buffers[0][0], &back.Columns[1].Buffers[0][0])
	require.Zero(t, testing.AllocsPerRun(5, func() { _, _ = importer.Import(record, 3, 90) }))
}

func TestArrowCopyRefusesToOverflowItsOffsets(t *testing.T) {
	long := vector.Value{Type: vector.String.Type(), Valid: true, Text: strings.Repeat("x", 1<<20)}
	b := &vector.Batch{Columns: []*vector.Vector{long.Repeat(2100)}, Len: 2100}
	exporter := vector.NewExporter(nil, vector.Schema{{Name: "s", Type: long.Type}})
	require.Len(t, exporter.Lend(b).Column(0).(*array.StringView).Value(2099), 1<<20)
	_, err := exporter.Copy(b)
	require.ErrorContains(t, err, `column "s"`)
}
