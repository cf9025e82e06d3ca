package streamagg

import (
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/operators/aggregate"
	"github.com/millrace/millrace/vector"
)

type columns = []*vector.Vector

// entries is where the states of groups are: a state.Table, or a scratch.
type entries interface {
	Words() (words []uint64, stride int)
	Bytes(id int32) []byte
	SetBytes(id int32, data []byte)
	AppendBytes(id int32, data []byte)
}

// groups is the entry of each of some rows.
type groups struct {
	aggregate.Groups
	entries entries
}

// groupsOf needs entries that are not empty.
func groupsOf(e entries, ids []int32) groups {
	words, stride := e.Words()
	same := true
	for i := 1; same && i < len(ids); i++ {
		same = ids[i] == ids[0]
	}
	return groups{aggregate.Groups{IDs: ids, Same: same, Words: words, Stride: stride}, e}
}

// with returns some of the groups.
func (g groups) with(ids []int32) groups {
	g.IDs = ids
	return g
}

func (g *groups) word(id int32, at int) *uint64 { return &g.Words[int(id)*g.Stride+at] }

// scratch holds states that last for one batch.
type scratch struct {
	account *memory.Account
	stride  int
	words   []uint64
	bytes   [][]byte
}

// fresh returns n empty groups, and ends the ones before.
func (s *scratch) fresh(n int) groups {
	clear(pages.Resize(s.account, &s.words, n*s.stride))
	clear(s.bytes)
	s.bytes = s.bytes[:0]
	return groupsOf(s, vector.Sequence(n))
}

func (s *scratch) Words() ([]uint64, int) { return s.words, s.stride }

func (s *scratch) slot(id int32) *[]byte {
	for len(s.bytes) <= int(id) {
		s.bytes = append(s.bytes, nil)
	}
	return &s.bytes[id]
}

func (s *scratch) Bytes(id int32) []byte             { return *s.slot(id) }
func (s *scratch) SetBytes(id int32, data []byte)    { *s.slot(id) = append(s.Bytes(id)[:0], data...) }
func (s *scratch) AppendBytes(id int32, data []byte) { *s.slot(id) = append(s.Bytes(id), data...) }

// subset is some rows of a batch, with the id of each.
type subset struct {
	ids   []int32
	batch vector.Batch
}

// of starts an empty subset of b.
func (s *subset) of(b *vector.Batch) {
	s.ids, s.batch = s.ids[:0], vector.Batch{Columns: b.Columns, Len: b.Len, Sel: s.batch.Sel[:0]}
}

func (s *subset) add(id, row int32) { s.ids, s.batch.Sel = append(s.ids, id), append(s.batch.Sel, row) }

// where makes s the selected rows of b in which a flat Bool vector, of those rows, is true.
func (s *subset) where(b *vector.Batch, ids []int32, condition *vector.Vector) {
	s.of(b)
	rows, truths := b.Selected()[:len(ids)], condition.Data[:len(ids)]
	kept, sel, n := sized(&s.ids, len(ids)), sized(&s.batch.Sel, len(ids)), 0
	for i, id := range ids {
		kept[n], sel[n] = id, rows[i]
		n += int(truth(condition.Valid, truths, i))
	}
	s.ids, s.batch.Sel = kept[:n], sel[:n]
}

func truth(valid vector.Bitmap, truths []byte, i int) uint64 {
	if valid != nil {
		return uint64(truths[i]) & (valid[i>>6] >> (uint(i) & 63)) & 1
	}
	return uint64(truths[i])
}

// sized gives *s the length n, with arbitrary contents.
func sized[T any](s *[]T, n int) []T {
	if cap(*s) < n {
		*s = make([]T, n, n+n/4)
	}
	*s = (*s)[:n]
	return *s
}

// pick sets *dst to the listed columns.
func pick(dst *columns, from columns, list []int) columns {
	*dst = (*dst)[:0]
	for _, c := range list {
		*dst = append(*dst, from[c])
	}
	return *dst
}

func span(from, n int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = from + i
	}
	return list
}

func newBuilders(account *memory.Account, schema vector.Schema) builders {
	return vector.NewBatchBuilder(account, schema).Columns
}

// builders assemble some columns.
type builders []*vector.Builder

func (bs builders) reset() builders {
	for _, b := range bs {
		b.Reset()
	}
	return bs
}

func (bs builders) appendRows(from columns, rows []int32) {
	for c, b := range bs {
		b.AppendRows(from[c], rows)
	}
}

// lend appends the vectors to dst.
func (bs builders) lend(dst columns) columns {
	for _, b := range bs {
		dst = append(dst, b.Vector())
	}
	return dst
}

// take appends the listed rows of each column to dst, as vector.Builder.Take does.
func (bs builders) take(dst, from columns, rows []int32) columns {
	for c, b := range bs {
		dst = append(dst, b.Take(from[c], rows))
	}
	return dst
}

func isRetraction(kind vector.RowKind) bool {
	return kind == vector.UpdateBefore || kind == vector.Delete
}
