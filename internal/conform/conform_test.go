package conform_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/conform"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/vector"
)

func required(name string, kind vector.Kind) vector.Field {
	return vector.Field{Name: name, Type: kind.Type()}
}

func nullable(name string, kind vector.Kind) vector.Field {
	return vector.Field{Name: name, Type: kind.Type(), Nullable: true}
}

func number(n int64) vector.Value {
	return vector.Value{Type: vector.Int64.Type(), Valid: true, Int: vector.Widen(n)}
}

func TestColumnsAreMatchedByNameCastAndFilled(t *testing.T) {
	stored := vector.Schema{required("unused", vector.Bool), nullable("Order ID", vector.Int64), nullable("n", vector.Int64)}
	wanted := vector.Schema{required("n", vector.Int64), nullable("N", vector.Date), nullable("order_id", vector.Float64), required("absent", vector.Bool)}
	plan, err := conform.Match(stored, wanted, []int{0, 1, 2})
	require.NoError(t, err)
	require.Equal(t, []int{1, 2}, plan.Columns)
	require.Equal(t, []int{2, -1, 1, -1}, plan.Sources)

	b := flowtest.Batch(stored[1:], []flowtest.Row{{number(1), number(2)}, {number(3), {}}})
	converter := plan.NewConverter(nil)
	_, err = converter.Convert(b)
	require.ErrorContains(t, err, `column "n" is NOT NULL`)
	b.Sel = []int32{0}
	out, err := converter.Convert(b)
	require.NoError(t, err)
	require.Equal(t, "[[2 NULL 1]]", fmt.Sprint(flowtest.Rows(out)))
	require.Equal(t, vector.Float64, out.Columns[2].Type.Kind)
}

func TestMismatchesNameTheColumn(t *testing.T) {
	stored := vector.Schema{required("a_b", vector.Int64), required("A B", vector.Int64), required("c", vector.Date)}
	for want, wanted := range map[string]vector.Schema{
		`"ab" is ambiguous`:                {nullable("ab", vector.Int64)},
		`no column "d", which is NOT NULL`: {required("d", vector.Int64), nullable("c", vector.Date)},
		"none of the columns d":            {nullable("d", vector.Int64)},
		`column "c": `:                     {{Name: "c", Type: vector.ListOf(vector.Bool.Type())}},
	} {
		_, err := conform.Match(stored, wanted, []int{0})
		require.ErrorContains(t, err, want)
	}
}

type file struct {
	connector.File
	schema vector.Schema
}

func (f file) Name() string { return "file of " + f.schema.String() }

func infer(t *testing.T, schemas ...vector.Schema) (vector.Schema, error) {
	var files []connector.File
	for _, schema := range schemas {
		files = append(files, file{schema: schema})
	}
	return conform.Infer(t.Context(), files, func(_ context.Context, f connector.File) (vector.Schema, error) { return f.(file).schema, nil })
}

func TestInferenceCoversEveryFile(t *testing.T) {
	first := vector.Schema{required("id", vector.Int32), required("old", vector.Bool)}
	merged, err := infer(t, first, vector.Schema{required("new", vector.String), required("ID", vector.Int64)})
	require.NoError(t, err)
	require.Equal(t, vector.Schema{required("id", vector.Int64), nullable("old", vector.Bool), nullable("new", vector.String)}, merged)
	_, err = infer(t, first, vector.Schema{required("old", vector.Date)})
	require.ErrorContains(t, err, `file of old DATE: column "old" is DATE here and BOOL`)
}
