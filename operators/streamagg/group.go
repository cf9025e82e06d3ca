package streamagg

import (
	"bytes"
	"slices"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/orderkey"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// New returns one subtask's operator.
func (s Group) New() flow.Operator { return &groupOperator{spec: s} }

// groupOperator reads the results of a batch's groups before and after it updates them, and emits the difference.
type groupOperator struct {
	flow.Stateless // all is in keyed state
	expiry
	spec   Group
	schema vector.Schema
	acc    *accumulators
	emitter

	key, fresh, output columns
	// results has those of the groups that had rows, and then of those that have.
	results, takenKeys, takenResults builders

	touched, firstRows []int32 // of each group in the batch
	before, after      []int32 // the rows of each in results, or -1
	present            []int32
	changed            []bool
	keyRows, rows      []int32
	kinds              []vector.RowKind
	left, right        []byte
}

func (o *groupOperator) Open(ctx *flow.Context, out flow.Output) error {
	s := o.spec
	schema, err := s.Schema()
	if err != nil {
		return err
	}
	o.schema = schema
	u := usage{partition: len(s.Keys)}
	if s.TTL > 0 {
		u.ownWords = 1
	}
	if o.acc, err = newAccumulators(ctx, s.Aggregation, u); err != nil {
		return err
	}
	o.emitter = emitter{ctx: ctx, out: out}
	o.expiry = expiry{ctx: ctx, ttl: millisOf(s.TTL), at: rowsAt + 1, dependents: o.acc.distinctTables(), keys: len(s.Keys)}
	keys, results := schema[:len(s.Keys)], schema[len(s.Keys):]
	o.results, o.takenKeys, o.takenResults = newBuilders(ctx.Memory, results), newBuilders(ctx.Memory, keys), newBuilders(ctx.Memory, results)
	o.table, err = o.acc.table("groups", "groups")
	return err
}

func (o *groupOperator) Restore([][]byte) error {
	o.start()
	return nil
}

func (o *groupOperator) Push(b *vector.Batch) error {
	ids, err := o.table.Upsert(0, pick(&o.key, b.Columns, o.spec.Keys), b.Sel, b.Len)
	if err != nil {
		return err
	}
	g := groupsOf(o.table, ids)
	touched := o.touch(&g, b.Selected())
	o.use(touched)
	o.results.reset()
	had, err := o.read(touched, &o.before, 0)
	if err != nil {
		return err
	}
	if err := o.acc.update(0, g, b); err != nil {
		return err
	}
	if _, err := o.read(touched, &o.after, had); err != nil {
		return err
	}
	o.fresh = o.results.lend(o.fresh[:0])
	if o.listChanges(); len(o.rows) == 0 {
		return nil
	}
	o.output = o.takenResults.take(o.takenKeys.take(o.output[:0], o.key, o.keyRows), o.fresh, o.rows)
	return o.emit(vector.Batch{Columns: o.output, Len: len(o.rows), Kinds: o.kinds})
}

// Query implements flow.Queryable.
func (o *groupOperator) Query(_ string, key []*vector.Vector) (value vector.Value, found bool, err error) {
	ids, err := o.table.Find(0, key, nil, 1)
	if err != nil || ids[0] < 0 {
		return value, false, err
	}
	row, err := o.acc.results(slices.Clone(key), groupsOf(o.table, ids))
	if err != nil {
		return value, false, err
	}
	return streamop.RowValue(o.schema, row, 0), true, nil
}

// touch returns each group once, and notes its first row.
func (o *groupOperator) touch(g *groups, rows []int32) groups {
	const visited = 1 << 63
	ids := g.IDs
	if g.Same {
		ids = ids[:1]
	}
	touched, first, n := sized(&o.touched, len(ids)), sized(&o.firstRows, len(ids)), 0
	for i, id := range ids {
		word := g.word(id, rowsAt)
		touched[n], first[n] = id, rows[i]
		n += int(^*word >> 63)
		*word |= visited
	}
	o.touched = touched[:n]
	for _, id := range o.touched {
		*g.word(id, rowsAt) &^= visited
	}
	return g.with(o.touched)
}

// read appends the results of the groups that have rows, sets their places from first on, and counts them.
func (o *groupOperator) read(g groups, places *[]int32, first int) (n int, err error) {
	at, present := sized(places, len(g.IDs)), sized(&o.present, len(g.IDs))
	for i, id := range g.IDs {
		if at[i] = -1; *g.word(id, rowsAt) > 0 {
			at[i], present[n] = int32(first+n), id
			n++
		}
	}
	if n == 0 {
		return 0, nil
	}
	if o.fresh, err = o.acc.results(o.fresh[:0], g.with(present[:n])); err == nil {
		o.results.appendRows(o.fresh, vector.Sequence(n))
	}
	return n, err
}

// listChanges lists the rows to emit, and deletes the groups that are empty.
func (o *groupOperator) listChanges() {
	changed := fill(sized(&o.changed, len(o.touched)), o.ttl > 0)
	for _, v := range o.fresh {
		o.compare(v, changed)
	}
	keyRows, rows, kinds, n := sized(&o.keyRows, 2*len(changed)), sized(&o.rows, 2*len(changed)), sized(&o.kinds, 2*len(changed)), 0
	for i, id := range o.touched {
		add := func(kind vector.RowKind, row int32) {
			keyRows[n], rows[n], kinds[n] = o.firstRows[i], row, kind
			n++
		}
		switch before, after := o.before[i], o.after[i]; {
		case after < 0:
			if o.table.Delete(id); before >= 0 {
				add(vector.Delete, before)
			}
		case before < 0:
			add(vector.Insert, after)
		case changed[i]:
			if !o.spec.OmitBefore {
				add(vector.UpdateBefore, before)
			}
			add(vector.UpdateAfter, after)
		}
	}
	o.keyRows, o.rows, o.kinds = keyRows[:n], rows[:n], kinds[:n]
}

// compare marks the groups whose two results in a flat column differ.
func (o *groupOperator) compare(v *vector.Vector, changed []bool) {
	width := v.Type.Width()
	if width == 8 && v.Valid == nil {
		words, before, after := vector.Values[uint64](v), o.before[:len(changed)], o.after[:len(changed)]
		for i := range changed {
			if !changed[i] && before[i]|after[i] >= 0 {
				changed[i] = words[before[i]] != words[after[i]]
			}
		}
		return
	}
	for i := range changed {
		before, after := int(o.before[i]), int(o.after[i])
		switch {
		case changed[i] || before < 0 || after < 0:
		case v.Valid != nil && (!v.Valid.Get(before) || !v.Valid.Get(after)):
			changed[i] = v.Valid.Get(before) != v.Valid.Get(after)
		case v.Type.Kind.IsNested():
			o.left, o.right = orderkey.AppendValue(o.left[:0], v, before), orderkey.AppendValue(o.right[:0], v, after)
			changed[i] = !bytes.Equal(o.left, o.right)
		case v.Type.Kind.IsView():
			changed[i] = !bytes.Equal(v.Bytes(before), v.Bytes(after))
		case width == 8:
			changed[i] = [8]byte(v.Data[8*before:]) != [8]byte(v.Data[8*after:])
		default:
			changed[i] = !bytes.Equal(v.Data[before*width:][:width], v.Data[after*width:][:width])
		}
	}
}
