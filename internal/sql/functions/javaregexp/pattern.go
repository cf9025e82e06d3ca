// Package javaregexp runs Java's regular expressions on Go's engine. What that
// engine cannot do is an error that names it. Two things differ silently: (?i)
// folds all of Unicode, and \b knows only ASCII words.
package javaregexp

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// ErrSyntax is the error for a pattern that Java rejects too.
var ErrSyntax = errors.New("invalid regular expression")

// Pattern is a compiled expression, for one goroutine.
type Pattern struct {
	whole search
	// literal is the only text that matches, if there is one and it is not empty.
	literal []byte
	chain   *chain // or nil
	// newline is for a text that ends with a line break, if the pattern asks for the end.
	newline *search
	match   Match
}

// search finds matches from the start of a text, and from within it.
type search struct {
	first *regexp.Regexp
	// later skips a character, which assertions see, and captures the match. It is nil if none looks back.
	later *regexp.Regexp
}

// Match holds the bounds of the whole match and then of each group, or -1 for a group that took no part.
type Match []int

// Group returns the bounds of a group, and whether it took part.
func (m Match) Group(i int) (from, to int, ok bool) { return m[2*i], m[2*i+1], m[2*i] >= 0 }

// Compile parses a pattern.
func Compile(pattern string) (*Pattern, error) {
	p, plain := new(Pattern), translator{rest: pattern, end: `(?:\z)`}
	err := p.whole.compile(&plain)
	if err == nil && plain.looksAhead {
		p.newline = new(search)
		err = p.newline.compile(&translator{rest: pattern, end: beforeLastNewline})
	}
	if err != nil {
		return nil, err
	}
	if prefix, complete := p.whole.first.LiteralPrefix(); complete && prefix != "" && p.Groups() == 0 && !plain.looksBack {
		p.literal = []byte(prefix)
	} else {
		p.chain = newChain(plain.out.String())
	}
	return p, nil
}

func (s *search) compile(t *translator) (err error) {
	if err = t.run(); err != nil {
		return err
	}
	if s.first, err = regexp.Compile(t.out.String()); err == nil && t.looksBack {
		s.later, err = regexp.Compile("(?s:.)(" + t.out.String() + ")")
	}
	bad, failed := errors.AsType[*syntax.Error](err)
	switch {
	case !failed:
		return err
	case bad.Code == syntax.ErrInvalidRepeatSize, bad.Code == syntax.ErrLarge, bad.Code == syntax.ErrNestingDepth:
		return fmt.Errorf("%s in a regular expression, which may repeat and nest at most 1000 times", bad.Code)
	}
	return fmt.Errorf("%w: %s", ErrSyntax, bad.Code)
}

// Groups returns the number of capturing groups.
func (p *Pattern) Groups() int { return p.whole.first.NumSubexp() }

func (p *Pattern) searchFor(s []byte) *search {
	if p.newline != nil && len(s) > 0 && s[len(s)-1] == '\n' {
		return p.newline
	}
	return &p.whole
}

// Occurs reports whether any part of s matches.
func (p *Pattern) Occurs(s []byte) bool {
	if p.literal != nil {
		return bytes.Contains(s, p.literal)
	}
	if p.chain != nil {
		return p.find(s, 0) != nil
	}
	return p.searchFor(s).first.Match(s)
}

// First lends the first match until the next search, or returns nil.
func (p *Pattern) First(s []byte) Match { return p.find(s, 0) }

// Next is First for the match after m. As in Java, it may be an empty one where m ends.
func (p *Pattern) Next(s []byte, m Match) Match {
	at := m[1]
	if m[0] == at {
		if at == len(s) {
			return nil
		}
		_, size := utf8.DecodeRune(s[at:])
		at += size
	}
	return p.find(s, at)
}

func (p *Pattern) find(s []byte, at int) Match {
	if p.literal != nil {
		i := bytes.Index(s[at:], p.literal)
		if i < 0 {
			return nil
		}
		p.match = append(p.match[:0], at+i, at+i+len(p.literal))
		return p.match
	}
	if p.chain != nil {
		p.match = slices.Grow(p.match[:0], len(p.chain.bounds))
		if m, sure := p.chain.find(p.match, s, at); sure {
			return m
		}
	}
	search := p.searchFor(s)
	re, skip := search.first, 0
	if at > 0 && search.later != nil {
		_, size := utf8.DecodeLastRune(s[:at])
		re, skip, at = search.later, 1, at-size
	}
	found := re.FindSubmatchIndex(s[at:])
	if found == nil {
		return nil
	}
	p.match = p.match[:0]
	end := len(s)
	for i, name := range re.SubexpNames()[skip:] {
		if bounds := found[2*(i+skip):][:2]; name == "" {
			p.match = append(p.match, bounds...)
		} else if bounds[0] >= 0 {
			end = at + bounds[0]
		}
	}
	for i, bound := range p.match {
		if bound >= 0 {
			p.match[i] = min(at+bound, end)
		}
	}
	return p.match
}

// Cache keeps the last pattern that it compiled.
type Cache struct {
	source  string
	pattern *Pattern
	err     error
}

// Get is Compile, except that it gives nil and no error for a pattern that Java rejects too.
func (c *Cache) Get(source []byte) (*Pattern, error) {
	if c.source != string(source) || c.pattern == nil && c.err == nil {
		c.source = string(source)
		c.pattern, c.err = Compile(c.source)
	}
	if c.err != nil && !errors.Is(c.err, ErrSyntax) {
		return nil, c.err
	}
	return c.pattern, nil
}
