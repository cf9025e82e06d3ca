package csvio

import (
	"bytes"
	"errors"
	"iter"
	"math/bits"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

var (
	errUnclosedQuote = errors.New("a quote opens and never closes; the file may be cut off, or need the option NoQuote")
	errAfterQuote    = errors.New("text follows the closing quote; double each quote inside a quoted field, or use the option NoQuote")
	errTotals        = errors.New("the record looks like a row of totals; remove it, or skip it with the option OnBadRecord")
	errEncoding      = errors.New("the text is not UTF-8; name the file's encoding with the option Encoding")
)

// cell is a field of a sampled record.
type cell struct {
	text           []byte
	quoted, spaced bool
}

// record is a sampled record.
type record struct {
	cells      []cell
	start, end int // end is past the newline
	malformed  bool
}

// records yields the whole records of data, but for comments. Their cells are lent.
func (d dialect) records(data []byte) iter.Seq[record] {
	return func(yield func(record) bool) {
		n := bitmapWords(data)
		separators, ends, s := make([]uint64, n), make([]uint64, n), newScanner(d)
		s.scan(separators, ends, make([]uint64, n), data)
		var r record
		start := 0
		for i, word := range separators {
			for ; word != 0; word &= word - 1 {
				end, last := 64*i+bits.TrailingZeros64(word), ends[i]&word&-word != 0
				r.add(d, data[start:end], last)
				if start, r.end = end+1, end+1; !last {
					continue
				}
				if !d.isComment(data[r.start:]) && !yield(r) {
					return
				}
				r = record{cells: r.cells[:0], start: start}
			}
		}
	}
}

func isTotals(line []byte) bool {
	const word = "total"
	return len(line) >= len(word) && bytes.EqualFold(line[:len(word)], []byte(word))
}

func (d dialect) isComment(line []byte) bool { return d.comment != 0 && line[0] == d.comment }

func (r *record) add(d dialect, text []byte, last bool) {
	if last {
		text = bytes.TrimSuffix(text, []byte{'\r'})
	}
	c := cell{text: text, spaced: len(text) > 0 && text[0] == ' '}
	if d.spaced {
		c.text = bytes.TrimLeft(text, " ")
	}
	if c.quoted = d.quote != 0 && len(c.text) > 0 && c.text[0] == d.quote; c.quoted {
		inner, escaped, err := d.unquote(c.text)
		if c.text, r.malformed = inner, r.malformed || err != nil; escaped {
			c.text = d.appendUnescaped(nil, inner)
		}
	}
	r.cells = append(r.cells, c)
}

// unquote returns what is between the quotes of a field that starts with one,
// and whether that holds doubled quotes. Spaces may follow the closing quote.
func (d dialect) unquote(field []byte) (inner []byte, escaped bool, err error) {
	for at := 1; ; at += 2 {
		i := bytes.IndexByte(field[at:], d.quote)
		if i < 0 {
			return field[1:], false, errUnclosedQuote
		}
		at += i
		if at+1 == len(field) || field[at+1] != d.quote {
			if len(bytes.TrimLeft(field[at+1:], " ")) > 0 {
				err = errAfterQuote
			}
			return field[1:at], escaped, err
		}
		escaped = true
	}
}

func (d dialect) appendUnescaped(dst, inner []byte) []byte {
	for i := bytes.IndexByte(inner, d.quote); i >= 0; i = bytes.IndexByte(inner, d.quote) {
		dst, inner = append(dst, inner[:i+1]...), inner[min(i+2, len(inner)):]
	}
	return append(dst, inner...)
}

// appendWindows1252 converts text to UTF-8, unless it looks like some other
// encoding: Western words have no long runs of accented letters.
func appendWindows1252(dst, text []byte) ([]byte, error) {
	const longestRun = 3
	run := 0
	for _, c := range text {
		if run++; c < utf8.RuneSelf {
			run = 0
		}
		r := charmap.Windows1252.DecodeByte(c)
		if run > longestRun || r == utf8.RuneError {
			return dst, errEncoding
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst, nil
}
