package functions_test

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/types"
	"github.com/millrace/millrace/vector"
)

// plainValue returns what encoding/json writes as the conformance cases do.
func plainValue(v vector.Value) any {
	switch kind := v.Type.Kind; {
	case !v.Valid:
		return nil
	case kind == vector.String:
		return v.Text
	case kind == vector.Bytes:
		return []byte(v.Text)
	case kind == vector.List:
		elements := []any{}
		for _, item := range v.Items {
			elements = append(elements, plainValue(item))
		}
		return elements
	case kind.IsNested():
		members := map[string]any{}
		for i, item := range v.Items {
			if kind == vector.Map {
				members[item.Items[0].String()] = plainValue(item.Items[1])
			} else {
				members[v.Type.Fields[i].Name] = plainValue(item)
			}
		}
		return members
	}
	return json.RawMessage(v.String())
}

// constantJSON computes an expression with no columns.
func constantJSON(source string) (string, types.Type, error) {
	v, err := new(sample).bind(source, nil)
	if err != nil {
		return "", v.Type, err
	}
	values, err := compute(v.Expr, nil, []flowtest.Row{{}}, 1)
	if err != nil {
		return "", v.Type, err
	}
	text, err := json.Marshal(plainValue(values[0]))
	return string(text), v.Type, err
}

// Each line of testdata/text.tsv has an expression, and the type and value that Flink 2.2 gives for it.
func TestTextFunctionsGiveFlinksAnswers(t *testing.T) {
	table, err := os.ReadFile("testdata/text.tsv")
	require.NoError(t, err)
	for line := range strings.Lines(string(table)) {
		fields := strings.Split(line, "\t")
		got, typ, err := constantJSON(fields[0])
		if assert.NoError(t, err, fields[0]) {
			name, _, _ := strings.Cut(typ.Name(), "<")
			assert.Equal(t, fields[1], name, fields[0])
			assert.JSONEq(t, fields[2], got, fields[0])
		}
	}
}

func TestTextFunctionsAtTheirEdges(t *testing.T) {
	for source, want := range map[string]string{
		`UPPER('straße')`: `"STRASSE"`,
		`LOWER('ΟΔΟΣ')`:   `"οδος"`,
		`ARRAY[LPAD('hi', -1, 'x'), LPAD('hi', 4, ''), RPAD('a😀', 2, 'x'), LPAD('é', 6, 'ñb')]`:               `[null, null, "a?", "ñbñbñé"]`,
		`ARRAY[SUBSTRING('éa', 1, 1), SUBSTRING('李李李李李', 1, 4), SUBSTRING('abc', 1, 4)]`:                      `["é", "李李李李", "abc"]`,
		`ARRAY[LEFT('ab', 9223372036854775807), RIGHT('é李', 1), OVERLAY('😀bc' PLACING 'x' FROM 3)]`:           `["ab", "李", "😀xc"]`,
		`DECODE(ENCODE('a😀', 'UTF-16LE'), 'utf-16le')`:                                                        `"a😀"`,
		`JSON_UNQUOTE(JSON_QUOTE('😀/' || CHR(1)))`:                                                            `"😀/\u0001"`,
		`JSON_VALUE('{"a":1}', '$.a' RETURNING DOUBLE)`:                                                       `1`,
		`JSON_QUERY('[{"a":1},{"s":"x"},{"s":"y"}]', '$[?(!(@.s) || @.s >= ''y'')]')`:                         `"[{\"a\":1},{\"s\":\"y\"}]"`,
		`JSON_OBJECT('a' VALUE NULL, 'b' VALUE ARRAY[ROW(1)] ABSENT ON NULL)`:                                 `"{\"b\":[{\"EXPR$0\":1}]}"`,
		`JSON_ARRAY(JSON_STRING(JSON_ARRAY()), 0.0001e0, -0.5)`:                                               `"[\"[]\",0.00010,-0.5]"`,
		`REPEAT('[', 1001) || REPEAT(']', 1001) IS JSON`:                                                      `false`,
		`PRINTF('%08.2f|%,.1f|%.2E|%#x|%.1e|%g', -1.5e0, 1234.56e0, 0.000999e0, 255, 12500e0, 1e-5)`:          `"-0001.50|1,234.6|9.99E-04|0xff|1.3e+04|1.00000e-05"`,
		`ARRAY_APPEND(ARRAY['a'], 'bc')`:                                                                      `["a", "bc"]`,
		`ARRAY_DISTINCT(ARRAY[ARRAY[1], ARRAY[2], ARRAY[1]])`:                                                 `[[1], [2]]`,
		`ARRAY[MAP_KEYS(MAP_UNION(MAP[2, 5], MAP[1, 6, 2, 7])), MAP_VALUES(MAP_UNION(MAP[2, 5], MAP[2, 7]))]`: `[[2, 1], [7]]`,
	} {
		got, _, err := constantJSON(source)
		if assert.NoError(t, err, source) {
			assert.JSONEq(t, want, got, source)
		}
	}
}

