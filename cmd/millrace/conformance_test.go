package main

import (
	"encoding/json"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestFlinksAnswers runs the cases that bench/flinksql recorded.
func TestFlinksAnswers(t *testing.T) {
	dir, err := filepath.Abs("../../table/testdata/cases")
	require.NoError(t, err)
	paths, err := filepath.Glob(filepath.Join(dir, "*.sql"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		base := strings.TrimSuffix(path, ".sql")
		t.Run(filepath.Base(base), func(t *testing.T) {
			t.Parallel()
			script := strings.ReplaceAll(readFile(t, path), "${DATA}", filepath.ToSlash(filepath.Join(dir, "data")))
			ordered := regexp.MustCompile(`(?m)^\s*-- ordered\s*$`).MatchString(script)
			expected := parseLines(t, readFile(t, base+".expected"))
			header := expected[0].(map[string]any)
			for _, parallelism := range []string{"1", "3"} {
				got := millrace(t, script, "sql", "--format", "jsonl", "--result", "final", "--parallelism", parallelism)
				if message, rejected := header["error"]; rejected {
					require.Equal(t, exitFailed, got.code, "Flink says: %s", message)
					require.NotEmpty(t, got.stderr)
					require.NotRegexp(t, `panic|goroutine \d`, got.stderr)
					continue
				}
				require.Equal(t, exitOK, got.code, got.stderr)
				rowType := map[string]any{"ROW": header["columns"]}
				missing, extra := difference(rowType, expected[1:], parseLines(t, got.stdout), ordered)
				if len(missing)+len(extra) > 0 {
					t.Fatalf("at parallelism %s, %d rows are missing and %d are extra\nmissing %s\nextra   %s",
						parallelism, len(missing), len(extra), firstRow(missing), firstRow(extra))
				}
			}
		})
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func parseLines(t *testing.T, text string) (values []any) {
	t.Helper()
	for line := range strings.Lines(text) {
		require.True(t, json.Valid([]byte(line)), line)
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.UseNumber()
		var value any
		require.NoError(t, decoder.Decode(&value))
		values = append(values, value)
	}
	return values
}

func firstRow(rows []any) []byte {
	text, _ := json.Marshal(rows[:min(len(rows), 1)])
	return text
}

// difference returns the rows of each side that have no match in the other.
func difference(rowType any, want, got []any, ordered bool) (missing, extra []any) {
	for n, row := range want {
		i := slices.IndexFunc(got, func(other any) bool { return same(rowType, row, other) })
		switch {
		case ordered && i != 0:
			return want[n:], got
		case i < 0:
			missing = append(missing, row)
		default:
			got = slices.Delete(got, i, i+1)
		}
	}
	return missing, got
}

// same compares two JSON values of a recorded type.
func same(sqlType, want, got any) bool {
	name, _ := sqlType.(string)
	nested, _ := sqlType.(map[string]any)
	switch want := want.(type) {
	case []any:
		got, ok := got.([]any)
		return ok && slices.EqualFunc(want, got, func(w, g any) bool { return same(nested["ARRAY"], w, g) })
	case map[string]any:
		got, ok := got.(map[string]any)
		for key, value := range want {
			valueType := nested["MAP"]
			if fields, isRow := nested["ROW"].(map[string]any); isRow {
				valueType = fields[key]
			}
			if other, found := got[key]; !found || !same(valueType, value, other) {
				return false
			}
		}
		return ok && len(want) == len(got)
	case json.Number:
		got, ok := got.(json.Number)
		return ok && (want == got || sameNumber(name == "FLOAT" || name == "DOUBLE", want, got))
	case string:
		got, ok := got.(string)
		return ok && (want == got || strings.HasPrefix(name, "TIME") && trimFraction(want) == trimFraction(got))
	}
	return want == got
}

func sameNumber(approximate bool, a, b json.Number) bool {
	if approximate {
		x, _ := a.Float64()
		y, _ := b.Float64()
		return math.Abs(x-y) <= 1e-9*max(math.Abs(x), math.Abs(y))
	}
	x, _ := new(big.Rat).SetString(a.String())
	y, _ := new(big.Rat).SetString(b.String())
	return x.Cmp(y) == 0
}

func trimFraction(text string) string {
	if !strings.Contains(text, ".") {
		return text
	}
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}

func TestTheComparisonTellsResultsApart(t *testing.T) {
	rowType := parseLines(t, `{"ROW":{"d":"DECIMAL(20, 1)","f":"DOUBLE","t":"TIME(3)","s":"STRING","a":{"ARRAY":"INT"}}}`)[0]
	for _, c := range []struct {
		want, got string
		same      bool
	}{
		{`{"d":1.0}`, `{"d":1}`, true},
		{`{"d":9007199254740993}`, `{"d":9007199254740992}`, false},
		{`{"d":1}`, `{"d":"1"}`, false},
		{`{"d":null}`, `{"f":null}`, false},
		{`{"d":1}`, `{"d":1,"f":1}`, false},
		{`{"f":1}`, `{"f":1.0000000001}`, true},
		{`{"f":1}`, `{"f":1.00001}`, false},
		{`{"t":"10:00:00"}`, `{"t":"10:00:00.000"}`, true},
		{`{"s":"1.0"}`, `{"s":"1.00"}`, false},
		{`{"a":[1,2]}`, `{"a":[2,1]}`, false},
	} {
		assert.Equal(t, c.same, same(rowType, parseLines(t, c.want)[0], parseLines(t, c.got)[0]), c)
	}
	for ordered, wrong := range map[bool]int{false: 0, true: 2} {
		missing, _ := difference("INT", parseLines(t, "1\n2"), parseLines(t, "2\n1"), ordered)
		assert.Len(t, missing, wrong)
	}
}
