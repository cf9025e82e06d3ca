package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

const module = "github.com/millrace/millrace"

// unpromised are the folders that docs/compatibility.md leaves out, and those of programs.
var unpromised = []string{"exchange", "sort", "checkpoint", "join", "operators", "chain", "cmd", "bench", "examples"}

func isPromised(path string) bool {
	relative, ours := strings.CutPrefix(path, module+"/")
	folders := strings.Split(relative, "/")
	return ours && !slices.Contains(unpromised, folders[0]) && !slices.Contains(folders, "internal")
}

// load compiles the promised packages of the module in dir. The importer has them and all that they depend on.
func load(dir string) ([]*types.Package, types.Importer, error) {
	paths, err := goList(dir, "-f", "{{if .GoFiles}}{{.ImportPath}}{{end}}", "./...")
	if err != nil {
		return nil, nil, err
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return !isPromised(path) })
	compiled, err := goList(dir, slices.Concat([]string{"-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, paths)...)
	if err != nil {
		return nil, nil, err
	}
	files := map[string]string{}
	for _, line := range compiled {
		path, file, _ := strings.Cut(line, " ")
		files[path] = file
	}
	exported := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
	packages := make([]*types.Package, len(paths))
	for i, path := range paths {
		if packages[i], err = exported.Import(path); err != nil {
			return nil, nil, err
		}
	}
	return packages, exported, nil
}

func goList(dir string, args ...string) ([]string, error) {
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	return strings.Split(strings.TrimSpace(string(output)), "\n"), nil
}
