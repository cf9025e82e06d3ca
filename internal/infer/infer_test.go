package infer

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/vector"
)

// inferAndParse returns the type of texts, and their values in it.
func inferAndParse(t *testing.T, texts []string) string {
	var column Column
	for _, text := range texts {
		column.Add([]byte(text))
	}
	spelling := column.Evidence(false).Or(Spelling{Mark: '.', Grouped: true, Order: DayFirst})
	v := vector.Vector{Type: column.Type(spelling), Len: 1, Data: vector.Cast[byte](make([]uint64, 2))}
	result := []string{v.Type.String()}
	for _, text := range texts {
		if trimmed := Trim([]byte(text)); len(trimmed) > 0 && v.Type.Kind != vector.String {
			require.NoError(t, NewParser(v.Type, spelling, true).Parse(v.Data, 0, trimmed), "%q as %s", text, v.Type)
			result = append(result, v.Value(0).String())
		}
	}
	return strings.Join(result, "|")
}

func TestInferenceKeepsEveryValue(t *testing.T) {
	for texts, want := range map[string]string{
		"1| -2 |0|":                  "INT64|1|-2|0",
		"1|2.5|1e3|NaN|\u22124":      "FLOAT64|1|2.5|1000|NaN|-4",
		"0.30000000000000004":        "FLOAT64|0.30000000000000004",
		"0.10000000000000001":        "FLOAT64|0.1",
		"1,200|7":                    "INT64|1200|7",
		"1.234,5|7":                  "FLOAT64|1234.5|7",
		"12345678901234567890|1":     "DECIMAL(38,0)|12345678901234567890|1",
		"9007199254740993|0.5":       "DECIMAL(38,1)|9007199254740993.0|0.5",
		"0.123456789012345678901":    "DECIMAL(38,21)|0.123456789012345678901",
		"TRUE|false":                 "BOOL|true|false",
		"2024-02-29|2024/3/1":        "DATE|2024-02-29|2024-03-01",
		"12/25/2024|1/2/2024":        "DATE|2024-12-25|2024-01-02",
		"1.2.2024|3 Sept 2024":       "DATE|2024-02-01|2024-09-03",
		"Mar 1, 2024 12:05 AM":       "TIMESTAMP(6)|2024-03-01 00:05:00",
		"2024-03-01 1:02:03.1234567": "TIMESTAMP(9)|2024-03-01 01:02:03.1234567",
		"2024-03-01T10:00:00+01:00|2024-03-01 10:00 UTC": "INSTANT(6)|2024-03-01 09:00:00|2024-03-01 10:00:00",
		"10:15:00|1:02:03 PM":                            "TIME(9)|10:15:00|13:02:03",
	} {
		require.Equal(t, want, inferAndParse(t, strings.Split(texts, "|")), texts)
	}
	for _, texts := range []string{
		"", "1|007", "+1", "+1 555", "1 555", "100,200", "1e999", "1e-999", "Nan", "0x10", "1|true", "yes", "2:1", "12:30", "1.2.3",
		strings.Repeat("9", 39), "2023-02-29", "01/02/24", "13/01/2024|01/13/2024", "2024-03-01 10:00|2024-03-01 10:00Z",
	} {
		require.Equal(t, "STRING", inferAndParse(t, strings.Split(texts, "|")), texts)
	}
}

// FuzzInfer holds that every value can be parsed as the type that it led to.
func FuzzInfer(f *testing.F) {
	f.Add("1.234,5", "1e5")
	f.Add("1/2/2024 1:02 pm", "2024-01-02T03:04:05.678")
	f.Add("1 Mar 2024", "10:11:12")
	f.Fuzz(func(t *testing.T, a, b string) {
		inferAndParse(t, []string{a})
		inferAndParse(t, []string{a, b})
	})
}
