package jsonfn

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// errPathSyntax is a path's fault that ON ERROR handles. What is not supported always fails.
var errPathSyntax = errors.New("the JSON path is not valid")

type stepKind uint8

const (
	byName stepKind = iota
	byIndex
	byRange
	byFilter
	everyChild
	everyLevel // the node and all that it holds, at any depth
	sizeOf
)

type step struct {
	kind    stepKind
	names   []string
	indexes []int // or the two ends of a range; a negative one counts from the end
	filter  *condition
}

type path struct {
	lax      bool
	relative bool // starts at a filter's node
	steps    []step
	// definite is the number of first steps that select at most one value. Only they can miss.
	definite int
}

// condition is a node of a filter: an operator, a path or a constant.
type condition struct {
	operator    string
	left, right *condition
	path        *path
	constant    node
}

var (
	pathMode    = regexp.MustCompile(`(?is)^\s*(strict|lax)\s+(.+)$`)
	plainName   = regexp.MustCompile(`^[^.\[( ]+`)
	operandName = regexp.MustCompile(`^[^.\[() <>=!&|~]+`)
	quotedName  = regexp.MustCompile(`^(?s:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")`)
	backslashed = regexp.MustCompile(`(?s)\\(.)`)
	wholeNumber = regexp.MustCompile(`^-?\d+`)
	comparison  = regexp.MustCompile(`^(?:[=!]=|[<>]=?)`)
	otherTest   = regexp.MustCompile(`^(?:=~|[a-zA-Z]+)`)
	literal     = regexp.MustCompile(`^(?:true|false|null|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)`)
)

// CheckPath returns an error if a path uses what is not supported.
func CheckPath(source string) error {
	if _, err := parsePath(source); !errors.Is(err, errPathSyntax) {
		return err
	}
	return nil
}

// parsePath reads a path in the dialect of Jayway's JsonPath, which is strict unless it starts with lax.
func parsePath(source string) (*path, error) {
	p, lax := pathParser{rest: source}, false
	if parts := pathMode.FindStringSubmatch(source); parts != nil {
		p.rest, lax = parts[2], strings.EqualFold(parts[1], "lax")
	}
	if p.rest = strings.TrimSpace(p.rest); !p.cut("$") && !p.cut("@") {
		p.rest = "." + p.rest
	}
	result := p.path(plainName)
	if result.lax = lax; p.rest != "" {
		p.fail(errPathSyntax)
	}
	return result, p.err
}

type pathParser struct {
	rest  string
	depth int
	err   error
}

func (p *pathParser) fail(err error) {
	if p.rest = ""; p.err == nil {
		p.err = err
	}
}

func (p *pathParser) cut(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

// accept is cut after any spaces.
func (p *pathParser) accept(prefix string) bool {
	p.rest = strings.TrimLeft(p.rest, " ")
	return p.cut(prefix)
}

func (p *pathParser) expect(prefix string) {
	if !p.accept(prefix) {
		p.fail(errPathSyntax)
	}
}

func (p *pathParser) take(token *regexp.Regexp) string {
	p.accept("")
	found := token.FindString(p.rest)
	p.rest = p.rest[len(found):]
	return found
}

// grow bounds the steps and operators, over which parsing and evaluation recurse.
func (p *pathParser) grow() {
	if p.depth++; p.depth > maxDepth {
		p.fail(fmt.Errorf("a JSON path may have at most %d parts", maxDepth))
	}
}

func (p *pathParser) path(name *regexp.Regexp) *path {
	result := new(path)
	for p.grow(); ; p.grow() {
		dotted := p.cut(".")
		if dotted && p.cut(".") {
			result.steps = append(result.steps, step{kind: everyLevel})
		}
		if p.cut("[") {
			result.steps = append(result.steps, p.bracketed())
			p.expect("]")
		} else if dotted {
			result.steps = append(result.steps, p.named(name))
		} else {
			break
		}
	}
	for i, s := range result.steps {
		// Several names at the end select one object that has them.
		if s.kind != sizeOf && (s.kind != byIndex || len(s.indexes) > 1) && (s.kind != byName || len(s.names) > 1 && i < len(result.steps)-1) {
			break
		}
		result.definite++
	}
	return result
}

func (p *pathParser) named(token *regexp.Regexp) step {
	if p.cut("*") {
		return step{kind: everyChild}
	}
	name := p.take(token)
	switch {
	case name == "":
		p.fail(errPathSyntax)
	case (name == "length" || name == "size") && p.cut("()"):
		return step{kind: sizeOf}
	case p.cut("("):
		p.fail(fmt.Errorf("the function %s() is not supported in a JSON path; length() is", name))
	}
	return step{kind: byName, names: []string{name}}
}

func (p *pathParser) quoted() (string, bool) {
	name := p.take(quotedName)
	if name == "" {
		return "", false
	}
	return backslashed.ReplaceAllString(name[1:len(name)-1], "$1"), true
}

func (p *pathParser) integer(absent int) int {
	n, err := strconv.ParseInt(p.take(wholeNumber), 10, 32)
	if err != nil {
		return absent
	}
	return int(n)
}

func (p *pathParser) bracketed() (s step) {
	const absent = math.MaxInt32
	switch {
	case p.accept("*"):
		return step{kind: everyChild}
	case p.accept("?"):
		p.expect("(")
		s = step{kind: byFilter, filter: p.disjunction()}
		p.expect(")")
		return s
	}
	for more := true; more; more = p.accept(",") {
		if name, ok := p.quoted(); ok && s.indexes == nil {
			s.names = append(s.names, name)
			continue
		}
		index := p.integer(absent)
		if s.names == nil && s.indexes == nil && p.accept(":") {
			return step{kind: byRange, indexes: []int{index % absent, p.integer(absent)}}
		}
		if s.kind, s.indexes = byIndex, append(s.indexes, index); index == absent || s.names != nil {
			p.fail(errPathSyntax)
		}
	}
	return s
}

func (p *pathParser) disjunction() *condition {
	return p.chain("||", func() *condition { return p.chain("&&", p.test) })
}

func (p *pathParser) chain(operator string, operand func() *condition) *condition {
	c := operand()
	for p.accept(operator) {
		c = &condition{operator: operator, left: c, right: operand()}
	}
	return c
}

func (p *pathParser) test() *condition {
	switch p.grow(); {
	case p.accept("!"):
		return &condition{operator: "!", left: p.test()}
	case p.accept("("):
		defer p.expect(")")
		return p.disjunction()
	}
	c := p.operand()
	if operator := p.take(comparison); operator != "" {
		return &condition{operator: operator, left: c, right: p.operand()}
	}
	if operator := p.take(otherTest); operator != "" {
		p.fail(fmt.Errorf("the operator %s is not supported in a JSON path; only ==, !=, <, <=, >, >=, &&, || and ! are", operator))
	}
	return c
}

func (p *pathParser) operand() *condition {
	if relative := p.accept("@"); relative || p.accept("$") {
		c := &condition{path: p.path(operandName)}
		c.path.relative = relative
		return c
	}
	if s, ok := p.quoted(); ok {
		return &condition{constant: node{kind: str, value: []byte(s)}}
	}
	var d document
	if !d.parse([]byte(p.take(literal))) {
		p.fail(errPathSyntax)
	}
	return &condition{constant: d.nodes[0]}
}
