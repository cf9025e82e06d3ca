package parquet_test

import (
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/parquet"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/vector"
)

func within(r connector.Range) func() []connector.Range {
	return func() []connector.Range { return []connector.Range{r} }
}

func TestRowGroupsAreSkippedByTheirStatistics(t *testing.T) {
	integer, double, text := vector.Int32.Type(), vector.Float64.Type(), vector.String.Type()
	long, top := strings.Repeat("é", 40), strings.Repeat("\xff", 80)
	for name, c := range map[string]struct {
		stored, declared vector.Type
		values           []any // two to a row group
		min, max         any
		want             int
	}{
		"both bounds count":       {integer, integer, []any{1, 2, 3, 4, 5, 6, 7, 8}, 4, 5, 4},
		"all NULL":                {integer, integer, []any{nil, nil, nil, 4}, nil, nil, 2},
		"widened":                 {integer, vector.Int64.Type(), []any{-1, 2, 3, 4}, 3, nil, 2},
		"ordered as text":         {integer, text, []any{9, 10, 2, 3}, "9", nil, 4},
		"another scale":           {vector.DecimalOf(9, 1), vector.DecimalOf(12, 3), []any{10, 20}, 1000, nil, 2},
		"unsigned":                {vector.Uint64.Type(), vector.Uint64.Type(), []any{1, -1, 1, 2}, 3, nil, 2},
		"NaN is above all":        {double, double, []any{8.0, math.NaN(), 7.0, 8.0}, 9.0, nil, 2},
		"the zeros are equal":     {double, double, []any{-1.0, math.Copysign(0, -1), -2.0, -1.0}, 0.0, nil, 2},
		"truncated text":          {text, text, []any{long + "a", long + "z", "a", "b"}, long + "z", nil, 2},
		"bytes with no successor": {vector.Bytes.Type(), vector.Bytes.Type(), []any{top, "a", "a", ""}, top, nil, 2},
	} {
		file := write(t, columnX(c.stored), rowsOf(c.stored, c.values...), parquet.RowGroupRows(2))
		r := connector.Range{Min: valueOf(c.declared, c.min), Max: valueOf(c.declared, c.max)}
		assert.Len(t, query{schema: columnX(c.declared), ranges: within(r)}.texts(t, file), c.want, name)
	}
}

func TestRangesAreAskedAgainWhenASplitOpens(t *testing.T) {
	integer := vector.Int32.Type()
	file := write(t, columnX(integer), rowsOf(integer, 1, 2, 3), parquet.RowGroupRows(1))
	var ranges []connector.Range
	var rows []flowtest.Row
	require.NoError(t, query{ranges: func() []connector.Range { return ranges }}.each(t, file, func(batch *vector.Batch) error {
		rows, ranges = append(rows, flowtest.Rows(batch)...), []connector.Range{{Min: valueOf(integer, 3)}}
		return nil
	}))
	assert.Equal(t, []string{"1", "3"}, flowtest.Texts(rows))
}

// The least and greatest values of a row group are those that a wrong bound loses.
func TestPruningLosesNoRow(t *testing.T) {
	files := arrowFiles(t, arrowTable(t, 20))
	files["ours"] = write(t, allTypes(), randomRows(allTypes(), 12, 1000), parquet.RowGroupRows(3))
	for _, path := range corpus(t) {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		files[path] = data
	}
	job, rng := flowtest.NewJob(t, 0, 0), rand.New(rand.NewPCG(1, 1))
	for name, file := range files {
		schema := infer(t, file)
		for c, f := range schema {
			q := query{job: job, schema: schema, columns: []int{c}}
			rows, err := q.try(t, file)
			require.NoError(t, err)
			rows = slices.DeleteFunc(rows, func(row flowtest.Row) bool { return !row[0].Valid })
			if len(rows) == 0 || f.Type.Kind.IsNested() {
				continue
			}
			slices.SortFunc(rows, func(a, b flowtest.Row) int { return a[0].Compare(b[0]) })
			for _, i := range []int{0, rng.IntN(len(rows)), len(rows) - 1} {
				value := rows[i][0]
				differs := func(row flowtest.Row) bool { return row[0].Compare(value) != 0 }
				q.ranges = within(connector.Range{Column: c, Min: value, Max: value})
				got, err := q.try(t, file)
				require.NoError(t, err)
				require.Len(t, slices.DeleteFunc(got, differs), len(slices.DeleteFunc(slices.Clone(rows), differs)), "%s: %s = %s", name, f.Name, value)
			}
		}
	}
}
