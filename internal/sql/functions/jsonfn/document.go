// Package jsonfn holds the kernels of SQL's JSON functions. As Flink does, it reads the
// first value of a text, lets the last of repeated keys count, and writes keys in order.
package jsonfn

import (
	"bytes"
	"encoding/hex"
	"unicode/utf16"
	"unicode/utf8"
)

const maxDepth = 1000

type kind uint8

const (
	null kind = iota
	boolean
	number
	str
	array
	object
)

// none stands for no node.
const none int32 = -1

// node is a value of a document.
type node struct {
	kind        kind
	first, next int32  // its first child, and the next child of its parent
	key, value  []byte // a member's name, and a scalar's text, with no quotes or escapes
}

// document is a parsed text, whose root is node 0. It reuses its memory, and points into the text.
type document struct {
	nodes   []node
	rest    []byte
	scratch []byte  // strings that had escapes, and computed numbers
	stack   []int32 // nodes that are being selected or sorted
}

// parse reports whether s starts with a JSON value.
func (d *document) parse(s []byte) bool {
	d.nodes, d.scratch, d.stack, d.rest = d.nodes[:0], d.scratch[:0], d.stack[:0], s
	return d.value(nil, 0) && (d.nodes[0].kind > number || len(d.rest) == 0 || isSpace(d.rest[0]))
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

// peek skips white space and returns the next byte, or 0.
func (d *document) peek() byte {
	for ; len(d.rest) > 0; d.rest = d.rest[1:] {
		if c := d.rest[0]; c > ' ' || !isSpace(c) {
			return c
		}
	}
	return 0
}

func (d *document) accept(c byte) bool {
	found := d.peek() == c
	if found {
		d.rest = d.rest[1:]
	}
	return found
}

func (d *document) add(k kind, key, value []byte) int32 {
	d.nodes = append(d.nodes, node{k, none, none, key, value})
	return int32(len(d.nodes) - 1)
}

// link makes child follow last among the children of parent.
func (d *document) link(parent, last, child int32) {
	if last == none {
		d.nodes[parent].first = child
	} else {
		d.nodes[last].next = child
	}
}

func (d *document) value(key []byte, depth int) bool {
	var size int
	k := boolean
	switch d.peek() {
	case '{':
		return d.container(object, '}', key, depth+1)
	case '[':
		return d.container(array, ']', key, depth+1)
	case '"':
		value, ok := d.quoted()
		d.add(str, key, value)
		return ok
	case 't':
		size = wordLength(d.rest, "true")
	case 'f':
		size = wordLength(d.rest, "false")
	case 'n':
		k, size = null, wordLength(d.rest, "null")
	default:
		k, size = number, numberLength(d.rest)
	}
	d.add(k, key, d.rest[:size])
	d.rest = d.rest[size:]
	return size > 0
}

func (d *document) container(k kind, end byte, key []byte, depth int) bool {
	parent, last := d.add(k, key, nil), none
	if d.rest = d.rest[1:]; d.accept(end) {
		return depth <= maxDepth
	}
	for depth <= maxDepth {
		var name []byte
		if k == object {
			var ok bool
			if name, ok = d.quoted(); !ok || !d.accept(':') {
				return false
			}
		}
		child := int32(len(d.nodes))
		if !d.value(name, depth) {
			return false
		}
		if d.link(parent, last, child); !d.accept(',') {
			return d.accept(end)
		}
		last = child
	}
	return false
}

func wordLength(s []byte, word string) int {
	if len(s) < len(word) || string(s[:len(word)]) != word {
		return 0
	}
	return len(word)
}

// digitsEnd returns the end of the digits from an offset on.
func digitsEnd(s []byte, at int) int {
	for at < len(s) && '0' <= s[at] && s[at] <= '9' {
		at++
	}
	return at
}

// numberLength returns the length of the number that s starts with, or 0.
func numberLength(s []byte) int {
	start := wordLength(s, "-")
	end := digitsEnd(s, start)
	if end > start+1 && s[start] == '0' {
		return 0
	}
	if end > start && end < len(s) && s[end] == '.' {
		start = end + 1
		end = digitsEnd(s, start)
	}
	if end > start && end < len(s) && s[end]|0x20 == 'e' {
		if start = end + 1; start < len(s) && (s[start] == '+' || s[start] == '-') {
			start++
		}
		end = digitsEnd(s, start)
	}
	if end == start {
		return 0
	}
	return end
}

// The characters with short escapes, and the letters for them.
const escaped, escapeLetters = "\"\\\b\f\n\r\t/", `"\bfnrt/`

// plainLength returns how many bytes at the start of s need no escape.
func plainLength(s []byte) int {
	for i, c := range s {
		if c == '"' || c == '\\' || c < ' ' {
			return i
		}
	}
	return len(s)
}

// quoted reads a string.
func (d *document) quoted() ([]byte, bool) {
	if !d.accept('"') {
		return nil, false
	}
	for s, start := d.rest, len(d.scratch); ; {
		n := plainLength(s)
		plain := s[:n]
		switch s = s[n:]; {
		case len(s) > 0 && s[0] == '"':
			if d.rest = s[1:]; len(d.scratch) == start {
				return plain, true
			}
			d.scratch = append(d.scratch, plain...)
			return d.scratch[start:], true
		case len(s) < 2 || s[0] != '\\':
			return nil, false
		}
		r, size := unescape(s)
		if size == 0 {
			return nil, false
		}
		d.scratch, s = utf8.AppendRune(append(d.scratch, plain...), r), s[size:]
	}
}

// unescape returns the character of the escape that s starts with, and its length or 0.
func unescape(s []byte) (rune, int) {
	if i := bytes.IndexByte([]byte(escapeLetters), s[1]); i >= 0 {
		return rune(escaped[i]), 2
	}
	r := codeUnit(s)
	if r < 0 {
		return 0, 0
	}
	if pair := utf16.DecodeRune(r, codeUnit(s[6:])); pair != utf8.RuneError {
		return pair, 12
	}
	return r, 6
}

// codeUnit returns the value of the \u escape that s starts with, or -1.
func codeUnit(s []byte) rune {
	var unit [2]byte
	if len(s) < 6 || s[0] != '\\' || s[1] != 'u' {
		return -1
	}
	if _, err := hex.Decode(unit[:], s[2:6]); err != nil {
		return -1
	}
	return rune(unit[0])<<8 | rune(unit[1])
}

// collect adds a container of copies of some nodes.
func (d *document) collect(k kind, children []int32) int32 {
	parent, last := d.add(k, nil, nil), none
	for _, child := range children {
		copied := int32(len(d.nodes))
		d.nodes = append(d.nodes, d.nodes[child])
		d.nodes[copied].next = none
		d.link(parent, last, copied)
		last = copied
	}
	return parent
}
