package syntax

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Limits past which a script is refused.
const (
	MaxScriptBytes    = 16 << 20
	MaxStatementBytes = 1 << 20
	// MaxDepth bounds the height of a statement's tree. Each level of nesting
	// counts (a subquery, up to three times), and each link in a chain of
	// operators, joins or set operations.
	// Lists, and chains of AND or OR, are flat and do not.
	MaxDepth = 1000
)

// Parse parses a script, whose last semicolon is optional. Its error is an [*Error].
func Parse(source string) ([]Statement, error) {
	return run(source, (*parser).script)
}

// ParseExpr parses one expression, which may be a [Star].
func ParseExpr(source string) (Expr, error) { return run(source, (*parser).exprOrStar) }

// ParseType parses one data type.
func ParseType(source string) (*Type, error) { return run(source, (*parser).dataType) }

// run applies a rule to the whole of source. Rules fail by panicking with an *Error.
func run[T any](source string, rule func(*parser) T) (result T, err error) {
	if len(source) > MaxScriptBytes {
		return result, Errorf(source, 0, "the script is larger than the limit of %d MiB; split it", MaxScriptBytes>>20)
	}
	defer func() {
		if r := recover(); r != nil {
			e, ok := r.(*Error)
			if !ok {
				panic(r)
			}
			err = e
		}
	}()
	p := &parser{lexer: lexer{source: source}}
	p.advance()
	parsed := rule(p)
	if p.token.kind != endToken {
		p.expected("the end of the text")
	}
	return parsed, nil
}

// parser descends recursively, with bounded lookahead and no backtracking.
type parser struct {
	lexer    lexer
	token    token
	previous token
	tried    []string // keywords that would have fitted at token
	alias    token    // the last alias without AS, which may be a misspelt keyword
	start    Pos      // of the statement
	params   int
	repeated int // bytes of expressions that the tree holds more than once
	depth    int // of the node being parsed
	peak     int // the depth of the lowest node under it
	inMatch  bool
}

var (
	// reserved words are names only in quotes or after a dot.
	reserved = setOf(`ALL AND AS BETWEEN CASE CROSS DISTINCT ELSE EXCEPT FALSE FROM FULL GROUP HAVING
		IN INNER INTERSECT IS JOIN LATERAL LIKE LIMIT NATURAL NOT NULL ON OR ORDER SELECT TABLE THEN
		TRUE UNION USING VALUES WHEN WHERE WITH`)
	// clauseWords are names, but are aliases only after AS.
	clauseWords    = setOf("END FETCH FOR LEFT MATCH_RECOGNIZE MINUS OFFSET OUTER PARTITION QUALIFY RIGHT TABLESAMPLE WINDOW")
	clauseKeywords = strings.Fields("FROM WHERE GROUP HAVING ORDER LIMIT OFFSET JOIN LEFT RIGHT INNER CROSS UNION EXCEPT INTERSECT QUALIFY BETWEEN LIKE AND")
)

func (p *parser) pos() Pos { return p.token.Start }

func (p *parser) advance() token {
	if p.token.End-p.start > MaxStatementBytes {
		p.fail(p.start, "the statement is larger than the limit of %d MiB; split it, or read its data from a file", MaxStatementBytes>>20)
	}
	p.previous, p.token, p.tried = p.token, p.lexer.next(), p.tried[:0]
	if p.token.kind == unclosedToken {
		p.fail(p.pos(), "this %s is never closed", p.token.text)
	}
	return p.previous
}

// peek returns the nth token after the current one.
func (p *parser) peek(n int) (t token) {
	l := p.lexer
	for range n {
		t = l.next()
	}
	return t
}

// is reports whether the given keywords or signs, separated by spaces, come next.
func (p *parser) is(phrase string) bool {
	word, rest, more := strings.Cut(phrase, " ")
	if p.token.key != word {
		p.tried = append(p.tried, word)
		return false
	}
	for l := p.lexer; more; {
		if word, rest, more = strings.Cut(rest, " "); l.next().key != word {
			return false
		}
	}
	return true
}

func (p *parser) accept(phrase string) bool {
	if !p.is(phrase) {
		return false
	}
	p.expect(phrase)
	return true
}

// clause is accept for a phrase that its first word commits to.
func (p *parser) clause(first, rest string) bool {
	if !p.accept(first) {
		return false
	}
	p.expect(rest)
	return true
}

func (p *parser) expect(phrase string) {
	for word := range strings.SplitSeq(phrase, " ") {
		if !p.is(word) {
			p.expected(strconv.Quote(word))
		}
		p.advance()
	}
}

