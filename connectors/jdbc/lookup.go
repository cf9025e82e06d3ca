package jdbc

import (
	"context"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/database"
	"github.com/millrace/millrace/internal/convert"
	"github.com/millrace/millrace/vector"
)

func (s *source) NewSearcher(task *connector.Task, keys, columns []int) (connector.Searcher, error) {
	f := &searcher{link: s.newLink(task, "searching", s.lookupRetries), first: map[string]int32{}}
	err := s.bound(task.Context, func(_ conn, table *database.Table, bindings []database.Binding) error {
		f.keys = database.Pick(bindings, keys)
		read := slices.Concat(database.Pick(bindings, columns), f.keys)
		f.query, f.found = selectFrom(s.dialect, table, read), database.NewDecoder(task, table, read, s.dialect.bytesAs())
		f.output = vector.NewBatchBuilder(task.Memory, s.schema.Select(columns))
		for _, b := range f.keys {
			f.texts = append(f.texts, database.Text(b.Type, s.dialect.bytesAs()))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// searcher asks for a batch of keys at once, and then pairs rows with keys itself, so that they match as in any join, whatever the collation.
type searcher struct {
	link   *link
	query  string
	keys   []database.Binding
	texts  []convert.AppendFunc
	found  *database.Decoder // the columns of the output, and then the keys
	output *vector.BatchBuilder
	batch  vector.Batch

	asked, key []byte
	// first has the first row that was found for each key, and next leads to the others. -1 is none.
	first                 map[string]int32
	next, picked, matched []int32
}

func (f *searcher) Search(keys *vector.Batch) (*vector.Batch, []int32, error) {
	clear(f.first)
	f.asked = f.asked[:0]
	for row := range keys.Len {
		searchable := f.encode(keys.Columns, row)
		if _, repeated := f.first[string(f.key)]; searchable && !repeated {
			f.first[string(f.key)] = -1
			f.asked = append(f.asked, f.key...)
		}
	}
	if err := f.link.do(f.ask); err != nil {
		return nil, nil, err
	}
	found, width := f.found.Batch(), len(f.output.Columns)
	f.next = slices.Grow(f.next[:0], found.Len)[:found.Len]
	for row := found.Len - 1; row >= 0; row-- {
		f.encode(found.Columns[width:], row)
		if later, asked := f.first[string(f.key)]; asked {
			f.first[string(f.key)], f.next[row] = int32(row), later
		}
	}
	f.picked, f.matched = f.picked[:0], f.matched[:0]
	for key := range keys.Len {
		f.encode(keys.Columns, key)
		for row, asked := f.first[string(f.key)]; asked && row >= 0; row = f.next[row] {
			f.picked, f.matched = append(f.picked, row), append(f.matched, int32(key))
		}
	}
	f.output.Reset()
	for i, column := range f.output.Columns {
		column.AppendRows(found.Columns[i], f.picked)
	}
	f.batch = vector.Batch{Columns: f.output.Batch().Columns, Len: len(f.picked)}
	return &f.batch, f.matched, nil
}

// encode sets key to the cells of a row, and reports whether the server can be asked for it.
func (f *searcher) encode(columns []*vector.Vector, row int) (searchable bool) {
	f.key, searchable = appendCount(f.key[:0], len(f.keys)), true
	for i, text := range f.texts {
		start := len(f.key) + lengthSize
		f.key = appendCell(f.key, text, columns[i], row)
		if f.keys[i].Type.Kind == vector.String {
			searchable = searchable && f.link.dialect.searchable(f.keys[i].Column, f.key[start:])
		}
	}
	return searchable
}

func (f *searcher) ask(ctx context.Context, c conn) error {
	f.found.Reset()
	for keys := range chunksOf(f.asked, maxValues) {
		var s statement
		s.sql = f.query + " WHERE " + f.link.dialect.among(&s, f.keys, keys)
		rows, err := c.query(ctx, &s)
		if err == nil {
			err = drain(rows, f.found.Append)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *searcher) Close() error {
	f.link.close()
	return nil
}