func TestTextFunctionsSayWhatIsWrong(t *testing.T) {
	for source, want := range map[string]string{
		`REPEAT('ab', 2000000000)`:                                 "longer than 16 MiB",
		`RPAD('a', 9223372036854775807, 'b')`:                      "longer than 16 MiB",
		`REPLACE(REPEAT('a', 9999), 'a', REPEAT('b', 9999))`:       "longer than 16 MiB",
		`REGEXP_REPLACE(REPEAT('a', 99), '', REPEAT('b', 999999))`: "longer than 16 MiB",
		`PRINTF('%999999999d', 1)`:                                 "longer than 16 MiB",
		`PRINTF('%tY', 1)`:                                         "%t is not supported",
		`REGEXP('a', 'a(?=b)')`:                                    "look-ahead",
		`'a' SIMILAR TO '(a'`:                                      "invalid regular expression",
		`'a' SIMILAR TO '#a' ESCAPE '#'`:                           "before a special character",
		`UPPER(1)`:                                                 "cannot apply UPPER to (INT)",
		`'a' || 1`:                                                 "cannot apply ||",
		`LOCATE('a')`:                                              "the form is LOCATE(",
		`INSTR('a', 'a', 1, 0)`:                                    "numbered from 1",
		`FROM_BASE64('!')`:                                         "illegal base64",
		`ENCODE('a', 'nope')`:                                      `"nope" is not supported`,
		`SHA2('a', 0)`:                                             "224, 256, 384 or 512",
		`JSON_VALUE('{"a":1.5}', '$.a' RETURNING INTEGER)`:         "RETURNING type",
		`JSON_VALUE('1', '$' RETURNING BIGINT)`:                    "not BIGINT",
		`JSON_VALUE('{}', 'lax $.a' ERROR ON EMPTY)`:               "finds no value",
		`JSON_QUERY('{', '$' ERROR ON ERROR)`:                      "not valid JSON",
		`JSON_EXISTS('[]', '$.sum()')`:                             "sum() is not supported",
		`JSON_EXISTS('[]', '$[?(@.a =~ /x/)]')`:                    "=~ is not supported",
		`JSON_EXISTS(REPEAT('[', 99) || REPEAT(']', 99), '$' || REPEAT('..*', 9))`: "too many times",
		`JSON_STRING(ARRAY[DATE '2020-01-02'])`:                                    "no form for DATE",
		`JSON_STRING(MAP[1, 2])`:                                                   "keys of a JSON object are strings",
		`JSON_OBJECT(CAST(NULL AS STRING) VALUE 1)`:                                "key of a JSON object is NULL",
		`ELEMENT(ARRAY[1, 2])`:                                                     "more than one element",
		`MAP_FROM_ARRAYS(ARRAY[1], ARRAY[1, 2])`:                                   "different lengths, 1 and 2",
		`ARRAY_JOIN(ARRAY[1], ',')`:                                                "cannot apply ARRAY_JOIN",
	} {
		_, _, err := constantJSON(source)
		assert.ErrorContains(t, err, want, source)
	}
}

