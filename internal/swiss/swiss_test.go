package swiss

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"unsafe"

	dolthub "github.com/dolthub/swiss"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/simd"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

func newAccount(t testing.TB, budget int64) *memory.Account {
	account := memory.NewBudget(budget).NewAccount("test", memory.AnyNode)
	t.Cleanup(account.Close)
	return account
}

func column[T vector.Element](kind vector.Kind, values []T) []*vector.Vector {
	return []*vector.Vector{{Type: kind.Type(), Len: len(values), Data: vector.Cast[byte](values)}}
}

func TestKeysOfEveryTypeGetIDsInOrderOfAppearance(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	types := flowtest.Types()
	for trial := range 6 * len(types) {
		schema := vector.Schema{{Type: types[trial%len(types)], Nullable: trial/len(types)%2 == 1}}
		for range max(trial/len(types)-1, 0) {
			schema = append(schema, vector.Field{Type: types[rng.IntN(len(types))], Nullable: rng.IntN(2) == 0})
		}
		account, layout := newAccount(t, 64<<20), NewLayout(schema)
		table, packer := NewTable(account, layout, trial%3), NewPacker(account, layout)
		pool := flowtest.RandomRows(rng, schema, 200, []int{3, 40, 1000}[trial%3])
		var rows, distinct []flowtest.Row
		for range 900 {
			rows = append(rows, pool[rng.IntN(len(pool))])
		}
		known := map[string]int32{}
		for _, b := range flowtest.Batches(rng, schema, rows, []int{1, 7, 300}[rng.IntN(3)]) {
			// Spoiling the hashes leaves the comparison of keys to tell them apart.
			k := packer.Pack(b.Columns, b.Sel, b.Len)
			for i := 0; i < len(k.Hashes) && trial%4 == 3; i++ {
				k.Hashes[i] &= 1<<32 | 1
			}
			var found, want []int32
			before := int32(len(known))
			for i, row := range flowtest.Rows(b) {
				var key []byte
				for _, v := range b.Columns {
					key = orderkey.AppendValue(key, v, int(b.Selected()[i]))
				}
				id, ok := known[string(key)]
				if !ok {
					id, distinct = int32(len(known)), append(distinct, row)
					known[string(key)] = id
				}
				if want = append(want, id); id >= before {
					id = -1
				}
				found = append(found, id)
			}
			require.Equal(t, found, table.Find(k), "%s", schema)
			require.True(t, table.Reserve(b.Rows(), false))
			require.Equal(t, want, table.FindOrInsert(k), "%s", schema)
		}
		unpacked := NewUnpacker(account, layout).Unpack(table, vector.Sequence(table.Len()))
		require.Equal(t, flowtest.Texts(distinct), flowtest.Texts(flowtest.Rows(&vector.Batch{Columns: unpacked, Len: table.Len()})))
	}
}

func TestLargeTablesCountAsOtherMapsDo(t *testing.T) {
	for _, portable := range []bool{false, true} {
		t.Run(fmt.Sprint("portable=", portable), func(t *testing.T) {
			if portable {
				defer simd.Portable()()
			}
			rng := rand.New(rand.NewPCG(2, 2))
			account, layout := newAccount(t, 64<<20), NewLayout(vector.Schema{{Type: vector.String.Type()}})
			table, packer := NewTable(account, layout, 1), NewPacker(account, layout)
			table.Expect(50_000)
			builtin, other := map[string]uint64{}, dolthub.NewMap[string, uint64](0)
			b := vector.NewBuilder(account, vector.String.Type())
			for range 100 {
				b.Reset()
				for range 1000 {
					n := rng.IntN(60_000)
					word := fmt.Sprintf("%0*d", n%20, n)
					b.AppendString(word)
					builtin[word]++
					count, _ := other.Get(word)
					other.Put(word, count+1)
				}
				require.True(t, table.Reserve(b.Len(), false))
				ids := table.FindOrInsert(packer.Pack([]*vector.Vector{b.Vector()}, nil, b.Len()))
				state, stride := table.State()
				for _, id := range ids {
					state[int(id)*stride]++
				}
			}
			require.Equal(t, len(builtin), table.Len())
			require.Equal(t, other.Count(), table.Len())
			words := NewUnpacker(account, layout).Unpack(table, vector.Sequence(table.Len()))[0]
			state, stride := table.State()
			for id := range table.Len() {
				word := string(words.Bytes(id))
				if count, _ := other.Get(word); count != state[id*stride] || count != builtin[word] {
					require.Fail(t, "wrong count", word)
				}
			}
		})
	}
}

