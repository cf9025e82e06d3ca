package streamjoin

import (
	"cmp"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// existence is a semi, anti or NOT IN join with no condition. It stores the rows of the side that it
// emits, the subject, but only counts those of the other, the witnesses. A key's rows are shown or hidden together.
type existence struct {
	flow.Stateless
	*shape
	join    spec.Join
	updates [2]bool
	ttls    [2]int64

	ctx     *flow.Context
	subject int
	inputs  [2]*input
	bag     *bag
	// direct emits incoming subjects, and stored the others.
	direct, stored *emitter
	// totals has one entry for NOT IN, of which census is a copy.
	totals state.Table
	census census
}

// census counts all witnesses, and those with a NULL key.
type census struct{ all, nulls int64 }

// The words of a key, after those of the bag.
const (
	wordWitnesses = bagWords + iota
	wordWitnessed // the processing time of the latest
	wordShown
)

func (o *existence) Open(ctx *flow.Context, out flow.Output) (err error) {
	if o.shape, err = newShape(o.join, false); err != nil {
		return err
	}
	if o.ctx = ctx; o.fates[left] == neither {
		o.subject = right
	}
	o.inputs = [2]*input{o.newInput(ctx, left), o.newInput(ctx, right)}
	o.direct, o.stored = o.newEmitter(ctx, out, o.subject), o.newEmitter(ctx, out, 1-o.subject)
	partition := len(o.key)
	if o.join.Kind == spec.LeftNotIn {
		partition = 0
		if o.totals, err = ctx.State.Table(state.Spec{Name: "totals", Words: 2, Layout: "v1 all nulls"}); err != nil {
			return err
		}
	}
	f := format{hasCopies: o.updates[o.subject], hasTime: o.ttls[o.subject] > 0}
	o.bag, err = openBag(ctx, "subjects", o.key, partition, o.payload(o.subject), f, "witnesses", "witnessed", "shown")
	return err
}

func (o *existence) Restore([][]byte) error {
	for _, ttl := range o.ttls {
		streamop.ArmSweep(o.ctx, ttl)
	}
	return o.withTotals(func(words []uint64) { o.census = census{int64(words[0]), int64(words[1])} })
}

func (o *existence) withTotals(use func(words []uint64)) error {
	if o.totals == nil {
		return nil
	}
	ids, err := o.totals.Upsert(0, nil, nil, 1)
	if err == nil {
		words, stride := o.totals.Words()
		use(words[int(ids[0])*stride:])
	}
	return err
}

func (o *existence) storeCensus() error {
	return o.withTotals(func(words []uint64) { words[0], words[1] = uint64(o.census.all), uint64(o.census.nulls) })
}

// shows reports whether the rows of a key belong in the result.
func (o *existence) shows(owner streamop.Owner) bool {
	witnessed, null := o.bag.words(owner.ID)[wordWitnesses] > 0, hasNull(owner.Keys, owner.Row)
	if o.totals != nil {
		return o.census.all == 0 || o.census.nulls == 0 && !null && !witnessed
	}
	return o.fates[o.subject].emits(witnessed && !null)
}

func (o *existence) Push(batch *vector.Batch) error       { return o.push(left, batch) }
func (o *existence) PushSecond(batch *vector.Batch) error { return o.push(right, batch) }

func (o *existence) push(side int, batch *vector.Batch) error {
	if !o.updates[side] {
		if err := streamop.OnlyInserts(batch); err != nil {
			return err
		}
	}
	in := o.inputs[side]
	rows := in.narrow(batch).Selected()
	ids, err := o.bag.heads.Upsert(0, in.keys, rows, batch.Len)
	if err != nil {
		return err
	}
	before := o.census
	if side != o.subject {
		o.count(in, ids)
	}
	// Subjects too are preceded by this, for keys that are new or whose witnesses have expired.
	if err := o.reconcile(in.keys, rows, ids); err != nil {
		return err
	}
	if side == o.subject {
		if err := o.admit(in, ids); err != nil {
			return err
		}
	}
	for _, id := range ids {
		o.deleteIfEmpty(id)
	}
	if o.totals == nil || before == o.census {
		return nil
	}
	if err := o.storeCensus(); err != nil || (before.all == 0) == (o.census.all == 0) && (before.nulls == 0) == (o.census.nulls == 0) {
		return err
	}
	return o.bag.scan(o.ctx, func(keys []*vector.Vector, ids []int32) error {
		return o.reconcile(keys, vector.Sequence(len(ids)), ids)
	})
}

func (o *existence) deleteIfEmpty(id int32) {
	if words := o.bag.words(id); words[wordBytes] == 0 && words[wordWitnesses] == 0 {
		o.bag.heads.Delete(id)
	}
}

func (o *existence) count(in *input, ids []int32) {
	now := uint64(o.ctx.Stream.Now())
	for i, row := range in.batch.Selected() {
		words, by := o.bag.words(ids[i]), int64(1)
		if streamop.Retracts(streamop.KindOf(&in.batch, row)) {
			by = -min(int64(words[wordWitnesses]), 1)
		}
		o.addWitnesses(words, by, hasNull(in.keys, row))
		words[wordWitnessed] = now
	}
}

func (o *existence) addWitnesses(words []uint64, by int64, null bool) {
	words[wordWitnesses] += uint64(by)
	if o.census.all += by; null {
		o.census.nulls += by
	}
}

// reconcile emits or retracts the stored rows of the keys that are not as they should be.
func (o *existence) reconcile(keys []*vector.Vector, rows, ids []int32) error {
	o.stored.incoming = keys
	for i, id := range ids {
		owner, words := streamop.Owner{Keys: keys, Row: rows[i], ID: id}, o.bag.words(id)
		kind, shown := vector.Delete, uint64(0)
		if o.shows(owner) {
			kind, shown = vector.Insert, 1
		}
		if words[wordShown] == shown {
			continue
		}
		words[wordShown] = shown
		o.bag.heads.Touch(ids[i : i+1])
		final := o.isFinal(words)
		err := o.bag.rewrite(owner, func(r *record) (bool, error) { return !final, o.stored.emitAlone(owner.Row, r, kind, 0) })
		if err != nil {
			return err
		}
	}
	return o.stored.flushAlone()
}

// isFinal reports that nothing can change the fate of a key's rows, which so need not be kept.
func (o *existence) isFinal(words []uint64) bool {
	return !o.updates[1-o.subject] && (words[wordWitnesses] > 0 || o.totals != nil && o.census.nulls > 0)
}

func (o *existence) admit(in *input, ids []int32) error {
	o.direct.incoming = in.batch.Columns
	rows, now := in.batch.Selected(), o.ctx.Stream.Now()
	for i, payload := range in.encode(rows) {
		row, words := rows[i], o.bag.words(ids[i])
		kind := streamop.KindOf(&in.batch, row)
		if words[wordShown] != 0 {
			if err := o.direct.emit(row, -1, -1, kind, 0, 1); err != nil {
				return err
			}
		}
		if !o.isFinal(words) {
			if err := o.bag.change(streamop.Owner{Keys: in.keys, Row: row, ID: ids[i]}, record{payload: payload, time: now}, kind); err != nil {
				return err
			}
		}
	}
	return o.direct.flush()
}

func (o *existence) Wake(now int64) error {
	if ttl := o.ttls[o.subject]; ttl > 0 {
		streamop.ArmSweep(o.ctx, ttl)
		if err := o.bag.expire(o.ctx, now-ttl, o.deleteIfEmpty); err != nil {
			return err
		}
	}
	ttl := o.ttls[1-o.subject]
	if streamop.ArmSweep(o.ctx, ttl); ttl == 0 {
		return nil
	}
	err := o.bag.scan(o.ctx, func(keys []*vector.Vector, ids []int32) error {
		for i, id := range ids {
			if words := o.bag.words(id); words[wordWitnesses] > 0 && now-int64(words[wordWitnessed]) >= ttl {
				o.addWitnesses(words, -int64(words[wordWitnesses]), hasNull(keys, int32(i)))
				o.bag.heads.Touch(ids[i : i+1])
				o.deleteIfEmpty(id)
			}
		}
		return nil
	})
	return cmp.Or(err, o.storeCensus())
}
