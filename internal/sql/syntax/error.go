package syntax

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/millrace/millrace/connector"
)

// Error is a mistake at a place in a script.
type Error struct {
	Pos          Pos
	Line, Column int    // from 1; Column counts characters
	SourceLine   string // without its line ending
	Message      string
}

// Errorf makes an error that points at pos in source.
func Errorf(source string, pos Pos, format string, args ...any) *Error {
	at := min(max(int(pos), 0), len(source))
	start := strings.LastIndexByte(source[:at], '\n') + 1
	if start == 0 && strings.HasPrefix(source[:at], byteOrderMark) {
		start = len(byteOrderMark)
	}
	line, _, _ := strings.Cut(source[start:], "\n")
	return &Error{
		Pos:        pos,
		Line:       strings.Count(source[:at], "\n") + 1,
		Column:     utf8.RuneCountInString(source[start:at]) + 1,
		SourceLine: hideSecrets(strings.TrimSuffix(line, "\r")),
		Message:    fmt.Sprintf(format, args...),
	}
}

var optionPair = regexp.MustCompile(`('[\w.-]+'\s*=\s*')((?:[^']|'')*)`)

// hideSecrets blanks the values of options that hold one, and keeps the line's columns.
func hideSecrets(line string) string {
	return optionPair.ReplaceAllStringFunc(line, func(pair string) string {
		parts := optionPair.FindStringSubmatch(pair)
		if connector.Masked(parts[1], parts[2]) == parts[2] {
			return pair
		}
		return parts[1] + strings.Repeat("*", utf8.RuneCountInString(parts[2]))
	})
}

// Error gives the place and the message, then the line (the near part of a long
// one) above a caret.
func (e *Error) Error() string {
	const reach = 100
	var line, indent strings.Builder
	column := 0
	for _, r := range e.SourceLine {
		if column++; column < e.Column-reach {
			continue
		}
		if column > e.Column+reach {
			break
		}
		if unicode.IsControl(r) {
			r = ' '
		}
		line.WriteRune(r)
		if column < e.Column {
			indent.WriteByte(' ')
		}
	}
	return fmt.Sprintf("line %d, column %d: %s\n  %s\n  %s^", e.Line, e.Column, e.Message, &line, &indent)
}

// Nearest returns the candidate that name most likely misspells, ignoring case,
// or "" if none is close. The first wins a tie.
func Nearest(name string, candidates []string) string {
	const longest = 256
	want := []rune(strings.ToUpper(name))
	if len(want) > longest {
		return ""
	}
	best, limit := "", (len(want)+1)/3
	for _, candidate := range candidates {
		have := []rune(strings.ToUpper(candidate))
		if max(len(have)-len(want), len(want)-len(have)) > limit {
			continue
		}
		if d := editDistance(want, have); d <= limit {
			best, limit = candidate, d-1
		}
	}
	return best
}

// editDistance counts insertions, deletions, replacements and swaps of neighbours.
func editDistance(a, b []rune) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range a {
		row[0] = i + 1
		for j := range b {
			d := last[j]
			if a[i] != b[j] {
				d = min(d, last[j+1], row[j]) + 1
			}
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				d = min(d, older[j-1]+1)
			}
			row[j+1] = d
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}
