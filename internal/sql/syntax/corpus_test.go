package syntax

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParsesScriptsThatFlinkAccepts(t *testing.T) {
	home, _ := os.UserHomeDir()
	for name, dir := range map[string]string{
		"conformance": "../../../../shared/flinksql/cases",
		"nexmark":     "../../../../shared/peers/nexmark",
		"tpch":        filepath.Join(home, ".cache/millrace-peers/data/tpch/queries"),
	} {
		t.Run(name, func(t *testing.T) {
			paths, _ := filepath.Glob(filepath.Join(dir, "*.sql"))
			if len(paths) == 0 {
				t.Skip("no scripts in", dir)
			}
			for _, path := range paths {
				expected, _ := os.ReadFile(strings.TrimSuffix(path, ".sql") + ".expected")
				if strings.HasPrefix(string(expected), `{"error"`) {
					continue
				}
				text, err := os.ReadFile(path)
				require.NoError(t, err)
				_, err = Parse(string(text))
				assert.NoError(t, err, path)
			}
		})
	}
}
