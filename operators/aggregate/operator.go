package aggregate

import (
	"io"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/pages"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/spill"
	"github.com/millrace/millrace/internal/swiss"
	"github.com/millrace/millrace/memory"
	"github.com/millrace/millrace/vector"
)

// minimalBatches is the size, in batches, of a table that is kept even when memory is refused.
const minimalBatches = 4

// operator collects groups in a table. States that it cannot keep are evicted:
// a Partial emits them, and the other phases spill them, to merge them at the end.
type operator struct {
	spec  spec.Aggregate
	phase spec.Phase
	ctx   *flow.Context
	out   flow.Output

	stateSchema vector.Schema
	calls       []call
	merging     bool // the input is keys and states
	keyColumns  []int
	keys        columns
	passedKeys  *flattener

	resources
	table       *swiss.Table
	grouper     *grouper
	unpacker    *swiss.Unpacker
	reservation *memory.Reservation // for the accumulators
	goBytes     int64
	governor    governor

	file       *spill.File
	partitions *partitions // nil until this level spills
	level      int

	batch   vector.Batch
	emitted []int32
}

// call is a function and the columns that it reads, from input rows or from states.
type call struct {
	function
	argColumns, stateColumns []int
	args, states             *flattener
}

func (o *operator) Open(ctx *flow.Context, out flow.Output) (err error) {
	s, account := o.spec, ctx.Memory
	if o.stateSchema, err = Schema(s, spec.Partial); err != nil {
		return err
	}
	o.ctx, o.out = ctx, out
	o.resources = resources{account: account, heap: pages.Heap{Account: account}}
	words, column := 0, len(s.Keys)
	for _, c := range s.Calls {
		d, err := define(s.Input, c, o.keyed())
		if err != nil {
			return err
		}
		o.calls = append(o.calls, call{
			function:   d.open(&o.resources, words),
			argColumns: c.Args, args: newFlattener(account, s.Input.Select(c.Args)),
			stateColumns: span(column, len(d.state)), states: newFlattener(account, d.state),
		})
		words, column = words+d.words, column+len(d.state)
	}

	keys := s.Input.Select(s.Keys)
	layout := swiss.NewLayout(keys)
	o.table = swiss.NewTable(account, layout, words)
	o.grouper, o.unpacker = newGrouper(account, keys, layout, o.table), swiss.NewUnpacker(account, layout)
	o.keyColumns, o.keys, o.passedKeys = s.Keys, make(columns, len(keys)), newFlattener(account, keys)
	o.reservation, o.governor = account.Reserve(), newGovernor(s.Groups)
	if o.phase != spec.Partial {
		o.table.Expect(int(s.Groups) / ctx.Parallelism)
	}
	if o.phase == spec.Final {
		o.startMerging()
	}
	if o.keyed() {
		account.ClaimShare()
	}
	return nil
}

func span(from, n int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = from + i
	}
	return list
}

func (o *operator) keyed() bool { return len(o.spec.Keys) > 0 }

func (o *operator) startMerging() { o.merging, o.keyColumns = true, span(0, len(o.keys)) }

func (o *operator) Push(b *vector.Batch) error {
	if b.Rows() == 0 {
		return nil
	}
	if o.governor.rest > 0 {
		return o.pass(b)
	}
	for i, c := range o.keyColumns {
		o.keys[i] = b.Columns[c]
	}
	ids, same := o.grouper.resolve(o.keys, b, o.minimal())
	if ids == nil {
		if err := o.makeRoom(); err != nil {
			return err
		}
		return o.Push(b) // an empty table is never refused
	}
	if err := o.update(o.groups(ids, same), b); err != nil {
		return err
	}
	o.governor.rows += len(ids)
	switch {
	case !o.charge():
		return o.makeRoom()
	case o.phase == spec.Partial && o.governor.futile(o.table.Len()):
		return o.evict()
	}
	return nil
}

func (o *operator) groups(ids []int32, same bool) groups {
	words, stride := o.table.State()
	return groups{ids: ids, same: same, words: words, stride: stride}
}

