package compat

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/engine"
	_ "github.com/millrace/millrace/formats/debezium"
	"github.com/millrace/millrace/table"
)

// shownBySQL is where the connector 'shown' writes.
var shownBySQL *tally

func init() {
	connector.Register("shown", connector.Driver{Sink: func(t *connector.Table) (connector.Sink, error) {
		if len(t.PrimaryKey) > 0 {
			return tallySink{shownBySQL, connector.Upsert}, nil
		}
		return tallySink{shownBySQL, connector.Retract}, nil
	}})
}

// changeLine creates rows up to the cut. Then it deletes the later half of them, and replaces some others and adds more.
func changeLine(i int64) string {
	const half = cut / 2
	e, change := eventAt(i), `"op":"c","after"`
	switch {
	case i >= cut && i < cut+half:
		e, change = eventAt(i-half), `"op":"d","before"`
	case i >= cut && i%2 == 0:
		e.ID -= cut + half
	}
	return fmt.Sprintf(`{%s:{"id":%d,"k":%d,"v":%d,"s":%q}}`+"\n", change, e.ID, e.K, e.V, e.S)
}

func (r *run) settings() string {
	sql := fmt.Sprintf("SET 'state.backend.type' = '%s';", map[string]string{inMemory: "hashmap", inPebble: "rocksdb"}[r.backend])
	if r.checkpoints {
		sql += "SET 'execution.checkpointing.interval' = '1 h'; SET 'execution.checkpointing.dir' = '" + checkpointFolder + "';"
	}
	if r.savepoint {
		sql += "SET 'execution.state-recovery.path' = '" + savepointFolder + "';"
	}
	return sql
}

type span struct {
	Rows, Least, Most int64
}

// spread is an aggregate with a state of its own type.
var spread = table.Fold(
	func() span { return span{Least: end} },
	func(s span, v int64) span { return span{s.Rows + 1, min(s.Least, v), max(s.Most, v)} },
	func(a, b span) span { return span{a.Rows + b.Rows, min(a.Least, b.Least), max(a.Most, b.Most)} },
	func(s span) int64 { return s.Rows*1000 + s.Most - s.Least })

// script returns the job of a file in testdata/jobs, whose last statement is an INSERT or a query of final rows.
func script(name string) func(*run) {
	return func(r *run) {
		r.feed(fmt.Sprintf("events/%d.csv", r.from), eventLine)
		r.feed(fmt.Sprintf("changes/%d.json", r.from), changeLine)
		sql, err := os.ReadFile(filepath.Join(testdata, "jobs", name))
		require.NoError(r.t, err)
		started, ended := make(chan *engine.Job, 1), make(chan error, 1)
		env := table.NewEnv(engine.NewEnv(append(r.options(), engine.OnStart(func(job *engine.Job) { started <- job }))...))
		require.NoError(r.t, env.CreateFunction("spread", spread))
		shownBySQL = r.shown
		go func() { ended <- r.execute(env, r.settings()+string(sql)) }()
		select {
		case job := <-started:
			r.awaitInput(job)
			r.stop(job)
			err = <-ended
		case err = <-ended:
		}
		require.NoError(r.t, err)
	}
}

func (r *run) execute(env *table.Env, sql string) error {
	for result, err := range env.Script(r.t.Context(), sql) {
		if err == nil && result.Kind() == table.Rows {
			result.KeepFinal()
			err = result.Write(r.t.Context(), tallySink{r.shown, connector.Append})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
