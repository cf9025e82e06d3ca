package stringfn

import (
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/text"
)

// Functions that change how bytes are written, with the arguments of the SQL function.
var (
	ToBase64 = writing("to_base64", 0, func(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
		return base64.StdEncoding.AppendEncode(dst, f.Text(0, row)), nil
	})
	FromBase64 = writing("from_base64", eval.MayFail, func(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
		s, encoding := f.Text(0, row), base64.RawStdEncoding
		if len(s)%4 == 0 {
			encoding = base64.StdEncoding
		}
		dst, err := encoding.AppendDecode(dst, s)
		return mended(dst), err
	})
	Encode = recoding("encode", charset.encode)
	Decode = recoding("decode", charset.decode)
	MD5    = writing("md5", 0, func(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
		sum := md5.Sum(f.Text(0, row))
		return hex.AppendEncode(dst, sum[:]), nil
	})
	SHA1 = writing("sha1", 0, func(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
		sum := sha1.Sum(f.Text(0, row))
		return hex.AppendEncode(dst, sum[:]), nil
	})
	SHA2 = writing("sha2", eval.MayFail, sha2)
)

func sha2(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
	switch s := f.Text(0, row); integer(f, 1, row) {
	case 224:
		sum := sha256.Sum224(s)
		return hex.AppendEncode(dst, sum[:]), nil
	case 256:
		sum := sha256.Sum256(s)
		return hex.AppendEncode(dst, sum[:]), nil
	case 384:
		sum := sha512.Sum384(s)
		return hex.AppendEncode(dst, sum[:]), nil
	case 512:
		sum := sha512.Sum512(s)
		return hex.AppendEncode(dst, sum[:]), nil
	}
	return nil, errors.New("the length must be 224, 256, 384 or 512")
}

// mended returns s with U+FFFD for each byte that is not UTF-8.
func mended(s []byte) []byte {
	if utf8.Valid(s) {
		return s
	}
	return []byte(string(bytes.Runes(s)))
}

// charset is an encoding of text. The zero charset is UTF-8.
type charset struct {
	limit                rune // above the characters of a charset with one byte for each
	wide, little, marked bool // UTF-16, and how it orders bytes
}

var charsets = map[string]charset{
	"UTF-8": {}, "UTF8": {}, "US-ASCII": {limit: 0x80}, "ASCII": {limit: 0x80}, "ISO-8859-1": {limit: 0x100}, "LATIN1": {limit: 0x100},
	"UTF-16": {wide: true, marked: true}, "UTF-16BE": {wide: true}, "UTF-16LE": {wide: true, little: true},
}

func recoding(name string, recode func(c charset, dst, s []byte) []byte) eval.Extension {
	return eval.Define(name, eval.MayFail, func(*scalar.Expr) eval.Kernel {
		var last string
		var c charset
		var known bool
		return eval.ToText(func(dst []byte, f *eval.Frame, row int32) ([]byte, error) {
			if given := f.Text(1, row); last != string(given) {
				last = string(given)
				c, known = charsets[strings.ToUpper(last)]
			}
			if !known {
				return nil, fmt.Errorf("the character set %q is not supported; use UTF-8, UTF-16, UTF-16BE, UTF-16LE, US-ASCII or ISO-8859-1", last)
			}
			return recode(c, dst, f.Text(0, row)), nil
		})
	})
}

func (c charset) appendUnit(dst []byte, unit rune) []byte {
	if c.little {
		return binary.LittleEndian.AppendUint16(dst, uint16(unit))
	}
	return binary.BigEndian.AppendUint16(dst, uint16(unit))
}

func (c charset) unit(s []byte) rune {
	if c.little {
		return rune(binary.LittleEndian.Uint16(s))
	}
	return rune(binary.BigEndian.Uint16(s))
}

const byteOrderMark = 0xFEFF

func (c charset) encode(dst, s []byte) []byte {
	if c == (charset{}) {
		return append(dst, s...)
	}
	if c.marked && len(s) > 0 {
		dst = c.appendUnit(dst, byteOrderMark)
	}
	for r := range text.Runes(s) {
		switch {
		case r < c.limit:
			dst = append(dst, byte(r))
		case !c.wide:
			dst = append(dst, '?')
		case utf16.RuneLen(r) == 2:
			high, low := utf16.EncodeRune(r)
			dst = c.appendUnit(c.appendUnit(dst, high), low)
		default:
			dst = c.appendUnit(dst, r)
		}
	}
	return dst
}

func (c charset) decode(dst, s []byte) []byte {
	if c == (charset{}) {
		return mended(append(dst, s...))
	}
	if c.marked && len(s) >= 2 {
		if c.little = s[0] == 0xFF && s[1] == 0xFE; c.unit(s) == byteOrderMark {
			s = s[2:]
		}
	}
	for len(s) > 0 {
		r, size := utf8.RuneError, 1
		if c.wide && len(s) >= 2 {
			if r, size = c.unit(s), 2; len(s) >= 4 {
				if pair := utf16.DecodeRune(r, c.unit(s[2:])); pair != utf8.RuneError {
					r, size = pair, 4
				}
			}
		} else if rune(s[0]) < c.limit {
			r = rune(s[0])
		}
		dst, s = utf8.AppendRune(dst, r), s[size:]
	}
	return dst
}
