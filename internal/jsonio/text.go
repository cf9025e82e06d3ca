package jsonio

import (
	"bytes"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// unescaped maps the letter of a two-byte escape to the byte that it stands for.
var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// hex4 returns the value of the four hexadecimal digits that text starts with, or -1.
func hex4(text []byte) (r rune) {
	if len(text) < 4 {
		return -1
	}
	for _, c := range text[:4] {
		switch {
		case c-'0' <= 9:
			r = r<<4 | rune(c-'0')
		case c|0x20-'a' < 6:
			r = r<<4 | rune(c|0x20-'a'+10)
		default:
			return -1
		}
	}
	return r
}

// textBound returns the most that appendText writes for a value.
func (s *scanner) textBound(at span) int {
	const windows1252Growth = 3
	if s.isUTF8() {
		return int(at.end - at.start)
	}
	return windows1252Growth * int(at.end-at.start)
}

// isVerbatim reports whether a value reads as its own bytes.
func (s *scanner) isVerbatim(at span, kind token) bool {
	return kind != escapedString && kind < object && (s.isUTF8() || utf8.Valid(s.text[at.start:at.end]))
}

// textOf lends a value as text, using scratch if it must.
func (s *scanner) textOf(scratch *[]byte, at span, kind token) []byte {
	if s.isVerbatim(at, kind) {
		return s.text[at.start:at.end]
	}
	*scratch = s.appendText((*scratch)[:0], at, kind)
	return *scratch
}

// appendText appends a string without its escapes, or another value without
// spaces between its tokens. What is not UTF-8 is read as Windows-1252.
func (s *scanner) appendText(dst []byte, at span, kind token) []byte {
	text, appendRun := s.text[at.start:at.end], appendBytes
	if !s.isUTF8() && !utf8.Valid(text) {
		appendRun = appendWindows1252
	}
	if kind >= object {
		from := int(at.start)
		for p := from; p < int(at.end); {
			switch c := s.at(p); {
			case c == '"':
				p, _ = s.string(p)
			case isSpace(c):
				dst, from = appendRun(dst, s.text[from:p]), p+1
				fallthrough
			default:
				p++
			}
		}
		return appendRun(dst, s.text[from:at.end])
	}
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return appendRun(dst, text)
		}
		if dst, text = appendRun(dst, text[:i]), text[i:]; text[1] != 'u' {
			dst, text = append(dst, unescaped[text[1]]), text[2:]
			continue
		}
		r := hex4(text[2:])
		if text = text[6:]; utf16.IsSurrogate(r) && bytes.HasPrefix(text, []byte(`\u`)) {
			if pair := utf16.DecodeRune(r, hex4(text[2:])); pair != utf8.RuneError {
				r, text = pair, text[6:]
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
}

func appendBytes(dst, text []byte) []byte { return append(dst, text...) }

func appendWindows1252(dst, text []byte) []byte {
	for _, c := range text {
		dst = utf8.AppendRune(dst, charmap.Windows1252.DecodeByte(c))
	}
	return dst
}
