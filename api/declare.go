package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// declare returns the packages that a listing describes, by way of Go source, which every later Go reads.
func declare(listing []string, importer types.Importer) (packages []*types.Package, err error) {
	features := map[string][]string{}
	for _, line := range listing {
		folder, feature, _ := strings.Cut(strings.TrimPrefix(line, "pkg "), ", ")
		features[folder] = append(features[folder], feature)
	}
	for _, folder := range slices.Sorted(maps.Keys(features)) {
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, folder, source(features[folder]), parser.SkipObjectResolution)
		if err != nil {
			return nil, fmt.Errorf("the listing is malformed; restore api/%s from git: %w", listingFile, err)
		}
		// Checking goes on after an error. A type that another package has dropped is invalid, which apidiff reports as a change.
		config := types.Config{Importer: importer, Error: func(error) {}}
		pkg, _ := config.Check(module+"/"+folder, positions, []*ast.File{file}, nil)
		packages = append(packages, pkg)
	}
	return packages, nil
}

// memberLine matches a struct or an interface, and one of its members if the line has one.
var memberLine = regexp.MustCompile(`^(type .*? (?:struct|interface))(?:, (.*))?$`)

// source returns a file that declares the features.
func source(features []string) string {
	var clause, imports, declarations string
	members := map[string][]string{}
	for _, feature := range features {
		keyword, rest, _ := strings.Cut(feature, " ")
		switch match := memberLine.FindStringSubmatch(feature); {
		case match != nil:
			members[match[1]] = append(members[match[1]], match[2])
		case keyword == "package":
			clause = feature + "\n"
		case keyword == "import":
			imports += feature + "\n"
		case keyword == "func":
			declarations += feature + " { panic(0) }\n"
		case keyword == "method":
			declarations += "func " + rest + " { panic(0) }\n"
		case keyword != "aliased":
			declarations += feature + "\n"
		}
	}
	for _, head := range slices.Sorted(maps.Keys(members)) {
		declarations += head + " {\n" + body(head, members[head]) + "}\n"
	}
	return clause + imports + declarations
}

func body(head string, members []string) (text string) {
	if strings.HasSuffix(head, " struct") && !slices.Contains(members, "comparable") {
		text = "_ func()\n"
	}
	for _, member := range members {
		if member != "comparable" {
			text += strings.TrimPrefix(strings.TrimPrefix(member, "embedded "), "unexported ") + "\n"
		}
	}
	return text
}
