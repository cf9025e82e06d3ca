package main

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"
)

const released = `package p
import "io"
const Limit = 12
type Kind uint8
const First Kind = 1
type shared struct{ Name string }
func (shared) Promoted() {}
type Set[T comparable] struct { shared; Size int; hidden int }
func (s *Set[U]) Add(U) {}
func (s Set[T]) Len() int { return 0 }
type Sink interface { io.Closer; Write(Kind) error }
type Sealed interface { seal() }
type Number interface { ~int | ~float64 }
func Sum[N Number](values ...N) (n N) { return }
func Open(io.Reader) {}
`

func compile(t *testing.T, text string, from types.Importer) []*types.Package {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, "p.go", text, 0)
	if err != nil {
		t.Fatal(err)
	}
	pkg, err := (&types.Config{Importer: from}).Check(module+"/p", positions, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return []*types.Package{pkg}
}

func TestAChangeIsJudgedAgainstTheListing(t *testing.T) {
	from := importer.Default()
	listing := list(compile(t, released, from))
	for _, c := range []struct {
		old, now, broken string
		stale            bool
	}{
		{"hidden int", "other bool", "", false},
		{"func Open", "func Close() {}\nfunc Open", "", true},
		{"seal()", "seal(); More()", "", true},
		{"func Open(io.Reader) {}", "", "Open: removed", true},
		{"io.Reader", "io.Writer", "Open: changed", true},
		{"12", "13", "Limit: value changed", true},
		{"hidden int", "hidden []int", "comparable", true},
		{"Size int", "Size int64", "Size: changed", true},
		{"Name string", "", "Name: removed", true},
		{"Promoted", "promoted", "Promoted", true},
		{"Add(U)", "Add(U, int)", "Add: changed", true},
		{"(s Set[T])", "(s *Set[T])", "Len: removed", true},
		{"io.Closer;", "io.Closer; Flush();", "Flush: added", true},
	} {
		packages := compile(t, strings.Replace(released, c.old, c.now, 1), from)
		broken, err := breaks(listing, packages, from)
		if report := strings.Join(broken, "\n"); err != nil || !strings.Contains(report, c.broken) || c.broken == "" && report != "" {
			t.Errorf("%q to %q: got %q and %v, want %q", c.old, c.now, report, err, c.broken)
		}
		if stale := !slices.Equal(listing, list(packages)); stale != c.stale {
			t.Errorf("%q to %q: stale is %t", c.old, c.now, stale)
		}
	}
}
