package process

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/swiss"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// keyBatch numbers the distinct keys of a batch, in order of first appearance.
type keyBatch struct {
	columns []*vector.Vector
	len     int     // physical rows of the columns
	rows    []int32 // by slot, a row that has its key
	zeros   []int32
	packer  *swiss.Packer
	table   *swiss.Table // nil if the key has no columns
}

func newKeyBatch(account *memory.Account, key vector.Schema) keyBatch {
	if len(key) == 0 {
		return keyBatch{}
	}
	layout := swiss.NewLayout(key)
	return keyBatch{packer: swiss.NewPacker(account, layout), table: swiss.NewTable(account, layout, 0)}
}

func (b *keyBatch) assign(keys []*vector.Vector, sel []int32, n int) []int32 {
	if b.table != nil {
		b.table.Reset()
	}
	return b.extend(keys, sel, n, 0)
}

// extend is assign after so many known keys, which keep their slots. Only the new keys are in b.rows.
func (b *keyBatch) extend(keys []*vector.Vector, sel []int32, n, known int) (slots []int32) {
	b.columns, b.len, b.rows = keys, n, b.rows[:0]
	rows := sel
	if sel == nil {
		rows = vector.Sequence(n)
	}
	if b.table == nil {
		b.zeros = cleared(b.zeros, len(rows))
		slots = b.zeros
	} else {
		b.table.Reserve(len(rows), true)
		slots = b.table.FindOrInsert(b.packer.Pack(keys, sel, n))
	}
	for i, slot := range slots {
		if int(slot) == known+len(b.rows) {
			b.rows = append(b.rows, rows[i])
		}
	}
	return slots
}

// cleared returns n zero values, in the memory of s if they fit.
func cleared[T any](s []T, n int) []T {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}

// Key returns the function that gives the current key. A key of several columns is a struct with their names.
func Key[K any](r *Runtime) func() K {
	t, err := rowtype.Of[K]()
	r.check(err)
	key := r.spec.Key
	sameTypes := t.IsStruct() == (len(key) != 1) && slices.EqualFunc(t.Schema(), key, func(a, b vector.Field) bool {
		return a.Type.Equal(b.Type) && (len(key) == 1 || a.Name == b.Name)
	})
	decoder := t.NewDecoder()
	var keys []K
	var batch vector.Batch
	var epoch uint64
	return func() K {
		if epoch == r.epoch {
			return keys[r.slot]
		}
		r.requireKey("the key")
		keys, batch = keys[:0], vector.Batch{Columns: r.batch.columns, Len: r.batch.len, Sel: r.batch.rows}
		if sameTypes {
			keys, err = decoder.Decode(keys, &batch)
		} else {
			keys, err = convertKeys(keys, key, &batch)
		}
		if err != nil {
			r.Fail(fmt.Errorf("the key (%s) is not a %s: %w", key, reflect.TypeFor[K](), err))
		}
		epoch = r.epoch
		return keys[r.slot]
	}
}

func convertKeys[K any](keys []K, schema vector.Schema, batch *vector.Batch) ([]K, error) {
	whole := &vector.Vector{Type: vector.StructOf(schema...), Children: batch.Columns}
	if len(schema) == 1 {
		whole = batch.Columns[0]
	}
	for _, row := range batch.Sel {
		key, err := rowtype.As[K](whole.Value(int(row)))
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// pick appends the listed columns to dst.
func pick(dst, columns []*vector.Vector, listed []int) []*vector.Vector {
	for _, c := range listed {
		dst = append(dst, columns[c])
	}
	return dst
}
