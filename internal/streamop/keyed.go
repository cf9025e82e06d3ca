package streamop

import (
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/vector"
)

// Keyed is the core of an operator with one input and an entry for each key, which a TTL ends.
type Keyed struct {
	flow.Stateless
	Context *flow.Context
	Table   state.Table
	Encoder *rowcodec.Encoder
	Changes *Changes
	// Keys are the key columns of the latest batch.
	Keys []*vector.Vector
	// Forget, if set, replaces Table.Delete for the entries that have expired.
	Forget func(ids []int32) error

	key     []int
	ttl     int64
	written int // the word that has the processing time of the latest row
	expired []int32
}

// Init opens the table, with its key and a further word of its own.
func (k *Keyed) Init(ctx *flow.Context, out flow.Output, input vector.Schema, key []int, ttl int64, table state.Spec) (err error) {
	k.Context, k.key, k.ttl, k.written = ctx, key, ttl, table.Words
	k.Encoder, k.Changes = rowcodec.NewEncoder(ctx.Memory, input), NewChanges(ctx, out, input)
	table.Key, table.Partition, table.Words = input.Select(key), len(key), table.Words+1
	k.Table, err = ctx.State.Table(table)
	return err
}

// Upsert lends the id of each of the listed rows, and renews its TTL.
func (k *Keyed) Upsert(namespace int64, batch *vector.Batch, rows []int32) ([]int32, error) {
	k.Keys = Pick(k.Keys, batch, k.key)
	ids, err := k.Table.Upsert(namespace, k.Keys, rows, batch.Len)
	if err != nil {
		return nil, err
	}
	words, stride := k.Table.Words()
	now := uint64(k.Context.Stream.Now())
	for _, id := range ids {
		words[int(id)*stride+k.written] = now
	}
	return ids, nil
}

// Words lends the words of an entry.
func (k *Keyed) Words(id int32) []uint64 {
	words, stride := k.Table.Words()
	return words[int(id)*stride:][:k.written]
}

// Restore starts the sweeps.
func (k *Keyed) Restore([][]byte) error {
	ArmSweep(k.Context, k.ttl)
	return nil
}

// Wake deletes the entries that have expired.
func (k *Keyed) Wake(now int64) error {
	if k.ttl == 0 {
		return nil
	}
	ArmSweep(k.Context, k.ttl)
	return k.Table.Scan(0, k.Context.BatchRows, func(ids []int32) error {
		words, stride := k.Table.Words()
		k.expired = k.expired[:0]
		for _, id := range ids {
			if now-int64(words[int(id)*stride+k.written]) >= k.ttl {
				k.expired = append(k.expired, id)
			}
		}
		if k.Forget != nil && len(k.expired) > 0 {
			return k.Forget(k.expired)
		}
		for _, id := range k.expired {
			k.Table.Delete(id)
		}
		return nil
	})
}