func TestOneBatchCannotGrowWithoutBound(t *testing.T) {
	s, rows := textSample(t, 100)
	v, err := s.bind("REPEAT('x', 16000000 + n)", s.columns)
	require.NoError(t, err)
	_, err = compute(v.Expr, s.schema, rows, len(rows))
	assert.ErrorContains(t, err, "one batch of rows")
}

// textColumns gives each column the values that its rows are drawn from, beside NULL.
var textColumns = [][]string{
	{"s", `''`, `'a'`, `' a,b=c, '`, `'a rather long string, with commas, in it'`, `'é李😀 and more, é than fits inline'`, `'http://h/p?a=1%41'`},
	{"p", `''`, `'a'`, `','`, `'é'`, `'(a| )+'`, `'%s!'`},
	{"n", "-1", "0", "1", "2", "14"},
	{"j", `'{"a":[1,"a long string with \n an escape"],"b":2}'`, `'[]'`, `'{'`, `'{"b":{"a":1}}'`},
	{"xs", `SPLIT('', ',')`, `ARRAY['a']`, `ARRAY['a string that is not inlined', NULL, 'a', 'a', ',']`},
	{"ds", `ARRAY[1.5, NULL, -2.25]`, `ARRAY[12345678901234567890.5]`},
	{"m", `STR_TO_MAP('')`, `MAP['a', 'a value that is not inlined', 'b', NULL]`},
}

func textSample(t testing.TB, n int) (*sample, []flowtest.Row) {
	s, rows, random := new(sample), make([]flowtest.Row, n), rand.New(rand.NewPCG(2, 3))
	for i, column := range textColumns {
		choices, err := s.bind("ARRAY[NULL, "+strings.Join(column[1:], ", ")+"]", nil)
		require.NoError(t, err)
		typ := choices.Type.Element()
		s.schema = append(s.schema, typ.Field(column[0]))
		s.columns = append(s.columns, functions.Value{Expr: scalar.ColumnOf(s.schema, i), Type: typ})
		for row := range rows {
			rows[row] = append(rows[row], choices.Expr.Value.Items[random.IntN(len(column))])
		}
	}
	return s, rows
}

// textCalls allocate nothing once warm, unlike those that run regular expressions or compile what varies.
var textCalls = []string{
	"s || p || s", "CONCAT_WS(p, s, j)", "CHAR_LENGTH(s)", "INITCAP(s)", "REVERSE(s)", "REPEAT(s, n)", "LPAD(s, n, p)", "RPAD(p, n, s)",
	"REPLACE(s, p, 'xy')", "TRANSLATE(s, 'aé ', 'b')", "OVERLAY(s PLACING p FROM n)", "ELT(n, s, p)", "SUBSTRING(s, n, n)", "SUBSTRING(s, 1, 4)",
	"SUBSTRING(s, 3, 20)", "LEFT(s, n)", "RIGHT(s, n)", "BTRIM(s, p)", "TRIM(s)", "SPLIT_INDEX(s, p, n)", "LOCATE(p, s, n)", "INSTR(s, p, n, 2)",
	"STARTSWITH(s, p)", "ASCII(s)", "CHR(n)", "FROM_BASE64(TO_BASE64(s))", "DECODE(ENCODE(s, 'UTF-16'), 'UTF-16')", "URL_DECODE(URL_ENCODE(s))",
	"PARSE_URL(s, 'QUERY', p)", "MD5(s)", "SHA512(s)", "PRINTF('%s %5d', s, n)", "REGEXP_REPLACE(s, 'a', p)", "STR_TO_MAP(s)",
	"j IS JSON OBJECT", "JSON_EXISTS(j, '$.a')", "JSON_VALUE(j, '$.a[1]' DEFAULT s ON ERROR)", "JSON_QUERY(j, '$..a')",
	"JSON_QUERY(j, '$.a' RETURNING ARRAY<STRING>)", "JSON_OBJECT('s' VALUE s, 'm' VALUE m, 'a' VALUE JSON_ARRAY(n, xs, ds))", "JSON_QUOTE(s)",
	"CARDINALITY(m)", "SPLIT(s, p)", "ARRAY_MAX(xs)", "ARRAY_MIN(ds)", "ARRAY_REVERSE(xs)", "ARRAY_UNION(xs, SPLIT(s, ','))", "ARRAY_EXCEPT(xs, ARRAY['a'])",
	"ARRAY_INTERSECT(ARRAY['a', NULL], xs)", "ARRAY_CONCAT(xs, xs)", "ARRAY_CONTAINS(xs, p)", "ARRAY_CONTAINS(ds, n + 0.5)", "ARRAY_POSITION(xs, p)",
	"ARRAY_REMOVE(xs, p)", "ARRAY_APPEND(ds, n * 1.5)", "ARRAY_PREPEND(xs, s)", "ARRAY_SLICE(xs, n)", "ARRAY_SORT(xs, n > 0)", "ARRAY_JOIN(xs, p, s)",
	"MAP_KEYS(m)", "MAP_VALUES(m)", "MAP_ENTRIES(m)", "MAP_UNION(m, STR_TO_MAP(s))", "MAP_FROM_ARRAYS(xs, ARRAY_REVERSE(xs))",
}

