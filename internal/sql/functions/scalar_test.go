package functions_test

import (
	"encoding/hex"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

// spelled returns a value as testdata/scalars.tsv has it.
func (s *sample) spelled(t *testing.T, value vector.Value, typ types.Type) string {
	if !value.Valid {
		return "NULL"
	} else if typ.Kind.IsBinary() {
		return hex.EncodeToString([]byte(value.Text))
	}
	v, err := functions.Cast(s.ctx, functions.Value{Expr: scalar.LiteralOf(value), Type: typ}, types.Varchar.Type(), false)
	require.NoError(t, err)
	texts, err := compute(v.Expr, s.schema, s.rows[:1], 1)
	require.NoError(t, err)
	text := texts[0].Text
	if typ.Kind.IsTemporal() && typ.Precision > 0 {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return text
}

// check compares an expression's two results, from columns and from constants, with those wanted.
func (s *sample) check(t *testing.T, source, wantType string, want ...string) {
	v, err := s.bind(source, s.columns)
	if !assert.NoError(t, err, source) {
		return
	}
	assert.Equal(t, wantType, v.Type.Name(), source)
	compare := func(value vector.Value, row int) bool {
		got := s.spelled(t, value, v.Type)
		if x, err := strconv.ParseFloat(want[row], 64); err == nil && got != want[row] && v.Type.Kind.IsFloat() {
			return assert.InEpsilon(t, x, value.Float, 1e-7, source)
		}
		return assert.Equal(t, want[row], got, source) && assert.True(t, value.Valid || v.Expr.Nullable, source)
	}
	for _, size := range []int{1, 7, 100} {
		values, err := compute(v.Expr, s.schema, slices.Repeat(s.rows[:], 10), size)
		require.NoError(t, err, source)
		for i, value := range values {
			if i < 2 && !compare(value, i) || !assert.Zero(t, value.Compare(values[i%2]), source) {
				return
			}
		}
	}
	for row, constants := range s.constants {
		v, err := s.bind(source, constants)
		require.NoError(t, err, source)
		values, err := compute(v.Expr, s.schema, s.rows[:1], 1)
		require.NoError(t, err, source)
		compare(values[0], row)
	}
}

func recordedScalars(t *testing.T) (lines [][]string) {
	data, err := os.ReadFile("testdata/scalars.tsv")
	require.NoError(t, err)
	for line := range strings.Lines(string(data)) {
		lines = append(lines, strings.Split(strings.TrimRight(line, "\r\n"), "\t"))
	}
	return lines
}

func TestScalarsGiveFlinksTypesAndValues(t *testing.T) {
	for _, line := range recordedScalars(t) {
		newSample(t, line[0]).check(t, line[1], line[2], line[3:]...)
	}
}

func TestScalarsAgreeWithTheirFoldingOnRandomRows(t *testing.T) {
	s := newSample(t, "America/New_York")
	schema := slices.Clone(s.schema)
	columns := make([]functions.Value, len(schema))
	for i := range schema {
		schema[i].Nullable = true
		columns[i] = functions.Value{Expr: scalar.ColumnOf(schema, i), Type: types.FromField(schema[i])}
	}
	rows := flowtest.RandomRows(rand.New(rand.NewPCG(3, 4)), schema, 10, 1000)
	for _, line := range recordedScalars(t) {
		source := line[1]
		v, err := s.bind(source, columns)
		require.NoError(t, err, source)
		got, err := compute(v.Expr, schema, rows, 7)
		if err != nil || strings.Contains(source, "TYPEOF") || strings.Contains(source, "(d,i)") {
			continue
		}
		for r, row := range rows {
			constants := make([]functions.Value, len(row))
			for i, value := range row {
				constants[i] = functions.Parameter(value)
			}
			folded, err := s.bind(source, constants)
			require.NoError(t, err, source)
			want, err := compute(folded.Expr, schema, rows[:1], 1)
			require.NoError(t, err, source)
			require.Equal(t, want[0].String(), got[r].String(), "%s of %v", source, row)
		}
	}
}

func TestNestedValuesIntervalsAndEdges(t *testing.T) {
	s := newSample(t, "America/New_York")
	for _, c := range [][4]string{
		{"ARRAY[i, NULL]", "ARRAY<INT>", "[0, NULL]", "[7, NULL]"},
		{"ARRAY[n, 1][2]", "DECIMAL(12, 2)", "1.00", "1.00"},
		{"MAP['a', 1, s, 2, 'a', i]", "MAP<STRING NOT NULL, INT NOT NULL>", "{a=0, 3.7=2}", "{a=7, 12=2}"},
		{"MAP[s, b]['12']", "BOOLEAN", "NULL", "TRUE"},
		{"CAST(ROW(d, s) AS ROW<a INT, b CHAR(2)>)", "ROW<`a` INT, `b` CHAR(2)>", "(2147483647, 3.)", "(-7, 12)"},
		{"CAST(ROW(i, n * n) AS ROW<a BIGINT, b DECIMAL(30, 1)>).b", "DECIMAL(30, 1)", "9999999998000000.0", "157.5"},
		{"CAST(MAP[s, d] AS MAP<DOUBLE, TINYINT>)", "MAP<DOUBLE, TINYINT>", "{3.7=-1}", "{12.0=-7}"},
		{"TRY_CAST(ARRAY[s, NULL] AS ARRAY<DATE>)", "ARRAY<DATE>", "NULL", "[0012-01-01, NULL]"},
		{"ARRAY[TO_TIMESTAMP_LTZ(i, 0)]", "ARRAY<TIMESTAMP_LTZ(3)>", "[1969-12-31 19:00:00.000]", "[1969-12-31 19:00:07.000]"},
		{"(i, s) <> (7, CAST(NULL AS STRING))", "BOOLEAN", "TRUE", "NULL"},
		{"CAST(n AS DECIMAL(38, 0)) * CAST('1e33' AS DECIMAL(38, 0))", "DECIMAL(38, 0)", "NULL", "-13" + strings.Repeat("0", 33)},
		{"(-2147483648 + i) / -1", "INT", "-2147483648", "2147483641"},
		{"GREATEST(i, l, 3) + LEAST(y, CAST(n AS TINYINT))", "BIGINT", "-125", "8999999988"},
		{"LEAST(SQRT(d), 2)", "DOUBLE", "2.0", "2.0"},
		{"SQRT(d) > 1", "BOOLEAN", "TRUE", "FALSE"},
		{"TRUNCATE(d, i - 6)", "DOUBLE", "3.0E10", "-7.5"},
		{"HEX(s) || HEX(UNHEX('a1B'))", "STRING", "332E37001B", "3132001B"},
		{"UNHEX(s)", "BYTES", "NULL", "12"},
		{"INTERVAL -'1 02:03:04.5' DAY TO SECOND * i", "INTERVAL SECOND(3)", "+0 00:00:00.000", "-7 14:21:31.500"},
		{"INTERVAL '1-2' YEAR TO MONTH + i * INTERVAL '1' MONTH", "INTERVAL MONTH", "+1-02", "+1-09"},
		{"CAST(ts AS TIMESTAMP(0)) + INTERVAL '0.5' SECOND", "TIMESTAMP(3)", "1969-12-01 00:00:00.5", "2024-01-31 10:20:30.5"},
		{"TIMESTAMPADD(DAY, 200000, dt)", "DATE", "2517-07-28", "2571-09-29"},
		{"CAST('2024-11-03 01:30:00' AS TIMESTAMP_LTZ(0)) + INTERVAL '1' HOUR", "TIMESTAMP_LTZ(0)", "2024-11-03 01:30:00", "2024-11-03 01:30:00"},
		{"CURRENT_DATE", "DATE", "2024-02-29", "2024-02-29"},
		{"TO_TIMESTAMP('2024-02-03T04:05', 'yyyy-MM-dd''T''HH:mm[:ss]')", "TIMESTAMP(3)", "2024-02-03 04:05:00", "2024-02-03 04:05:00"},
		{"`$TUMBLE_START`(ts, INTERVAL '1' HOUR, INTERVAL '30' MINUTE)", "TIMESTAMP(3)", "1969-11-30 23:30:00", "2024-01-31 09:30:00"},
		{"`$HOP_STARTS`(ts, INTERVAL '1' HOUR, INTERVAL '90' MINUTE)", "ARRAY<TIMESTAMP(3) NOT NULL>",
			"[1969-11-30 23:00:00.000, 1969-12-01 00:00:00.000]", "[2024-01-31 09:00:00.000, 2024-01-31 10:00:00.000]"},
		{"`$CUMULATE_ENDS`(ts, INTERVAL '6' HOUR, INTERVAL '12' HOUR)", "ARRAY<TIMESTAMP(3) NOT NULL>",
			"[1969-12-01 06:00:00.000, 1969-12-01 12:00:00.000]", "[2024-01-31 12:00:00.000]"},
	} {
		s.check(t, c[0], c[1], c[2], c[3])
	}
}

func TestMistakesAreNamed(t *testing.T) {
	s := newSample(t, "UTC")
	for source, want := range map[string]string{
		"s = 12":                           "cannot apply = to (STRING, INT)",
		"dt < ts":                          "cannot apply < to (DATE, TIMESTAMP(6))",
		"s + 1":                            "cannot apply +",
		"f % 2":                            "cannot apply %",
		"ABS(s)":                           "the form is ABS(x)",
		"CASE WHEN b THEN i ELSE s END":    "cannot apply CASE",
		"CAST(l AS TIMESTAMP)":             "TO_TIMESTAMP_LTZ",
		"CAST(i AS DECIMAL(39))":           "from 1 to 38",
		"CAST(s AS BOOLEAN)":               `"3.7": not a valid BOOLEAN`,
		"CAST(s AS DECIMAL(1, 1))":         "out of range",
		"n / i":                            "division by zero",
		"CAST(n AS DECIMAL(38, 2)) / i":    "division by zero",
		"ARRAY[1][0]":                      "numbered from 1",
		"DATE '2023-02-29'":                "is not valid",
		"INTERVAL '1 24' DAY TO HOUR":      "malformed",
		"EXTRACT(YEAR FROM tm)":            "has no YEAR",
		"DATE_FORMAT(ts, 'yyyy-MM-ddTHH')": "unknown letter T",
		"TO_TIMESTAMP_LTZ(l, 6)":           "must be 0 for seconds",
		"TIMESTAMPADD(YEAR, l, dt)":        "out of the range",
		strings.Repeat("NULLIF(", 40) + "i" + strings.Repeat(", 1)", 40): "split it",
		"RAND_INTEGER(i)": "must be a positive INT",
	} {
		v, err := s.bind(source, s.columns)
		if err == nil {
			_, err = compute(v.Expr, s.schema, s.rows[:], 2)
		}
		assert.ErrorContains(t, err, want, source)
	}
}

func TestNoArgumentsMakeAFunctionPanic(t *testing.T) {
	s := newSample(t, "Asia/Tokyo")
	pool := append(slices.Clone(s.columns), functions.Value{Symbol: "DAY"}, functions.Value{Symbol: "MONTH"})
	for _, source := range []string{"NULL", "1", "'a'", "X'00'", "ARRAY[i]", "ARRAY[NULL]", "MAP[s, n]", "ROW(i, NULL)", "INTERVAL '1' DAY", "INTERVAL '1' YEAR", "NOW()", "n * n"} {
		v, err := s.bind(source, s.columns)
		require.NoError(t, err, source)
		pool = append(pool, v)
	}
	rng := rand.New(rand.NewPCG(5, 6))
	run := func(v functions.Value, err error) {
		if err == nil {
			require.True(t, v.Expr.Type.Equal(v.Type.Vector()))
			_, _ = compute(v.Expr, s.schema, s.rows[:], 2)
		}
	}
	for _, entry := range functions.Reference() {
		if slices.Contains([]string{"String", "JSON", "Collection", "Hash"}, entry.Group) || !functions.Exists(entry.Names[0]) {
			continue
		}
		for range 600 {
			args := make([]functions.Value, rng.IntN(5))
			for i := range args {
				args[i] = pool[rng.IntN(len(pool))]
			}
			require.NotPanics(t, func() { run(functions.Call(s.ctx, entry.Names[0], args)) }, "%s%v", entry.Names[0], args)
		}
	}
	for _, from := range pool {
		for _, to := range pool {
			require.NotPanics(t, func() { run(functions.Cast(s.ctx, from, to.Type, rng.IntN(2) == 0)) }, "%v as %v", from, to.Type)
		}
	}
}

func TestComparisonsWithConstantsLeaveColumnsUncast(t *testing.T) {
	s := newSample(t, "UTC")
	for source, want := range map[string]string{
		"dt <= DATE '1998-12-01' - INTERVAL '90' DAY": "(dt <= 1998-09-02)",
		"dt < DATE '1994-01-01' + INTERVAL '1' YEAR":  "(dt < 1995-01-01)",
		"n BETWEEN 0.06 - 0.01 AND 24":                "((n >= 0.05) and (n <= 24.00))",
		"ts > '2024-01-01'":                           "(ts > 2024-01-01 00:00:00)",
		"l = 3 OR d < 0.5 OR f <= 2.5":                "((l = 3) or (d < 0.5) or (f <= 2.5))",
		"y IN (1, 2) AND s IN ('a', 'bc')":            `(in(y, 1, 2) and in(s, "a", "bc"))`,
		"EXTRACT(YEAR FROM dt)":                       "year(dt)",
		"n * (1 - n)":                                 "(n wrapping* (1.00 wrapping- n))",
	} {
		v, err := s.bind(source, s.columns)
		require.NoError(t, err)
		assert.Equal(t, want, v.Expr.String())
	}
}

func TestRandomValuesAreNeitherFoldedNorShared(t *testing.T) {
	s := newSample(t, "UTC")
	s.check(t, "RAND() = RAND() OR UUID() = UUID()", "BOOLEAN", "FALSE", "FALSE")
	for source, want := range map[string][2]string{"RAND(1)": {"0.7308781907032909", "0.41008081149220166"}, "RAND_INTEGER(1, 100)": {"85", "88"}} {
		v, err := s.bind(source, nil)
		require.NoError(t, err)
		values, err := compute(v.Expr, s.schema, s.rows[:], 1)
		require.NoError(t, err)
		assert.Equal(t, want, [2]string{values[0].String(), values[1].String()})
	}
}

func FuzzDatePatterns(f *testing.F) {
	f.Add("03 Feb 24 1:05 PM +01:00", "dd MMM yy h:mm a[ XXX]")
	f.Add("2024-02-03 04:05:06.789", "yyyy-MM-dd' 'HH:mm:ss.SSS")
	s := newSample(f, "Europe/Oslo")
	text := func(s string) functions.Value {
		return functions.Parameter(vector.Value{Type: vector.String.Type(), Valid: true, Text: s})
	}
	f.Fuzz(func(t *testing.T, input, pattern string) {
		for _, name := range []string{"TO_DATE", "TO_TIMESTAMP", "UNIX_TIMESTAMP", "TO_TIMESTAMP_LTZ", "DATE_FORMAT"} {
			for _, first := range []functions.Value{text(input), s.constants[1][len(sampleColumns)-1]} {
				if v, err := functions.Call(s.ctx, name, []functions.Value{first, text(pattern)}); err == nil {
					require.Equal(t, scalar.Literal, v.Expr.Op, name)
				}
			}
		}
	})
}
