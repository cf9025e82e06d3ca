// Package words holds what the batch and the streaming word count share.
// A word is a lower-cased run of Unicode letters, digits and _.
package words

import (
	"strings"
	"unicode"
)

// Text is the input when none is given.
const Text = `The river turns the wheel, and the wheel turns the stone.
The stone grinds the grain that the valley has grown.
What the race has borrowed, the river takes back:
the water runs on, and the flour fills the sack.`

// Count is a word and a number of its occurrences.
type Count struct {
	Word  string
	Count int64
}

// Tokenize emits each word of a line, with the count 1.
func Tokenize(line string, emit func(Count)) {
	for end := 0; end < len(line); end++ {
		start := end
		for end < len(line) && line[end]-'a' <= 'z'-'a' {
			end++
		}
		word := line[start:end]
		if end < len(line) && line[end] != ' ' { // not the usual lower-case word before a space
			rest := strings.IndexFunc(line[end:], isSeparator)
			if rest < 0 {
				rest = len(line) - end
			}
			if end += rest; rest > 0 {
				word = strings.ToLower(line[start:end])
			}
		}
		if word != "" {
			emit(Count{word, 1})
		}
	}
}

func isSeparator(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' }
