package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestJSONOfEveryType(t *testing.T) {
	for sql, want := range map[string]string{
		"CAST(NULL AS INT)":           `null`,
		"TRUE":                        `true`,
		"CAST(-5 AS TINYINT)":         `-5`,
		"9007199254740993":            `9007199254740993`,
		"-0.050":                      `-0.050`,
		"12345678901234567890123.40":  `12345678901234567890123.40`,
		"CAST(0.1 AS FLOAT)":          `0.1`,
		"2e0":                         `2.0`,
		"1e300":                       `1e+300`,
		"CAST('NaN' AS DOUBLE)":       `"NaN"`,
		"CAST('-Infinity' AS DOUBLE)": `"-Infinity"`,
		"'é\"\\\n'":                   `"é\"\\\n"`,
		"x'00ff'":                     `"AP8="`,
		"DATE '0099-12-31'":           `"0099-12-31"`,
		"TIME '01:02:03'":             `"01:02:03"`,

		"TIMESTAMP '1969-12-31 23:59:59.250'":       `"1969-12-31 23:59:59.250"`,
		"TIMESTAMP '2024-02-29 00:00:00.000000001'": `"2024-02-29 00:00:00.000000001"`,
		"TO_TIMESTAMP_LTZ(0, 3)":                    `"1970-01-01 09:00:00.000"`,
		"INTERVAL '14' MONTH":                       `"P14M"`,
		"INTERVAL '1 00:01:02.5' DAY TO SECOND":     `"PT24H1M2.5S"`,
		"ARRAY[1, NULL]":                            `[1,null]`,
		"MAP[1, 'a']":                               `{"1":"a"}`,
		"MAP[DATE '2024-01-02', ARRAY[1.5]]":        `{"2024-01-02":[1.5]}`,
		"ROW(1, INTERVAL '2' MONTH, 3)":             `{"EXPR$0":1,"EXPR$1":"P2M","EXPR$2":3}`,
		"COLLECT('a')":                              `{"a":1}`,
	} {
		assert.Equal(t, `{"v":`+want+"}\n", output(t, "jsonl", "SET 'table.local-time-zone' = 'Asia/Tokyo'; SELECT "+sql+" AS v"), sql)
	}
}

func TestQuotedTextReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := string(bytes.Join(rapid.SliceOf(rapid.SampledFrom(bytes.Split([]byte("a \" , \n \t \\ \x01 é 漢 \xff"), []byte(" ")))).Draw(t, "text"), nil))
		var read string
		require.NoError(t, json.Unmarshal(appendJSONString(nil, []byte(text)), &read))
		require.Equal(t, string([]rune(text)), read)

		record, err := csv.NewReader(bytes.NewReader(quoteCSV([]byte("x,"+text), 2))).Read()
		require.NoError(t, err)
		require.Equal(t, []string{"x", text}, record)
	})
}

func TestCSVTellsNullFromEmpty(t *testing.T) {
	assert.Equal(t, "\"a,b\",e,n,l\n\"say \"\"hi\"\"\",\"\",,\"[1,2]\"\n",
		output(t, "csv", "SELECT 'say \"hi\"' AS `a,b`, '' AS e, CAST(NULL AS STRING) AS n, ARRAY[1, 2] AS l"))
}

func TestAChangelogStartsWithTheOperation(t *testing.T) {
	assert.Equal(t, `{"op":"+I","a":1}`+"\n", output(t, "jsonl", "SELECT 1 AS a", "--result=changelog"))
	assert.Equal(t, "op,a\n+I,1\n", output(t, "csv", "SELECT 1 AS a", "--result=changelog"))
	assert.Contains(t, output(t, "table", "SELECT 1 AS a", "--result=changelog"), "| +I | 1 |")
}

func TestATableIsAlignedAndShowsControlCharacters(t *testing.T) {
	assert.Equal(t, `+-----+-----------+
|   n | s         |
+-----+-----------+
|   1 | 漢字      |
|  20 | a\n\x1b[m |
| 300 | NULL      |
+-----+-----------+
3 rows
`, output(t, "table", "SELECT * FROM (VALUES (1, CAST('漢字' AS STRING)), (20, 'a\n\x1b[m'), (300, NULL)) AS t(n, s) ORDER BY n"))
	assert.Equal(t, "+---+\n| n |\n+---+\n0 rows\n", output(t, "table", "SELECT 1 AS n WHERE FALSE"))
}

func TestALongTableRepeatsItsHeaderWhenItWidens(t *testing.T) {
	got := output(t, "table", sequenceTable(12000)+"SELECT n FROM numbers ORDER BY n")
	assert.Equal(t, 2, strings.Count(got, " n |"))
	assert.True(t, strings.HasSuffix(got, "| 12000 |\n+-------+\n12,000 rows\n"))
}

func TestParallelWritersKeepLinesWholeAndSortedRowsInOrder(t *testing.T) {
	const rows = 50000
	var want strings.Builder
	for n := range rows {
		fmt.Fprintln(&want, rows-n)
	}
	assert.Equal(t, sortedLines(want.String(), 0), sortedRows(t, sequenceTable(rows)+"SELECT n FROM numbers", "--parallelism=3"))
	assert.Equal(t, "n\n"+want.String(), output(t, "csv", sequenceTable(rows)+"SELECT n FROM numbers ORDER BY n DESC", "--parallelism=3"))
}

func TestProgressWaitsAndMakesWayForRows(t *testing.T) {
	var both bytes.Buffer
	s := newScreen(&both, &both)
	s.restartProgress()
	s.drawProgress(s.started.Add(progressDelay/2), 1)
	s.drawProgress(s.started.Add(2*time.Second), 1234567)
	_, err := io.WriteString(s, "row\n")
	require.NoError(t, err)
	assert.Equal(t, eraseLine+"1,234,567 rows read in 2s"+eraseLine+"row\n", both.String())
}

func BenchmarkFormats(b *testing.B) {
	script := sequenceTable(1e6) + "SELECT n, CAST(n AS STRING) AS s, n / 7e0 AS f, CAST(n AS DECIMAL(15, 2)) AS d, DATE '2024-01-01' AS `day` FROM numbers"
	for _, format := range []string{"table", "csv", "jsonl"} {
		b.Run(format, func(b *testing.B) {
			for b.Loop() {
				p := process{stdout: io.Discard, stderr: b.Output(), signals: new(signals)}
				require.Equal(b, exitOK, p.run(b.Context(), []string{"sql", "-e", script, "--format", format}))
			}
		})
	}
}
