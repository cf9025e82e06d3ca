package jsonio

import (
	"math"
	"unsafe"

	"github.com/millrace/millrace/vector"
)

// member is the exact text that leads from one value of an object to the next,
// such as `, "price": `, and the column that it names.
type member struct {
	words, masks [2]uint64 // of the first bytes of text
	length       int
	next         *member // what followed it last time
	column       *column // nil if the value is skipped
	folded       bool    // the key is not spelled as the field is
	unknown      bool    // the key is to be reported
	careful      bool    // even a plain value needs locateMember
	text, key    string
}

const memberWordBytes = 16

// unmatched is longer than any text.
var unmatched = &member{length: math.MaxInt32}

// members holds what a struct column has learned of its objects' keys.
type members struct {
	start  member // precedes the first
	byText map[string]*member
	bytes  int // held by byText
}

func newMembers() *members {
	return &members{start: member{next: unmatched}, byText: map[string]*member{}}
}

// locate notes in a row of c where the value at p is, and so for its fields if it is a struct.
func (d *Decoder) locate(c *column, row, p, depth int) (end int) {
	kind := object
	if c.kinds[row] == object {
		c.forget(row, row+1)
	}
	if c.members != nil && d.at(p) == '{' && depth < MaxDepth {
		end = d.locateFields(c, row, p, depth+1)
	} else {
		end, kind = d.value(p, depth)
	}
	c.spans[row], c.kinds[row] = spanOf(kind, p, end), kind
	return end
}

// locateFields reads the object that opens at p. It is the decoder's inner loop: while keys come
// in the last object's order, and values are plain strings and short integers, it calls nothing.
func (d *Decoder) locateFields(parent *column, row, p, depth int) int {
	base, stops := d.base, unsafe.Pointer(unsafe.SliceData(d.stops))
	p++
	for last := &parent.members.start; ; {
		m := last.next
		if (wordAt(base, p)^m.words[0])&m.masks[0]|(wordAt(base, p+8)^m.words[1])&m.masks[1] == 0 &&
			m.length <= len(d.text)-p && (m.length <= memberWordBytes || d.has(p, m.text)) {
			p += m.length
		} else if end := d.space(p); byteAt(base, end) == '}' {
			return end + 1
		} else if m, p = d.findMember(parent, last, p); p == broken {
			return p
		}
		last = m

		start, end, next, kind := p, p, p, missing
		if word := wordAt(base, p); byte(word) == '"' {
			start++
			if end = nextStop(stops, start); byteAt(base, end) == '"' {
				next, kind = end+1, plainString
			}
		} else if byte(word)-'1' < 9 {
			if end += leadingDigits(word); end == p+8 {
				end += leadingDigits(wordAt(base, end))
			}
			if c := byteAt(base, end); c == ',' || c == '}' {
				next, kind = end, integer
			}
		}
		if kind == missing || m.careful {
			if next = d.locateMember(parent, m, row, d.space(p), depth); next == broken {
				return next
			}
		} else if c := m.column; c != nil {
			c.spans[row], c.kinds[row] = span{int32(start), int32(end)}, kind
		}
		p = next
	}
}

func (d *Decoder) locateMember(parent *column, m *member, row, p, depth int) int {
	c := m.column
	// A key that is spelled exactly wins over one that is not, wherever it comes.
	repeated := c != nil && c.kinds[row] != missing
	shadowed := repeated && m.folded && c.spans[row] != c.lastFolded
	if c != nil && !shadowed {
		if repeated && parent.closed && c.spans[row] == c.lastFolded && c.kinds[row] != null {
			d.report(c.lastFolded, joinPath(parent.path, c.foldedKey), errNewField, false)
		}
		end := d.locate(c, row, p, depth)
		if m.folded {
			c.lastFolded, c.foldedKey = c.spans[row], m.key
		}
		return end
	}
	end, kind := d.value(p, depth)
	if end != broken && kind != null && (m.unknown || shadowed && parent.closed) {
		d.report(spanOf(kind, p, end), joinPath(parent.path, m.key), errNewField, false)
	}
	return end
}

// findMember reads the text that leads to the next value, and predicts that it follows last from now on.
func (d *Decoder) findMember(parent *column, last *member, p int) (*member, int) {
	const overhead, leastBytes = 160, 32 << 10
	known := parent.members
	key, kind, end := d.key(d.space(p), last == &known.start)
	if end == broken {
		return nil, end
	}
	m := known.byText[string(d.text[p:end])]
	if m == nil {
		if known.bytes > leastBytes+4*overhead*len(parent.fields) {
			clear(known.byText)
			known.start.next, known.bytes = unmatched, 0
		}
		m = newMember(parent, string(d.text[p:end]), string(d.textOf(&d.scratch, key, kind)))
		known.byText[m.text] = m
		known.bytes += overhead + 2*m.length
	}
	last.next = m
	return m, end
}

func newMember(parent *column, text, key string) *member {
	m := &member{length: len(text), next: unmatched, text: text, key: key}
	copy(vector.Cast[byte](m.words[:]), text)
	for i := range min(len(text), memberWordBytes) {
		m.masks[i/8] |= 0xFF << (i % 8 * 8)
	}
	if i, err := parent.Type.Fields.Find(key); err != nil {
		m.unknown, m.careful = parent.closed, parent.closed
	} else if m.column = parent.fields[i]; m.column != nil {
		if m.folded = m.column.Name != key; m.folded && parent.closed && !m.column.contested {
			m.column.contested = true
			for _, other := range parent.members.byText {
				other.careful = other.careful || other.column == m.column
			}
		}
		m.careful = m.folded || m.column.contested || m.column.Type.Kind.IsNested()
	}
	return m
}

func joinPath(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}
