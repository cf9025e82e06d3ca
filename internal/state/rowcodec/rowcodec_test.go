package rowcodec_test

import (
	"bytes"
	"encoding/hex"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/vector"
)

func everyType(nullable bool) (schema vector.Schema) {
	for i, t := range flowtest.Types() {
		schema = append(schema, vector.Field{Name: "c" + strconv.Itoa(i), Type: t, Nullable: nullable || t.Kind == vector.Null})
	}
	return schema
}

func encodeAll(schema vector.Schema, batches ...*vector.Batch) (data []byte) {
	encoder := rowcodec.NewEncoder(nil, schema)
	for _, b := range batches {
		data = append(data, bytes.Join(encoder.Encode(b.Columns, b.Sel, b.Len), nil)...)
	}
	return data
}

func TestRowsComeBackAndEqualValuesHaveEqualBytes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, schema := range []vector.Schema{everyType(true), everyType(false)} {
		rows := flowtest.RandomRows(rng, schema, 300, 40)
		data := encodeAll(schema, flowtest.Batch(schema, rows))
		for _, size := range []int{1, 7, 300} {
			require.Equal(t, data, encodeAll(schema, flowtest.Batches(rng, schema, rows, size)...))
		}
		decoder, out := rowcodec.NewDecoder(schema), vector.NewBatchBuilder(nil, schema)
		split, err := decoder.Split(nil, data)
		require.NoError(t, err)
		require.NoError(t, decoder.Decode(out.Columns, append(split, nil)))
		got := flowtest.Rows(out.Batch())
		require.Equal(t, flowtest.Texts(rows), flowtest.Texts(got[:len(rows)]))
		for _, v := range got[len(rows)] {
			require.False(t, v.Valid)
		}

		only, last := make([]*vector.Builder, len(schema)), len(schema)-1
		only[last] = vector.NewBuilder(nil, schema[last].Type)
		require.NoError(t, decoder.Decode(only, append(split, nil)))
		for i, row := range got {
			require.Zero(t, row[last].Compare(only[last].Vector().Value(i)))
		}
		for cut := range len(split[0]) {
			_, err := decoder.Size(split[0][:cut])
			require.ErrorIs(t, err, rowcodec.ErrDamaged)
		}
	}
}

func TestRowsWithNoColumnsCanBeCounted(t *testing.T) {
	split, err := rowcodec.NewDecoder(nil).Split(nil, encodeAll(nil, &vector.Batch{Len: 3}))
	require.NoError(t, err)
	require.Len(t, split, 3)
}

type point struct{ X, Y int16 }

type flat struct {
	ID    int64
	Small int8
	Big   uint64
	OK    bool
	Ratio float32
	Price float64
	Name  string
	Raw   []byte
	At    time.Time
	Point point
}

type deep struct {
	Flat   flat
	Note   *string
	Points []point
	Counts map[string]int
	Amount vector.Dec `millrace:",decimal(38,2)"`
}

var sample = flat{-300, -1, math.MaxUint64, true, 0.5, 2.5, "a name that is not inline", []byte{}, time.Unix(1700000000, 5).UTC(), point{1, -200}}

func bytesOf[T any](t *testing.T, value T) []byte {
	codec, err := rowcodec.NewGo[T]()
	require.NoError(t, err)
	data, err := codec.Append(nil, &value)
	require.NoError(t, err)
	return data
}

func valueOf[T any](t *testing.T, data []byte) (value T, rest []byte) {
	codec, err := rowcodec.NewGo[T]()
	require.NoError(t, err)
	rest, err = codec.Decode(&value, data)
	require.NoError(t, err)
	return value, rest
}

func checkGo[T any](t *testing.T, values ...T) {
	mapping, err := rowtype.Of[T]()
	require.NoError(t, err)
	for _, value := range values {
		batch, err := mapping.NewEncoder(nil).Encode([]T{value})
		require.NoError(t, err)
		data := append(bytesOf(t, value), 7)
		require.Equal(t, encodeAll(mapping.Schema(), batch), data[:len(data)-1])
		back, rest := valueOf[T](t, data)
		require.Equal(t, []byte{7}, rest)
		clear(data)
		require.Equal(t, value, back)
	}
}

func TestGoValuesHaveTheBytesOfTheirColumns(t *testing.T) {
	checkGo(t, 0, 123, 124, math.MinInt64, math.MaxInt64)
	checkGo(t, "", "text")
	checkGo(t, struct{}{})
	checkGo(t, nil, new(3))
	checkGo(t, nil, []string{}, []string{"a"})
	checkGo(t, flat{}, sample)
	checkGo(t, deep{sample, new("n"), []point{{1, 2}}, map[string]int{"b": 1, "a": 2}, vector.Dec{Unscaled: vector.Int128{Lo: 5, Hi: -9}, Scale: 2}})

	times, err := rowcodec.NewGo[time.Time]()
	require.NoError(t, err)
	_, err = times.Append(nil, new(time.Date(3000, 1, 1, 0, 0, 0, 0, time.UTC)))
	require.ErrorContains(t, err, "2261")
	numbers, err := rowcodec.NewGo[int]()
	require.NoError(t, err)
	_, err = numbers.Decode(new(0), bytesOf[*int](t, nil))
	require.ErrorContains(t, err, "NULL")
}

