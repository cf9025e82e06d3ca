package syntax

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const byteOrderMark = "\uFEFF"

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	quotedToken
	stringToken
	numberToken
	signToken
	unclosedToken // a quote or comment that the text ends in
)

type token struct {
	Span
	kind tokenKind
	text string // without quotes
	key  string // an upper-cased word, a sign, or a string's prefix and quote
	hint Span   // the inside of a hint comment just before the token
}

type lexer struct {
	source string
	at     int
}

// skipWhile moves past the characters that match.
func (l *lexer) skipWhile(match func(rune) bool) {
	l.at = len(l.source) - len(strings.TrimLeftFunc(l.source[l.at:], match))
}

func (l *lexer) has(prefix string) bool { return strings.HasPrefix(l.source[l.at:], prefix) }

func isDigit(r rune) bool     { return '0' <= r && r <= '9' }
func isWordStart(r rune) bool { return r == '_' || r == '$' || unicode.IsLetter(r) }
func isWordPart(r rune) bool  { return isWordStart(r) || unicode.IsDigit(r) || unicode.IsMark(r) }

func (l *lexer) next() token {
	var t token
	for {
		l.skipWhile(func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
		t.Start = Pos(l.at)
		if l.has("--") || l.has("//") {
			l.skipWhile(func(r rune) bool { return r != '\n' && r != '\r' })
			continue
		}
		if !l.has("/*") {
			break
		}
		n := strings.Index(l.source[l.at+2:], "*/")
		if n < 0 {
			l.at = len(l.source)
			return token{Span: Span{t.Start, Pos(l.at)}, kind: unclosedToken, text: "comment"}
		}
		if l.has("/*+") {
			t.hint = Span{Pos(l.at + 3), Pos(l.at + 2 + n)}
		}
		l.at += n + 4
	}
	rest := l.source[l.at:]
	r, size := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
	case r == '`' || r == '"':
		l.quoted(&t, quotedToken)
	case r == '\'':
		l.quoted(&t, stringToken)
	case l.has("U&'") || l.has("u&'"):
		l.at += 2
		t.key = "U&'"
		l.quoted(&t, stringToken)
	case isDigit(r) || r == '.' && len(rest) > 1 && isDigit(rune(rest[1])):
		l.number()
		t.kind, t.text = numberToken, l.source[t.Start:l.at]
	case isWordStart(r):
		l.skipWhile(isWordPart)
		t.kind, t.text = wordToken, l.source[t.Start:l.at]
		t.key = strings.ToUpper(t.text)
		if l.has("'") && stringPrefixes[t.key] {
			t.key += "'"
			l.quoted(&t, stringToken)
		}
	default:
		if len(rest) > 1 && longSigns[rest[:2]] {
			size = 2
		}
		l.at += size
		t.kind, t.text, t.key = signToken, rest[:size], rest[:size]
	}
	t.End = Pos(l.at)
	return t
}

var (
	stringPrefixes = setOf("X N E _UTF8 _UTF16 _LATIN1")
	longSigns      = setOf("<> != <= >= || =>")
)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

func (l *lexer) number() {
	l.skipWhile(isDigit)
	if l.has(".") {
		l.at++
		l.skipWhile(isDigit)
	}
	if mantissaEnd := l.at; l.has("e") || l.has("E") {
		if l.at++; l.has("+") || l.has("-") {
			l.at++
		}
		digits := l.at
		if l.skipWhile(isDigit); l.at == digits {
			l.at = mantissaEnd
		}
	}
}

// quoted reads up to the closing quote. A doubled quote stands for one.
func (l *lexer) quoted(t *token, kind tokenKind) {
	quote := l.source[l.at : l.at+1]
	start := l.at + 1
	for l.at = start; l.at < len(l.source); l.at++ {
		switch c := l.source[l.at]; {
		case c == '\\' && t.key == "E'", c == quote[0] && l.has(quote+quote):
			l.at++
		case c == quote[0]:
			t.kind, t.text = kind, strings.ReplaceAll(l.source[start:l.at], quote+quote, quote)
			l.at++
			return
		}
	}
	l.at = len(l.source)
	t.kind, t.text, t.key = unclosedToken, "quote "+quote, ""
}

// Split cuts text into the statements that a semicolon has finished, without
// parsing them; a statement set is one statement. rest is the unfinished
// statement after them, or "" if only space and comments follow.
func Split(text string) (statements []Span, rest string) {
	l := lexer{source: text}
	var span Span
	var previous string
	var started, inSet, afterSemicolon bool
	for t := l.next(); t.kind != endToken; t = l.next() {
		switch {
		case t.key == ";" && !inSet:
			if started {
				statements = append(statements, span)
			}
			started = false
		case !started:
			span, started = t.Span, true
		default:
			span.End = t.End
			if previous == "STATEMENT" && t.key == "SET" {
				inSet = true
			} else if t.key == "END" && (afterSemicolon || previous == "BEGIN") {
				inSet = false
			}
		}
		previous, afterSemicolon = t.key, t.key == ";"
	}
	if started {
		rest = text[span.Start:]
	}
	return statements, rest
}

// Complete reports whether text leaves no statement, quote or comment
// unfinished, so that a shell should run it and not wait for another line.
func Complete(text string) bool {
	_, rest := Split(text)
	return rest == ""
}
