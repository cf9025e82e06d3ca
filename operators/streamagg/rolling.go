package streamagg

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamop"
	"github.com/millrace/millrace/vector"
)

// New returns one subtask's operator.
func (s Rolling) New() flow.Operator { return &rollingOperator{spec: s} }

// runner gives some columns of a rolling aggregation. It appends them to dst, and lends them until its next call.
type runner interface {
	// run adds the rows of a batch with no selection, and gives the result after each.
	run(dst columns, g groups, b *vector.Batch) (columns, error)
	result(dst columns, g groups) (columns, error)
}

type rollingOperator struct {
	flow.Stateless // all is in keyed state
	emitter
	spec    Rolling
	schema  vector.Schema
	table   state.Table
	runners []runner
	sources []int // of each output column, among the keys and then the runners' columns

	// In a FinalOnly job, a word has the time of the key's last row.
	timeAt int
	timed  bool
	times  []int64

	dense           vector.Batch
	compacted       builders
	marks           flow.Marks
	key, all, final columns
}

func (o *rollingOperator) Open(ctx *flow.Context, out flow.Output) (err error) {
	s := o.spec
	if o.schema, err = s.Schema(); err != nil {
		return err
	}
	o.emitter, o.compacted = emitter{ctx: ctx, out: out}, newBuilders(ctx.Memory, s.Input)
	var layout entryLayout
	produced := o.addRunners(&layout)
	for c := range o.schema {
		if s.Function == "count" {
			o.sources = append(o.sources, c)
		} else if at := slices.Index(produced, c); at >= 0 {
			o.sources = append(o.sources, len(s.Keys)+at)
		} else {
			o.sources = append(o.sources, slices.Index(s.Keys, c))
		}
	}
	if ctx.FinalOnly {
		o.timeAt = layout.newWords(1)
	}
	o.table, err = ctx.State.Table(state.Spec{
		Name: "rolling", Key: s.Input.Select(s.Keys), Partition: len(s.Keys), Words: layout.words,
		Layout: fmt.Sprintf("v1 %s%s of %d", s.Function, typesOf(o.schema.Select(produced)), s.Column),
	})
	return err
}

// addRunners returns the columns of the output that they give.
func (o *rollingOperator) addRunners(layout *entryLayout) []int {
	s, account := o.spec, o.ctx.Memory
	if s.Function == "count" {
		o.runners = []runner{&runningCount{layout.newWords(1), vector.NewBuilder(account, vector.Int64.Type())}}
		return []int{len(s.Keys)}
	}
	choose := func(name string, args ...int) *choice {
		return newChoice(account, s.Input, Call{Call: spec.Call{Name: name, Args: args}}, layout.newCell(choiceWords))
	}
	others := slices.DeleteFunc(span(0, len(s.Input)), func(c int) bool { return c == s.Column || slices.Contains(s.Keys, c) })
	produced := append([]int{s.Column}, others...)
	if strings.HasSuffix(s.Function, "_by") {
		o.runners = []runner{&runningChoice{choice: choose(s.Function, append([]int{s.Column}, produced...)...)}}
		return produced
	}
	value := newRunningNumber(account, s, layout)
	if value == nil {
		value = &runningChoice{choice: choose(s.Function, s.Column)}
	}
	if o.runners = []runner{value}; len(others) > 0 {
		o.runners = append(o.runners, firstRow{choose("any", others...)})
	}
	return produced
}

func (o *rollingOperator) Push(b *vector.Batch) error {
	if b.Sel != nil {
		o.marks.Take(b, b.Sel)
		o.dense = vector.Batch{Columns: o.compacted.take(o.dense.Columns[:0], b.Columns, b.Sel), Len: len(b.Sel)}
		b = &o.dense
		o.marks.Put(b)
	}
	ids, err := o.table.Upsert(0, pick(&o.key, b.Columns, o.spec.Keys), nil, b.Len)
	if err != nil {
		return err
	}
	g := groupsOf(o.table, ids)
	o.all = append(o.all[:0], o.key...)
	for _, r := range o.runners {
		if o.all, err = r.run(o.all, g, b); err != nil {
			return err
		}
	}
	if !o.ctx.FinalOnly {
		return o.emit(vector.Batch{Columns: pick(&o.final, o.all, o.sources), Len: b.Len, Times: b.Times})
	}
	if o.timed = b.Times != nil; o.timed {
		for i, id := range ids {
			*g.word(id, o.timeAt) = uint64(b.Times[i])
		}
	}
	return nil
}

// latest lends the last output row of each entry.
func (o *rollingOperator) latest(ids []int32) (_ columns, err error) {
	o.all = append(o.all[:0], o.table.Keys(ids)...)
	for _, r := range o.runners {
		if o.all, err = r.result(o.all, groupsOf(o.table, ids)); err != nil {
			return nil, err
		}
	}
	return pick(&o.final, o.all, o.sources), nil
}

func (o *rollingOperator) Flush(reason flow.FlushReason) error {
	if reason != flow.End || !o.ctx.FinalOnly {
		return nil
	}
	err := o.table.Scan(0, o.ctx.BatchRows, func(ids []int32) (err error) {
		b, g := vector.Batch{Len: len(ids)}, groupsOf(o.table, ids)
		if b.Columns, err = o.latest(ids); err != nil {
			return err
		}
		if o.timed {
			b.Times = sized(&o.times, len(ids))
			for i, id := range ids {
				b.Times[i] = int64(*g.word(id, o.timeAt))
			}
		}
		return o.emit(b)
	})
	if err != nil {
		return err
	}
	return o.table.Drop(0)
}

// Query implements flow.Queryable.
func (o *rollingOperator) Query(_ string, key []*vector.Vector) (value vector.Value, found bool, err error) {
	ids, err := o.table.Find(0, key, nil, 1)
	if err != nil || ids[0] < 0 {
		return value, false, err
	}
	row, err := o.latest(ids)
	if err != nil {
		return value, false, err
	}
	return streamop.RowValue(o.schema, row, 0), true, nil
}
