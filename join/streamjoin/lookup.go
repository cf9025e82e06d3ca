package streamjoin

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

type lookup struct {
	flow.Stateless
	*shape
	spec     Lookup
	ctx      *flow.Context
	input    *input
	matcher  *matcher
	searcher connector.Searcher
	cache    *cache // nil if there is none

	keyEncoder, rowEncoder *rowcodec.Encoder
	rowSizes               *rowcodec.Decoder
	keyBuilders            []*vector.Builder
	index                  streamop.Index
	distinct               []result
	resultOf               []int32 // for each row with a key, its place in distinct
	asked, askedRows       []int32 // places in distinct, and a row of each
	keys                   vector.Batch
	found                  []byte
	foundBytes             *memory.Reservation
}

// result is what the source has for a key.
type result struct {
	key      []byte
	payloads []byte
	rows     int64
}

// NewLookup returns one subtask's operator.
func NewLookup(s Lookup) flow.Operator { return &lookup{spec: s} }

func (o *lookup) Open(ctx *flow.Context, out flow.Output) (err error) {
	// A source may take keys to be equal that differ, as in letter case, so its own are emitted.
	if o.shape, err = newShape(o.spec.Join, true, innerOrLeft...); err != nil {
		return err
	}
	o.ctx, o.input, o.matcher, o.foundBytes = ctx, o.newInput(ctx, left), o.newMatcher(ctx, out, left), ctx.Memory.Reserve()
	o.keyEncoder, o.keyBuilders = rowcodec.NewEncoder(ctx.Memory, o.key), vector.NewBatchBuilder(ctx.Memory, o.key).Columns
	o.rowEncoder, o.rowSizes = rowcodec.NewEncoder(ctx.Memory, o.payload(right)), rowcodec.NewDecoder(o.payload(right))
	if o.spec.Cache.Enabled {
		o.cache = newCache(ctx, o.spec.Cache)
	}
	searcher, err := o.spec.Source.NewSearcher(ctx.Task(ctx.Memory), o.spec.RightKeys, o.columns[right][len(o.key):])
	if err == nil {
		o.searcher = searcher
	}
	return err
}

func (o *lookup) Close() error {
	if o.searcher == nil {
		return nil
	}
	return o.searcher.Close()
}

func (o *lookup) Push(batch *vector.Batch) error {
	m := o.matcher
	m.stamp = batch.Times != nil
	m.begin(o.input.narrow(batch), batch.Times)
	rows := o.input.withKeys(batch.Selected())
	if len(rows) > 0 {
		o.listKeys(rows)
		if err := o.search(); err != nil {
			return err
		}
	}
	for i, row := range rows {
		for payloads := o.distinct[o.resultOf[i]].payloads; len(payloads) > 0; {
			size, err := o.rowSizes.Size(payloads)
			if m.offer(row, payloads[:size]); err == nil && m.full() {
				err = m.finish(row)
			}
			if err != nil {
				return err
			}
			payloads = payloads[size:]
		}
	}
	return m.finish(allRows)
}

// listKeys finds the distinct keys of the rows, and those of them that the cache cannot answer.
func (o *lookup) listKeys(rows []int32) {
	o.index.Reset()
	o.distinct, o.resultOf, o.asked, o.askedRows = o.distinct[:0], o.resultOf[:0], o.asked[:0], o.askedRows[:0]
	o.cache.tick()
	for i, key := range o.keyEncoder.Encode(o.input.keys, rows, o.input.batch.Len) {
		hash := xxh3.Hash(key)
		at, fresh := o.index.Number(hash)
		for !fresh && !bytes.Equal(o.distinct[at].key, key) {
			hash++
			at, fresh = o.index.Number(hash)
		}
		if o.resultOf = append(o.resultOf, at); fresh {
			payloads, cached := o.cache.get(key)
			if o.distinct = append(o.distinct, result{key: key, payloads: payloads}); !cached {
				o.asked, o.askedRows = append(o.asked, at), append(o.askedRows, rows[i])
			}
		}
	}
}

func (o *lookup) search() error {
	if len(o.asked) == 0 {
		return nil
	}
	o.keys = vector.Batch{Columns: o.keys.Columns[:0], Len: len(o.asked)}
	for i, builder := range o.keyBuilders {
		o.keys.Columns = append(o.keys.Columns, builder.Take(o.input.keys[i], o.askedRows))
	}
	rows, matched, err := o.searcher.Search(&o.keys)
	if err != nil {
		return err
	}
	if err := o.checkFound(rows, matched); err != nil {
		return err
	}
	if o.found = o.found[:0]; len(matched) > 0 {
		for i, payload := range o.rowEncoder.Encode(rows.Columns, nil, rows.Len) {
			r := &o.distinct[o.asked[matched[i]]]
			o.found = append(o.found, payload...)
			r.payloads, r.rows = o.found[len(o.found)-len(payload)-len(r.payloads):], r.rows+1
		}
		o.foundBytes.Resize(int64(cap(o.found)))
	}
	for _, at := range o.asked {
		o.cache.put(o.distinct[at])
	}
	return nil
}

func (o *lookup) checkFound(rows *vector.Batch, matched []int32) error {
	if rows == nil {
		rows = &vector.Batch{}
	}
	switch want := o.payload(right); {
	case rows.Len != len(matched) || rows.Sel != nil:
		return fmt.Errorf("the lookup source returned %d rows for %d key indexes, or a selection", rows.Len, len(matched))
	case rows.Len == 0:
	case !slices.IsSorted(matched) || matched[0] < 0 || int(matched[len(matched)-1]) >= len(o.asked):
		return errors.New("the lookup source returned key indexes that do not ascend, or are out of range")
	case !slices.EqualFunc(rows.Columns, want, func(v *vector.Vector, f vector.Field) bool { return v.Type.Equal(f.Type) }):
		return fmt.Errorf("the lookup source returned other columns than (%s)", want)
	}
	return nil
}
