package main

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// count runs the program in both modes, which must agree, and returns its lines.
func count(t *testing.T, path string) []string {
	var results [2][]string
	for i := range results {
		*input, *output, *budget, *parallelism, *udf = path, filepath.Join(t.TempDir(), "counts"), "1GiB", 2, i == 1
		require.NoError(t, run(t.Context()))
		content, err := os.ReadFile(*output)
		require.NoError(t, err)
		results[i] = slices.Sorted(strings.Lines(string(content)))
	}
	assert.Equal(t, results[0], results[1])
	return results[0]
}

func write(t *testing.T, path, content string) string {
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestAwkwardTextsCountRight(t *testing.T) {
	cases := map[string][2]string{
		"empty":            {"", ""},
		"CRLF":             {"a b\r\nB\r\n", "a 1\nb 2\n"},
		"BOM":              {"\uFEFFa A", "a 2\n"},
		"no final newline": {"x_1\ny, x_1", "x_1 2\ny 1\n"},
		"invalid UTF-8":    {"ab\xffab\xc3 \xe2\x82ab", "ab 3\n"},
		"Unicode":          {"Éa éA—ΑΩ 日本 ٣", "éa 2\nαω 1\n٣ 1\n日本 1\n"},
	}
	dir := t.TempDir()
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		path := write(t, filepath.Join(dir, name+".txt"), cases[name][0])
		assert.Equal(t, cases[name][1], strings.Join(count(t, path), ""), name)
	}
	assert.Contains(t, count(t, dir), "a 3\n")
	assert.Equal(t, []string{"a 3\n", "b 2\n"}, count(t, filepath.Join(dir, "[BC]*.txt")))
	assert.Contains(t, count(t, ""), "the 12\n")
}

func TestALineOf100MiBCountsRight(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes some seconds")
	}
	words := "Word " + strings.Repeat("-", 1011) + " another"
	path := write(t, filepath.Join(t.TempDir(), "line"), strings.Repeat(words, 100<<10))
	assert.Equal(t, []string{"another 1\n", "anotherword 102399\n", "word 1\n"}, count(t, path))
}
