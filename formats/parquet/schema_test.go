package parquet_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/parquet"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/vector"
)

func TestColumnsAreMatchedByNameAndCast(t *testing.T) {
	nested := func(name string, fields ...vector.Field) vector.Field {
		return vector.Field{Name: name, Type: vector.ListOf(vector.StructOf(fields...)), Nullable: true}
	}
	required := func(f vector.Field) vector.Field {
		f.Nullable = false
		return f
	}
	stored := vector.Schema{
		field("Order ID", vector.Int32), field("price", vector.String), field("nothing", vector.Null),
		nested("items", field("a", vector.Int16), field("b", vector.String)),
	}
	record := vector.StructOf(stored...)
	file := write(t, stored, []flowtest.Row{
		valueOf(record, []any{1, "2.5", nil, []any{[]any{7, "x"}, nil}}).Items,
		valueOf(record, []any{2, nil, nil, []any{[]any{8, nil}}}).Items,
	})
	for _, c := range []struct {
		query
		want    []string
		failure string
	}{
		{query: query{schema: vector.Schema{field("price", vector.Float64), required(field("order_id", vector.Int64))}}, want: []string{"2.5|1", "NULL|2"}},
		{query: query{schema: vector.Schema{nested("items", field("B", vector.Bytes), required(field("a", vector.Int64)))}}, want: []string{"[(x, 7), NULL]", "[(NULL, 8)]"}},
		{query: query{schema: vector.Schema{nested("items", field("b", vector.String))}}, want: []string{"[(x), NULL]", "[(NULL)]"}},
		{query: query{schema: vector.Schema{field("nothing", vector.Date), field("new", vector.String)}}, want: []string{"NULL|NULL", "NULL|NULL"}},
		{query: query{schema: vector.Schema{field("new", vector.String), stored[0]}, columns: []int{1}}, want: []string{"1", "2"}},
		{query: query{columns: []int{}}, want: []string{"", ""}},
		{query: query{schema: vector.Schema{field("new", vector.String)}}, failure: "none of the columns new"},
		{query: query{schema: vector.Schema{stored[0], required(field("new", vector.String))}}, failure: `no column "new"`},
		{query: query{schema: vector.Schema{nested("items", field("c", vector.String))}}, failure: `column items: no field "c"`},
		{query: query{schema: vector.Schema{required(stored[1])}}, failure: "test.parquet, row group 0, column price: the file has a NULL"},
		{query: query{schema: vector.Schema{required(field("nothing", vector.Int32))}}, failure: "nothing is NOT NULL"},
		{query: query{schema: vector.Schema{nested("items", required(field("b", vector.String)))}}, failure: "b is NOT NULL"},
		{query: query{schema: vector.Schema{field("price", vector.Date)}}, failure: `row group 0, column "price"`},
		{query: query{schema: vector.Schema{field("items", vector.Int32)}}, failure: `test.parquet: column "items"`},
	} {
		if c.failure == "" {
			assert.Equal(t, c.want, c.texts(t, file), c.schema.String())
		} else {
			_, err := c.try(t, file)
			assert.ErrorContains(t, err, c.failure)
		}
	}
}

func TestTheSchemaOfSeveralFilesHoldsThemAll(t *testing.T) {
	file := write(t, vector.Schema{{Name: "x", Type: vector.Int32.Type()}}, nil)
	schema, err := parquet.Format().Infer(t.Context(), []connector.File{file, write(t, columnX(vector.Int64.Type()), nil)})
	require.NoError(t, err)
	assert.Equal(t, columnX(vector.Int64.Type()), schema)
}
