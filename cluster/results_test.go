package cluster_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// data generates one of the benchmarks' sets.
func data(t *testing.T, set string) string {
	output, err := exec.Command("../bench/peers/gen", set).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return filepath.Join(peers(), "data", set)
}

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// sameOnThree compares three worker processes with one local one.
func sameOnThree(t *testing.T, e etcd, script string, ordered bool, args ...string) {
	local := startSQL(t, nil, script, args...)
	got := printed(t, startWorkers(t, e.cluster(), 3, script, append(args, "--parallelism", "2", "--lease", "20s")...)...)
	want := printed(t, local)
	if !ordered {
		slices.Sort(want)
		slices.Sort(got)
	}
	require.Greater(t, len(want), 1)
	require.Equal(t, len(want), len(got))
	for i := range want {
		require.Equal(t, want[i], got[i], "line %d", i+1)
	}
}

func TestWordCountOnThreeWorkers(t *testing.T) {
	e := startEtcd(t)
	script := fmt.Sprintf(`CREATE TABLE book (line STRING) WITH ('connector' = 'filesystem', 'path' = '%s/split', 'format' = 'raw');
		SELECT word, COUNT(*) FROM book CROSS JOIN UNNEST(SPLIT(LOWER(line), ' ')) AS w (word) GROUP BY word;`, data(t, "text-small"))
	sameOnThree(t, e, script, false)
	sameOnThree(t, e, "SET 'execution.runtime-mode' = 'streaming';\n"+script, false, "--result", "final")
}

func TestTPCHOnThreeWorkers(t *testing.T) {
	e := startEtcd(t)
	dir := data(t, "tpch-small")
	script := strings.ReplaceAll(read(t, dir+"/flink-tables.sql"), "${DATA}", dir)
	for i := range 22 {
		script += read(t, fmt.Sprintf("%s/queries/q%d.sql", dir, i+1)) + "\n"
	}
	script += "SELECT l_comment, l_orderkey, l_linenumber FROM lineitem ORDER BY 1, 2, 3;"
	sameOnThree(t, e, script, true)
}

func TestStatefulNexmarkOnThreeWorkers(t *testing.T) {
	e := startEtcd(t)
	script := "SET 'execution.runtime-mode' = 'streaming';\n" + strings.ReplaceAll(read(t, "../bench/peers/nexmark/tables.sql"), "${DATA}", data(t, "nexmark-small")+"/split")
	// Only these columns do not depend on how ties fall.
	settled := map[string]string{"q18": "auction, bidder, `dateTime`", "q19": "auction, price"}
	for query := range strings.FieldsSeq("q3 q4 q5 q7 q8 q9 q11 q15 q16 q17 q18 q19 q20") {
		_, text, found := strings.Cut(read(t, "../bench/peers/nexmark/"+query+".sql"), "INSERT INTO "+query)
		require.True(t, found, query)
		if columns := settled[query]; columns != "" {
			text = fmt.Sprintf("SELECT %s FROM (%s);\n", columns, strings.TrimRight(text, ";\n"))
		}
		script += text
	}
	sameOnThree(t, e, script, false, "--result", "final")
}

func TestFilesThatShareAReaderAreReadOnce(t *testing.T) {
	e, dir := startEtcd(t), t.TempDir()
	for file := range 2 {
		var content strings.Builder
		content.WriteString("id,note\n")
		for i := range 60_000 {
			fmt.Fprintf(&content, "%d,\"two\nlines of %d\"\n", i, file)
		}
		require.NoError(t, os.WriteFile(fmt.Sprintf("%s/%d.csv", dir, file), []byte(content.String()), 0o600))
	}
	sameOnThree(t, e, fmt.Sprintf("SELECT note, COUNT(*), SUM(id) FROM '%s/*.csv' GROUP BY note ORDER BY note", dir), true)
}
