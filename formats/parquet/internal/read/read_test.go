package read

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/formats/parquet/internal/encoding"
	"github.com/millrace/millrace/formats/parquet/internal/meta"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

func texts(v *vector.Vector) []string {
	return flowtest.Texts(flowtest.Rows(&vector.Batch{Columns: []*vector.Vector{v}, Len: v.Len}))
}

// listPage is a page of a required list of nullable INT32, with its levels already encoded.
type listPage struct {
	entries    int
	reps, defs []byte
	values     []int32
}

func listColumn(t *testing.T, account *memory.Account, pages ...listPage) column {
	schema, err := meta.SchemaFor(vector.Schema{{Name: "x", Type: vector.ListOf(vector.Int32.Type())}})
	require.NoError(t, err)
	var file []byte
	var stored meta.Chunk
	for _, p := range pages {
		var body []byte
		for _, levels := range [][]byte{p.reps, p.defs} {
			body = append(binary.LittleEndian.AppendUint32(body, uint32(len(levels))), levels...)
		}
		body = append(body, vector.Cast[byte](p.values)...)
		h := meta.PageHeader{Size: len(body), Stored: len(body), Values: p.entries, RepEncoding: meta.RLE, DefEncoding: meta.RLE}
		file = append(h.Append(file), body...)
		stored.Values, stored.Stored = stored.Values+int64(p.entries), int64(len(file))
	}
	in := &input{file: bytes.NewReader(file), dataEnd: stored.Stored, account: account}
	return newNestedColumn(in, schema.Columns[0], &meta.RowGroup{Chunks: []meta.Chunk{stored}})
}

func TestARowMaySpanPages(t *testing.T) {
	page := func(reps, defs []byte, values ...int32) listPage {
		return listPage{len(reps), encoding.AppendHybrid(nil, reps, 1), encoding.AppendHybrid(nil, defs, 2), values}
	}
	c := listColumn(t, nil, page([]byte{0, 0, 1}, []byte{0, 2, 2}, 1, 2), page([]byte{1}, []byte{1}), page([]byte{1, 0}, []byte{2, 2}, 3, 4))
	var got []string
	for !c.done() {
		n, _, err := c.prepare(10, 1<<10)
		require.NoError(t, err)
		v, err := c.read(n)
		require.NoError(t, err)
		got = append(got, texts(v)...)
	}
	assert.Equal(t, []string{"[]", "[1, 2, NULL, 3]", "[4]"}, got)
}

func TestAnEndlessRowStopsAtTheBudget(t *testing.T) {
	const entries, limit = 1 << 30, 1 << 20
	budget := memory.NewBudget(limit)
	account := budget.NewAccount("test", memory.AnyNode)
	defer account.Close()
	reps := encoding.AppendRun(encoding.AppendRun(nil, 0, 1, 1), 1, entries-1, 1)
	_, err := listColumn(t, account, listPage{entries: entries, reps: reps, defs: encoding.AppendRun(nil, 1, entries, 2)}).read(1)
	assert.ErrorIs(t, err, memory.ErrBudget)
	assert.LessOrEqual(t, budget.Peak(), int64(limit))
}

func TestDecimalsInByteArrays(t *testing.T) {
	data := append([]byte{0xFF, 0x85, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}, make([]byte, 16)...)
	decimals := func(precision int, bounds ...int32) (*vector.Vector, error) {
		c := converter{leaf: &meta.Node{Field: vector.Field{Type: vector.DecimalOf(precision, 2)}, Physical: meta.ByteArray}}
		return c.variable(data, bounds)
	}
	for _, precision := range []int{9, 30} {
		v, err := decimals(precision, 0, 2, 1, 2, 2, 19)
		require.NoError(t, err)
		assert.Equal(t, []string{"-1.23", "-1.23", "2.56"}, texts(v))
		_, err = decimals(precision, 17, 34)
		assert.ErrorContains(t, err, "outside the range")
	}
}
