package main

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

const (
	prompt       = "sql> "
	continuation = "...> "
)

// editor edits a statement of several lines on a terminal in raw mode. The line
// editor of golang.org/x/term cannot return to an earlier line.
type editor struct {
	keys    *bufio.Reader
	out     io.Writer
	history *history
	size    func() (columns, rows int) // zeros if unknown

	text     []rune
	cursor   int
	recalled int    // the history entry shown; one past the last for the draft
	draft    []rune // what was typed before the history was entered
	pasting  bool
	afterCR  bool
	row      int // of the terminal's cursor, below the first row drawn
}

func newEditor(keys io.Reader, out io.Writer, history *history) *editor {
	return &editor{keys: bufio.NewReader(keys), out: out, history: history, size: func() (int, int) { return 0, 0 }}
}

// edit returns when the text is a complete statement, or with io.EOF.
func (e *editor) edit() error {
	e.reset()
	for {
		if e.keys.Buffered() == 0 {
			e.draw(false)
		}
		key, err := e.readKey()
		if err != nil {
			return err
		}
		switch {
		case key == "\n" && !e.pasting && isComplete(string(e.text)):
			e.leave("")
			return nil
		case key == "\x04" && len(e.text) == 0: // Ctrl-D
			e.leave("")
			return io.EOF
		case key == "\x03": // Ctrl-C
			e.leave("^C")
			e.reset()
		default:
			e.press(key)
		}
	}
}

func (e *editor) reset() { e.text, e.cursor, e.row, e.recalled = nil, 0, 0, len(e.history.entries) }

// leave draws all the text and moves below it.
func (e *editor) leave(mark string) {
	e.cursor = len(e.text)
	e.draw(true)
	_, _ = io.WriteString(e.out, mark+"\r\n")
}

// readKey returns a character or an escape sequence. Every line ending is "\n".
func (e *editor) readKey() (string, error) {
	r, _, err := e.keys.ReadRune()
	if r == '\n' && e.afterCR {
		r, _, err = e.keys.ReadRune()
	}
	if e.afterCR = r == '\r'; e.afterCR {
		r = '\n'
	}
	key := string(r)
	for more := r == '\x1b'; more && err == nil; {
		r, _, err = e.keys.ReadRune()
		if key == "\x1b" {
			more = r == '[' || r == 'O'
		} else {
			more = ' ' <= r && r < '@'
		}
		key += string(r)
	}
	return key, err
}

// press applies a key. The bindings are those of Emacs, as in most shells.
func (e *editor) press(key string) {
	start, end := e.lineAround(e.cursor)
	previous, next := max(e.cursor-1, 0), min(e.cursor+1, len(e.text))
	switch key {
	case "\x1b[200~", "\x1b[201~":
		e.pasting = key == "\x1b[200~"
	case "\x1b[D", "\x1bOD", "\x02":
		e.cursor = previous
	case "\x1b[C", "\x1bOC", "\x06":
		e.cursor = next
	case "\x1b[1;5D", "\x1b[1;3D", "\x1bb":
		e.cursor = e.wordStart()
	case "\x1b[1;5C", "\x1b[1;3C", "\x1bf":
		e.cursor = e.wordEnd()
	case "\x1b[H", "\x1bOH", "\x1b[1~", "\x1b[7~", "\x01":
		e.cursor = start
	case "\x1b[F", "\x1bOF", "\x1b[4~", "\x1b[8~", "\x05":
		e.cursor = end
	case "\x1b[A", "\x1bOA":
		e.moveToLine(start-1, e.cursor-start)
	case "\x1b[B", "\x1bOB":
		e.moveToLine(end+1, e.cursor-start)
	case "\x10", "\x1b[5~": // Ctrl-P, Page Up
		e.recall(e.recalled - 1)
	case "\x0e", "\x1b[6~":
		e.recall(e.recalled + 1)
	case "\x7f", "\b":
		e.cut(previous, e.cursor)
	case "\x1b[3~", "\x04":
		e.cut(e.cursor, next)
	case "\x17", "\x1b\x7f": // Ctrl-W
		e.cut(e.wordStart(), e.cursor)
	case "\x15": // Ctrl-U
		e.cut(start, e.cursor)
	case "\x0b": // Ctrl-K
		e.cut(e.cursor, max(end, next))
	case "\x0c": // Ctrl-L
		_, _ = io.WriteString(e.out, "\x1b[H\x1b[2J")
		e.row = 0
	case "\x1b\r": // Alt-Enter
		e.press("\n")
	default:
		if r := []rune(key)[0]; r == '\n' || r == '\t' || !unicode.IsControl(r) {
			e.text = slices.Insert(e.text, e.cursor, r)
			e.cursor++
		}
	}
}

