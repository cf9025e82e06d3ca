package arrow17_test

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/millrace/millrace/vector/arrow17"
)

func ExampleFromRecord() {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int64}}, nil))
	defer builder.Release()
	builder.Field(0).(*array.Int64Builder).AppendValues([]int64{1, 2, 3}, nil)
	old := builder.NewRecord()
	defer old.Release()

	record, err := arrow17.FromRecord(old) // of v18, as dataset.FromArrow takes
	if err != nil {
		fmt.Println(err)
		return
	}
	defer record.Release()
	fmt.Println(record.ColumnName(0), record.Column(0))
	// Output: n [1 2 3]
}
