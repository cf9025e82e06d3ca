package jsonio

import (
	"bytes"
	"errors"
	"strconv"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/textio"
)

var (
	errNotObject = errors.New("a record must be a JSON object")
	errOpenArray = errors.New("the array of records is not closed; the input is cut short")
)

// records finds the records of a text: values that follow each other, and the elements of such values that are arrays.
type records struct {
	scanner
	chunked bool // texts are cut by a [cutter]
	next    int
	inArray bool // next follows an element
}

// start begins at the start of the text, which may continue an array as [cutter] leaves it.
func (r *records) start() {
	r.next = 0
	r.inArray = r.chunked && r.at(r.space(0)) == ','
}

// seek returns where the next record starts, or the length of the text, or broken.
func (r *records) seek() int {
	const byteOrderMark = "\xEF\xBB\xBF"
	for p := r.next; ; p++ {
		p = r.space(p)
		switch c := r.at(p); {
		case r.inArray && c == ',':
			if p = r.space(p + 1); r.at(p) == '\n' {
				return r.fail(p, errOpenArray)
			}
			return p
		case r.inArray && c == ']':
			r.inArray = false
		case r.inArray && c != '\n':
			return r.expected(p, "a comma or ]")
		case r.inArray && (!r.chunked || isSpace(r.at(p-1))):
			return r.fail(p, errOpenArray)
		case p == len(r.text):
			r.next = p
			return p
		case c == '\n':
			r.next = p + 1
		case c == '[':
			if p = r.space(p + 1); r.at(p) == '\n' {
				return r.fail(p, errOpenArray)
			} else if r.at(p) != ']' {
				r.inArray = true
				return p
			}
		case c == byteOrderMark[0] && r.has(p, byteOrderMark):
			p += len(byteOrderMark) - 1
		default:
			return p
		}
	}
}

// finish moves past a record that ends at end, and reports whether what follows it on its line is sound.
func (r *records) finish(end int) bool {
	r.next = end
	if r.multiline || r.inArray {
		return true
	}
	switch p := r.space(end); r.at(p) {
	case '\n':
		r.next = min(p+1, len(r.text))
	case '{':
	default:
		r.expected(p, "the end of the line")
		return false
	}
	return true
}

// skipLine moves past the line in which the scanner failed, and returns where its text ends.
func (r *records) skipLine() int {
	end := len(r.text)
	if i := bytes.IndexByte(r.text[r.errAt:], '\n'); i >= 0 {
		end = r.errAt + i
	}
	r.next, r.inArray = min(end+1, len(r.text)), false
	if end > r.errAt && r.text[end-1] == '\r' {
		end--
	}
	return end
}

// syntaxFault describes where the scanner failed.
func (s *scanner) syntaxFault() *Fault {
	const context = 60
	// An early end is shown on the last line that has any text.
	at := s.errAt
	for s.multiline && at > 0 && s.at(s.errAt) == '\n' && isSpace(s.at(at)) {
		at--
	}
	line := bytes.LastIndexByte(s.text[:at], '\n') + 1
	fault := &Fault{At: at, Bad: textio.Bad{Text: s.excerpt(max(line, at-context)), Err: s.err}}
	if line > 0 || !s.multiline { // multiline text may start within a line
		fault.Column = strconv.Itoa(utf8.RuneCount(s.text[line:at]) + 1)
	}
	return fault
}

// excerpt returns a little of the line from p on.
func (s *scanner) excerpt(p int) []byte {
	const length = 256
	text, _, _ := bytes.Cut(s.text[p:min(p+length, len(s.text))], []byte{'\n'})
	return bytes.TrimSpace(text)
}

// isMultiline reports whether a text, of which head is the start, is anything but JSON Lines.
// head must be followed by textio.Slack bytes.
func isMultiline(head []byte, whole bool) bool {
	s := scanner{multiline: true}
	s.reset(nil, head)
	p := s.space(0)
	if c := s.at(p); c != '[' && c != '{' {
		return false
	}
	first, _, hasLines := bytes.Cut(head[p:], []byte{'\n'})
	if len(bytes.TrimSpace(first)) == 1 || s.at(p) == '[' && s.at(s.space(p+1)) == '{' {
		return true
	}
	for p < len(head) {
		end, _ := s.value(p, 0)
		if end == broken {
			// A value that the end of head cuts off counts if it has gone on for two more lines.
			return !whole && s.errAt >= len(head)-len("Infinity") && bytes.Count(head[p:], []byte{'\n'}) > 1
		}
		if bytes.IndexByte(head[p:end], '\n') >= 0 || !hasLines && !whole && s.at(s.space(end)) == '{' {
			return true
		}
		p = s.space(end)
	}
	return false
}

// cutter cuts multiline text between records, by its brackets alone. Inside an array it cuts right
// after an element that a comma follows, and elsewhere right before an opening bracket. So a chunk
// continues an array if it starts with a comma, and leaves one unclosed if it ends with a space.
type cutter struct {
	depth                      int
	inArray, inString, escaped bool
}

var structural = [256]bool{'"': true, ',': true, '[': true, ']': true, '{': true, '}': true}

// cut is a textio.Options.Cut.
func (c *cutter) cut(data []byte, seen int) (length int) {
	if seen == 0 {
		*c = cutter{}
	}
	depth := c.depth
	for p := c.skipString(data, seen); p < len(data); p++ {
		if !structural[data[p]] {
			continue
		}
		switch data[p] {
		case '"':
			c.inString = true
			p = c.skipString(data, p+1) - 1
		case '[', '{':
			if depth++; depth == 1 {
				length, c.inArray = p, data[p] == '['
			}
		case ']', '}':
			depth = max(depth-1, 0)
		default:
			if depth > 1 || depth == 1 && !c.inArray {
				continue
			}
			end := p
			for end > 0 && isSpace(data[end-1]) {
				end--
			}
			if end == 0 {
				depth, c.inArray = 1, true
			} else if depth == 1 {
				length = end
			}
		}
		if depth > MaxDepth+1 {
			return p + 1 // for the decoder to refuse
		}
	}
	c.depth = depth
	return length
}

// cutPromptly also cuts after a line that closes every bracket, so that its record does not wait for the next.
func (c *cutter) cutPromptly(data []byte, seen int) int {
	length := c.cut(data, seen)
	if c.depth == 0 && bytes.HasSuffix(data, []byte{'\n'}) {
		return len(data)
	}
	return length
}

// skipString returns the position after the string that p is in, if it is in one.
func (c *cutter) skipString(data []byte, p int) int {
	for ; c.inString && p < len(data); p++ {
		if c.escaped {
			c.escaped = false
			continue
		}
		for p < len(data)-1 && data[p] != '"' && data[p] != '\\' && data[p] != '\n' {
			p++
		}
		c.escaped, c.inString = data[p] == '\\', data[p] != '"' && data[p] != '\n'
	}
	return p
}