func (e *editor) lineAround(at int) (start, end int) {
	for start = at; start > 0 && e.text[start-1] != '\n'; {
		start--
	}
	for end = at; end < len(e.text) && e.text[end] != '\n'; {
		end++
	}
	return start, end
}

// moveToLine goes to a column of the line around a position. Beyond the text, it goes through the history.
func (e *editor) moveToLine(at, column int) {
	switch {
	case at < 0:
		e.recall(e.recalled - 1)
	case at > len(e.text):
		e.recall(e.recalled + 1)
	default:
		start, end := e.lineAround(at)
		e.cursor = min(start+column, end)
	}
}

func (e *editor) recall(entry int) {
	entries := e.history.entries
	if entry < 0 || entry > len(entries) {
		return
	}
	if e.recalled == len(entries) {
		e.draft = e.text
	}
	if e.recalled, e.text = entry, e.draft; entry < len(entries) {
		e.text = []rune(entries[entry])
	}
	e.cursor = len(e.text)
}

func (e *editor) cut(from, to int) { e.text, e.cursor = slices.Delete(e.text, from, to), from }

func isWordPart(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

func (e *editor) wordStart() int {
	at := max(e.cursor-1, 0)
	for at > 0 && (!isWordPart(e.text[at]) || isWordPart(e.text[at-1])) {
		at--
	}
	return at
}

func (e *editor) wordEnd() int {
	at := min(e.cursor+1, len(e.text))
	for at < len(e.text) && (!isWordPart(e.text[at-1]) || isWordPart(e.text[at])) {
		at++
	}
	return at
}

// layout breaks the text into the terminal's rows, and finds the cursor in them.
// The last column stays empty, since terminals differ on when they wrap.
func (e *editor) layout(columns int) (rows []string, cursorRow, cursorColumn int) {
	rows = []string{prompt}
	column := len(prompt)
	for i, r := range append(slices.Clip(e.text), 0) {
		if column+runeWidth(r) >= columns && r != '\n' && i < len(e.text) {
			rows, column = append(rows, ""), 0
		}
		if i == e.cursor {
			cursorRow, cursorColumn = len(rows)-1, column
		}
		switch {
		case r == '\n':
			rows, column = append(rows, continuation), len(continuation)
		case i < len(e.text):
			if unicode.IsControl(r) {
				r = ' '
			}
			rows[len(rows)-1] += string(r)
			column += runeWidth(r)
		}
	}
	return rows, cursorRow, cursorColumn
}

// draw replaces what was drawn before: with all the text, or with as much near the cursor as fits the screen.
func (e *editor) draw(all bool) {
	columns, height := e.size()
	if columns <= 0 || height <= 0 {
		columns, height = 80, 24
	}
	rows, row, column := e.layout(columns)
	if first := max(row-height+1, 0); !all {
		rows, row = rows[first:min(first+height, len(rows))], row-first
	}
	_, _ = io.WriteString(e.out, move(e.row, 'A')+"\r\x1b[J"+strings.Join(rows, "\r\n")+move(len(rows)-1-row, 'A')+"\r"+move(column, 'C'))
	e.row = row
}

// move returns the sequence that moves the cursor up (A) or right (C).
func move(n int, direction byte) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%d%c", n, direction)
}
