package javaregexp

import (
	"bytes"
	"math"
	"regexp/syntax"
	"unicode"
	"unicode/utf8"
)

// chain is a pattern that never needs to backtrack, such as [?&]id=([^&]*): a sequence of sets of bytes, each
// repeated greedily and followed by one that it shares nothing with. Most patterns that pick out a field are such.
type chain struct {
	links []link
	// bounds has, for each bound of a Match, the number of links before it.
	bounds []int
	// Every match has the text anchor, which may be empty, offset bytes after its start.
	anchor []byte
	offset int
	places []int // of each link in the text, and then of the end
}

type link struct {
	has         [256]bool
	least, most int
}

const maxLinks = 64

// newChain returns nil for an expression that is no chain.
func newChain(expression string) *chain {
	re, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil
	}
	c := &chain{bounds: make([]int, 2*re.MaxCap()+2)}
	if !c.add(re) || len(c.links) == 0 || c.links[0].least == 0 {
		return nil
	}
	for i := 1; i < len(c.links); i++ {
		if before, l := &c.links[i-1], &c.links[i]; before.least < before.most && (l.least == 0 || before.overlaps(l)) {
			return nil
		}
	}
	c.bounds[1], c.places = len(c.links), make([]int, len(c.links)+1)
	c.chooseAnchor()
	return c
}

func (c *chain) add(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			if !c.add(sub) {
				return false
			}
		}
		return true
	case syntax.OpCapture:
		c.bounds[2*re.Cap] = len(c.links)
		ok := c.add(re.Sub[0])
		c.bounds[2*re.Cap+1] = len(c.links)
		return ok
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			if re.Flags&syntax.FoldCase != 0 || !c.addLink([]rune{r, r}, 1, 1) {
				return false
			}
		}
		return true
	case syntax.OpCharClass:
		return c.addLink(re.Rune, 1, 1)
	case syntax.OpStar:
		return c.addRepeat(re, 0, math.MaxInt)
	case syntax.OpPlus:
		return c.addRepeat(re, 1, math.MaxInt)
	case syntax.OpRepeat:
		return re.Max > 0 && c.addRepeat(re, re.Min, re.Max)
	}
	return false
}

func (c *chain) addRepeat(re *syntax.Regexp, least, most int) bool {
	return re.Flags&syntax.NonGreedy == 0 && re.Sub[0].Op == syntax.OpCharClass && c.addLink(re.Sub[0].Rune, least, most)
}

// addLink takes pairs of a first and a last character. Bytes can stand for characters only
// if the set has none beyond ASCII, or has them all and they need not be counted.
func (c *chain) addLink(ranges []rune, least, most int) bool {
	l := link{least: least, most: most}
	for ; len(ranges) > 0; ranges = ranges[2:] {
		first, last := ranges[0], ranges[1]
		if last >= utf8.RuneSelf && (first > utf8.RuneSelf || last != unicode.MaxRune || most != math.MaxInt) {
			return false
		}
		for b := first; b <= min(last, math.MaxUint8); b++ {
			l.has[b] = true
		}
	}
	c.links = append(c.links, l)
	return len(c.links) <= maxLinks
}

func (l *link) overlaps(other *link) bool {
	for b, has := range l.has {
		if has && other.has[b] {
			return true
		}
	}
	return false
}

// chooseAnchor takes the longest plain text that comes before any link of varying length.
func (c *chain) chooseAnchor() {
	var text []byte
	width := 0
	for i := 0; i < len(c.links) && c.links[i].least == c.links[i].most; i++ {
		l, before := &c.links[i], len(text)
		for b, has := range l.has {
			if has {
				text = append(text, byte(b))
			}
		}
		if width += l.most; len(text) != before+1 || l.most != 1 {
			text = nil
		} else if len(text) > len(c.anchor) {
			c.anchor, c.offset = bytes.Clone(text), width-len(text)
		}
	}
}

// find appends to dst the first match that starts at or after from, or returns nil.
// It gives up, and is not sure, if so many attempts go far and fail that its time would not be linear.
func (c *chain) find(dst Match, s []byte, from int) (m Match, sure bool) {
	for budget := 4 * len(s); from+c.offset < len(s); from++ {
		if c.anchor != nil {
			skipped := bytes.Index(s[from+c.offset:], c.anchor)
			if skipped < 0 {
				break
			}
			from += skipped
		}
		end, ok := c.matchAt(s, from)
		if ok {
			for _, link := range c.bounds {
				dst = append(dst, c.places[link])
			}
			return dst, true
		}
		if budget -= end - from; budget < 0 {
			return nil, false
		}
	}
	return nil, true
}

// matchAt also returns how far it has read.
func (c *chain) matchAt(s []byte, at int) (end int, ok bool) {
	for i := range c.links {
		l, start := &c.links[i], at
		for stop := at + min(l.most, len(s)-at); at < stop && l.has[s[at]]; {
			at++
		}
		if c.places[i] = start; at-start < l.least {
			return at, false
		}
	}
	c.places[len(c.links)] = at
	return at, true
}
