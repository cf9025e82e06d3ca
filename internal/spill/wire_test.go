package spill

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/vector"
)

var wireSchema = vector.Schema{{Type: vector.Int64.Type()}, {Type: vector.ListOf(vector.String.Type()), Nullable: true}}

func wireSample() *vector.Batch {
	rows := vector.NewBatchBuilder(nil, wireSchema)
	for i := range 3 {
		vector.Append(rows.Columns[0], int64(i))
		if list := rows.Columns[1]; i == 1 {
			list.AppendNull()
		} else {
			list.Child(0).AppendString(strings.Repeat("x", 10*i))
			list.EndRow()
		}
	}
	b := rows.Batch()
	b.Kinds, b.Times = []vector.RowKind{vector.Insert, vector.Delete, vector.UpdateAfter}, []int64{7, 8, -9}
	return b
}

// readEveryRow follows every offset and view of a batch that ReadWire accepts.
func readEveryRow(data []byte) (*vector.Batch, error) {
	aligned := vector.Cast[byte](make([]uint64, padded(len(data))/word))[:len(data)]
	copy(aligned, data)
	b := NewWireBatch(wireSchema)
	if err := ReadWire(b, aligned, 1<<16); err != nil {
		return nil, err
	}
	vector.NewBatchBuilder(nil, wireSchema).AppendRows(b, b.Selected())
	return b, nil
}

func TestABatchCrossesTheWireOrIsRefused(t *testing.T) {
	want := wireSample()
	data := AppendWire(nil, want)
	require.Len(t, data, WireSize(want))
	got, err := readEveryRow(data)
	require.NoError(t, err)
	require.Equal(t, want.Kinds, got.Kinds)
	require.Equal(t, want.Times, got.Times)
	require.Equal(t, strings.Repeat("x", 20), string(got.Columns[1].Children[0].Bytes(1)))
	for i := range data {
		_, err := readEveryRow(data[:i])
		require.Error(t, err)
		for _, flip := range []byte{1, 0x40, 0xff} {
			data[i] ^= flip
			require.NotPanics(t, func() { _, _ = readEveryRow(data) })
			data[i] ^= flip
		}
	}
}

func FuzzReadWire(f *testing.F) {
	f.Add(AppendWire(nil, wireSample()))
	f.Fuzz(func(t *testing.T, data []byte) {
		if b, err := readEveryRow(data); err == nil {
			require.Equal(t, len(data), WireSize(b))
		}
	})
}
