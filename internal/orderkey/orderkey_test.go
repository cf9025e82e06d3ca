package orderkey_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/vector"
)

// samples returns rows of two columns of a type, with values that are hard to encode.
func samples(rng *rand.Rand, t vector.Type) (vector.Schema, []flowtest.Row) {
	schema := vector.Schema{{Name: "a", Type: t, Nullable: true}, {Name: "b", Type: t, Nullable: true}}
	rows := flowtest.RandomRows(rng, schema, 80, 12)
	for i, text := range []string{"\x00", "\x00\x00", "\x00\xFF", "a", "a\x00", "a\x00b", "\xFF"} {
		if t.Kind.IsView() {
			rows[i][0] = vector.Value{Type: t, Valid: true, Text: text}
		} else if t.Kind.IsFloat() {
			rows[i][0] = vector.Value{Type: t, Valid: true, Float: math.Inf(i - 3)}
		}
	}
	return schema, rows
}

func TestBytesOrderAsValuesDo(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, typ := range append(flowtest.Types(), vector.Null.Type()) {
		for variant, batchRows := range []int{1, 7, 7, 2048} {
			schema, rows := samples(rng, typ)
			keys := []spec.SortKey{{Column: 0, Descending: variant&1 != 0, NullsFirst: variant&2 != 0}, {Column: 1, Descending: variant&2 != 0}}
			encoder, compare := orderkey.NewEncoder(nil, schema, keys), flowtest.Order(keys)
			var encoded [][]byte
			for _, batch := range flowtest.Batches(rng, schema, rows, batchRows) {
				out := encoder.Encode(batch)
				for i := range out.Len() {
					encoded = append(encoded, bytes.Clone(out.At(i)))
				}
			}
			for i, a := range rows {
				for j, b := range rows {
					if compare(a, b) != bytes.Compare(encoded[i], encoded[j]) {
						t.Fatalf("%s, %+v: %v and %v are encoded as %x and %x", typ, keys, a, b, encoded[i], encoded[j])
					}
				}
			}
		}
	}
}

func TestSingleValuesMatchTheEncoderAndDecode(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, typ := range flowtest.Types() {
		schema, rows := samples(rng, typ)
		encoder := orderkey.NewEncoder(nil, schema, []spec.SortKey{{NullsFirst: true}})
		decoded := vector.NewBuilder(nil, typ)
		for _, batch := range flowtest.Batches(rng, schema, rows, 7) {
			for i, row := range batch.Selected() {
				key := orderkey.AppendValue(nil, batch.Columns[0], int(row))
				require.Equal(t, encoder.Encode(batch).At(i), key)
				require.Equal(t, []byte("rest"), orderkey.DecodeValue(decoded, append(key, "rest"...)))
			}
		}
		for i, row := range rows {
			require.Zero(t, row[0].Compare(decoded.Vector().Value(i)), "%s %v", typ, row[0])
		}
	}
}