func TestTextFunctionsOfColumnsMatchThoseOfConstants(t *testing.T) {
	s, rows := textSample(t, 100)
	for _, source := range append([]string{
		"UPPER(s)", "LOWER(s)", "TRANSLATE(s, p, j)", "PRINTF(p, n)", "s SIMILAR TO p", "REGEXP(s, p)", "REGEXP_COUNT(s, p)", "REGEXP_INSTR(s, p)",
		"REGEXP_EXTRACT(s, p, n)", "REGEXP_EXTRACT_ALL(s, p, n)", "REGEXP_REPLACE(s, p, '-')", "STR_TO_MAP(s, p, '=')", "JSON_QUERY(j, p)",
	}, textCalls...) {
		v, err := s.bind(source, s.columns)
		require.NoError(t, err, source)
		var want []any
		for _, row := range rows {
			constants := make([]*scalar.Expr, len(row))
			for i, value := range row {
				constants[i] = scalar.LiteralOf(value)
			}
			folded := eval.Fold(v.Expr.Substitute(constants))
			require.Equal(t, scalar.Literal, folded.Op, folded.String())
			require.True(t, folded.Value.Valid || v.Type.Nullable, source)
			want = append(want, plainValue(folded.Value))
		}
		for _, size := range []int{1, 7, len(rows)} {
			got, err := compute(v.Expr, s.schema, rows, size)
			require.NoError(t, err, source)
			for i, value := range got {
				require.Equal(t, want[i], plainValue(value), "%s of %v", source, rows[i])
			}
		}
	}
}

// warmed returns a function that computes an expression over one batch.
func warmed(t testing.TB, s *sample, rows []flowtest.Row, source string) func() {
	v, err := s.bind(source, s.columns)
	require.NoError(t, err)
	builder := vector.NewBatchBuilder(nil, s.schema)
	for _, row := range rows {
		for i, value := range row {
			builder.Columns[i].AppendValue(value)
		}
	}
	projection, batch := eval.NewProjection(nil, []*scalar.Expr{v.Expr}), builder.Batch()
	run := func() {
		if _, err := projection.Eval(batch); err != nil {
			t.Fatal(err)
		}
	}
	for range 3 {
		run()
	}
	return run
}

func TestTextFunctionsAllocateNothingOnceWarm(t *testing.T) {
	s, rows := textSample(t, 100)
	for _, source := range textCalls {
		assert.Zero(t, testing.AllocsPerRun(5, warmed(t, s, rows, source)), source)
	}
}

func BenchmarkTextFunctions(b *testing.B) {
	s, rows := textSample(b, 2048)
	for _, source := range textCalls {
		b.Run(source, func(b *testing.B) {
			for run := warmed(b, s, rows, source); b.Loop(); {
				run()
			}
		})
	}
}
