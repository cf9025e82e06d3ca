package compat

import (
	"encoding/json"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/millrace/millrace/connectors/blackhole"
	_ "github.com/millrace/millrace/connectors/datagen"
	_ "github.com/millrace/millrace/formats/json"
	"github.com/millrace/millrace/internal/sql/sqltest"
	"github.com/millrace/millrace/table"
)

var addIDs = flag.Bool("add-ids", false, "add the queries that testdata/state_ids.txt lacks")

const changedIDs = `%s would no longer find its state in users' checkpoints.
Keep the change out of streaming plans, or have it keep the old ids: see "State ids" in docs/compatibility.md.
Only if you have edited the query itself, delete its line in testdata/state_ids.txt and run this test with -add-ids.`

// streamingScripts returns, by name, the streaming cases that Flink accepts, and Nexmark's queries.
func streamingScripts(t *testing.T) map[string]string {
	read := func(name string) string {
		text, err := fs.ReadFile(module, name)
		require.NoError(t, err)
		return strings.ReplaceAll(string(text), "\r\n", "\n")
	}
	names := func(glob string) []string {
		all, err := fs.Glob(module, glob)
		require.NoError(t, err)
		require.NotEmpty(t, all)
		return all
	}
	const streaming = "SET 'execution.runtime-mode' = 'streaming';\n"
	scripts := map[string]string{}
	for _, name := range names("table/testdata/cases/*.sql") {
		base := strings.TrimSuffix(name, ".sql")
		if script := read(name); strings.Contains(script, streaming) && !strings.HasPrefix(read(base+".expected"), `{"error"`) {
			scripts[path.Base(base)] = script
		}
	}
	for _, name := range names("bench/peers/nexmark/q*.sql") {
		scripts["nexmark_"+strings.TrimSuffix(path.Base(name), ".sql")] = streaming + read("bench/peers/nexmark/tables.sql") + read(name)
	}
	return scripts
}

// jobStatement matches the start of a statement that would run a job.
var jobStatement = regexp.MustCompile(`(;\s*(?:--.*\s*)*)(SELECT|WITH|INSERT|\()`)

// plannedIDs returns the sorted state ids of each job of a script, none of which runs.
func plannedIDs(t *testing.T, script string) (all []string) {
	script = jobStatement.ReplaceAllString(script, "${1}EXPLAIN JSON_EXECUTION_PLAN $2")
	script = strings.ReplaceAll(script, "${DATA}", filepath.ToSlash(filepath.Join(testdata, "../../../table/testdata/cases/data")))
	for result, err := range sqltest.New(t).Script(t.Context(), script) {
		require.NoError(t, err)
		if result.Kind() == table.Done {
			continue
		}
		var plan struct {
			OptimizedPlan []struct{ Kind, Name, StateID string }
		}
		require.NoError(t, json.Unmarshal([]byte(result.Text()), &plan), "a statement was not explained")
		var ids []string
		for _, operator := range plan.OptimizedPlan {
			switch {
			case operator.StateID == "":
			case operator.Kind == "Source": // sources differ only in their order, so two could swap positions
				ids = append(ids, operator.StateID+"="+operator.Name)
			default:
				ids = append(ids, operator.StateID)
			}
		}
		require.NotEmpty(t, ids)
		slices.Sort(ids)
		all = append(all, ids...)
	}
	return all
}

func TestStreamingQueriesKeepTheirStateIDs(t *testing.T) {
	golden := filepath.Join(testdata, "state_ids.txt")
	text, err := os.ReadFile(golden)
	require.NoError(t, err)
	released := map[string][]string{}
	for line := range strings.Lines(string(text)) {
		words := strings.Fields(line)
		released[words[0]] = words[1:]
	}
	scripts := streamingScripts(t)
	for name := range released {
		assert.NotEmpty(t, scripts[name], "the query %s is gone, and guards its ids no more", name)
	}
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		t.Run(name, func(t *testing.T) {
			ids := plannedIDs(t, scripts[name])
			switch want, known := released[name]; {
			case known:
				assert.Equal(t, want, ids, changedIDs, name)
			case *addIDs:
				text = append(text, name+" "+strings.Join(ids, " ")+"\n"...)
			default:
				t.Error("the query is new: run go test ./internal/compat -run StateIDs -add-ids")
			}
		})
	}
	if *addIDs {
		require.NoError(t, os.WriteFile(golden, []byte(strings.Join(slices.Sorted(strings.Lines(string(text))), "")), 0o666))
	}
}
