package lists

import "github.com/millrace/millrace/internal/state"

// Pieces returns the number of pieces in which a list is read: 1 for a short one.
func (l *Lists) Pieces(id int32) int {
	if id < 0 {
		return 0
	}
	head := l.head(id)
	return int(head[wordEnd]-head[wordFirst]) + 1
}

// Piece lends a piece of a list: any number of concatenated rows, oldest first. The last piece holds
// as long as the id does, unless the list changes; any other, until a long list is next read or changed.
func (l *Lists) Piece(id int32, i int) ([]byte, error) {
	table, entry, err := l.locate(id, l.head(id)[wordFirst]+uint64(i))
	if entry < 0 {
		return nil, err
	}
	return table.Bytes(entry), nil
}

// locate returns the entry of a chunk, or -1. The head stands for the chunk after the last.
func (l *Lists) locate(id int32, number uint64) (state.Table, int32, error) {
	if number == l.head(id)[wordEnd] {
		return l.heads, id, nil
	}
	chunk, err := l.findChunk(id, number)
	return l.chunks, chunk, err
}

// Read visits the pieces of a list that are not empty, in order. Visit must not use these lists.
func (l *Lists) Read(id int32, visit func(rows []byte) error) error {
	for i := range l.Pieces(id) {
		rows, err := l.Piece(id, i)
		if len(rows) > 0 {
			err = visit(rows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Edit passes each row of a list to edit, in order, until that says to stop. Edit returns
// the row itself, another one to take its place, or nil to remove it, and must not use these lists.
// Only pieces that change are rewritten. A list that it leaves empty stays until it is cleared.
func (l *Lists) Edit(id int32, edit func(row []byte) (replacement []byte, stop bool)) error {
	if id < 0 {
		return nil
	}
	head := l.head(id)
	for number, stop := head[wordFirst], false; number <= head[wordEnd] && !stop; number++ {
		table, entry, err := l.locate(id, number)
		if entry >= 0 {
			stop, err = l.editPiece(id, table, entry, edit)
		}
		if err != nil {
			return err
		}
		if number == head[wordEnd] || entry >= 0 && len(table.Bytes(entry)) > 0 {
			continue
		}
		if entry >= 0 {
			table.Delete(entry)
		}
		if number == head[wordFirst] {
			head[wordFirst]++
			l.touch(id)
		}
	}
	return nil
}

func (l *Lists) touch(id int32) {
	l.id[0] = id
	l.heads.Touch(l.id[:])
}

func (l *Lists) editPiece(id int32, table state.Table, entry int32, edit func([]byte) ([]byte, bool)) (stop bool, err error) {
	rows, copied := table.Bytes(entry), 0
	l.scratch = l.scratch[:0]
	for at := 0; at < len(rows) && !stop; {
		size, err := l.decoder.Size(rows[at:])
		if err != nil {
			return true, err
		}
		var replacement []byte
		if replacement, stop = edit(rows[at : at+size : at+size]); len(replacement) != size || &replacement[0] != &rows[at] {
			l.scratch, copied = append(append(l.scratch, rows[copied:at]...), replacement...), at+size
			if replacement == nil {
				l.head(id)[wordLen]--
			}
		}
		at += size
	}
	if copied > 0 {
		l.scratch = append(l.scratch, rows[copied:]...)
		table.SetBytes(entry, l.scratch)
		l.touch(id)
	}
	return stop, nil
}
