// Package text splits strings into words and changes their case. ASCII takes
// the SIMD kernels, and only the other runes are handled one by one.
package text

import (
	"encoding/binary"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/simd"
)

// AppendLower appends src to dst with each rune mapped by unicode.ToLower.
// Bytes that are not UTF-8 are kept. src must not overlap dst's spare capacity.
func AppendLower(dst, src []byte) []byte {
	return appendMapped(dst, src, simd.LowerASCII, unicode.ToLower)
}

// AppendUpper is AppendLower with unicode.ToUpper.
func AppendUpper(dst, src []byte) []byte {
	return appendMapped(dst, src, simd.UpperASCII, unicode.ToUpper)
}

func appendMapped(dst, src []byte, mapASCII func(dst, src []byte) bool, mapRune func(rune) rune) []byte {
	at := len(dst)
	dst = slices.Grow(dst, len(src))[:at+len(src)]
	if mapASCII(dst[at:], src) {
		return dst
	}
	// ASCII is already in place for as long as no rune has changed its length.
	shift := 0
	for len(src) > 0 {
		if src[0] < utf8.RuneSelf {
			n := asciiPrefix(src)
			if shift != 0 {
				mapASCII(dst[at:], src[:n])
			}
			at, src = at+n, src[n:]
			continue
		}
		r, size := utf8.DecodeRune(src)
		if size == 1 {
			dst[at] = src[0]
			at, src = at+1, src[1:]
			continue
		}
		r, src = mapRune(r), src[size:]
		mappedSize := utf8.RuneLen(r)
		if missing := at + mappedSize + len(src) - len(dst); missing > 0 {
			dst = append(dst, make([]byte, missing)...)
		}
		at += utf8.EncodeRune(dst[at:], r)
		shift += mappedSize - size
	}
	return dst[:at]
}

// asciiPrefix returns how many ASCII bytes src starts with.
func asciiPrefix(src []byte) int {
	n := 0
	for n+8 <= len(src) && binary.LittleEndian.Uint64(src[n:])&0x8080808080808080 == 0 {
		n += 8
	}
	for n < len(src) && src[n] < utf8.RuneSelf {
		n++
	}
	return n
}
