package csvio

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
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
	"github.com/millrace/millrace/vector"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// source reads texts as the files a.csv, b.csv and so on. A nil schema is inferred.
func source(options Options, schema vector.Schema, texts ...string) connector.Source {
	fsys := fstest.MapFS{}
	for i, text := range texts {
		fsys[fmt.Sprintf("%c.csv", 'a'+i)] = &fstest.MapFile{Data: []byte(text)}
	}
	s := files.NewSource(".", Format(options), files.SourceOptions{FS: fsys})
	if schema != nil {
		s, _ = s.(connector.Declarable).Declare(schema)
	}
	return s
}

func read(t *testing.T, s connector.Source) []string {
	t.Helper()
	rows, err := new(filestest.Job).Read(s)
	require.NoError(t, err)
	return flowtest.Texts(rows)
}

func failure(s connector.Source) error {
	_, err := new(filestest.Job).Read(s)
	return err
}

func schemaText(t *testing.T, s connector.Source) string {
	t.Helper()
	schema, err := s.Schema()
	require.NoError(t, err)
	return schema.String()
}

func nullable(name string, kind vector.Kind) vector.Field {
	return vector.Field{Name: name, Type: kind.Type(), Nullable: true}
}

func required(name string, kind vector.Kind) vector.Field {
	return vector.Field{Name: name, Type: kind.Type()}
}

func TestQuotedNewlinesSurviveACutAtEveryOffset(t *testing.T) {
	schema := vector.Schema{required("id", vector.Int32), required("s", vector.String)}
	for text, want := range map[string][]string{
		"1,\"x\n2,y\"\n3,z\n":                                {"1|x\n2,y", "3|z"},
		"1,5\" nails\n2,\"a\"\"\n3,\"\"b\"\r\n4,6\"\n5,\"\"": {"1|5\" nails", "2|a\"\n3,\"b", "4|6\"", "5|"},
	} {
		for size := 1; size <= len(text); size++ {
			s := files.NewSource("in", Format(Options{chunkBytes: size}), files.SourceOptions{Reader: strings.NewReader(text)})
			s, _ = s.(connector.Declarable).Declare(schema)
			rows, err := (&filestest.Job{Parallelism: 3}).Read(s)
			require.NoError(t, err)
			require.Equal(t, want, flowtest.SortedTexts(rows), "chunks of %d", size)
		}
	}
}

func TestEachFileMayHaveAMarkAndItsOwnOrder(t *testing.T) {
	s := source(Options{}, nil, "\xEF\xBB\xBF\"sku\",n\nk9,2\n", "\xEF\xBB\xBF\"sku\",n\nk9,2\n", "", "N;SKU\n3;k7\n")
	require.Equal(t, "sku STRING, n INT64", schemaText(t, s))
	require.Equal(t, []string{"k9|2", "k9|2", "k7|3"}, read(t, s))
	require.ErrorContains(t, failure(source(Options{}, nil, "a,b\n1,2\n", "a,b,c\n1,2,3\n")), "b.csv: it has the columns a, b, c")
	require.ErrorContains(t, failure(source(Options{}, nil, "a,b\n1,2\n", "a,c\n1,2\n")), `no field "b"`)
}

func TestFilesAsPeopleSaveThemGiveTheSameRows(t *testing.T) {
	const clean = "id,full name,amount,day\n1,Zoë,1234.5,2024-03-01\n2,\"Smith, Ann\",-0.75,2024-12-25\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	windows, _ := charmap.Windows1252.NewEncoder().String(clean)
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	declared := vector.Schema{required("ID", vector.Int32), required("FullName", vector.String), required("Amount", vector.Float64), required("Day", vector.Date)}
	for name, text := range map[string]string{
		"UTF-16":             utf16,
		"Windows-1252":       windows,
		"CRLF":               replace("\n", "\r\n"),
		"CR":                 replace("\n", "\r"),
		"no final newline":   strings.TrimSpace(clean),
		"blank lines":        "\n" + replace("\n", "\n\n  \n"),
		"empty last rows":    clean + ",,,\n,,,\r\n",
		"title":              "Report,,,\n,,,\n" + clean,
		"remarks":            "# Exported: today, by me, for you, at noon, again\nSource,shop\n" + clean,
		"sep line":           "sep=|\n" + replace(", ", ", ", ",", "|"),
		"tabs":               replace(", ", ", ", ",", "\t"),
		"spaces":             replace(", ", ", ", ",", ", "),
		"trailing delimiter": replace("\n", ",\n"),
		"decimal commas":     replace(", ", ", ", ",", ";", "1234.5", "1.234,5", ".", ","),
		"thousands":          replace("1234.5", `"1,234.50"`),
		"day first":          replace("2024-03-01", "01/03/2024", "2024-12-25", "25/12/2024"),
		"month first":        replace("2024-03-01", "3/1/2024", "2024-12-25", "12/25/2024"),
		"month names":        replace("2024-03-01", "1-Mar-2024", "2024-12-25", `"December 25, 2024"`),
	} {
		t.Run(name, func(t *testing.T) {
			want := []string{"1|Zoë|1234.5|2024-03-01", "2|Smith, Ann|-0.75|2024-12-25"}
			require.Equal(t, "id INT64, full name STRING, amount FLOAT64, day DATE", schemaText(t, source(Options{}, nil, text)))
			require.Equal(t, want, read(t, source(Options{}, nil, text)))
			require.Equal(t, want, read(t, source(Options{}, declared, text)))
		})
	}
}

