package stringfn

import (
	"bytes"
	"encoding/hex"
	"slices"

	"github.com/millrace/millrace/internal/eval"
)

// Functions of URLs, with the arguments of the SQL function.
var (
	URLEncode = writing("url_encode", 0, urlEncode)
	URLDecode = writing("url_decode", eval.MayBeNull, urlDecode)
	ParseURL  = writing("parse_url", eval.MayBeNull, parseURL)
)

func urlEncode(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
	const digits = "0123456789ABCDEF"
	for _, c := range f.Text(0, row) {
		switch {
		case isLetter(c), isDigit(c), c == '.', c == '-', c == '*', c == '_':
			dst = append(dst, c)
		case c == ' ':
			dst = append(dst, '+')
		default:
			dst = append(dst, '%', digits[c>>4], digits[c&15])
		}
	}
	return dst, nil
}

func urlDecode(dst []byte, f *eval.Frame, row int32) (_ []byte, err error) {
	for s := f.Text(0, row); len(s) > 0; s = s[1:] {
		switch {
		case s[0] == '+':
			dst = append(dst, ' ')
		case s[0] != '%':
			dst = append(dst, s[0])
		case len(s) < 3:
			return null(f, row)
		default:
			if dst, err = hex.AppendDecode(dst, s[1:3]); err != nil {
				return null(f, row)
			}
			s = s[2:]
		}
	}
	return mended(dst), nil
}

// protocols are those that Java's URL class accepts.
var protocols = [][]byte{[]byte("http"), []byte("https"), []byte("ftp"), []byte("file"), []byte("jar"), []byte("mailto")}

// url holds the parts of a URL as they are written. One that is absent is nil.
type url struct{ protocol, authority, user, host, file, path, query, ref []byte }

func cutAt(s []byte, c byte) (before, after []byte) {
	if i := bytes.IndexByte(s, c); i >= 0 {
		return s[:i], s[i+1:]
	}
	return s, nil
}

func (u *url) parse(s []byte) bool {
	scheme, s := cutAt(bytes.TrimSpace(s), ':')
	known := slices.IndexFunc(protocols, func(p []byte) bool { return bytes.EqualFold(p, scheme) })
	if s == nil || known < 0 {
		return false
	}
	u.protocol, u.host = protocols[known], s[:0]
	u.file, u.ref = cutAt(s, '#')
	if rest, found := bytes.CutPrefix(u.file, []byte("//")); found {
		end := bytes.IndexAny(rest, "/?")
		if end < 0 {
			end = len(rest)
		}
		u.authority, u.host, u.file = rest[:end], rest[:end], rest[end:]
		if user, host := cutAt(u.authority, '@'); host != nil {
			u.user, u.host = user, host
		}
		address := bytes.IndexByte(u.host, ']') + 1 // the colons of IPv6 are in brackets
		name, port := cutAt(u.host[address:], ':')
		if u.host = u.host[:address+len(name)]; slices.ContainsFunc(port, func(c byte) bool { return !isDigit(c) }) {
			return false
		}
	}
	u.path, u.query = cutAt(u.file, '?')
	return true
}

func (u *url) part(name []byte) []byte {
	switch string(name) {
	case "PROTOCOL":
		return u.protocol
	case "AUTHORITY":
		return u.authority
	case "USERINFO":
		return u.user
	case "HOST":
		return u.host
	case "FILE":
		return u.file
	case "PATH":
		return u.path
	case "QUERY":
		return u.query
	case "REF":
		return u.ref
	}
	return nil
}

func (u *url) parameter(key []byte) []byte {
	for rest := u.query; rest != nil; {
		var pair []byte
		pair, rest = cutAt(rest, '&')
		if name, value := cutAt(pair, '='); value != nil && bytes.Equal(name, key) {
			return value
		}
	}
	return nil
}

func parseURL(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
	var u url
	var part []byte
	switch name := f.Text(1, row); {
	case !u.parse(f.Text(0, row)):
	case len(f.Args()) == 2:
		part = u.part(name)
	case string(name) == "QUERY":
		part = u.parameter(f.Text(2, row))
	}
	if part == nil {
		return null(f, row)
	}
	return append(dst, part...), nil
}
