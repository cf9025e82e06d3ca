// Package layers tests that imports between the module's packages go one way.
package layers

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/millrace/millrace/"

// layers lists folders from the bottom up. A package imports from its own layer
// and those below, and belongs to the most specific folder that holds it.
var layers = [][]string{
	{"internal/simd"},
	{"memory", "metric"},
	{"vector"},
	{"internal/scalar", "internal/convert", "connector", "internal/state"},
	{"expr", "internal/flow", "internal/spec"},
	{"internal", "internal/state/rowcodec", "internal/state/timers", "internal/state/lists"},
	{"exchange", "sort", "checkpoint"},
	{"join", "operators", "chain", "internal/streamtest"},
	{"internal/plan", "internal/optimizer"},
	{"internal/typed", "internal/sql/syntax"},
	{"internal/sql/types"},
	{"internal/sql/functions", "internal/sql"},
	{"internal/sql/binder"},
	{"internal/sql/session"},
	{"engine"},
	{"dataset", "datastream", "table"},
	{"formats", "connectors", "lib", "monitor", "cluster", "enginetest", "internal/sql/sqltest"},
	{"cmd", "examples", "bench", "api"},
}

var (
	publicOnly = []string{"cmd", "examples", "lib/graph", "lib/ml"}
	notPublic  = []string{"internal", "exchange", "sort", "checkpoint", "join", "operators", "chain"}
	// forTheCommand parse SQL and list a catalog, which package table does not promise to others.
	forTheCommand = []string{"internal/sql/syntax", "internal/sql/dialect", "internal/sql/session"}
)

func within(pkg string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") })
}

// layerOf returns -1 for a package that has no layer.
func layerOf(pkg string) int {
	for ; pkg != "."; pkg = path.Dir(pkg) {
		if i := slices.IndexFunc(layers, func(folders []string) bool { return slices.Contains(folders, pkg) }); i >= 0 {
			return i
		}
	}
	return -1
}

// objection says why pkg may not import another package, or is empty if it may.
func objection(pkg, imported string) string {
	switch {
	case layerOf(imported) > layerOf(pkg):
		return "a higher layer"
	case within(pkg, []string{"cmd"}) && within(imported, forTheCommand):
		return ""
	case within(pkg, publicOnly) && within(imported, notPublic):
		return "not public API"
	}
	return ""
}

// imports returns what each file imports, whatever its build tags. Tests are free to import anything.
func imports(t *testing.T) map[string][]string {
	root, files := os.DirFS("../.."), map[string][]string{}
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata"):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(root, name)
		require.NoError(t, err)
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		require.NoError(t, err)
		files[name] = nil
		for _, spec := range file.Imports {
			files[name] = append(files[name], strings.Trim(spec.Path.Value, `"`))
		}
		return nil
	}))
	return files
}

func TestImportsGoOneWay(t *testing.T) {
	files := imports(t)
	require.NotEmpty(t, files)
	for name, paths := range files {
		pkg := path.Dir(name)
		if !assert.NotEqual(t, -1, layerOf(pkg), "%s is in no layer; add its folder to the list", name) {
			continue
		}
		for _, imported := range paths {
			if imported, ours := strings.CutPrefix(imported, module); ours {
				assert.Empty(t, objection(pkg, imported), "%s imports %s", name, imported)
			}
		}
	}
}

func TestTheRulesCatchViolations(t *testing.T) {
	require.Equal(t, -1, layerOf("utils/x"))
	require.NotEmpty(t, objection("internal/spill", "internal/plan"))
	require.NotEmpty(t, objection("operators/aggregate", "engine"))
	require.NotEmpty(t, objection("examples/wordcount", "internal/flow"))
	require.NotEmpty(t, objection("examples/wordcount", "internal/sql/session"))
	require.NotEmpty(t, objection("cmd/millrace", "internal/plan"))
	require.Empty(t, objection("bench", "internal/flow"))
}

func TestTheCoreLinksNoOptionalDependency(t *testing.T) {
	imports(t) // the test cache sees only the files that this process reads
	deps, err := exec.Command("go", "list", "-deps", module+"engine", module+"dataset", module+"table").CombinedOutput()
	require.NoError(t, err, "%s", deps)
	for dep := range strings.FieldsSeq(string(deps)) {
		assert.NotRegexp(t, `grpc|parquet|avro|franz-go|minio-go|etcd`, dep)
	}
}