func TestLongStringsWithOneHashDifferByAnyByte(t *testing.T) {
	layout, b := NewLayout(vector.Schema{{Type: vector.String.Type()}}), vector.NewBuilder(nil, vector.String.Type())
	for length := vector.MaxInline; length < 42; length++ {
		b.Reset()
		for changed := range length + 1 {
			value := make([]byte, length+1)
			value[changed] = 1
			b.AppendBytes(value[:length])
		}
		table, k := NewTable(nil, layout, 0), NewPacker(nil, layout).Pack([]*vector.Vector{b.Vector()}, nil, b.Len())
		clear(k.Hashes)
		require.True(t, table.Reserve(b.Len(), false))
		require.Equal(t, vector.Sequence(b.Len()), table.FindOrInsert(k))
		require.Equal(t, vector.Sequence(b.Len()), table.Find(k))
	}
}

func TestARefusalKeepsTheKeysAndFreeReturnsTheMemory(t *testing.T) {
	account, layout := newAccount(t, 1<<20), NewLayout(vector.Schema{{Type: vector.Int64.Type()}})
	table, packer := NewTable(account, layout, 1), NewPacker(nil, layout)
	var values []int64
	for table.Reserve(100, false) {
		for range 100 {
			values = append(values, int64(len(values)))
		}
		table.FindOrInsert(packer.Pack(column(vector.Int64, values[len(values)-100:]), nil, 100))
	}
	require.Greater(t, len(values), 10_000)
	all := packer.Pack(column(vector.Int64, values), nil, len(values))
	require.Equal(t, vector.Sequence(len(values)), table.Find(all))
	require.True(t, table.Reserve(100, true))
	require.Equal(t, vector.Sequence(len(values)), table.Find(all))

	table.Reset()
	require.True(t, table.Reserve(1, false))
	require.Equal(t, []int32{0}, table.FindOrInsert(packer.Pack(column(vector.Int64, values[7:8]), nil, 1)))
	table.Free()
	require.Zero(t, account.Used())
}

func TestAnIndexBuiltByRangesFindsEveryHash(t *testing.T) {
	require.EqualValues(t, 64, unsafe.Sizeof(Bucket{}))
	rng := rand.New(rand.NewPCG(3, 3))
	var index Index
	require.True(t, index.Init(newAccount(t, 64<<20), 30_000, false))
	hashes := make([]uint64, 2*index.Cap())
	for i := range hashes {
		hashes[i] = rng.Uint64()
	}
	present := hashes[:index.Cap()]

	var builders sync.WaitGroup
	var setAside [50][]int
	for part := range setAside {
		builders.Go(func() {
			from, to := index.Range(part, len(setAside))
			for id, hash := range present {
				if at := index.Home(hash); from <= at && at < to {
					for at < to && !index.Bucket(at).Add(hash, int32(id)) {
						at++
					}
					if at == to {
						setAside[part] = append(setAside[part], id)
					}
				}
			}
		})
	}
	builders.Wait()
	for _, ids := range setAside {
		for _, id := range ids {
			index.Insert(hashes[id], int32(id))
		}
	}

	candidates, portable := make([]int32, len(hashes)), make([]int32, len(hashes))
	index.Candidates(candidates, hashes, nil, 0)
	index.candidates(portable, hashes)
	require.Equal(t, portable, candidates)
	for i, hash := range hashes {
		found := false
		for at, more := index.Home(hash), true; more; at = index.Next(at) {
			b := index.Bucket(at)
			for s := b.Match(hash); s != 0; s &= s - 1 {
				found = found || b.ID(s) == int32(i)
			}
			more = b.Overflowed()
		}
		if found != (i < len(present)) || found && candidates[i] < 0 && candidates[i] != Overflowed {
			require.Fail(t, "wrong answer", "hash %d: found %t, candidate %d", i, found, candidates[i])
		}
	}
}
