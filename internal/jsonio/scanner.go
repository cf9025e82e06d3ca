package jsonio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"unicode/utf8"
	"unsafe"

	"github.com/millrace/millrace/internal/textio"
	"github.com/millrace/millrace/memory"
)

// MaxDepth is how deeply arrays and objects may nest.
const MaxDepth = 200

// token is the kind of a JSON value.
type token = uint8

const (
	missing token = iota
	null
	plainString
	escapedString
	integer
	fraction // any other number, NaN and the infinities included
	boolean
	object
	array
)

// span is the place of a value's text. A string's leaves out the quotes.
type span struct{ start, end int32 }

func spanOf(kind token, start, end int) span {
	if kind == plainString || kind == escapedString {
		start, end = start+1, end-1
	}
	return span{int32(start), int32(end)}
}

// broken is the position that the scanner's methods return for bad syntax.
const broken = -1

var (
	errCutShort = errors.New("the record ends too early; it is cut short, or a quote or bracket is missing")
	errTooDeep  = fmt.Errorf("arrays and objects nest deeper than the limit of %d", MaxDepth)
)

// scanner checks JSON's grammar. Its methods take a position and return the one
// after what they read. A newline that follows the text stops every one of them,
// so that they need not check bounds.
type scanner struct {
	text      []byte
	base      unsafe.Pointer // of text
	stops     []uint64       // see classify
	multiline bool           // values may span lines
	encoding  encodingState

	// What was broken.
	err   error
	errAt int
}

type encodingState uint8

const (
	unchecked encodingState = iota
	validUTF8
	invalidUTF8
)

// reset overwrites the first of the textio.Slack bytes that must follow text.
func (s *scanner) reset(account *memory.Account, text []byte) {
	text[:len(text)+textio.Slack][len(text)] = '\n'
	s.text, s.base, s.encoding = text, unsafe.Pointer(unsafe.SliceData(text)), unchecked
	words := len(text)/64 + 1
	s.stops = textio.Resize(account, s.stops, words+1) // nextStop loads across words
	if classify(s.stops[:words], text) {
		s.encoding = validUTF8
	}
}

func (s *scanner) isUTF8() bool {
	if s.encoding == unchecked {
		if s.encoding = invalidUTF8; utf8.Valid(s.text) {
			s.encoding = validUTF8
		}
	}
	return s.encoding == validUTF8
}

func byteAt(base unsafe.Pointer, p int) byte { return *(*byte)(unsafe.Add(base, p)) }

func wordAt(base unsafe.Pointer, p int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(base, p))[:])
}

func (s *scanner) at(p int) byte { return byteAt(s.base, p) }

func (s *scanner) has(p int, word string) bool {
	return len(s.text)-p >= len(word) && string(s.text[p:p+len(word)]) == word
}

func (s *scanner) fail(p int, err error) int {
	s.err, s.errAt = err, p
	return broken
}

