package eval

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/vector"
)

func init() {
	register("like", function{usage: "a string, a pattern and optionally an escape character", bind: bindLike, kernel: likeKernel,
		canFail: func(e *scalar.Expr) bool { return !isLiteral(e.Args[1]) && e.Args[2].Value.Text != "" }})
}

func bindLike(e *scalar.Expr) error {
	if len(e.Args) == 2 {
		e.Args = append(e.Args, scalar.LiteralOf(vector.Value{Type: stringType, Valid: true}))
	}
	if err := signature(boolType, vector.String, vector.String, vector.String)(e); err != nil {
		return err
	}
	e.Args[1], e.Args[2] = Fold(e.Args[1]), Fold(e.Args[2])
	switch source, escape := e.Args[1], e.Args[2]; {
	case !isLiteral(escape) || utf8.RuneCountInString(escape.Value.Text) > 1:
		return errors.New("the escape must be one constant character")
	case isNullLiteral(source) || isNullLiteral(escape):
		*e = *nullOf(boolType)
	case isLiteral(source):
		return new(pattern).parse([]byte(source.Value.Text), []byte(escape.Value.Text))
	}
	return nil
}

// pattern is a LIKE pattern, cut at each %. Each segment matches a fixed number
// of characters, so its leftmost match is the best and nothing is tried twice.
type pattern struct {
	segments []segment
	text     []byte // of all segments, with a placeholder for each _
	wild     []bool // by byte of text
}

type segment struct {
	from, to int // in text
	wild     bool
}

func (p *pattern) parse(source, escape []byte) error {
	p.segments, p.text, p.wild = append(p.segments[:0], segment{}), p.text[:0], p.wild[:0]
	for len(source) > 0 {
		last, size := &p.segments[len(p.segments)-1], 1
		rest, escaped := bytes.CutPrefix(source, escape)
		if escaped = escaped && len(escape) > 0; escaped {
			if source = rest; bytes.HasPrefix(rest, escape) {
				size = len(escape)
			} else if len(rest) == 0 || !strings.ContainsRune("%_", rune(rest[0])) {
				return fmt.Errorf("in a pattern, %s must be followed by %%, _ or %[1]s; write it twice to match it", escape)
			}
		}
		if !escaped && source[0] == '%' {
			p.segments = append(p.segments, segment{from: last.to, to: last.to})
		} else {
			wild := !escaped && source[0] == '_'
			for _, c := range source[:size] {
				p.text, p.wild = append(p.text, c), append(p.wild, wild)
			}
			last.to, last.wild = len(p.text), last.wild || wild
		}
		source = source[size:]
	}
	return nil
}

// cutPrefix returns what follows a segment at the start of s.
func (p *pattern) cutPrefix(s []byte, seg segment) ([]byte, bool) {
	if !seg.wild {
		return bytes.CutPrefix(s, p.text[seg.from:seg.to])
	}
	at := 0
	for i := seg.from; i < seg.to; i++ {
		switch {
		case at == len(s) || !p.wild[i] && s[at] != p.text[i]:
			return nil, false
		case p.wild[i]:
			at = skipCharacters(s, at, 1)
		default:
			at++
		}
	}
	return s[at:], true
}

// cutFirst returns what follows the first match of a segment. If atEnd, that must be nothing.
func (p *pattern) cutFirst(s []byte, seg segment, atEnd bool) ([]byte, bool) {
	switch text := p.text[seg.from:seg.to]; {
	case seg.wild:
	case atEnd:
		return nil, bytes.HasSuffix(s, text)
	default:
		_, rest, found := bytes.Cut(s, text)
		return rest, found
	}
	for ; len(s) > 0; s = s[skipCharacters(s, 0, 1):] {
		if rest, found := p.cutPrefix(s, seg); found && (!atEnd || len(rest) == 0) {
			return rest, true
		}
	}
	return nil, false
}

func (p *pattern) matches(s []byte) bool {
	s, found := p.cutPrefix(s, p.segments[0])
	last := len(p.segments) - 1
	for i := 1; i <= last && found; i++ {
		s, found = p.cutFirst(s, p.segments[i], i == last)
	}
	return found && len(s) == 0
}

// head returns the mask and value that the first word of a matching view has, from the pattern's first bytes.
func (p *pattern) head() (mask, value uint64) {
	known := p.text[:min(p.segments[0].to, 4)]
	if wild := slices.Index(p.wild[:len(known)], true); wild >= 0 {
		known = known[:wild]
	}
	mask = (1<<(8*len(known)) - 1) << 32
	return mask, vector.MakeView(known, 0, 0)[0] & mask
}

func likeKernel(e *scalar.Expr) kernel {
	p, escape := new(pattern), []byte(e.Args[2].Value.Text)
	if !isLiteral(e.Args[1]) || isNullLiteral(e.Args[1]) || p.parse([]byte(e.Args[1].Value.Text), escape) != nil {
		return kernel{literals: 1, run: func(f *frame) error {
			in, sources, out := textsOf(f.args[0]), textsOf(f.args[1]), output[uint8](f)
			for _, row := range f.rows {
				if err := p.parse(sources.bytes(row), escape); err != nil {
					return f.fail(row, err)
				}
				out[row] = bit(p.matches(in.bytes(row)))
			}
			return nil
		}}
	}
	mask, head := p.head()
	matches := p.matches
	if text, s := p.text, p.segments; !slices.Contains(p.wild, true) {
		switch {
		case len(s) == 2 && s[0].to == len(text):
			matches = func(s []byte) bool { return bytes.HasPrefix(s, text) }
		case len(s) == 2 && s[0].to == 0:
			matches = func(s []byte) bool { return bytes.HasSuffix(s, text) }
		case len(s) == 3 && s[0].to == 0 && s[1].to == len(text):
			matches = func(s []byte) bool { return bytes.Contains(s, text) }
		}
	}
	return kernel{literals: 2, test: func(f *frame, dst []int32) []int32 {
		in, n := textsOf(f.args[0]), 0
		for _, row := range f.rows {
			if view := &in.values[row]; view[0]&mask == head {
				dst[n] = row
				n += int(bit(matches(view.Bytes(in.buffers))))
			}
		}
		return dst[:n]
	}}
}
