// Api keeps millrace.txt, the listing of the exported API, which is also the
// baseline that apidiff compares the code with. Run it in this folder:
//
//	go run . check|write
//
// It reads the compiler's export data, so it is quick if the packages were built with the same GOFLAGS.
package main

import (
	"errors"
	"fmt"
	"go/types"
	"io/fs"
	"log"
	"os"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
)

const listingFile = "millrace.txt"

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 || os.Args[1] != "check" && os.Args[1] != "write" {
		log.Fatal("usage: go run . check|write")
	}
	if err := run(os.Args[1] == "write"); err != nil {
		log.Fatal("api: ", err)
	}
}

func run(write bool) error {
	packages, importer, err := load("..")
	if err != nil {
		return err
	}
	text, err := os.ReadFile(listingFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	committed, current := strings.FieldsFunc(string(text), func(c rune) bool { return c == '\n' || c == '\r' }), list(packages)
	broken, err := breaks(committed, packages, importer)
	if err != nil {
		return err
	}
	for _, change := range broken {
		log.Print("incompatible: ", change)
	}
	if write {
		return save(current, packages, importer)
	}
	if len(broken) > 0 {
		return errors.New("these changes break programs; keep the old forms beside the new, as docs/compatibility.md promises")
	}
	if !slices.Equal(committed, current) {
		logMissing("-", committed, current)
		logMissing("+", current, committed)
		return fmt.Errorf("api/%s is stale; run make api, and commit it", listingFile)
	}
	return nil
}

// breaks returns the changes since a listing that apidiff finds incompatible.
func breaks(listing []string, packages []*types.Package, importer types.Importer) (messages []string, err error) {
	baseline, err := declare(listing, importer)
	if err != nil {
		return nil, err
	}
	for _, change := range apidiff.ModuleChanges(&apidiff.Module{Path: module, Packages: baseline}, &apidiff.Module{Path: module, Packages: packages}).Changes {
		if !change.Compatible {
			messages = append(messages, change.Message)
		}
	}
	return messages, nil
}

// save refuses a listing that the next check would fail with.
func save(listing []string, packages []*types.Package, importer types.Importer) error {
	broken, err := breaks(listing, packages, importer)
	if err != nil {
		return err
	}
	if len(broken) > 0 {
		return fmt.Errorf("list.go or declare.go cannot express these declarations:\n%s", strings.Join(broken, "\n"))
	}
	return os.WriteFile(listingFile, []byte(strings.Join(listing, "\n")+"\n"), 0o666)
}

func logMissing(mark string, lines, from []string) {
	for _, line := range lines {
		if !slices.Contains(from, line) {
			log.Print(mark, line)
		}
	}
}
