package streamop

import (
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/vector"
)

// RowValue returns a copy of a row as a struct, as a flow.Queryable gives it.
func RowValue(schema vector.Schema, columns []*vector.Vector, row int) vector.Value {
	value := vector.Value{Type: vector.StructOf(schema...), Valid: true}
	for _, v := range columns {
		value.Items = append(value.Items, v.Value(row))
	}
	return value
}

// RowValues returns each of some encoded rows as a struct. It takes nothing from the budget.
func RowValues(schema vector.Schema, rows [][]byte) ([]vector.Value, error) {
	builders := vector.NewBatchBuilder(nil, schema).Columns
	if err := rowcodec.NewDecoder(schema).Decode(builders, rows); err != nil {
		return nil, err
	}
	columns, values := make([]*vector.Vector, len(builders)), make([]vector.Value, len(rows))
	for c, builder := range builders {
		columns[c] = builder.Vector()
	}
	for row := range values {
		values[row] = RowValue(schema, columns, row)
	}
	return values, nil
}

// QueryRow is the Query of an operator whose entries each hold one row of the schema.
func (k *Keyed) QueryRow(schema vector.Schema, key []*vector.Vector) (vector.Value, bool, error) {
	ids, err := k.Table.Find(0, key, nil, 1)
	if err != nil || ids[0] < 0 {
		return vector.Value{}, false, err
	}
	rows, err := RowValues(schema, [][]byte{k.Table.Bytes(ids[0])})
	if err != nil {
		return vector.Value{}, false, err
	}
	return rows[0], true, nil
}