func (s *scanner) expected(p int, what string) int {
	if s.at(p) == '\n' {
		return s.fail(p, errCutShort)
	}
	found, _ := utf8.DecodeRune(s.text[p:])
	hint := ""
	if s.has(p, "//") || s.has(p, "/*") || found == '#' {
		hint = "; JSON has no comments"
	} else if (found == ']' || found == '}') && bytes.HasSuffix(bytes.TrimSpace(s.text[:p]), []byte{','}) {
		hint = "; remove the comma before it"
	}
	return s.fail(p, fmt.Errorf("invalid JSON: expected %s, found %q%s", what, found, hint))
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t') }

func (s *scanner) space(p int) int {
	for c := s.at(p); isSpace(c) && (c != '\n' || s.multiline && p < len(s.text)); c = s.at(p) {
		p++
	}
	return p
}

// nextStop returns the position of the first set bit from p on.
func nextStop(stops unsafe.Pointer, p int) int {
	word := wordAt(stops, p>>3) >> (p & 7)
	for word == 0 {
		p = p&^7 + 64
		word = wordAt(stops, p>>3)
	}
	return p + bits.TrailingZeros64(word)
}

// leadingDigits counts the digits that a word of text starts with.
func leadingDigits(word uint64) int {
	word ^= '0' * eachByte
	return bits.TrailingZeros64((word+(0x7F-9)*eachByte|word)&highBits) >> 3
}

// string reads the string whose opening quote is at p.
func (s *scanner) string(p int) (int, token) {
	stops, kind := unsafe.Pointer(unsafe.SliceData(s.stops)), plainString
	for p++; ; kind = escapedString {
		switch p = nextStop(stops, p); s.at(p) {
		case '"':
			return p + 1, kind
		case '\\':
			if unescaped[s.at(p+1)] != 0 {
				p += 2
			} else if s.at(p+1) == 'u' && hex4(s.text[p+2:]) >= 0 {
				p += 6
			} else {
				return s.expected(p+1, `an escape such as \\, \n or \u00e9`), kind
			}
		default:
			return s.expected(p, "a closing quote, or an escape for the control character"), kind
		}
	}
}

func (s *scanner) digits(p int) int {
	start := p
	for n := 8; n == 8; p += n {
		n = leadingDigits(wordAt(s.base, p))
	}
	if p == start {
		return s.expected(p, "a digit")
	}
	return p
}

func (s *scanner) number(p int) (int, token) {
	if s.at(p) == '-' {
		p++
	}
	kind := integer
	if s.at(p) == '0' {
		p++
	} else if s.at(p) == 'I' {
		return s.literal(p, "Infinity"), fraction
	} else if p = s.digits(p); p == broken {
		return p, kind
	}
	if s.at(p) == '.' {
		if p, kind = s.digits(p+1), fraction; p == broken {
			return p, kind
		}
	}
	if s.at(p)|0x20 == 'e' {
		if p++; s.at(p) == '+' || s.at(p) == '-' {
			p++
		}
		return s.digits(p), fraction
	}
	return p, kind
}

func (s *scanner) literal(p int, word string) int {
	if !s.has(p, word) {
		return s.expected(p, "a value")
	}
	return p + len(word)
}

// value reads any value, which depth arrays and objects enclose.
func (s *scanner) value(p, depth int) (int, token) {
	switch c := s.at(p); {
	case c == '"':
		return s.string(p)
	case c-'0' <= 9, c == '-', c == 'I':
		return s.number(p)
	case c == 'n':
		return s.literal(p, "null"), null
	case c == 't':
		return s.literal(p, "true"), boolean
	case c == 'f':
		return s.literal(p, "false"), boolean
	case c != '{' && c != '[':
		return s.literal(p, "NaN"), fraction
	case depth >= MaxDepth:
		return s.fail(p, errTooDeep), missing
	case c == '{':
		return s.members(p, func(_ span, _ token, p int) int {
			p, _ = s.value(p, depth+1)
			return p
		}), object
	}
	return s.elements(p, func(p int) int {
		p, _ = s.value(p, depth+1)
		return p
	}), array
}

// elements reads the array that opens at p, with a function that reads one value.
func (s *scanner) elements(p int, read func(p int) int) int {
	if p = s.space(p + 1); s.at(p) == ']' {
		return p + 1
	}
	for {
		if p = read(p); p == broken {
			return p
		}
		switch p = s.space(p); s.at(p) {
		case ']':
			return p + 1
		case ',':
			p = s.space(p + 1)
		default:
			return s.expected(p, "a comma or ]")
		}
	}
}

// members is elements for an object.
func (s *scanner) members(p int, read func(key span, kind token, p int) int) int {
	p++
	for first := true; ; first = false {
		if p = s.space(p); s.at(p) == '}' {
			return p + 1
		}
		key, kind, start := s.key(p, first)
		if start == broken {
			return start
		}
		if p = read(key, kind, start); p == broken {
			return p
		}
	}
}

// key reads what precedes a member's value: a comma unless it is the first, the key and a colon.
func (s *scanner) key(p int, first bool) (key span, kind token, next int) {
	if !first {
		if s.at(p) != ',' {
			return key, kind, s.expected(p, "a comma or }")
		}
		p = s.space(p + 1)
	}
	if s.at(p) != '"' {
		return key, kind, s.expected(p, "a key in double quotes")
	}
	if next, kind = s.string(p); next == broken {
		return key, kind, next
	}
	key = spanOf(kind, p, next)
	if next = s.space(next); s.at(next) != ':' {
		return key, kind, s.expected(next, "a colon")
	}
	return key, kind, s.space(next + 1)
}
