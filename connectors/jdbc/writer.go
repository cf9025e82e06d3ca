package jdbc

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/database"
	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

const (
	// A block is as large as blockBatches batches may be, up to maxBlock bytes.
	blockBatches, maxBlock = 4, 1 << 20
	// changeBytes is what a change costs beside its cells, and copies how often those exist on their way out.
	changeBytes, copies = 64, 3
)

// writer gathers rows into blocks.
type writer struct {
	*target
	task    *connector.Task
	deliver func(block) error
	forms   []convert.AppendFunc
	limit   int
	charge  *memory.Reservation

	cells []byte
	rows  int
	// The rest serves a table with a key.
	changes []change
	seen    map[string]struct{}
	net     block
}

// change locates a row in the cells. That of a delete has only its key.
type change struct {
	start, keyEnd, end int
	deletes, outdated  bool
}

func newWriter(task *connector.Task, t *target, deliver func(block) error) *writer {
	w := &writer{
		target: t, task: task, deliver: deliver,
		limit: min(blockBatches*task.BatchBytes, maxBlock), charge: task.Memory.Reserve(), seen: map[string]struct{}{},
	}
	for _, b := range t.columns {
		if t.binary {
			w.forms = append(w.forms, binaryForm(b))
		} else {
			w.forms = append(w.forms, database.Text(b.Type, t.dialect.bytesAs()))
		}
	}
	return w
}

func (w *writer) Write(batch *vector.Batch) error {
	for _, row := range batch.Selected() {
		if w.keys == 0 {
			w.cells = appendCount(w.cells, len(w.forms))
			w.appendCells(batch, int(row), 0, len(w.forms))
		} else if err := w.appendChange(batch, int(row)); err != nil {
			return err
		}
		if w.rows++; w.rows == w.flushRows || w.size() >= w.limit {
			if err := w.Flush(false); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *writer) size() int { return len(w.cells) + changeBytes*len(w.changes) }

func (w *writer) appendCells(batch *vector.Batch, row, from, to int) {
	cells := w.cells
	for i := from; i < to; i++ {
		cells = appendCell(cells, w.forms[i], batch.Columns[w.inputs[i]], row)
	}
	w.cells = cells
}

func (w *writer) appendChange(batch *vector.Batch, row int) error {
	for i, input := range w.inputs[:w.keys] {
		if batch.Columns[input].IsNull(row) {
			return fmt.Errorf("the key column %s of %s is NULL in a row", w.columns[i].Name, w.table)
		}
	}
	c, width := change{start: len(w.cells)}, len(w.forms)
	if batch.Kinds != nil && (batch.Kinds[row] == vector.Delete || batch.Kinds[row] == vector.UpdateBefore) {
		c.deletes, width = true, w.keys
	}
	w.cells = appendCount(w.cells, width)
	w.appendCells(batch, row, 0, w.keys)
	c.keyEnd = len(w.cells)
	w.appendCells(batch, row, w.keys, width)
	c.end = len(w.cells)
	w.changes = append(w.changes, c)
	return nil
}

// netEffect keeps the last change of each key, in their order.
func (w *writer) netEffect() block {
	for i, c := range slices.Backward(w.changes) {
		key := unsafe.String(&w.cells[c.start+countSize], c.keyEnd-c.start-countSize) // it leaves the map before the cells change
		_, w.changes[i].outdated = w.seen[key]
		w.seen[key] = struct{}{}
	}
	clear(w.seen)
	w.net = block{w.net.deletes[:0], w.net.rows[:0]}
	for _, c := range w.changes {
		switch {
		case c.outdated:
		case c.deletes:
			w.net.deletes = append(w.net.deletes, w.cells[c.start:c.end]...)
		default:
			w.net.rows = append(w.net.rows, w.cells[c.start:c.end]...)
		}
	}
	return w.net
}

func (w *writer) Flush(bool) error {
	if w.rows == 0 {
		return nil
	}
	w.charge.Resize(int64(copies*cap(w.cells) + changeBytes*cap(w.changes)))
	b := block{rows: w.cells}
	if w.keys > 0 {
		b = w.netEffect()
	}
	w.cells, w.changes, w.rows = w.cells[:0], w.changes[:0], 0
	return w.deliver(b)
}

func (w *writer) Close() error {
	if w.task.Context.Err() != nil {
		return nil
	}
	return w.Flush(true)
}
