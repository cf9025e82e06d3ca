package pattern

import (
	"slices"

	"github.com/millrace/millrace/internal/eval"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/scalar"
	"github.com/millrace/millrace/internal/spec"
	"github.com/millrace/millrace/internal/state/rowcodec"
	"github.com/millrace/millrace/operators/aggregate"
	"github.com/millrace/millrace/vector"
)

// TermKind says what a term reads from a match.
type TermKind uint8

const (
	// Cell is a Column of the row at Place, or NULL if there is no such row.
	Cell TermKind = iota
	// Classifier is the name of that row's step.
	Classifier
	// Aggregate is the results of Call, whose arguments are among Args, over the rows of Place's step.
	Aggregate
	// MatchTime is the time at which the match is found.
	MatchTime
	// Clock is the processing time.
	Clock
)

// AnyStep stands for all the rows of a match.
const AnyStep = -1

// Place is the row that is Offset rows from the last, or the First, of a step.
type Place struct {
	Step   int
	First  bool
	Offset int
}

// Term is something that expressions read from a match. Their columns are the Fields of each term in turn.
type Term struct {
	Kind TermKind
	Place
	Column int
	Args   []*scalar.Expr
	Call   spec.Call
	Fields vector.Schema
}

// SchemaOf returns the columns that expressions give.
func SchemaOf(exprs []*scalar.Expr) vector.Schema {
	schema := make(vector.Schema, len(exprs))
	for i, e := range exprs {
		schema[i] = vector.Field{Name: e.Name, Type: e.Type, Nullable: e.Nullable}
	}
	return schema
}

// locate returns the event at a place and its step, or none.
func (p Place) locate(spans []span) (event, step int32) {
	offset := p.Offset
	for i := range spans {
		if !p.First {
			i = len(spans) - 1 - i
		}
		switch s := &spans[i]; {
		case p.Step != AnyStep && int(s.step) != p.Step:
		case offset > int(s.last-s.first):
			offset -= int(s.last-s.first) + 1
		case p.First:
			return s.first + int32(offset), s.step
		default:
			return s.last - int32(offset), s.step
		}
	}
	return none, none
}

// termReader collects the terms of matches, a row for each.
type termReader struct {
	ctx     *flow.Context
	pattern *Pattern
	columns *vector.BatchBuilder
	len     int

	cells      []cellReader
	aggregates []*aggregator
	others     []termColumn
	row        [1][]byte
}

type termColumn struct {
	Term
	to *vector.Builder
}

// cellReader decodes some columns of the row at one place.
type cellReader struct {
	Place
	decoder *rowcodec.Decoder
	to      []*vector.Builder // by column, as far as the last that is wanted
}

func newTermReader(ctx *flow.Context, p *Pattern, event vector.Schema, terms []Term) (*termReader, error) {
	var schema vector.Schema
	for _, t := range terms {
		schema = append(schema, t.Fields...)
	}
	r := &termReader{ctx: ctx, pattern: p, columns: vector.NewBatchBuilder(ctx.Memory, schema)}
	to := r.columns.Columns
	for _, t := range terms {
		switch t.Kind {
		case Cell:
			r.addCell(event, t, to[0])
		case Aggregate:
			a, err := newAggregator(ctx, event, t, to[:len(t.Fields)])
			if err != nil {
				return nil, err
			}
			r.aggregates = append(r.aggregates, a)
		default:
			r.others = append(r.others, termColumn{t, to[0]})
		}
		to = to[len(t.Fields):]
	}
	return r, nil
}

func (r *termReader) addCell(event vector.Schema, t Term, to *vector.Builder) {
	i := slices.IndexFunc(r.cells, func(c cellReader) bool {
		return c.Place == t.Place && (t.Column >= len(c.to) || c.to[t.Column] == nil)
	})
	if i < 0 {
		i, r.cells = len(r.cells), append(r.cells, cellReader{Place: t.Place})
	}
	c := &r.cells[i]
	c.to = append(c.to, make([]*vector.Builder, max(t.Column+1-len(c.to), 0))...)
	c.to[t.Column], c.decoder = to, rowcodec.NewDecoder(event[:len(c.to)])
}

