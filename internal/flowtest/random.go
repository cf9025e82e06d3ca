package flowtest

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/vector"
)

// Types returns a type of every kind and layout.
func Types() []vector.Type {
	var types []vector.Type
	for kind := vector.Bool; kind < vector.List; kind++ {
		types = append(types, kind.Type())
	}
	text, number := vector.String.Type(), vector.Int64.Type()
	return append(types, vector.DecimalOf(12, 2), vector.DecimalOf(30, 4),
		vector.ListOf(text), vector.ListOf(vector.ListOf(vector.Float64.Type())), vector.MapOf(text, number),
		vector.StructOf(vector.Field{Name: "a", Type: number, Nullable: true}, vector.Field{Name: "b", Type: vector.ListOf(text), Nullable: true}))
}

// RandomRows returns n rows whose columns each take about distinct values, and NULL where they may.
func RandomRows(rng *rand.Rand, schema vector.Schema, n, distinct int) []Row {
	rows := make([]Row, n)
	for i := range rows {
		for _, f := range schema {
			rows[i] = append(rows[i], RandomValue(rng, f, distinct))
		}
	}
	return rows
}

// RandomValue returns one of about distinct values, among them the awkward ones of its type.
func RandomValue(rng *rand.Rand, f vector.Field, distinct int) vector.Value {
	value := vector.Value{Type: f.Type}
	if f.Type.Kind == vector.Null || f.Nullable && rng.IntN(8) == 0 {
		return value
	}
	value.Valid = true
	n := rng.IntN(distinct)
	signed := int64(n/2) * int64(1-2*(n%2))
	switch kind := f.Type.Kind; {
	case kind == vector.Bool:
		value.Int.Lo = uint64(n % 2)
	case kind.IsUnsigned():
		value.Int.Lo = uint64(signed) << (64 - 8*f.Type.Width()) >> (64 - 8*f.Type.Width())
	case kind.IsFloat():
		awkward := []float64{0, math.Copysign(0, -1), math.NaN(), math.Float64frombits(0xFFF8_0000_0000_0000)}
		if value.Float = float64(signed) / 4; n < len(awkward) {
			value.Float = awkward[n]
		}
	case kind.IsView():
		if n > 0 {
			value.Text = strings.Repeat("prefix", n%4) + strconv.Itoa(n) + strings.Repeat("é", n%7/6)
		}
	case kind == vector.Struct:
		for _, child := range f.Type.Fields {
			value.Items = append(value.Items, RandomValue(rng, child, distinct))
		}
	case kind.IsNested():
		for range rng.IntN(4) {
			value.Items = append(value.Items, RandomValue(rng, f.Type.Fields[0], distinct))
		}
		if kind == vector.Map {
			byKey := func(a, b vector.Value) int { return a.Items[0].Compare(b.Items[0]) }
			slices.SortFunc(value.Items, byKey)
			value.Items = slices.CompactFunc(value.Items, func(a, b vector.Value) bool { return byKey(a, b) == 0 })
		}
	case kind == vector.Time:
		value.Int.Lo = uint64(n) * 1_000_003
	case f.Type.Width() == 16 && n%3 == 2:
		value.Int = vector.Int128{Lo: uint64(n), Hi: signed}
	default:
		shift := 64 - 8*min(f.Type.Width(), 8)
		value.Int = vector.Widen(signed << shift >> shift)
	}
	return value
}

// Batch returns the rows as flat columns with no selection.
func Batch(schema vector.Schema, rows []Row) *vector.Batch {
	b := vector.NewBatchBuilder(nil, schema)
	for _, row := range rows {
		for c, value := range row {
			b.Columns[c].AppendValue(value)
		}
	}
	batch := b.Batch()
	batch.Len = len(rows)
	return batch
}

// Batches returns the rows in batches of at most size, disguised at random with
// selections, constant and dictionary vectors, and rubbish in rows that do not count.
func Batches(rng *rand.Rand, schema vector.Schema, rows []Row, size int) []*vector.Batch {
	var batches []*vector.Batch
	for chunk := range slices.Chunk(rows, size) {
		batch := &vector.Batch{Len: len(chunk)}
		if rng.IntN(2) == 0 {
			batch.Len = 0
			for range chunk {
				batch.Len += rng.IntN(2)
				batch.Sel = append(batch.Sel, int32(batch.Len))
				batch.Len++
			}
		}
		for c, f := range schema {
			values := make([]vector.Value, len(chunk))
			for i, row := range chunk {
				values[i] = row[c]
			}
			batch.Columns = append(batch.Columns, disguise(rng, f.Type, values, batch))
		}
		batches = append(batches, batch)
	}
	return batches
}

// disguise returns a vector that has values in the batch's selected rows.
func disguise(rng *rand.Rand, t vector.Type, values []vector.Value, batch *vector.Batch) *vector.Vector {
	if rng.IntN(2) == 0 && !slices.ContainsFunc(values, func(v vector.Value) bool { return v.Compare(values[0]) != 0 }) {
		return values[0].Repeat(batch.Len)
	}
	dictionary := !t.Kind.IsNested() && rng.IntN(3) == 0
	dict, column := vector.NewBuilder(nil, t), vector.NewBuilder(nil, t)
	if dictionary {
		column = vector.NewBuilder(nil, vector.Int32.Type())
	}
	var ignored []int
	for i, row := range batch.Selected() {
		for column.Len() < int(row) {
			ignored = append(ignored, column.Len())
			if dictionary || t.Width() > 0 {
				column.AppendValue(vector.Value{Valid: true})
			} else {
				column.AppendNull()
			}
		}
		value := values[i]
		switch {
		case !value.Valid:
			ignored = append(ignored, int(row))
		case dictionary:
			dict.AppendValue(value)
			value = vector.Value{Valid: true, Int: vector.Widen(int64(dict.Len() - 1))}
		}
		column.AppendValue(value)
	}
	v := column.Vector()
	for _, row := range ignored {
		for i := range v.Type.Width() {
			v.Data[row*v.Type.Width()+i] = 0x7E
		}
	}
	if dictionary {
		v.Type, v.Encoding, v.Dict = t, vector.Dictionary, dict.Vector()
	}
	return v
}
