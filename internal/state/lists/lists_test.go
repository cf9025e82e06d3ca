package lists_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/state/lists"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/internal/streamtest"
	"github.com/millrace/millrace/vector"
)

// owner is an operator that only opens lists.
type owner struct {
	flow.Stateless
	flow.Output
	*lists.Lists
	rows vector.Schema
}

func (o *owner) Open(ctx *flow.Context, _ flow.Output) (err error) {
	o.Lists, err = lists.Open(ctx, state.Spec{Name: "l", Key: vector.Schema{{Name: "k", Type: vector.Int64.Type()}}, Partition: 1, Rows: o.rows})
	return err
}

func column(keys ...int64) []*vector.Vector {
	return []*vector.Vector{{Type: vector.Int64.Type(), Len: len(keys), Data: vector.Cast[byte](keys)}}
}

func TestListsBehaveAsSlices(t *testing.T) {
	codec, err := rowcodec.NewGo[string]()
	require.NoError(t, err)
	kinds := []state.Kind{state.Memory, state.Pebble}
	for seed, kind := range kinds {
		rng, l := rand.New(rand.NewPCG(uint64(seed), 2)), &owner{rows: codec.Schema()}
		h := streamtest.New(t, flowtest.NewJob(t, 0, 0), kind, func() flow.Operator { return l })
		want := [2]map[int64][][]byte{{}, {}}
		for round := range 80 {
			namespace := rng.Int64N(2)
			keys, rows, model := make([]int64, 200), make([][]byte, 200), want[namespace]
			for i := range keys {
				keys[i] = rng.Int64N(20) * rng.Int64N(2)
				rows[i], err = codec.Append(nil, new(strings.Repeat("x", rng.IntN(400))))
				require.NoError(t, err)
				model[keys[i]] = append(model[keys[i]], rows[i])
			}
			ids, err := l.AppendBatch(namespace, column(keys...), nil, rows)
			require.NoError(t, err)
			switch id, key := ids[0], keys[0]; rng.IntN(12) {
			case 0:
				require.NoError(t, l.Clear(id))
				delete(model, key)
			case 1:
				require.NoError(t, l.Replace(id, bytes.Join(rows, nil)))
				model[key] = slices.Clone(rows)
			case 2, 3:
				from := rng.IntN(len(model[key])) * rng.IntN(2)
				last, at := from+rng.IntN(len(model[key])-from), -1
				require.NoError(t, l.Edit(id, func(row []byte) ([]byte, bool) {
					if at++; at == last {
						return rows[0], true
					} else if at >= from {
						return nil, false
					}
					return row, false
				}))
				model[key] = slices.Replace(model[key], from, last+1, rows[0])
			case 4:
				require.NoError(t, l.Drop(namespace))
				clear(model)
			}
			if round%30 == 20 {
				h.Restart(kinds[rng.IntN(2)])
			}
			seen := 0
			require.NoError(t, l.Scan(namespace, 7, func(ids []int32) error {
				for i, key := range vector.Values[int64](l.Keys(ids)[0]) {
					var got []byte
					require.NoError(t, l.Read(ids[i], func(rows []byte) error {
						require.Less(t, len(rows), 20<<10)
						got = append(got, rows...)
						return nil
					}))
					require.True(t, bytes.Equal(bytes.Join(model[key], nil), got))
					require.Len(t, model[key], l.Len(ids[i]))
					seen++
				}
				return nil
			}))
			require.Len(t, model, seen)
		}
		for namespace := range int64(2) {
			require.NoError(t, l.Scan(namespace, 7, func(ids []int32) error {
				for _, id := range ids {
					require.NoError(t, l.Clear(id))
				}
				return nil
			}))
		}
		h.Restart(state.Memory)
		require.Zero(t, h.Backend.Stats().Entries)
	}
}
