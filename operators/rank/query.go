package rank

import (
	"errors"

	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// Query implements flow.Queryable: under any name it gives the partition's last row.
func (o *keepLast) Query(_ string, key []*vector.Vector) (vector.Value, bool, error) {
	if o.spec.NoUpdateBefore {
		return vector.Value{}, false, errors.New("this deduplication stores no rows, since what follows it takes upserts; read the table that it writes")
	}
	return o.QueryRow(o.spec.Input, key)
}

// Query implements flow.Queryable: under any name it gives the list of the partition's ranked rows.
func (o *appendTopN) Query(_ string, key []*vector.Vector) (vector.Value, bool, error) {
	ids, err := o.Table.Find(0, key, nil, 1)
	if err != nil || ids[0] < 0 {
		return vector.Value{}, false, err
	}
	return o.spec.valueOf(o.spec.ranked(nil, o.Table.Bytes(ids[0])))
}

// Query implements flow.Queryable, as that of appendTopN does.
func (o *updatingTopN) Query(_ string, key []*vector.Vector) (vector.Value, bool, error) {
	ids, err := o.Table.Find(0, key, nil, 1)
	if err != nil || ids[0] < 0 {
		return vector.Value{}, false, err
	}
	if err := o.sorted.open(streamop.Owner{Keys: key, ID: ids[0]}); err != nil {
		return vector.Value{}, false, err
	}
	o.copies = o.copies[:0]
	list, err := o.top(nil)
	if err != nil {
		return vector.Value{}, false, err
	}
	return o.spec.valueOf(list)
}

// valueOf returns the output rows of a ranked list, and whether it has any.
func (s *Ranking) valueOf(list []entry) (vector.Value, bool, error) {
	list = s.shown(list)
	encoded := make([][]byte, len(list))
	for i, e := range list {
		encoded[i] = e.row
	}
	rows, err := streamop.RowValues(s.Input, encoded)
	if err != nil || len(rows) == 0 {
		return vector.Value{}, false, err
	}
	rowType := vector.StructOf(s.Schema()...)
	for i := 0; s.Numbered && i < len(rows); i++ {
		rank := vector.Value{Type: vector.Int64.Type(), Valid: true, Int: vector.Widen(list[i].rank)}
		rows[i].Type, rows[i].Items = rowType, append(rows[i].Items, rank)
	}
	return vector.Value{Type: vector.ListOf(rowType), Valid: true, Items: rows}, true, nil
}