func TestHeaderAndDelimiterDetection(t *testing.T) {
	for text, want := range map[string]string{
		"1,a\n2,b\n":                      "f0 INT64, f1 STRING",
		"1,5;2,5\n3,5;4,5\n":              "f0 FLOAT64, f1 FLOAT64",
		"a,b\nx,y\n":                      "a STRING, b STRING",
		"a,b\n":                           "a STRING, b STRING",
		",a\n0,x\n1,y\n":                  "f0 INT64, a STRING",
		"a,a,A\n1,2,3\n":                  "a INT64, a_2 INT64, A INT64",
		"land,2020,2021\nDE,5,7\n":        "land STRING, 2020 INT64, 2021 INT64",
		"land,2020,2010\nDE,5,7\n":        "land STRING, 2020 INT64, 2010 INT64",
		"a,1990,2010\nb,1985,2001\n":      "f0 STRING, f1 INT64, f2 INT64",
		"tags\na;b\nc;d\n":                "tags STRING",
		"id,tags\n1,a|b|c\n2,d|e|f\n":     "id INT64, tags STRING",
		"id,list\n1,\"1,2\"\n2,\"3,4\"\n": "id INT64, list STRING",
	} {
		require.Equal(t, want, schemaText(t, source(Options{}, nil, text)), text)
	}
	words := vector.Schema{required("value", vector.String)}
	require.Equal(t, []string{"a", "value", "b;c"}, read(t, source(Options{}, words, "a\nvalue\nb;c\n")))
}

func TestAHeaderWithOtherNamesIsPointedOut(t *testing.T) {
	schema := vector.Schema{required("id", vector.Int32), required("s", vector.String)}
	require.ErrorContains(t, failure(source(Options{}, schema, "\"key\",text\r\n1,x\r\n")), "does not name the declared columns")
	require.NotContains(t, failure(source(Options{}, schema, "1,x\nkey,text\n")).Error(), "header")
}

func TestAmbiguityNamesTheOptionThatSettlesIt(t *testing.T) {
	const dates, numbers = "d\n01/02/2024\n", "n;s\n1.234;x\n"
	for _, schema := range []vector.Schema{nil, {required("d", vector.Date)}} {
		require.ErrorContains(t, failure(source(Options{}, schema, dates)), "DayFirst or MonthFirst")
		require.Equal(t, []string{"2024-02-01"}, read(t, source(Options{DayFirst: true}, schema, dates)))
		require.Equal(t, []string{"2024-01-02"}, read(t, source(Options{MonthFirst: true}, schema, dates)))
		late := read(t, source(Options{}, schema, "d\n"+strings.Repeat("01/02/2024\n", 500)+"13/02/2024\n"))
		require.Equal(t, "2024-02-01", late[0])
	}
	require.ErrorContains(t, failure(source(Options{}, nil, numbers)), "DecimalMark")
	require.Equal(t, []string{"1234|x"}, read(t, source(Options{DecimalMark: ','}, nil, numbers)))
	require.Equal(t, []string{"1.234|x"}, read(t, source(Options{DecimalMark: '.'}, nil, numbers)))
}