func (o *operator) update(g groups, b *vector.Batch) (err error) {
	for i := 0; i < len(o.calls) && err == nil; i++ {
		if c := &o.calls[i]; o.merging {
			err = c.merge(g, c.states.selected(b, c.stateColumns))
		} else {
			err = c.add(g, c.args.selected(b, c.argColumns))
		}
	}
	return err
}

// minimal reports that evicting would gain next to nothing, so the groups stay whatever the budget says.
func (o *operator) minimal() bool {
	size := int64(o.table.Size()+o.heap.Size) + o.goBytes
	return o.table.Len() <= 1 || size < int64(minimalBatches*o.ctx.BatchBytes) || o.level == maxLevel
}

// charge accounts for what a batch has added to the states, and reports whether they may stay.
func (o *operator) charge() bool {
	o.goBytes = 0
	for _, a := range o.accumulators {
		o.goBytes += a.HeapBytes()
	}
	granted := o.goBytes == 0 || o.reservation.TryResize(o.goBytes)
	if !o.minimal() {
		return granted && !o.heap.Overdrawn && !o.account.Pressed()
	}
	if !granted {
		o.reservation.Resize(o.goBytes)
	}
	return true
}

func (o *operator) makeRoom() error {
	o.governor.full(o.table.Len())
	return o.evict()
}

// evict empties the table into the output or the partitions.
func (o *operator) evict() error {
	defer o.reset()
	if o.phase == spec.Partial {
		return o.emitAll(function.state, false)
	}
	return o.scan(o.table.Len(), function.state, func(b *vector.Batch, first int) error {
		return o.spill(b, o.table.Hashes()[first:][:b.Len])
	})
}

// reset drops all groups. The table keeps its pages if it is about to fill them again.
func (o *operator) reset() {
	if o.governor.rest > 0 || o.account.Pressed() {
		o.table.Free()
	} else {
		o.table.Expect(o.table.Len())
		o.table.Reset()
	}
	o.grouper.forget()
	o.heap.Free()
	o.resetAccumulators()
	o.governor.emptied()
}

func (o *operator) resetAccumulators() {
	for _, a := range o.accumulators {
		a.Reset()
	}
	o.goBytes = 0
	o.reservation.Resize(0)
}

// pass evicts each row as a group of its own, without the table.
func (o *operator) pass(b *vector.Batch) (err error) {
	n := b.Rows()
	o.governor.rest -= n
	keys := o.passedKeys.selected(b, o.keyColumns)
	out := append(o.batch.Columns[:0], keys...)
	for i := range o.calls {
		if c := &o.calls[i]; o.merging {
			out = append(out, c.states.selected(b, c.stateColumns)...)
		} else if out, err = c.lift(out, c.args.selected(b, c.argColumns), n); err != nil {
			return err
		}
	}
	if len(o.accumulators) > 0 {
		defer o.resetAccumulators()
	}
	o.batch = vector.Batch{Columns: out, Len: n}
	if o.phase == spec.Partial {
		return o.emit(&o.batch)
	}
	return o.spill(&o.batch, o.grouper.packer.Hash(keys, n))
}

func (o *operator) Flush(reason flow.FlushReason) error {
	switch {
	case o.phase == spec.Partial && reason != flow.End && (reason == flow.Barrier || o.ctx.Stream != nil):
		return o.evict()
	case reason != flow.End:
		return nil
	}
	// Operators further down the chain may need the memory for their own end.
	defer o.table.Free()
	if o.phase == spec.Partial {
		defer o.reset()
		return o.emitAll(function.state, true)
	}
	if !o.keyed() {
		o.grouper.lookUp(nil, nil, 1, true) // there is one row even for no input
	}
	return o.finish()
}

// Snapshot has nothing to write for a Partial, which a barrier has emptied.
func (o *operator) Snapshot(w io.Writer) error {
	if o.phase == spec.Partial {
		return nil
	}
	return flow.Bounded{}.Snapshot(w)
}

func (o *operator) Restore(parts [][]byte) error {
	if o.phase == spec.Partial {
		return nil
	}
	return flow.Bounded{}.Restore(parts)
}

func (o *operator) Close() error {
	if o.file == nil {
		return nil
	}
	return o.file.Close()
}
