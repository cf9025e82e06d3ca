package swiss

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	dolthub "github.com/dolthub/swiss"

	"github.com/millrace/millrace/vector"
)

const benchBatch = 2048

// BenchmarkCount counts occurrences of keys that the table has already; an operation is a row.
func BenchmarkCount(b *testing.B) {
	for _, size := range []int{1_000, 1_000_000, 10_000_000} {
		b.Run(fmt.Sprint("uniform/", size), func(b *testing.B) {
			benchDraws(b, size, func(rng *rand.Rand) int { return rng.IntN(size) })
		})
	}
	b.Run("zipf/1000000", func(b *testing.B) {
		benchDraws(b, 1e6, func(rng *rand.Rand) int { return int(math.Pow(1e6, rng.Float64())) })
	})
}

func benchDraws(b *testing.B, size int, draw func(*rand.Rand) int) {
	rng := rand.New(rand.NewPCG(1, 1))
	numbers := make([]int64, (max(size, 4<<20)/benchBatch+1)*benchBatch)
	for i := range numbers {
		numbers[i] = int64(draw(rng))
	}
	b.Run("int64", func(b *testing.B) { benchMaps(b, vector.Int64, numbers, numbers) })
	b.Run("string", func(b *testing.B) {
		texts, views := make([]string, len(numbers)), make([]vector.View, len(numbers))
		for i, n := range numbers {
			texts[i] = "w" + strconv.FormatInt(n, 36)
			views[i] = vector.MakeView([]byte(texts[i]), 0, 0)
		}
		benchMaps(b, vector.String, texts, views)
	})
}

func benchMaps[K comparable, T vector.Element](b *testing.B, kind vector.Kind, keys []K, stored []T) {
	run := func(name string, count func(from, to int)) {
		warm := false
		b.Run(name, func(b *testing.B) {
			for from := 0; !warm && from < len(keys); from += benchBatch {
				count(from, from+benchBatch)
			}
			warm = true
			b.ResetTimer()
			for done := 0; done < b.N; done += benchBatch {
				count(done%len(keys), done%len(keys)+benchBatch)
			}
		})
	}
	account, layout := newAccount(b, 2<<30), NewLayout(vector.Schema{{Type: kind.Type()}})
	table, packer, columns := NewTable(account, layout, 1), NewPacker(account, layout), column(kind, stored[:benchBatch])
	run("millrace", func(from, to int) {
		columns[0].Data = vector.Cast[byte](stored[from:to])
		table.Reserve(benchBatch, true)
		ids := table.FindOrInsert(packer.Pack(columns, nil, benchBatch))
		state, stride := table.State()
		for _, id := range ids {
			state[int(id)*stride]++
		}
	})
	builtin := map[K]int64{}
	run("builtin", func(from, to int) {
		for _, key := range keys[from:to] {
			builtin[key]++
		}
	})
	other := dolthub.NewMap[K, int64](0)
	run("dolthub", func(from, to int) {
		for _, key := range keys[from:to] {
			count, _ := other.Get(key)
			other.Put(key, count+1)
		}
	})
}
