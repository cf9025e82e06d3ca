// Package table runs Flink SQL, and is a fluent API over the same plans.
//
//	env := table.NewEnv(engine.NewEnv())
//	err := env.Exec(ctx, `CREATE TABLE orders (id BIGINT, total DECIMAL(10, 2))
//	    WITH ('connector' = 'filesystem', 'path' = 'orders', 'format' = 'csv')`)
//	large := env.Query("SELECT id FROM orders WHERE total > ?", table.Arg(100))
//
// Connectors and formats become known to SQL when their packages are imported:
//
//	import _ "github.com/millrace/millrace/connectors/filesystem"
//	import _ "github.com/millrace/millrace/formats/csv"
//
// docs/sql.md is the manual.
package table

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/rowtype"
	"github.com/millrace/millrace/internal/spread"
	"github.com/millrace/millrace/internal/sql/session"
	"github.com/millrace/millrace/vector"
)

// Env is a SQL session: a catalog in memory, its settings, and the engine that
// runs its jobs. It is safe for concurrent use.
type Env struct {
	engine  *engine.Env
	session *session.Session
	running runningJobs
	folders jobFolders
	notify  func(string) // may be nil
}

func init() { session.Of = func(env any) *session.Session { return env.(*Env).session } }

// Option is a setting of an [Env].
type Option struct{ apply func(*settings) }

type settings struct {
	output io.Writer
	host   session.Host
	notify func(string)
}

// PrintTo sets where the print connector writes. The default is standard output.
func PrintTo(w io.Writer) Option { return Option{func(s *settings) { s.output = w }} }

// OnNotice has notify called, from any goroutine, with each notice that is known by the time that a statement's job runs.
// [Result.Notices] then has only those of the job's end, which an unbounded statement may never reach.
func OnNotice(notify func(notice string)) Option {
	return Option{func(s *settings) { s.notify = notify }}
}

// Confine keeps the session's tables, checkpoints and savepoints within some folders, for SQL that comes from others.
func Confine(files *connector.Confinement) Option {
	return Option{func(s *settings) { s.host.Files = files }}
}

// NewEnv returns a session with an empty catalog. Its jobs have the options and
// share the memory budget of env, or of a default one if that is nil.
func NewEnv(env *engine.Env, options ...Option) *Env {
	s := settings{output: os.Stdout}
	for _, option := range options {
		if option.apply != nil {
			option.apply(&s)
		}
	}
	if env == nil {
		env = engine.NewEnv()
	}
	e := &Env{engine: env, session: session.New(s.output), notify: s.notify}
	e.session.Host = s.host
	if clock, ok := (*plan.Program)(env).Runner().(spread.Clock); ok {
		e.session.Now = clock.Now
	}
	return e
}

// Argument is the value of a ? in a statement.
type Argument struct {
	value vector.Value
	err   error
}

// Arg returns the argument for a Go value. A nil pointer is NULL.
func Arg[T any](v T) Argument {
	value, err := rowtype.ValueOf(v)
	return Argument{value, err}
}

func valuesOf(args []Argument) ([]vector.Value, error) {
	values := make([]vector.Value, len(args))
	for i, arg := range args {
		if arg.err != nil {
			return nil, fmt.Errorf("argument %d: %w", i+1, arg.err)
		}
		values[i] = arg.value
	}
	return values, nil
}

// Script runs statements in order and yields the result of each. An INSERT has
// ended by then; a query runs only when its rows are read. An error ends the
// script, as does [engine.Job.Stop], and one of syntax comes before any statement runs. The arguments fill
// the ? marks of the whole script, in order.
func (e *Env) Script(ctx context.Context, script string, args ...Argument) iter.Seq2[*Result, error] {
	return func(yield func(*Result, error) bool) {
		values, err := valuesOf(args)
		if err != nil {
			yield(nil, err)
			return
		}
		statements := 0
		for outcome, err := range e.session.Script(ctx, script, values) {
			var result *Result
			if statements++; err == nil && statements <= e.session.Host.Done {
				err = passOver(outcome)
			}
			if err == nil {
				result, err = e.complete(ctx, outcome)
			}
			if !yield(result, err) || err != nil || result.job != nil && result.job.Stopped {
				return
			}
		}
	}
}

// passOver leaves a batch statement that has run before only its effect on the catalog.
// A streaming one learns from its checkpoints that it has finished.
func passOver(o *session.Outcome) error {
	if len(o.Sinks) == 0 || o.Config.Streams(o.Sinks...) && !o.Explain {
		return nil
	}
	explained := o.Explain && !o.Analyze
	if o.Sinks, o.Explain = nil, false; o.Succeeded == nil || explained {
		return nil
	}
	return o.Succeeded()
}

// Exec runs a script to its end or its first error. The rows of queries are computed and dropped.
func (e *Env) Exec(ctx context.Context, script string, args ...Argument) error {
	for result, err := range e.Script(ctx, script, args...) {
		if err != nil {
			return err
		}
		if result.Kind() == Rows {
			for _, err := range result.Batches(ctx) {
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Query returns the table of one query, SHOW or DESCRIBE. Its names are looked up
// now, and its rows computed whenever they are read. A mistake is kept in the table.
func (e *Env) Query(sql string, args ...Argument) *Table {
	t := &Table{env: e}
	values, err := valuesOf(args)
	if t.err = err; err == nil {
		t.relation, t.err = e.session.Query(sql, values)
	}
	return t
}

// RowsRead returns the rows that the sources of the running jobs have read so
// far. Another goroutine can poll it to show progress.
func (e *Env) RowsRead() int64 { return e.running.rowsRead() }

var errNoEngine = errors.New("an engine.Env must come from engine.NewEnv")
