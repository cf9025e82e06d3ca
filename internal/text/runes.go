package text

import (
	"math/bits"
	"sync"
	"unicode"
	"unicode/utf8"
)

// lowerInWord returns the lower case of a rune that belongs in a word, and 0
// for any other. A rune and its lower case agree on belonging.
func lowerInWord(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' {
		return unicode.ToLower(r)
	}
	return 0
}

// basicPlane tabulates lowerInWord, which costs up to three binary searches.
// A process that meets only ASCII never builds it.
var basicPlane = sync.OnceValue(func() *[1 << 16]uint16 {
	var table [1 << 16]uint16
	for r := range table {
		table[r] = uint16(lowerInWord(rune(r)))
	}
	return &table
})

// boundaryFrom returns an offset in text, at or soon after from, that is inside
// neither a rune nor a word. It passes at most one word.
func boundaryFrom(text []byte, from int) int {
	for skipped := 1; skipped < utf8.UTFMax && from < len(text) && !utf8.RuneStart(text[from]); skipped++ {
		from++
	}
	for from < len(text) {
		r, size := utf8.DecodeRune(text[from:])
		if lowerInWord(r) == 0 {
			break
		}
		from += size
	}
	return from
}

// mendRunes extends inWord, which marks the ASCII word bytes of text, over the
// bytes that nonASCII marks, and lower-cases those in place when asked. It
// gives up, with false, at a rune whose lower case has another length. text
// must end in an ASCII byte. nonASCII is destroyed.
func mendRunes(text []byte, inWord, nonASCII []uint64, lower bool) bool {
	table := basicPlane()
	inWord = inWord[:len(nonASCII)]
	for i, pending := range nonASCII {
		for pending != 0 {
			bit := bits.TrailingZeros64(pending) & 63
			rest := text[i*64+bit:]
			var r, lowered rune
			var size int
			if a, b := rest[0], rest[1]; a-0xc2 <= 0xdf-0xc2 && b&0xc0 == 0x80 {
				r, size = rune(a&0x1f)<<6|rune(b&0x3f), 2
			} else {
				r, size = utf8.DecodeRune(rest)
			}
			if uint32(r) < uint32(len(table)) {
				lowered = rune(table[r])
			} else {
				lowered = lowerInWord(r)
			}

			span := uint64(1)<<(size&7) - 1
			pending &^= span << bit
			if bit+size > 64 {
				nonASCII[i+1] &^= span >> (64 - bit)
				if lowered != 0 {
					inWord[i+1] |= span >> (64 - bit)
				}
			}
			if lowered == 0 {
				continue
			}
			inWord[i] |= span << bit
			if lower && lowered != r {
				if utf8.RuneLen(lowered) != size {
					return false
				}
				utf8.EncodeRune(rest, lowered)
			}
		}
	}
	return true
}
