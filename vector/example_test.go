package vector_test

import (
	"fmt"

	"github.com/millrace/millrace/vector"
)

// A source builds a batch, and a sink reads the rows that are selected.
func Example() {
	builder := vector.NewBatchBuilder(nil, vector.Schema{
		{Name: "city", Type: vector.String.Type()},
		{Name: "people", Type: vector.Int64.Type(), Nullable: true},
	})
	for _, city := range []string{"Oslo", "Lima", "Atlantis"} {
		builder.Columns[0].AppendString(city)
	}
	vector.Append[int64](builder.Columns[1], 700_000)
	vector.Append[int64](builder.Columns[1], 10_000_000)
	builder.Columns[1].AppendNull()

	batch := builder.Batch()
	batch.Sel = []int32{0, 2} // as a filter would leave it
	for _, row := range batch.Selected() {
		fmt.Println(string(batch.Columns[0].Bytes(int(row))), batch.Columns[1].Value(int(row)))
	}
	// Output:
	// Oslo 700000
	// Atlantis NULL
}

// A column may be constant or dictionary-encoded. Once it is flat, a loop reads its values as a slice.
func ExampleBuilder_Flatten() {
	column := vector.Value{Type: vector.Int64.Type(), Valid: true, Int: vector.Widen(7)}.Repeat(3)
	scratch := vector.NewBuilder(nil, column.Type)
	fmt.Println(vector.Values[int64](scratch.Flatten(column, nil)))
	// Output: [7 7 7]
}

func ExampleExporter() {
	schema := vector.Schema{{Name: "n", Type: vector.Int32.Type()}}
	builder := vector.NewBatchBuilder(nil, schema)
	copy(vector.Extend[int32](builder.Columns[0], 3), []int32{1, 2, 3})

	record, err := vector.NewExporter(nil, schema).Copy(builder.Batch())
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(record.ColumnName(0), record.Column(0))
	// Output: n [1 2 3]
}

func ExampleParseDec() {
	price, err := vector.ParseDec("-12.50")
	fmt.Println(price, price.Scale, price.Float64(), err)
	// Output: -12.50 2 -12.5 <nil>
}
