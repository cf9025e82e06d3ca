package main

import (
	"bytes"
	"container/list"
	"fmt"
	"io"
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/millrace/millrace/vector"
)

const (
	liveInterval = 150 * time.Millisecond
	// A live table forgets its oldest rows beyond this much text.
	liveBytes = 16 << 20
	// cellEnd parts the cells of a row, whose visible text has no control character.
	cellEnd = "\n"
)

// liveTable is the rows that a changelog has left so far. An update keeps its row's place.
type liveTable struct {
	columns columns

	mu        sync.Mutex
	rows      list.List                  // of the visible text of each row, oldest first
	places    map[string][]*list.Element // of the copies of each text
	updating  *list.Element              // the place of the row that the last change took back
	bytes     int
	forgotten int64
	changed   bool
	raw, text []byte
}

// printLive redraws the newest rows in place as they change, and prints the table when the changes end.
func printLive(out io.Writer, c columns, size func() (columns, rows int), batches iter.Seq2[*vector.Batch, error]) (err error) {
	t := &liveTable{columns: c, places: map[string][]*list.Element{}, changed: true}
	done := make(chan struct{})
	go func() {
		ticker, lines := time.NewTicker(liveInterval), 0
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				_, height := size()
				lines = t.redraw(out, lines, height)
			case <-done:
				_, _ = io.WriteString(out, eraseLines(lines)) // the screen keeps the error
				done <- struct{}{}
				return
			}
		}
	}()
	for batch, failed := range batches {
		if err = failed; err == nil {
			t.apply(batch)
		}
	}
	done <- struct{}{}
	<-done
	if printed := t.print(out, t.rows.Len()); err == nil {
		err = printed
	}
	return err
}

// eraseLines moves up over that many lines, and clears the screen from there.
func eraseLines(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("\r\x1b[%dA\x1b[J", n)
}

// redraw replaces the last drawing, if anything has changed, and returns the lines of the one that then shows.
func (t *liveTable) redraw(out io.Writer, lines, height int) int {
	const frameLines, noWrap, wrap = 7, "\x1b[?7l", "\x1b[?7h"
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.changed {
		return lines
	}
	t.changed = false
	drawing := bytes.NewBufferString(eraseLines(lines) + noWrap)
	_ = t.print(drawing, max(height-frameLines, 1)) // a buffer takes all
	drawing.WriteString(wrap)
	_, _ = out.Write(drawing.Bytes()) // the screen keeps the error
	return bytes.Count(drawing.Bytes(), []byte("\n"))
}

// print prints at most that many of the newest rows.
func (t *liveTable) print(out io.Writer, most int) error {
	t.settle()
	g, first := newGrid(out, t.columns), t.rows.Back()
	shown := min(most, t.rows.Len())
	for range shown - 1 {
		first = first.Prev()
	}
	for row := first; row != nil; row = row.Next() {
		for text := range strings.SplitSeq(row.Value.(string), cellEnd) {
			g.page.add([]byte(text))
		}
	}
	total := int64(t.rows.Len()) + t.forgotten
	err := g.close(total)
	if int64(shown) < total && err == nil {
		_, err = fmt.Fprintf(out, "(the newest %d are shown)\n", shown)
	}
	return err
}

func (t *liveTable) apply(batch *vector.Batch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.changed = true
	for _, row := range batch.Selected() {
		t.text = t.text[:0]
		for i, v := range batch.Columns {
			t.raw = appendCell(t.raw[:0], t.columns.list[i].text, v, int(row), "NULL")
			t.text, _ = appendVisible(t.text, t.raw)
			t.text = append(t.text, cellEnd...)
		}
		kind := vector.Insert
		if batch.Kinds != nil {
			kind = batch.Kinds[row]
		}
		t.change(kind, strings.TrimSuffix(string(t.text), cellEnd))
	}
	for t.bytes > liveBytes {
		t.settle()
		t.rows.Remove(t.take(t.rows.Front().Value.(string)))
		t.forgotten++
	}
}

func (t *liveTable) change(kind vector.RowKind, text string) {
	if kind == vector.UpdateBefore || kind == vector.Delete {
		if t.settle(); len(t.places[text]) == 0 {
			t.forgotten = max(t.forgotten-1, 0)
		} else {
			t.updating = t.take(text)
		}
		return
	}
	added := t.rows.PushBack(text)
	if t.updating != nil && kind == vector.UpdateAfter {
		t.rows.MoveAfter(added, t.updating)
	}
	t.settle()
	t.places[text], t.bytes = append(t.places[text], added), t.bytes+len(text)+rowOverhead
}

// rowOverhead is about the bytes that a row takes beyond its text.
const rowOverhead = 128

// take returns the oldest copy of a row, which then only holds its place.
func (t *liveTable) take(text string) *list.Element {
	copies := t.places[text]
	if t.places[text], t.bytes = copies[1:], t.bytes-len(text)-rowOverhead; len(copies) == 1 {
		delete(t.places, text)
	}
	return copies[0]
}

// settle removes the place of a row that was taken back.
func (t *liveTable) settle() {
	if t.updating != nil {
		t.rows.Remove(t.updating)
		t.updating = nil
	}
}
