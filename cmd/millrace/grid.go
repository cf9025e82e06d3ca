package main

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"strconv"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/millrace/millrace/vector"
)

const (
	// A grid holds back this many rows, or bytes, to find its column widths.
	pageRows  = 1000
	pageBytes = 1 << 20
	// A cell that is wider sticks out, so that one long value does not pad every row.
	widestColumn = 200
)

// grid prints an aligned table a page at a time. If a page needs wider columns, the header is repeated.
type grid struct {
	out     io.Writer
	columns columns
	widths  []int
	header  page
	page    page
	opened  bool
	lines   []byte
}

// page holds the visible text of cells, row after row.
type page struct {
	text  []byte
	cells []cell
}

type cell struct{ end, width int }

func newGrid(out io.Writer, c columns) *grid {
	g := &grid{out: out, columns: c}
	for i, column := range c.list {
		g.header.add([]byte(column.name))
		g.widths = append(g.widths, g.header.cells[i].width)
	}
	return g
}

// printGrid prints the rows. With eager, none waits for a later batch.
func printGrid(out io.Writer, c columns, eager bool, batches iter.Seq2[*vector.Batch, error]) error {
	g := newGrid(out, c)
	var rows int64
	var raw []byte
	for batch, err := range batches {
		if err != nil {
			return err
		}
		vectors := c.vectors(batch)
		for n, row := range batch.Selected() {
			for i, v := range vectors {
				raw = appendCell(raw[:0], c.list[i].text, v, int(row), "NULL")
				g.page.add(raw)
			}
			if rows++; rows%pageRows == 0 || len(g.page.text) >= pageBytes || eager && n == batch.Rows()-1 {
				if err := g.flush(); err != nil {
					return err
				}
			}
		}
	}
	return g.close(rows)
}

// close prints the rows that are held back, and the end of a table that has that many in all.
func (g *grid) close(rows int64) error {
	if err := g.flush(); err != nil {
		return err
	}
	g.lines = g.lines[:0]
	if rows > 0 {
		g.rule()
	}
	_, err := fmt.Fprintf(g.out, "%s%s\n", g.lines, countRows(rows))
	return err
}

func (g *grid) flush() error {
	g.lines = g.lines[:0]
	for i, c := range g.page.cells {
		if w := &g.widths[i%len(g.widths)]; min(c.width, widestColumn) > *w {
			*w, g.opened = min(c.width, widestColumn), false
		}
	}
	if !g.opened {
		g.opened = true
		g.rule()
		g.rows(g.header)
		g.rule()
	}
	g.rows(g.page)
	g.page = page{g.page.text[:0], g.page.cells[:0]}
	_, err := g.out.Write(g.lines)
	return err
}

func (g *grid) rule() {
	for _, w := range g.widths {
		g.lines = appendRepeated(append(g.lines, '+'), '-', w+2)
	}
	g.lines = append(g.lines, "+\n"...)
}

func (g *grid) rows(p page) {
	lines, start, i := g.lines, 0, 0
	for _, c := range p.cells {
		left, right := 0, g.widths[i]-c.width
		if kind := g.columns.list[i].kind; kind.IsSigned() || kind.IsUnsigned() || kind.IsFloat() || kind == vector.Decimal {
			left, right = right, left
		}
		lines = appendRepeated(append(lines, "| "...), ' ', left)
		lines = append(appendRepeated(append(lines, p.text[start:c.end]...), ' ', right), ' ')
		if start, i = c.end, i+1; i == len(g.widths) {
			lines, i = append(lines, "|\n"...), 0
		}
	}
	g.lines = lines
}

func appendRepeated(dst []byte, c byte, n int) []byte {
	for range n {
		dst = append(dst, c)
	}
	return dst
}

func (p *page) add(raw []byte) {
	var w int
	p.text, w = appendVisible(p.text, raw)
	p.cells = append(p.cells, cell{len(p.text), w})
}

// appendVisible writes text with escapes for what would move a terminal's cursor
// or is not UTF-8, and returns the columns that it takes.
func appendVisible(dst, text []byte) (_ []byte, columns int) {
	for columns < len(text) && ' ' <= text[columns] && text[columns] <= '~' {
		columns++
	}
	dst, text = append(dst, text[:columns]...), text[columns:]
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		start := len(dst)
		switch {
		case r == utf8.RuneError && size == 1:
			dst = fmt.Appendf(dst, `\x%02x`, text[0])
			columns += len(dst) - start
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			dst = append(dst, bytes.Trim([]byte(strconv.QuoteRuneToASCII(r)), "'")...)
			columns += len(dst) - start
		default:
			dst = append(dst, text[:size]...)
			columns += runeWidth(r)
		}
		text = text[size:]
	}
	return dst, columns
}

// runeWidth returns the columns of a terminal that a printable character takes.
func runeWidth(r rune) int {
	const firstCombining = 0x300
	if r < firstCombining {
		return 1
	}
	if unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}
