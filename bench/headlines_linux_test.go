package main

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// checkout returns a module's root with no results yet, in an environment with the default settings.
func checkout(t *testing.T) string {
	for _, name := range unusualSettings {
		t.Setenv(name, "")
	}
	root := t.TempDir()
	for name, text := range map[string]string{resultsFile: "[]", chartFile: ""} {
		require.NoError(t, os.MkdirAll(filepath.Join(root, filepath.Dir(name)), 0o777))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o666))
	}
	return root
}

// pretend reports on the real jobs with the real runner, but each contestant only prints a time.
// Millrace's is 1 s in a suite's first job and 2 s in the others, and a peer's is peerSeconds.
func pretend(t *testing.T, root string, r *runner, peerSeconds int, names ...string) []comparison {
	jobs, err := pick(names)
	require.NoError(t, err)
	for i, j := range jobs {
		j.data, j.needs, j.input, j.inspect, j.digest, j.contestants = nil, nil, "", nil, nil, slices.Clone(j.contestants)
		for k, c := range j.contestants {
			seconds := peerSeconds
			if c.peer == "" {
				seconds = min(i+1, 2)
			}
			j.contestants[k] = contestant{name: c.name, peer: c.peer, ownTime: true, command: []string{"echo", fmt.Sprint("engine_s ", seconds)}}
		}
		jobs[i] = j
	}
	record, err := newRecorder(root)
	require.NoError(t, err)
	require.NoError(t, r.report(t.Context(), jobs, record))
	saved, err := record.load()
	require.NoError(t, err)
	return saved
}

func runnerWith(t *testing.T, peers ...string) *runner {
	r := &runner{cache: t.TempDir(), runs: 1}
	for _, peer := range peers {
		require.NoError(t, os.Mkdir(filepath.Join(r.cache, peer), 0o777))
		require.NoError(t, os.WriteFile(filepath.Join(r.cache, peer, ".pinned"), nil, 0o666))
	}
	return r
}

func TestSeparateRunsFillTheChart(t *testing.T) {
	root, r := checkout(t), runnerWith(t, "duckdb", "python", "flink-1.20", "flink-2.2")
	var saved []comparison
	for _, suite := range strings.Fields("graph sort tpch-10 nexmark wordcount stream groupby sort-256mib tpch") {
		saved = pretend(t, root, r, 6, suite)
	}
	const duckDB, polars, dataSet = "DuckDB 1.5", "Polars 1.44", "Flink 1.20, DataSet"
	assert.Equal(t, []comparison{
		{"WordCount", duckDB, 1, 6}, {"WordCount", dataSet, 1, 6},
		{"WordCount with Go functions", duckDB, 1, 6}, {"WordCount with Go functions", dataSet, 1, 6},
		{"Streaming WordCount, checkpointed", "Flink 2.2, a checkpoint every second", 1, 6},
		{"Nexmark, geometric mean", "Flink 2.2", 1.935, 6},
		{"TPC-H, scale 1", duckDB, 43, 132}, {"TPC-H, scale 10 in 2 GiB", duckDB, 43, 132},
		{"Group-by", duckDB, 19, 60}, {"Group-by", polars, 19, 60},
		{"Sort", duckDB, 3, 12}, {"Sort", polars, 3, 12}, {"Sort in 256 MiB", duckDB, 3, 12},
		{"PageRank", dataSet, 1, 6},
	}, saved)
	drawn, err := os.ReadFile(filepath.Join(root, chartFile))
	require.NoError(t, err)
	assert.Equal(t, chart(saved), string(drawn))
}

func TestOnlyWholeDefaultRunsBesideAPeerReplaceABar(t *testing.T) {
	root, r := checkout(t), runnerWith(t, "duckdb", "python")
	before := pretend(t, root, r, 6, "sort")
	assert.Equal(t, before, pretend(t, root, r, 9, "sort/int"), "a subset")
	assert.Equal(t, before, pretend(t, root, &runner{cache: r.cache, runs: 1, alone: true}, 9, "sort"), "-alone")
	t.Setenv("ROWS", "1000")
	assert.Equal(t, before, pretend(t, root, r, 9, "sort"), "another size")
	t.Setenv("ROWS", "")
	assert.Equal(t, []comparison{{"Sort", "DuckDB 1.5", 3, 18}, before[1]}, pretend(t, root, runnerWith(t, "duckdb"), 9, "sort"), "no Polars")
}

func TestTitlesTellJobsApart(t *testing.T) {
	jobs, err := pick(nil)
	require.NoError(t, err)
	seen := map[string]bool{}
	for _, j := range jobs {
		assert.False(t, seen[j.title], j.title)
		seen[j.title] = true
	}
}

func TestBarsStartAtOneOnALogarithmicAxis(t *testing.T) {
	var picture struct {
		Rects []struct {
			Class string  `xml:"class,attr"`
			X     float64 `xml:"x,attr"`
			Width string  `xml:"width,attr"`
		} `xml:"rect"`
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal([]byte(chart([]comparison{{"a < b", "P", 1, 4}, {"c", "P", 4, 1}, {"d", "P", 1000, 999}})), &picture))
	win, loss := picture.Rects[1], picture.Rects[2]
	assert.Equal(t, []string{"win", "loss", win.Width}, []string{win.Class, loss.Class, loss.Width})
	assert.Less(t, loss.X, win.X)
	assert.Subset(t, picture.Texts, []string{"a < b", "1×", "4.0×", "0.25×", "0.99×"})
}

func TestTheCommittedChartShowsTheCommittedResults(t *testing.T) {
	saved, err := (&recorder{root: ".."}).load()
	require.NoError(t, err)
	drawn, err := os.ReadFile(filepath.Join("..", chartFile))
	require.NoError(t, err)
	assert.Equal(t, chart(saved), string(drawn), "run make bench")
}