func TestALateWiderValueIsReportedUnderEveryPolicy(t *testing.T) {
	for _, c := range [][2]string{
		{"1", "1.5"}, {"1", "007"}, {"1", "+1"}, {"1", "12345678901234567890"}, {"1", "x"}, {"true", "1"},
		{"1.5", "0.12345678901234567890"}, {"1.5", "9007199254740993"}, {"1.5", "01.5"},
		{"2024-01-01 10:00:00", "2024-01-01 10:00:00.1234567"}, {"2024-01-01 10:00:00", "2024-01-01 10:00:00+01"},
	} {
		text := "v\n" + strings.Repeat(c[0]+"\n", 200) + c[1] + "\n"
		for _, action := range []connector.BadRecordAction{connector.Fail, connector.Skip, connector.KeepWithNulls} {
			err := failure(source(Options{SampleBytes: 100, BadRecords: connector.BadRecordPolicy{Action: action}}, nil, text))
			require.ErrorContains(t, err, fmt.Sprintf("a.csv, line 202, column v: %q", c[1]))
			require.ErrorContains(t, err, "SampleBytes")
		}
		require.Len(t, read(t, source(Options{SampleBytes: math.MaxInt}, nil, text)), 201)
	}
}

func TestBadRecordPolicies(t *testing.T) {
	const text = "1,ok,10\n2,\"bad\nnumber\",abc\n3,,\n4,\"quoted, comma\",40\r\n5,short\r\nx,no id,6\n7,\"a\"b,7\n8,long,8,8\n"
	schema := vector.Schema{required("id", vector.Int32), nullable("note", vector.String), nullable("n", vector.Int32)}
	good := []string{"1|ok|10", "3||NULL", "4|quoted, comma|40"}
	for _, batchRows := range []int{1, 7, 0} {
		run := func(policy connector.BadRecordPolicy) ([]string, error) {
			job := &filestest.Job{BatchRows: batchRows}
			rows, err := job.Read(source(Options{BadRecords: policy, chunkBytes: 8 * batchRows}, schema, text))
			if err == nil {
				require.EqualValues(t, 5, job.Bad.Load())
			}
			return flowtest.Texts(rows), err
		}
		_, err := run(connector.BadRecordPolicy{})
		require.ErrorContains(t, err, `a.csv, line 2, column n: "abc": not a value of type INT32`)

		rows, _ := run(connector.BadRecordPolicy{Action: connector.Skip})
		require.Equal(t, good, rows)

		rows, _ = run(connector.BadRecordPolicy{Action: connector.KeepWithNulls})
		require.Equal(t, []string{good[0], "2|bad\nnumber|NULL", good[1], good[2], "5|short|NULL", "7|NULL|7", "8|long|8"}, rows)

		var mu sync.Mutex
		var letters []string
		rows, _ = run(connector.BadRecordPolicy{DeadLetter: func(r *connector.BadRecord) error {
			mu.Lock()
			defer mu.Unlock()
			letters = append(letters, fmt.Sprint(r.Line, " ", r.Text))
			return nil
		}})
		require.Equal(t, good, rows)
		require.Equal(t, []string{"2 2,\"bad\nnumber\",abc", "6 5,short", "7 x,no id,6", `8 7,"a"b,7`, "9 8,long,8,8"}, letters)

		full := errors.New("full")
		_, err = run(connector.BadRecordPolicy{DeadLetter: func(*connector.BadRecord) error { return full }})
		require.ErrorIs(t, err, full)
	}
}

func TestARowOfTotalsIsABadRecordWhateverIsRead(t *testing.T) {
	const text = "id,n\n1,5\n2,6\nTotal,11\n"
	_, err := (&filestest.Job{Columns: []int{1}}).Read(source(Options{}, nil, text))
	require.ErrorContains(t, err, `line 4: "Total,11": the record looks like a row of totals`)
	require.Equal(t, []string{"1|5", "2|6"}, read(t, source(Options{BadRecords: connector.BadRecordPolicy{Action: connector.Skip}}, nil, text)))
	require.Equal(t, []string{"Shell|5", "Total|6"}, read(t, source(Options{}, nil, "firm,n\nShell,5\nTotal,6\n")))
}

func TestADeclaredDialect(t *testing.T) {
	options := Options{Delimiter: ';', Quote: '\'', Comment: '#', Nulls: []string{"n/a"}, ElementDelimiter: "|"}
	schema := vector.Schema{
		nullable("id", vector.Int32), nullable("note", vector.String),
		{Name: "amount", Type: vector.DecimalOf(6, 2), Nullable: true}, {Name: "flags", Type: vector.ListOf(vector.String.Type()), Nullable: true},
	}
	text := "# it's first\n1;'Berg; Ida';12.50;a|b\n2;'it''s';n/a;c\n#;'\n007;'n/a'; -0.755 ;\n4;n/a;3;g|n/a\n"
	require.Equal(t, []string{"1|Berg; Ida|12.50|[a, b]", "2|it's|NULL|[c]", "7|n/a|-0.76|NULL", "4|NULL|3.00|[g, NULL]"}, read(t, source(options, schema, text)))
}

