package jsonio

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/files"
	"github.com/millrace/millrace/internal/files/filestest"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// source reads text as the file in.json. With no fields, the schema is inferred.
func source(options Options, text string, fields ...vector.Field) connector.Source {
	s := files.NewSource("in.json", Format(options), files.SourceOptions{FS: fstest.MapFS{"in.json": {Data: []byte(text)}}})
	if fields != nil {
		s, _ = s.(connector.Declarable).Declare(fields)
	}
	return s
}

func read(s connector.Source) ([]string, error) {
	rows, err := new(filestest.Job).Read(s)
	return flowtest.Texts(rows), err
}

func requireRows(t *testing.T, s connector.Source, want ...string) {
	t.Helper()
	rows, err := read(s)
	require.NoError(t, err)
	require.Equal(t, append([]string{}, want...), rows)
}

func requireFailure(t *testing.T, s connector.Source, parts ...string) {
	t.Helper()
	_, err := read(s)
	for _, part := range parts {
		require.ErrorContains(t, err, part)
	}
}

func field(name string, t vector.Type) vector.Field {
	return vector.Field{Name: name, Type: t, Nullable: true}
}

var (
	bigint = vector.Int64.Type()
	text   = vector.String.Type()
	idText = vector.Schema{field("id", bigint), field("s", text)}
)

var layouts = map[string]string{
	"lines":        `{"id":1,"s":"a},{\"\\"}` + "\n" + `{"s":"],[","id":2,"x":[{},[]]}` + "\n" + `{"id":3}`,
	"blank lines":  "\r\n" + `{"id": 1, "s": "a},{\"\\"} ` + "\r\n\r\n \n" + `{"s": "],[", "id": 2}` + "\r\n\xEF\xBB\xBF" + `{"id": 3}` + "\r\n\n",
	"concatenated": `{"id":1,"s":"a},{\"\\"}{"s":"],[","id":2} {"id":3}`,
	"array":        `[{"id":1,"s":"a},{\"\\"},{"s":"],[","id":2,"x":[{},[]]},{"id":3}]`,
	"arrays":       `[{"id":1,"s":"a},{\"\\"}]` + "\n[]\n" + `[{"s":"],[","id":2},{"id":3}]`,
	"pretty array": "[\n  {\n" + `"id": 1, "s": "a},{\"\\"` + "\n  }\n, {\n" + `"s": "],[",` + "\n" + `"id": 2},` + "\n" + `{"id":3}` + "\n]\n",
	"pretty":       `{"id":1,` + "\n" + `"s":"a},{\"\\"}` + "\n{\n" + `"s":"],[","id":2` + "\n}\n" + `{"id"` + "\n:\n3}",
}