// acceptAny returns the first of the phrases that comes next, or "".
func (p *parser) acceptAny(phrases ...string) string {
	if i := slices.IndexFunc(phrases, p.accept); i >= 0 {
		return phrases[i]
	}
	return ""
}

func (p *parser) expectAny(phrases ...string) string {
	phrase := p.acceptAny(phrases...)
	if phrase == "" {
		p.expected("one of " + strings.Join(phrases, ", "))
	}
	return phrase
}

func (p *parser) fail(pos Pos, format string, args ...any) {
	panic(Errorf(p.lexer.source, pos, format, args...))
}

// refuse fails if one of the phrases comes next.
func (p *parser) refuse(phrases ...string) {
	pos, tried := p.pos(), len(p.tried)
	if phrase := p.acceptAny(phrases...); phrase != "" {
		p.fail(pos, "%s is not supported", phrase)
	}
	p.tried = p.tried[:tried]
}

func (p *parser) expected(what string) {
	found := "the end of the text"
	if p.token.kind != endToken {
		found = fmt.Sprintf("%.40q", p.token.Text(p.lexer.source))
	}
	if p.alias.kind == wordToken && p.alias == p.previous {
		if near := Nearest(p.alias.text, clauseKeywords); near != "" {
			p.fail(p.alias.Start, "unexpected %q before %s; did you mean %s?", p.alias.text, found, near)
		}
	}
	if p.token.kind == wordToken && !reserved[p.token.key] {
		if near := Nearest(p.token.text, p.tried); near != "" {
			found += "; did you mean " + near + "?"
		}
	}
	p.fail(p.pos(), "expected %s, found %s", what, found)
}

// enter starts a subtree; use it as defer p.leave(p.enter()).
func (p *parser) enter() (outerPeak int) {
	outerPeak, p.peak = p.peak, p.depth
	p.depth++
	p.grow()
	return outerPeak
}

func (p *parser) leave(outerPeak int) {
	p.depth--
	p.peak = max(p.peak, outerPeak)
}

// grow notes that the subtree so far becomes the child of a new node.
func (p *parser) grow() {
	if p.peak++; p.peak > MaxDepth {
		p.fail(p.pos(), "the statement is nested or chained deeper than the limit of %d levels; simplify it", MaxDepth)
	}
}

func list[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

func parenthesized[T any](p *parser, rule func() T) T {
	p.expect("(")
	result := rule()
	p.expect(")")
	return result
}

func parenList[T any](p *parser, item func() T) []T {
	return parenthesized(p, func() []T { return list(p, item) })
}

// listUntil reads a list that may be empty, and the sign that closes it.
func listUntil[T any](p *parser, closing string, item func() T) (items []T) {
	if !p.is(closing) {
		items = list(p, item)
	}
	p.expect(closing)
	return items
}

func (t token) isName() bool {
	return t.kind == quotedToken || t.kind == wordToken && !reserved[t.key]
}

func (p *parser) ident() Ident {
	if p.token.kind == wordToken && reserved[p.token.key] {
		p.fail(p.pos(), "expected a name, found the keyword %s; to use it as a name, write `%s`", p.token.key, p.token.text)
	}
	return p.anyIdent()
}

// anyIdent reads a name where no keyword could be meant.
func (p *parser) anyIdent() Ident {
	if p.token.kind != wordToken && p.token.kind != quotedToken || p.token.text == "" {
		p.expected("a name")
	}
	t := p.advance()
	return Ident{t.Start, t.text}
}

func (p *parser) path() Path {
	path := Path{p.ident()}
	for p.is(".") && p.peek(1).key != "*" {
		p.advance()
		path = append(path, p.anyIdent())
	}
	return path
}

// optionalColumns reads a list of names in parentheses, if there is one.
func (p *parser) optionalColumns() []Ident {
	if !p.is("(") {
		return nil
	}
	return parenList(p, p.ident)
}

func (p *parser) optionalAlias() Ident {
	if p.accept("AS") {
		return p.ident()
	}
	if p.token.isName() && !clauseWords[p.token.key] {
		p.alias = p.token
		return p.ident()
	}
	return Ident{}
}

func (p *parser) integer() int {
	n, err := strconv.ParseInt(p.token.text, 10, 32)
	if p.token.kind != numberToken || err != nil {
		p.expected("a whole number up to 2147483647")
	}
	p.advance()
	return int(n)
}

func (p *parser) spanFrom(start Pos) Span   { return Span{start, p.previous.End} }
func (p *parser) textFrom(start Pos) string { return p.spanFrom(start).Text(p.lexer.source) }
