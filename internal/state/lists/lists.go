// Package lists keeps a list of encoded rows for each namespace and key, in state tables.
//
// A list's newest rows are in its head entry. When those fill a chunk they move to an entry of
// a second table, so a long list is neither rewritten by checkpoints nor ever in memory at once.
package lists

import (
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/vector"
)

const chunkSize = 16 << 10

// The words of a head, before the caller's. Chunks are numbered from first up to end, and some may be absent.
const (
	wordLen = iota
	wordFirst
	wordEnd
	headWords
)

// Lists works as a state.Table does: Find, Upsert and each step of Scan give ids, which
// hold until the next such call or Drop, or until the operator returns to the runtime.
// An id of -1 reads as an empty list.
type Lists struct {
	heads, chunks state.Table
	namespace     int64 // of the ids
	words         int
	decoder       *rowcodec.Decoder

	keys     *vector.BatchBuilder
	chunkKey []*vector.Vector
	id       [1]int32
	number   [1]int64
	numbers  vector.Vector
	scratch  []byte
}

// Open returns the lists of that name, while an operator opens. The spec's Rows is the schema
// of the rows, and its Words, which may be 0, are the caller's own for each list.
func Open(ctx *flow.Context, spec state.Spec) (*Lists, error) {
	l := &Lists{words: spec.Words, decoder: rowcodec.NewDecoder(spec.Rows), keys: vector.NewBatchBuilder(ctx.Memory, spec.Key)}
	l.numbers = vector.Vector{Type: vector.Int64.Type(), Len: 1, Data: vector.Cast[byte](l.number[:])}
	heads, chunks := spec, spec
	heads.Words, heads.Layout = headWords+spec.Words, "v1 list "+spec.Layout
	chunks.Name, chunks.Words, chunks.Layout = spec.Name+".chunks", 0, "v1 list chunks"
	chunks.Key = append(slices.Clip(spec.Key), vector.Field{Name: "chunk", Type: vector.Int64.Type()})
	var err error
	if l.heads, err = ctx.State.Table(heads); err != nil {
		return nil, err
	}
	if l.chunks, err = ctx.State.Table(chunks); err != nil {
		return nil, err
	}
	return l, nil
}

// Find lends the id of each key's list, or -1, as state.Table's does.
func (l *Lists) Find(namespace int64, keys []*vector.Vector, sel []int32, n int) ([]int32, error) {
	l.namespace = namespace
	return l.heads.Find(namespace, keys, sel, n)
}

// Upsert is Find, but adds empty lists for absent keys. They stay until they are cleared.
func (l *Lists) Upsert(namespace int64, keys []*vector.Vector, sel []int32, n int) ([]int32, error) {
	l.namespace = namespace
	return l.heads.Upsert(namespace, keys, sel, n)
}

// AppendBatch is Upsert, and appends rows[i] to the list of the i-th key.
func (l *Lists) AppendBatch(namespace int64, keys []*vector.Vector, sel []int32, rows [][]byte) ([]int32, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	n := len(rows)
	if sel != nil && len(keys) > 0 {
		n = keys[0].Len
	}
	ids, err := l.Upsert(namespace, keys, sel, n)
	for i := 0; i < len(ids) && err == nil; i++ {
		err = l.Append(ids[i], rows[i])
	}
	return ids, err
}

// Scan visits the lists of a namespace, as state.Table's does. Visit may read and change them.
func (l *Lists) Scan(namespace int64, limit int, visit func(ids []int32) error) error {
	l.namespace = namespace
	return l.heads.Scan(namespace, limit, visit)
}

// Drop deletes the lists of a namespace.
func (l *Lists) Drop(namespace int64) error {
	if err := l.heads.Drop(namespace); err != nil {
		return err
	}
	return l.chunks.Drop(namespace)
}

// Namespaces lends, ascending, those that have had lists since they were last dropped.
func (l *Lists) Namespaces() []int64 { return l.heads.Namespaces() }

// Keys lends the keys of ids, of which there is at least one, as flat columns until its next call.
func (l *Lists) Keys(ids []int32) []*vector.Vector {
	l.keys.Reset()
	for i, column := range l.heads.Keys(ids) {
		l.keys.Columns[i].AppendRows(column, vector.Sequence(len(ids)))
	}
	return l.keys.Batch().Columns
}

func (l *Lists) head(id int32) []uint64 {
	words, stride := l.heads.Words()
	return words[int(id)*stride:][:headWords+l.words]
}

// Words lends the caller's words of a list. A change needs Touch, unless the id is from Upsert.
func (l *Lists) Words(id int32) []uint64 { return l.head(id)[headWords:] }

// Touch marks lists as changed. It skips -1.
func (l *Lists) Touch(ids []int32) { l.heads.Touch(ids) }

// Len returns the number of rows in a list.
func (l *Lists) Len(id int32) int {
	if id < 0 {
		return 0
	}
	return int(l.head(id)[wordLen])
}

// Append adds a copy of one row to a list.
func (l *Lists) Append(id int32, row []byte) error {
	head := l.head(id)
	head[wordLen]++
	l.heads.AppendBytes(id, row)
	tail := l.heads.Bytes(id)
	if len(tail) < chunkSize {
		return nil
	}
	ids, err := l.chunks.Upsert(l.namespace, l.keyOfChunk(id, head[wordEnd]), nil, 1)
	if err != nil {
		return err
	}
	l.chunks.SetBytes(ids[0], tail)
	l.heads.SetBytes(id, nil)
	head[wordEnd]++
	return nil
}

// Replace makes a list hold these concatenated rows, which must not be lent by it. It keeps the words.
func (l *Lists) Replace(id int32, rows []byte) error {
	if err := l.deleteChunks(id); err != nil {
		return err
	}
	clear(l.head(id)[:headWords])
	l.heads.SetBytes(id, nil)
	for len(rows) > 0 {
		size, err := l.decoder.Size(rows)
		if err == nil {
			err = l.Append(id, rows[:size])
		}
		if err != nil {
			return err
		}
		rows = rows[size:]
	}
	return nil
}

// Clear deletes a list with its words. Its id still holds, and Append brings it back.
func (l *Lists) Clear(id int32) error {
	if id < 0 {
		return nil
	}
	if err := l.deleteChunks(id); err != nil {
		return err
	}
	l.heads.Delete(id)
	return nil
}

func (l *Lists) deleteChunks(id int32) error {
	for head := l.head(id); head[wordFirst] < head[wordEnd]; head[wordFirst]++ {
		chunk, err := l.findChunk(id, head[wordFirst])
		if err != nil {
			return err
		}
		if chunk >= 0 {
			l.chunks.Delete(chunk)
		}
	}
	return nil
}

func (l *Lists) keyOfChunk(id int32, number uint64) []*vector.Vector {
	l.id[0], l.number[0] = id, int64(number)
	l.chunkKey = append(append(l.chunkKey[:0], l.heads.Keys(l.id[:])...), &l.numbers)
	return l.chunkKey
}

func (l *Lists) findChunk(id int32, number uint64) (int32, error) {
	ids, err := l.chunks.Find(l.namespace, l.keyOfChunk(id, number), nil, 1)
	if err != nil {
		return -1, err
	}
	return ids[0], nil
}
