package arrow17_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	arrow17 "github.com/apache/arrow/go/v17/arrow"
	array17 "github.com/apache/arrow/go/v17/arrow/array"
	memory17 "github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"

	adapter "github.com/millrace/millrace/vector/arrow17"
)

// sample returns a sliced record, and fails the test if its memory is not freed in the end.
func sample(t *testing.T) arrow17.Record {
	allocator := memory17.NewCheckedAllocator(memory17.NewGoAllocator())
	t.Cleanup(func() { allocator.AssertSize(t, 0) })
	text, number := arrow17.BinaryTypes.String, arrow17.PrimitiveTypes.Int32
	schema := arrow17.NewSchema([]arrow17.Field{
		{Name: "n", Type: number, Nullable: true},
		{Name: "v", Type: arrow17.BinaryTypes.StringView},
		{Name: "d", Type: &arrow17.DictionaryType{IndexType: number, ValueType: text}},
		{Name: "m", Type: arrow17.MapOf(text, arrow17.ListOf(number)), Nullable: true},
		{Name: "s", Type: arrow17.StructOf(arrow17.Field{Name: "x", Type: &arrow17.Decimal128Type{Precision: 5, Scale: 1}})},
		{Name: "r", Type: arrow17.RunEndEncodedOf(number, text)},
	}, new(arrow17.NewMetadata([]string{"origin"}, []string{"test"})))
	record, _, err := array17.RecordFromJSON(allocator, schema, strings.NewReader(`[
		{"n": 1, "v": "a", "d": "x", "m": null, "s": {"x": "1.5"}, "r": "p"},
		{"n": null, "v": "longer than twelve", "d": "y", "m": [{"key": "k", "value": [1, 2]}], "s": {"x": "2.5"}, "r": "p"},
		{"n": 3, "v": "", "d": "x", "m": [], "s": {"x": "3.5"}, "r": "q"}]`))
	require.NoError(t, err)
	defer record.Release()
	return record.NewSlice(1, 3)
}

func TestRecordsShareMemoryAndOutliveTheirSource(t *testing.T) {
	source := sample(t)
	want, err := source.MarshalJSON()
	require.NoError(t, err)
	values := &source.Column(0).Data().Buffers()[1].Bytes()[0]

	middle, err := adapter.FromRecord(source)
	require.NoError(t, err)
	source.Release()
	got, err := middle.MarshalJSON()
	require.NoError(t, err)
	require.Equal(t, strings.Count(string(want), "longer than twelve"), strings.Count(string(got), "longer than twelve"))
	require.Equal(t, []string{"test"}, middle.Schema().Metadata().Values())

	back, err := adapter.ToRecord(middle)
	require.NoError(t, err)
	middle.Release()
	defer back.Release()
	got, err = back.MarshalJSON()
	require.NoError(t, err)
	require.JSONEq(t, string(want), string(got))
	require.Same(t, values, &back.Column(0).Data().Buffers()[1].Bytes()[0])
}

func TestReadersReleaseEverythingWhereverTheyStop(t *testing.T) {
	for reads := range 4 {
		record := sample(t)
		source, err := array17.NewRecordReader(record.Schema(), []arrow17.Record{record, record})
		require.NoError(t, err)
		middle, err := adapter.FromReader(source)
		require.NoError(t, err)
		source.Release()
		back, err := adapter.ToReader(middle)
		require.NoError(t, err)
		middle.Release()
		for i := range reads {
			require.Equal(t, i < 2, back.Next())
			require.True(t, i == 2 || array17.RecordEqual(record, back.Record()))
		}
		require.NoError(t, back.Err())
		back.Release()
		record.Release()
	}
}

func TestATypeThatVersion17LacksIsAnError(t *testing.T) {
	_, err := adapter.ToSchema(arrow.NewSchema([]arrow.Field{{Name: "price", Type: &arrow.Decimal64Type{Precision: 9}}}, nil))
	require.ErrorContains(t, err, "decimal")
}
