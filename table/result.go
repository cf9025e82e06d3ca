package table

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/sql/session"
	"github.com/millrace/millrace/internal/sql/streaming"
	"github.com/millrace/millrace/vector"
)

// ResultKind says what a statement's result holds.
type ResultKind uint8

// The kinds of result.
const (
	Done    ResultKind = iota // nothing: the statement changed the catalog or a setting
	Rows                      // the rows of a query, SHOW, DESCRIBE or a bare SET
	Written                   // an INSERT, a statement set or CREATE TABLE AS, which has ended
	Text                      // the text of EXPLAIN or SHOW CREATE, which is also its one row
)

// Result is the outcome of one statement. It belongs to one goroutine.
type Result struct {
	kind    ResultKind
	table   *Table // nil if it has no rows
	text    string
	config  session.Config
	notices []string
	name    string // of its job
	job     *engine.Result
	// toldResumed is set once OnNotice's function knows that the job has resumed.
	toldResumed bool
}

func resumedNotice(checkpoint int64) string {
	return fmt.Sprintf("the job resumed from checkpoint %d", checkpoint)
}

// execute runs the statement's job, with these sinks.
func (r *Result) execute(ctx context.Context, e *Env, sinks ...*plan.Node) (*engine.Result, error) {
	j := job{config: r.config, sinks: sinks, name: r.name}
	if e.notify != nil {
		j.resumed = func(checkpoint int64) {
			r.toldResumed = true
			e.notify(resumedNotice(checkpoint))
		}
	}
	return e.execute(ctx, j)
}

// complete runs the job, if any, that a statement needs before it has a result.
func (e *Env) complete(ctx context.Context, o *session.Outcome) (r *Result, err error) {
	r = &Result{config: o.Config, notices: o.Notices, text: o.Text, name: jobName(o)}
	if e.notify != nil {
		for _, notice := range o.Notices {
			e.notify(notice)
		}
		r.notices = nil
	}
	format := engine.Text
	if o.JSON {
		format = engine.JSON
	}
	switch {
	case o.Explain && !o.Analyze:
		r.text, err = e.explain(o.Config, format, o.Sinks...)
	case len(o.Sinks) > 0:
		r.kind = Written
		if r.job, err = r.execute(ctx, e, o.Sinks...); err == nil && o.Succeeded != nil {
			err = o.Succeeded()
		}
		if err == nil && o.Explain {
			r.text, err = r.job.Explain(format)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case r.text != "":
		r.kind, r.table = Text, &Table{env: e, relation: session.TextRow(r.text)}
	case o.Rows.Node != nil:
		r.kind, r.table = Rows, &Table{env: e, relation: o.Rows}
	}
	return r, nil
}

// Kind says what the result holds.
func (r *Result) Kind() ResultKind { return r.kind }

// Table returns the rows as a table, or nil for the kinds [Done] and [Written].
func (r *Result) Table() *Table { return r.table }

// Columns returns the columns of the rows, or nil if the result has none.
func (r *Result) Columns() []Column { return r.table.Columns() }

// Schema returns the columns as batches hold them, or nil if the result has none.
func (r *Result) Schema() vector.Schema { return r.table.Schema() }

// Text returns the text of the kind [Text].
func (r *Result) Text() string { return r.text }

// Zone returns the session's time zone at the statement, in which TIMESTAMP_LTZ values are shown.
func (r *Result) Zone() *time.Location { return r.config.Zone }

// Streaming reports that the rows come from a streaming job, and so are a changelog.
func (r *Result) Streaming() bool { return r.table != nil && r.config.Streams(r.table.relation.Node) }

// KeepFinal makes the rows those that a changelog leaves in the end. Those of a query that never
// updates still come at once. One that updates and never ends fails when it is read.
func (r *Result) KeepFinal() {
	if r.Streaming() {
		r.table, r.name = r.table.with(session.Final(r.table.relation).Node), r.name+"-final"
	}
}

// Write runs a job that writes the rows to a sink, in parallel. Sorted rows
// come through one writer, unless the sink is a [connector.OrderedSink]. A streaming
// query that updates its rows needs a sink that is [connector.Updating].
func (r *Result) Write(ctx context.Context, sink connector.Sink) error {
	switch {
	case r.table == nil:
		return errors.New("the statement has no rows")
	case sink == nil:
		return errors.New("the sink is nil")
	}
	ended, err := r.execute(ctx, r.table.env, session.SinkOf(r.table.relation, plan.Sink{Sink: sink}))
	if r.kind == Rows {
		r.job = ended
	}
	return err
}

// Batches runs a job and yields the rows in bounded memory, in order if they are
// sorted, and with their Kinds if they are a changelog. Each batch is lent until the loop goes on. If the job fails, its error
// is the last element. Leaving the loop early stops the job.
func (r *Result) Batches(ctx context.Context) iter.Seq2[*vector.Batch, error] {
	return func(yield func(*vector.Batch, error) bool) {
		if r.table == nil {
			return
		}
		if err := lendBatches(ctx, r.Write, func(batch *vector.Batch) bool { return yield(batch, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

// Job describes the statement's job once that has succeeded, which for a query
// is when all its rows have been read. Until then it is nil.
func (r *Result) Job() *engine.Result { return r.job }

// RowsWritten returns the rows that the statement's job gave to its sinks.
func (r *Result) RowsWritten() (rows int64) {
	for _, operator := range r.operators() {
		if operator.Kind == "Sink" {
			rows += operator.RowsIn
		}
	}
	return rows
}

// Notices returns what the user should be told: a setting that has no effect or, once the job
// has succeeded, that it resumed or stopped, and the malformed and late rows that it passed over. See also [OnNotice].
func (r *Result) Notices() []string {
	notices := slices.Clone(r.notices)
	switch ended := r.job; {
	case ended == nil:
	case ended.AlreadyFinished && r.config.Recovery.Dir == "": // as on a cluster
		notices = append(notices, "the job finished in an earlier run, so nothing is read or written")
	case ended.AlreadyFinished:
		notices = append(notices, fmt.Sprintf("the job finished in an earlier run, so nothing is read or written; to run it again, remove its folder (%s) from the checkpoint folder", r.name))
	case ended.Restored > 0 && !r.toldResumed:
		notices = append(notices, resumedNotice(ended.Restored))
	}
	if r.job != nil && r.job.Stopped && r.config.Recovery.Dir != "" {
		notices = append(notices, "the job stopped at a checkpoint; run the same statements again to resume it")
	} else if r.job != nil && r.job.Stopped {
		notices = append(notices, "the job stopped before the end of its input; with 'execution.checkpointing.dir' set, it could resume")
	}
	for _, operator := range r.operators() {
		if operator.BadRows > 0 {
			notices = append(notices, fmt.Sprintf("table %s: malformed records skipped or read with NULLs: %d", operator.Name, operator.BadRows))
		}
		if strings.HasPrefix(operator.Kind, streaming.ClockPrefix) && operator.RowsIn > 0 && !r.job.Stopped {
			notices = append(notices, "the input has ended, and processing-time windows that are not yet due give no rows, as in Flink; "+
				"windows over a column with a WATERMARK all fire at the end")
		}
		if operator.LateRows > 0 {
			notices = append(notices, fmt.Sprintf("%s: late rows dropped: %d; a longer WATERMARK delay would wait for them", operator.Kind, operator.LateRows))
		}
	}
	return notices
}

func (r *Result) operators() []engine.OperatorStats {
	if r.job == nil {
		return nil
	}
	return r.job.Operators
}