func TestEmptyFields(t *testing.T) {
	const text = "a,b\n,\n\"\",x\n"
	schema := vector.Schema{nullable("a", vector.String), nullable("b", vector.String)}
	require.Equal(t, []string{"NULL|NULL", "|x"}, read(t, source(Options{}, nil, text)))
	require.Equal(t, []string{"|", "|x"}, read(t, source(Options{}, schema, text)))
	require.Equal(t, []string{"NULL|NULL", "|x", "NULL|NULL"}, read(t, source(Options{Nulls: []string{""}}, schema, text+",\n")))
	for size := 1; size < 12; size++ {
		require.Equal(t, []string{"1|2", "NULL|NULL", "NULL|NULL", "3|4"}, read(t, source(Options{chunkBytes: size}, nil, "a,b\n1,2\n,\n,\n3,4\n,\n,\n")))
	}
}

func TestBadInputIsRefusedWithItsCause(t *testing.T) {
	pair := vector.Schema{required("a", vector.Int8), required("b", vector.String)}
	cyrillic, _ := charmap.Windows1251.NewEncoder().String("a,b\n1,Привет\n")
	skip := connector.BadRecordPolicy{Action: connector.Skip}
	for _, c := range []struct {
		options    Options
		text, want string
	}{
		{Options{}, "a,b\n1,x\n2,\"cut o", `line 3: "2,\"cut o": a quote opens and never closes`},
		{Options{}, "1,\"cut o", "never closes"},
		{Options{BadRecords: skip}, "a,b\n1,\"x\n2,y\n3,z\n", "line 2"},
		{Options{MaxRecordBytes: 1 << 10}, "a,b\n1,x\n2,\"" + strings.Repeat("x\n", 1<<17), "MaxRecordBytes"},
		{Options{MaxRecordBytes: 1 << 10}, strings.Repeat("x", 1<<17), "no record ends"},
		{Options{}, "a,b\n128,x\n", "out of range"},
		{Options{}, "a,b\n,x\n", "cannot be NULL"},
		{Options{}, "a,c\n1,x\n", `no field "b"`},
		{Options{}, "1,x,y\n", "3 fields to a record, not 2"},
		{Options{}, "a,b,\n" + strings.Repeat("1,x,\n", 99) + "1,x,y\n", "past the last column"},
		{Options{}, cyrillic, "Encoding"},
		{Options{}, "PK\x03\x04", "workbook"},
		{Options{Delimiter: '\n'}, "", "delimiter"},
	} {
		require.ErrorContains(t, failure(source(c.options, pair, c.text)), c.want)
	}
	require.Equal(t, []string{"1|Привет"}, read(t, source(Options{Encoding: charmap.Windows1251}, pair, cyrillic)))
	require.ErrorContains(t, failure(source(Options{}, nil, "")), "is empty")
	require.Empty(t, read(t, source(Options{}, pair, "")))
}

func groupByText(rows int) []byte {
	text := []byte("id1,id2,id3,id4,id5,id6,v1,v2,v3\n")
	for i := range uint32(rows) {
		h := i * 2654435761
		text = fmt.Appendf(text, "id%03d,id%03d,id%010d,%d,%d,%d,%d,%d,%d.%06d\n", h%100, h>>7%100, h%99991, h>>3%100, h>>9%100, h>>5%200000, h>>11%5, h>>13%15, h>>15%100, h%1000000)
	}
	return text
}

func TestOnlyColumnsInUseAreReadInATinyBudget(t *testing.T) {
	text := groupByText(30_000)
	for _, columns := range [][]int{{}, {2, 8}} {
		job := &filestest.Job{Parallelism: 2, Budget: 4 << 20, Columns: columns}
		rows, err := job.Read(source(Options{SampleBytes: 1}, nil, string(text)))
		require.NoError(t, err)
		require.Len(t, rows, 30_000)
		require.Len(t, rows[0], len(columns))
		require.Less(t, job.Peak, int64(512<<10))
	}
}

func BenchmarkRead(b *testing.B) {
	plain := groupByText(400_000)
	quoted := bytes.ReplaceAll(bytes.Replace(bytes.ReplaceAll(plain, []byte(","), []byte(`","`)), []byte("id1"), []byte(`"id1`), 1), []byte("\n"), []byte("\"\n\""))
	for name, text := range map[string][]byte{"plain": plain, "quoted": quoted[:len(quoted)-1]} {
		b.Run(name, func(b *testing.B) {
			s := source(Options{}, nil, string(text))
			_, err := s.Schema()
			require.NoError(b, err)
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				require.NoError(b, new(filestest.Job).Scan(s, func(*vector.Batch) {}))
			}
		})
	}
}
