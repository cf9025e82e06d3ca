package keys

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/vector"
)

func TestRowsHashAlikeExactlyWhenEqual(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, typ := range flowtest.Types() {
		f, other := vector.Field{Type: typ, Nullable: true}, vector.Field{Type: vector.String.Type()}
		for _, schema := range []vector.Schema{{f}, {other, f}, {f, other}} {
			hasher := NewHasher(nil)
			rows := flowtest.RandomRows(rng, schema, 200, 12)
			texts := flowtest.Texts(rows)
			hashOf, textOf := map[string]uint64{}, map[uint64]string{}
			for _, size := range []int{1, 7, 200} {
				var hashes []uint64
				for _, b := range flowtest.Batches(rng, schema, rows, size) {
					hashes = append(hashes, hasher.Hash(b.Columns, b.Sel, b.Len)...)
				}
				require.Len(t, hashes, len(rows))
				for i, hash := range hashes {
					if old, ok := hashOf[texts[i]]; ok {
						require.Equal(t, old, hash, "%s: %s", schema, texts[i])
					}
					if old, ok := textOf[hash]; ok {
						require.Equal(t, old, texts[i], "%s", schema)
					}
					textOf[hash] = texts[i]
					if !typ.Kind.IsNested() { // [""] and [] differ, but print alike
						hashOf[texts[i]] = hash
					}
				}
				flat := flowtest.Batch(schema, rows)
				require.Equal(t, hashes, hasher.Hash(flat.Columns, nil, flat.Len), "%s", schema)
			}
			require.Greater(t, len(textOf), 2)
		}
	}
}

func TestHashesAreFrozen(t *testing.T) {
	number := func(kind vector.Kind, n int64) vector.Value {
		return vector.Value{Type: kind.Type(), Valid: true, Int: vector.Widen(n), Float: float64(n)}
	}
	text := func(s string) vector.Value { return vector.Value{Type: vector.String.Type(), Valid: true, Text: s} }
	list := vector.Value{Type: vector.ListOf(vector.String.Type()), Valid: true, Items: []vector.Value{text("a")}}
	var got []uint64
	for _, row := range []flowtest.Row{
		{number(vector.Int8, -7)}, {number(vector.Int32, -7)}, {number(vector.Int64, 7)}, {number(vector.Decimal, -7)},
		{number(vector.Float32, 7)}, {number(vector.Float64, 7)}, {text("short")}, {text("longer than a view")},
		{{Type: vector.Int64.Type()}}, {list}, {number(vector.Int64, 7), text("short")},
	} {
		var columns []*vector.Vector
		for _, value := range row {
			columns = append(columns, value.Repeat(1))
		}
		got = append(got, NewHasher(nil).Hash(columns, nil, 1)[0])
	}
	assert.Equal(t, []uint64{
		0x8550b693b96e5ab2, 0xbc294126694ca4a2, 0xe01d7085a09d06aa, 0xa46d6fb2ed586bdd,
		0x3bc244316631d297, 0xe161358015139a38, 0x3fe539f2e9e72b02, 0xf4dd2d4fb61e092d,
		0x97e216877af0099f, 0x9a0b4f83d1cc6c84, 0x51bacec0b14295ca,
	}, got)
}

func TestEachLevelSplitsOnePartitionOfTheLast(t *testing.T) {
	var counts [4]int
	for i := range uint64(64_000) {
		if hash := simd.Mix(simd.Seed, i); Partition(hash, 4) == 1 && SpillPartition(hash, 0, 4) == 2 {
			counts[SpillPartition(hash, 1, 4)]++
		}
	}
	for _, count := range counts {
		assert.InDelta(t, 1000, count, 150)
	}
}