func TestEveryLayoutSurvivesACutAtEveryOffset(t *testing.T) {
	for name, content := range layouts {
		for size := 1; size <= len(content); size++ {
			rows, err := (&filestest.Job{Parallelism: 3}).Read(source(Options{splitBytes: size, chunkBytes: size}, content, idText...))
			require.NoError(t, err, "%s in parts of %d", name, size)
			require.Equal(t, []string{`1|a},{"\`, "2|],[", "3|NULL"}, flowtest.SortedTexts(rows), "%s in parts of %d", name, size)
		}
		requireRows(t, files.NewSource("in", Format(Options{SampleBytes: 1}), files.SourceOptions{Reader: strings.NewReader(
			strings.ReplaceAll(content, `,"x":[{},[]]`, ""))}), `1|a},{"\`, "2|],[", "3|NULL")
	}
}

func TestATruncatedArrayIsAnErrorWhateverThePolicy(t *testing.T) {
	for _, content := range []string{layouts["array"], strings.TrimSpace(layouts["pretty array"])} {
		for length := 1; length < len(content); length++ {
			for _, size := range []int{1, 7, 0} {
				options := Options{chunkBytes: size, BadRecords: connector.BadRecordPolicy{Action: connector.Skip}}
				requireFailure(t, source(options, content[:length], idText...), "in.json, line")
			}
		}
	}
	requireFailure(t, source(Options{}, `{"id":1}`+"\n"+`{"id":2`, idText...), "line 2", "cut short")
}

func TestEncodingsAndDateSpellingsGiveTheSameRows(t *testing.T) {
	const clean = `{"né":"café €5","on":"2024-02-01"}` + "\n" + `{"né":"","on":"2024-02-13"}` + "\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	narrow, _ := charmap.Windows1252.NewEncoder().String(clean)
	variants := []string{clean, "\xEF\xBB\xBF" + clean, wide, narrow, strings.ReplaceAll(clean, "\n", "\r"), strings.ReplaceAll(clean, "é", `\u00e9`)}
	for _, dates := range [][2]string{{"01/02/2024", "13/02/2024"}, {`2\/1\/2024`, "2/13/2024"}, {"1 Feb 2024", "February 13, 2024"}} {
		variants = append(variants, strings.NewReplacer("2024-02-01", dates[0], "2024-02-13", dates[1]).Replace(clean))
	}
	for _, variant := range variants {
		requireRows(t, source(Options{}, variant), "café €5|2024-02-01", "|2024-02-13")
		requireRows(t, source(Options{}, variant, field("né", text), field("on", vector.Date.Type())), "café €5|2024-02-01", "|2024-02-13")
	}
	const unclear = `{"on":"01/02/2024"}`
	requireFailure(t, source(Options{}, unclear), "column on", "DayFirst")
	requireFailure(t, source(Options{}, unclear, field("on", vector.Date.Type())), "line 1, column on", "DayFirst")
	requireRows(t, source(Options{MonthFirst: true}, unclear), "2024-01-02")
	requireFailure(t, source(Options{MonthFirst: true, DayFirst: true}, unclear), "contradict")
}

func TestDeclaredTypesCoerceValues(t *testing.T) {
	const refused = "refused"
	for _, c := range []struct {
		t     vector.Type
		pairs []string
	}{
		{bigint, []string{`" 2 "`, "2", "-7.9", "-7", "1.5e3", "1500", "-9223372036854775808", "-9223372036854775808", "9223372036854775808", refused, "true", refused, `""`, refused, "[1]", refused}},
		{vector.Uint64.Type(), []string{"18446744073709551615", "18446744073709551615", "-1", refused}},
		{vector.Int8.Type(), []string{"-128", "-128", "128", refused}},
		{vector.Float64.Type(), []string{"-2e2", "-200", `"1.5"`, "1.5", "NaN", "NaN", `"-Infinity"`, "-Inf", `"high"`, refused}},
		{vector.DecimalOf(6, 2), []string{`"19.995"`, "20.00", "7", "7.00", "-0.004", "0.00", "1e4", refused}},
		{vector.Bool.Type(), []string{"true", "true", "false", "false", `"TRUE"`, "true", `"perhaps"`, refused}},
		{text, []string{`{"a": [1, "b c"]}`, `{"a":[1,"b c"]}`, "12.50", "12.50", "false", "false", `"\ud83d\ude00\ud83d\t"`, "😀\uFFFD\t"}},
		{vector.Bytes.Type(), []string{`"aGk="`, "hi", `"*"`, refused}},
		{vector.Date.Type(), []string{`"2024-02-29"`, "2024-02-29", `"2023-02-29"`, refused}},
		{vector.Type{Kind: vector.Timestamp, Precision: 3}, []string{`"2024-03-10T01:59:59.12399"`, "2024-03-10 01:59:59.123", `"2024-03-10 24:00:00"`, refused}},
		{vector.Instant.Type(), []string{`"2024-03-10 02:00:00Z"`, "2024-03-10 02:00:00", `"2024-03-10T02:00:00+01:00"`, "2024-03-10 01:00:00"}},
		{vector.MapOf(vector.Int32.Type(), vector.ListOf(bigint)), []string{`{"1":[1],"2":null,"\u0031":[2,"3"]}`, "{1=[2, 3], 2=NULL}", `{"x":[]}`, refused, "[]", refused}},
		{vector.StructOf(idText...), []string{`{"id":1},"v":{"s":"x"}`, "(NULL, x)", `{"id":1},"v":null`, "NULL", `{"id":1},"v":5,"v":{}`, "(NULL, NULL)", `"x"`, refused}},
	} {
		for i := 0; i < len(c.pairs); i += 2 {
			if s := source(Options{}, `{"v":`+c.pairs[i]+"}", field("v", c.t)); c.pairs[i+1] == refused {
				requireFailure(t, s, "in.json, line 1, column v")
			} else {
				requireRows(t, s, c.pairs[i+1])
			}
		}
	}
}

func TestExactKeysWinOverFoldedOnesAndLaterOverEarlier(t *testing.T) {
	requireRows(t, source(Options{}, `{"User ID":1} {"user_id":2,"userId":3} {"userId":4,"user_id":5} {"user_id":6,"user_id":7} {"USERID":8,"userId":9}`,
		field("user_id", bigint)), "1", "2", "5", "7", "9")
}

func TestInferenceKeepsEveryValue(t *testing.T) {
	var keys []string
	for i := range 2 * maxStructFields {
		keys = append(keys, fmt.Sprintf(`"k%d":%d`, i, i))
	}
	for _, c := range [][]string{
		{"INT64", "9007199254740993", "9007199254740993", "null", "NULL"},
		{"LIST<INT64>", "[9223372036854775807]", "[9223372036854775807]", "[]", "[]"},
		{"DECIMAL(38,0)", "18446744073709551615", "18446744073709551615"},
		{"FLOAT64", "1", "1", "0.25", "0.25", `"NaN"`, "NaN"},
		{"DECIMAL(38,1)", "9007199254740993", "9007199254740993.0", "0.5", "0.5"},
		{"DECIMAL(38,20)", "0.12345678901234567891", "0.12345678901234567891"},
		{"STRING", "1e999", "1e999"},
		{"STRING", `"007"`, "007", `"8"`, "8"},
		{"STRING", "1.50", "1.50", `"a"`, "a", "[true]", "[true]"},
		{"STRING", `"2024-01-01"`, "2024-01-01", `""`, ""},
		{"STRING", "null", "NULL", "{}", "{}"},
		{"BOOL", "true", "true"},
		{"TIMESTAMP(6)", `"2024-01-01 07:50:00.012"`, "2024-01-01 07:50:00.012"},
		{"INSTANT(9)", `"2024-01-01T07:50:00.123456789Z"`, "2024-01-01 07:50:00.123456789"},
		{"STRUCT<a INT64, b LIST<STRING>>", `{"a":1}`, "(1, NULL)", `{"b":["x"]}`, "(NULL, [x])"},
		{"MAP<STRING, INT64>", "{" + strings.Join(keys, ",") + "}", "{" + strings.NewReplacer(`"`, "", ":", "=").Replace(strings.Join(keys, ", ")) + "}"},
	} {
		var content string
		var want []string
		for i := 1; i < len(c); i += 2 {
			content, want = content+`{"v":`+c[i]+"}\n", append(want, c[i+1])
		}
		s := source(Options{}, content)
		schema, err := s.Schema()
		require.NoError(t, err)
		require.Equal(t, "v "+c[0], schema.String())
		requireRows(t, s, want...)
	}
	requireFailure(t, source(Options{}, ""), "columns are unknown")
	requireFailure(t, source(Options{}, "[1,2]"), "must be a JSON object")
	requireRows(t, source(Options{}, "[]", idText...))
}

func TestWhatTheSampleMissedIsReported(t *testing.T) {
	for _, c := range [][3]string{
		{"1", "1.5", "v"}, {"1", `"007"`, "v"}, {"1", "9223372036854775808", "v"}, {"0.5", "9007199254740993", "v"}, {"true", "1", "v"},
		{"0.12345678901234567891", "0.123456789012345678912", "v"}, {`"2024-01-01"`, `"2024-01-01 10:00:00"`, "v"},
		{`"2024-01-01 10:00:00"`, `"2024-01-01 10:00:00Z"`, "v"}, {`"2024-01-01 10:00:00"`, `"2024-01-01 10:00:00.1234567"`, "v"},
		{"1", `1,"w":2`, "w"}, {"1", `1,"V":2`, "V"}, {"1", `1} {"V":2,"v":3`, "V"}, {`[{"a":1}]`, `[{"b":1}]`, "v.b"},
	} {
		content := `{"v":` + c[0] + "}\n" + `{"v":` + c[1] + "}\n"
		for _, action := range []connector.BadRecordAction{connector.Fail, connector.Skip, connector.KeepWithNulls} {
			options := Options{SampleBytes: 1, BadRecords: connector.BadRecordPolicy{Action: action}}
			requireFailure(t, source(options, content), "line 2, column "+c[2], "SampleBytes")
		}
		_, err := read(source(Options{SampleBytes: math.MaxInt}, content))
		require.NoError(t, err)
	}
}

func TestBadRecordsFollowThePolicy(t *testing.T) {
	lines := []string{`{"id":1,"n":1}`, `{"id":2,"n":"high"}`, `{"id":3,"x":[1,}`, `{"n":4}`, `5`, `{"id":6} x`, `{"id":7}`}
	content, schema := strings.Join(lines, "\r\n"), vector.Schema{{Name: "id", Type: bigint}, field("n", bigint)}
	requireFailure(t, source(Options{}, content, schema...), `in.json, line 2, column n: "high": cannot read this string as INT64`)
	requireFailure(t, source(Options{}, lines[2], schema...), `in.json, line 1, column 16:`, "expected a value, found '}'; remove the comma")
	requireFailure(t, source(Options{}, "[\n{\n\"id\": 1,\n\"n\": tru\n}]", schema...), "line 4, column 6")
	for _, batchRows := range []int{1, 2, 7} {
		for action, want := range map[connector.BadRecordAction][]string{connector.Skip: {"1|1", "7|NULL"}, connector.KeepWithNulls: {"1|1", "2|NULL", "7|NULL"}} {
			var letters []string
			policy := connector.BadRecordPolicy{Action: action, DeadLetter: func(r *connector.BadRecord) error {
				require.Equal(t, lines[r.Line-1], r.Text)
				letters = append(letters, r.Text)
				return nil
			}}
			job := filestest.Job{BatchRows: batchRows}
			rows, err := job.Read(source(Options{BadRecords: policy}, content, schema...))
			require.NoError(t, err)
			require.Equal(t, want, flowtest.Texts(rows))
			require.Equal(t, lines[1:6], letters)
			require.EqualValues(t, 5, job.Bad.Load())
		}
	}
}

func TestLimitsRefuseInBoundedMemory(t *testing.T) {
	requireFailure(t, source(Options{}, `{"x":`+strings.Repeat("[", 1<<20), idText...), "nest deeper")
	requireFailure(t, source(Options{}, "[\n"+strings.Repeat(`{"a":`, 1<<18)), "nest deeper")
	long := `{"s":"` + strings.Repeat("x", 1<<20) + `"}`
	requireFailure(t, source(Options{MaxRecordBytes: 1000}, long, idText...), "MaxRecordBytes")
	requireFailure(t, source(Options{MaxRecordBytes: 1000}, "["+long+"]"), "MaxRecordBytes")
	_, err := (&filestest.Job{Budget: 4 << 20}).Read(source(Options{}, `{"v":[`+strings.Repeat("1,", 1<<19)+"1]}", field("v", vector.ListOf(text))))
	require.ErrorIs(t, err, memory.ErrBudget)
}

func TestALargeArrayIsReadInASmallBudgetAndEstimated(t *testing.T) {
	const rows = 100_000
	s := source(Options{SampleBytes: 1}, "["+strings.Repeat(`{"id":1,"s":"some text that is not short"},`, rows)+"{}]")
	count, job := 0, filestest.Job{Budget: 4 << 20, Columns: []int{}}
	require.NoError(t, job.Scan(s, func(b *vector.Batch) { count += b.Rows() }))
	require.Equal(t, rows+1, count)
	require.Less(t, job.Peak, int64(1<<20))
	require.InEpsilon(t, rows, s.(connector.Estimator).Estimate().Rows, 0.05)
}