func TestTheEncodingIsFrozen(t *testing.T) {
	value := deep{sample, nil, []point{{1, 2}}, map[string]int{"a": 2}, vector.Dec{Unscaled: vector.Widen(-5), Scale: 2}}
	require.Equal(t, "01"+"f95702"+"02"+"ffffffffffffffffff"+"02"+"40"+"f94004"+"1a"+hex.EncodeToString([]byte(sample.Name))+"01"+"ff0a00546cfc392f2f"+"0103f98f01"+
		"00"+"02010305"+"0201026105"+"0a01", hex.EncodeToString(bytesOf(t, value)))
	require.Equal(t, bytesOf(t, 0.0), bytesOf(t, math.Copysign(0, -1)))
	require.Equal(t, bytesOf(t, math.NaN()), bytesOf(t, -math.NaN()))
	schema := vector.Schema{{Name: "a", Type: vector.DecimalOf(10, 2), Nullable: true}}
	require.Equal(t, "010202610c0a020101", hex.EncodeToString(rowcodec.MarshalSchema(schema)))
}

func schemaOf[T any](t *testing.T) vector.Schema {
	mapping, err := rowtype.Of[T]()
	require.NoError(t, err)
	return mapping.Schema()
}

func TestFieldsAreMatchedByName(t *testing.T) {
	type before struct {
		Hits, Bytes int64
		Gone        string
		Maybe       *int
		Points      []point
	}
	type place struct {
		Z string
		Y int16
	}
	type after struct {
		Bytes  int64
		Note   *string
		Hits   int64
		Maybe  int
		Points []place
		Added  point
	}
	move, err := rowcodec.NewTranscoder(schemaOf[before](t), schemaOf[after](t))
	require.NoError(t, err)
	data, err := move(nil, append(bytesOf(t, before{1, 2000, "x", nil, []point{{3, 4}}}), bytesOf(t, before{Maybe: new(9)})...))
	require.NoError(t, err)
	require.Equal(t, append(bytesOf(t, after{Bytes: 2000, Hits: 1, Points: []place{{Y: 4}}}), bytesOf(t, after{Maybe: 9})...), data)

	move, err = rowcodec.NewTranscoder(everyType(false), everyType(true))
	require.NoError(t, err)
	require.Nil(t, move)
	_, err = rowcodec.NewTranscoder(schemaOf[before](t), schemaOf[struct{ Points []struct{ Y string } }](t))
	require.ErrorContains(t, err, "Points[].Y")
}

func TestSchemasComeBack(t *testing.T) {
	data := rowcodec.MarshalSchema(everyType(true))
	schema, err := rowcodec.UnmarshalSchema(data)
	require.NoError(t, err)
	require.Equal(t, everyType(true), schema)
	data[0]++
	_, err = rowcodec.UnmarshalSchema(data)
	require.ErrorContains(t, err, "version 2")
}

func TestWarmCodecsDoNotAllocate(t *testing.T) {
	schema := everyType(true)
	batch := flowtest.Batch(schema, flowtest.RandomRows(rand.New(rand.NewPCG(3, 4)), schema, 50, 10))
	encoder, decoder, out := rowcodec.NewEncoder(nil, schema), rowcodec.NewDecoder(schema), vector.NewBatchBuilder(nil, schema)
	codec, err := rowcodec.NewGo[point]()
	require.NoError(t, err)
	var value point
	var data []byte
	run := func() {
		out.Reset()
		_ = decoder.Decode(out.Columns, encoder.Encode(batch.Columns, nil, batch.Len))
		data, _ = codec.Append(data[:0], &value)
		_, _ = codec.Decode(&value, data)
	}
	run()
	run()
	require.Zero(t, testing.AllocsPerRun(5, run))
}

func FuzzDecode(f *testing.F) {
	schema := everyType(true)
	f.Add(encodeAll(schema, flowtest.Batch(schema, flowtest.RandomRows(rand.New(rand.NewPCG(5, 6)), schema, 1, 10))))
	f.Add(rowcodec.MarshalSchema(schema))
	move, err := rowcodec.NewTranscoder(schema, everyType(false)[1:])
	require.NoError(f, err)
	flats, err := rowcodec.NewGo[flat]()
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, data []byte) {
		decoder := rowcodec.NewDecoder(schema)
		_, sizeErr := decoder.Size(data)
		err := decoder.Decode(vector.NewBatchBuilder(nil, schema).Columns, [][]byte{append([]byte{}, data...)})
		require.Equal(t, sizeErr, err)
		_, _ = move(nil, data)
		_, _ = flats.Decode(new(flat), data)
		_, _ = rowcodec.UnmarshalSchema(data)
	})
}

func BenchmarkRoundTrip(b *testing.B) {
	schema := vector.Schema{{Type: vector.Int64.Type()}, {Type: vector.Int64.Type()}, {Type: vector.String.Type()}, {Type: vector.Timestamp.Type()}}
	batch := flowtest.Batch(schema, flowtest.RandomRows(rand.New(rand.NewPCG(7, 8)), schema, 2048, 1000))
	encoder, decoder, out := rowcodec.NewEncoder(nil, schema), rowcodec.NewDecoder(schema), vector.NewBatchBuilder(nil, schema)
	for b.Loop() {
		out.Reset()
		require.NoError(b, decoder.Decode(out.Columns, encoder.Encode(batch.Columns, nil, batch.Len)))
	}
}
