package binder

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/engine"
)

// Each file in testdata has pairs of lines: a query, and "=" before DuckDB's rows for it.
func TestQueriesAgreeWithDuckDB(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		lines := strings.Split(strings.TrimSpace(string(text)), "\n")
		for i := 0; i < len(lines); i += 2 {
			got, err := run(t, lines[i], engine.Parallelism(1+i/2%3))
			if assert.NoError(t, err, lines[i]) {
				assert.Equal(t, strings.TrimSpace(lines[i+1][1:]), got, lines[i])
			}
		}
	}
}
