package main

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func setFlags(t *testing.T, values map[string]string) {
	for name, value := range values {
		require.NoError(t, flag.Set(name, value))
		t.Cleanup(func() { require.NoError(t, flag.Set(name, flag.Lookup(name).DefValue)) })
	}
}

func sortedLines(t *testing.T, glob string) (lines []string) {
	paths, err := filepath.Glob(glob)
	require.NoError(t, err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		lines = slices.AppendSeq(lines, strings.Lines(string(content)))
	}
	slices.Sort(lines)
	return lines
}

func TestEachWordGivesItsCountSoFar(t *testing.T) {
	path := filepath.Join(t.TempDir(), "text")
	require.NoError(t, os.WriteFile(path, []byte("To be, or\r\nnot to BE—Éa éa\nto"), 0o600))
	want := []string{"be 1\n", "be 2\n", "not 1\n", "or 1\n", "to 1\n", "to 2\n", "to 3\n", "éa 1\n", "éa 2\n"}
	for _, state := range []string{"memory", "pebble"} {
		for _, functions := range []string{"false", "true"} {
			t.Run(state+", udf "+functions, func(t *testing.T) {
				dir := t.TempDir()
				setFlags(t, map[string]string{"input": path, "output": dir + "/counts", "parallelism": "2", "memory": "1GiB", "state": state, "udf": functions})
				require.NoError(t, run(t.Context()))
				assert.Equal(t, want, sortedLines(t, dir+"/counts"))

				setFlags(t, map[string]string{"output": dir + "/parts", "checkpoint-dir": dir + "/checkpoints", "checkpoint-interval": "1s"})
				for range 2 { // the second run finds the job finished
					require.NoError(t, run(t.Context()))
					assert.Equal(t, want, sortedLines(t, dir+"/parts/*"))
				}
			})
		}
	}
}

func TestWrongFlagsAreNamed(t *testing.T) {
	for want, flags := range map[string]map[string]string{
		"--checkpoint-dir": {"checkpoint-interval": "1s"},
		"--discard":        {"discard": "true", "output": "x"},
		"rocksdb":          {"state": "rocksdb"},
		"--memory":         {"memory": "lots"},
	} {
		t.Run(want, func(t *testing.T) {
			setFlags(t, flags)
			assert.ErrorContains(t, run(t.Context()), want)
		})
	}
}
