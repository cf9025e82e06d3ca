package meta

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func group(name string, r repetition, a Annotation, children ...*element) *element {
	return &element{name: name, repetition: r, group: true, logical: logical{annotation: a}, children: children}
}

func number(name string, r repetition) *element {
	return &element{name: name, repetition: r, physical: Int32}
}

func schemaOf(columns ...*element) *Schema {
	return newSchema(group("root", required, unannotated, columns...), nil)
}

func TestEveryFormOfListIsRecognised(t *testing.T) {
	list := func(inner *element) *element { return group("xs", optional, asList, inner) }
	inner := func(name string, fields ...*element) *element { return group(name, repeated, unannotated, fields...) }
	a, b := number("a", required), number("b", optional)
	for _, c := range []struct {
		column   *element
		want     string
		rep, def int
	}{
		{list(inner("list", b)), "LIST<INT32>", 1, 3},
		{list(inner("bag", a)), "LIST<INT32>", 1, 2},
		{list(number("element", repeated)), "LIST<INT32>", 1, 2},
		{list(inner("element", a, b)), "LIST<STRUCT<a INT32, b INT32>>", 1, 2},
		{list(inner("array", a)), "LIST<STRUCT<a INT32>>", 1, 2},
		{list(inner("xs_tuple", a)), "LIST<STRUCT<a INT32>>", 1, 2},
		{list(inner("list", number("a", repeated))), "LIST<STRUCT<a LIST<INT32>>>", 2, 3},
		{list(group("array", repeated, asList, number("array", repeated))), "LIST<LIST<INT32>>", 2, 3},
		{number("xs", repeated), "LIST<INT32>", 1, 1},
		{group("xs", optional, asMap, inner("map", a, b)), "MAP<INT32, INT32>", 1, 2},
		{group("xs", required, asMap, inner("key_value", a)), "LIST<INT32>", 1, 1},
	} {
		s := schemaOf(c.column)
		assert.Equal(t, []any{c.want, c.rep, c.def}, []any{s.Columns[0].Type.String(), s.Leaves[0].Rep, s.Leaves[0].Def})
	}
}

func TestOnlyBoundsOfAKnownOrderAreKept(t *testing.T) {
	footer := Footer{Schema: schemaOf(
		number("signed", required),
		&element{name: "unsigned", physical: Int32, logical: integer(32, false)},
		&element{name: "text", physical: ByteArray, logical: logical{annotation: asString}},
		&element{name: "int96", physical: Int96},
		&element{name: "geometry", physical: ByteArray, logical: logical{annotation: 17}},
	)}
	bound := []byte{1, 0, 0, 0}
	kept := func(stats Statistics, orders ...int) (names []string) {
		var chunks []Chunk
		for range footer.Leaves {
			chunks = append(chunks, Chunk{Stats: stats})
		}
		require.NoError(t, footer.check(RowGroup{Chunks: chunks}, orders))
		for i, c := range chunks {
			if c.Stats.Min != nil {
				names = append(names, footer.Leaves[i].Name)
			}
		}
		return names
	}
	assert.Equal(t, []string{"signed"}, kept(Statistics{signedMin: bound, signedMax: bound}, 1, 1, 1, 1, 1))
	assert.Equal(t, []string{"signed"}, kept(Statistics{Min: bound, Max: bound}))
	assert.Equal(t, []string{"signed", "unsigned", "text"}, kept(Statistics{Min: bound, Max: bound}, 1, 1, 1, 1, 1))
	assert.Empty(t, kept(Statistics{Min: bound, Max: bound}, 9, 9, 9, 9, 9))
}

func TestAWideDecimalIsUnsupportedByName(t *testing.T) {
	wide := &element{name: "price", physical: FixedLenByteArray, length: 32, logical: logical{annotation: asDecimal, precision: 50}}
	assert.ErrorContains(t, schemaOf(group("item", optional, unannotated, wide)).Columns[0].Unsupported, "item.price is DECIMAL(50,0)")
}

func TestPageHeadersDecodeWithoutAllocating(t *testing.T) {
	want := PageHeader{Size: 1 << 30, Stored: 9, CRC: 0xFFFF_FFF0, HasCRC: true, Values: 3, Encoding: RLEDictionary, DefEncoding: RLE, RepEncoding: BitPacked}
	data := want.Append(nil)
	assert.Zero(t, testing.AllocsPerRun(1, func() {
		if got, n, err := DecodePageHeader(data); got != want || n != len(data) || err != nil {
			t.Error("the header changed")
		}
	}))
	for n := range data {
		_, _, err := DecodePageHeader(data[:n])
		assert.ErrorIs(t, err, ErrShort)
	}
}