func (r *termReader) reset() {
	r.columns.Reset()
	r.len = 0
}

func (r *termReader) batch() *vector.Batch {
	batch := r.columns.Batch()
	batch.Len = r.len
	return batch
}

// add appends the terms of the match that has these spans.
func (r *termReader) add(events []event, spans []span, time int64) error {
	r.len++
	for i := range r.cells {
		c := &r.cells[i]
		r.row[0] = nil
		if event, _ := c.locate(spans); event != none {
			r.row[0] = events[event].row
		}
		if err := c.decoder.Decode(c.to, r.row[:]); err != nil {
			return err
		}
	}
	for _, a := range r.aggregates {
		if err := a.add(events, spans); err != nil {
			return err
		}
	}
	for i := range r.others {
		switch t := &r.others[i]; t.Kind {
		case MatchTime:
			vector.Append(t.to, time*(t.to.Type().UnitsPerSecond()/1000))
		case Clock:
			vector.Append(t.to, r.ctx.Stream.Now()*(t.to.Type().UnitsPerSecond()/1000))
		default:
			if _, step := t.locate(spans); step == none {
				t.to.AppendNull()
			} else {
				t.to.AppendString(r.pattern.Steps[step].Name)
			}
		}
	}
	return nil
}

// aggregator computes an Aggregate term.
type aggregator struct {
	step, batchRows int
	decoder         *rowcodec.Decoder
	events          *vector.BatchBuilder
	wanted          []*vector.Builder // those of events that the arguments read, and otherwise nil
	args            *eval.Projection
	group           *aggregate.Single
	to              []*vector.Builder
	rows            [][]byte
	batch           vector.Batch
}

func newAggregator(ctx *flow.Context, event vector.Schema, t Term, to []*vector.Builder) (a *aggregator, err error) {
	a = &aggregator{step: t.Step, batchRows: ctx.BatchRows, args: eval.NewProjection(ctx.Memory, t.Args), to: to}
	read, width := scalar.Columns(t.Args...), 0
	if len(read) > 0 {
		width = slices.Max(read) + 1
	}
	a.decoder, a.events, a.wanted = rowcodec.NewDecoder(event[:width]), vector.NewBatchBuilder(ctx.Memory, event[:width]), make([]*vector.Builder, width)
	for _, column := range read {
		a.wanted[column] = a.events.Columns[column]
	}
	a.group, err = aggregate.NewSingle(ctx.Memory, SchemaOf(t.Args), t.Call)
	return a, err
}

func (a *aggregator) add(events []event, spans []span) error {
	a.rows = a.rows[:0]
	for _, s := range spans {
		if a.step == AnyStep || int(s.step) == a.step {
			for _, e := range events[s.first : s.last+1] {
				a.rows = append(a.rows, e.row)
			}
		}
	}
	a.group.Reset()
	for rows := range slices.Chunk(a.rows, a.batchRows) {
		if err := a.addRows(rows); err != nil {
			return err
		}
	}
	results, err := a.group.Result()
	if err != nil {
		return err
	}
	for i, to := range a.to {
		to.AppendRows(results[i], vector.Sequence(1))
	}
	return nil
}

func (a *aggregator) addRows(rows [][]byte) error {
	a.events.Reset()
	if err := a.decoder.Decode(a.wanted, rows); err != nil {
		return err
	}
	batch := a.events.Batch()
	batch.Len = len(rows)
	args, err := a.args.Eval(batch)
	if err != nil {
		return err
	}
	a.batch = vector.Batch{Columns: args, Len: len(rows)}
	return a.group.Add(&a.batch)
}
