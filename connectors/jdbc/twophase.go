package jdbc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/database"
)

const (
	committableVersion = 1
	unknownTransaction = "42704" // an SQLSTATE
	// takeoverLock is the key of a shared advisory lock, which marks the session in which a run took a sink over.
	takeoverLock = "1835625580"
)

// committable is a prepared transaction. Its number tells, once it is gone, whether it committed.
type committable struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	XID     string `json:"xid"`
}

// twoPhase writes each checkpoint's rows in PostgreSQL's prepared transactions.
type twoPhase struct {
	*target
	ctx context.Context
	// owner is the application name of the sink's connections, and leads the names of its transactions, in every run.
	owner string
	// since is the server's time when this run took the sink over.
	since string

	mu   sync.Mutex
	link *link
	// writers has the writer of each transaction that is not yet published.
	writers sync.Map
}

func newTwoPhase(ctx context.Context, c conn, t *target, write connector.Write) (connector.Committer, error) {
	server, ok := c.(*postgresConn)
	if !ok {
		return nil, errors.New("exactly-once with checkpoints needs PostgreSQL; declare a key instead, so that a repeated row changes nothing")
	}
	slots, err := server.Value(ctx, "SHOW max_prepared_transactions")
	if err != nil {
		return nil, err
	}
	if database.Number(slots) < int64(write.Parallelism) {
		return nil, fmt.Errorf("exactly-once needs a prepared transaction for each of %d writers, and the server's max_prepared_transactions is %s; raise it and restart the server", write.Parallelism, slots)
	}
	p := &twoPhase{target: t, ctx: ctx, owner: "millrace-" + write.ID}
	// A writer that waited for ever for another's row would hold up the checkpoint that frees it.
	own, wait := *t.settings, cmp.Or(t.patience, time.Minute)
	own.dialect = postgres{[]string{"application_name", p.owner, "lock_timeout", strconv.FormatInt(wait.Milliseconds(), 10)}}
	t.settings = &own
	p.link = own.newLink(&connector.Task{Context: ctx}, "committing to", unlimited)
	p.since, err = server.Value(ctx, askTime)
	return p, err
}

// run repeats work, on the committer's own connection.
func (p *twoPhase) run(task *connector.Task, work func(context.Context, database.Postgres) error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.link.backoff.Task = task
	return p.link.do(func(ctx context.Context, c conn) error { return work(ctx, c.(*postgresConn).Postgres) })
}

const askTime = "SELECT extract(epoch FROM clock_timestamp())"

// takeOver ends the sessions of earlier runs. One could yet prepare a transaction, whose locks nobody would release.
func (p *twoPhase) takeOver(ctx context.Context, server database.Postgres) (err error) {
	if p.since, err = server.Value(ctx, askTime+", pg_advisory_lock_shared("+takeoverLock+")"); err != nil {
		return err
	}
	return endSessions(ctx, server, "application_name = $1::name", p.owner)
}

// checkNotSuperseded tells a connection that broke from one that a later run ended.
func (p *twoPhase) checkNotSuperseded(ctx context.Context, server database.Postgres) error {
	later, err := server.Query(ctx, "SELECT pid FROM pg_stat_activity JOIN pg_locks USING (pid) WHERE locktype = 'advisory' AND classid = 0 AND objid = "+takeoverLock+
		" AND application_name = $1::name AND extract(epoch FROM backend_start) > $2", p.owner, p.since)
	if len(later) > 0 {
		return finalError{fmt.Errorf("a later run of the job has taken over writing to %s; run only one at a time", p.table)}
	}
	return err
}

func (p *twoPhase) Recover(committables [][]byte) error {
	return p.run(&connector.Task{Context: p.ctx}, func(ctx context.Context, server database.Postgres) error {
		if err := p.takeOver(ctx, server); err != nil {
			return err
		}
		for _, stored := range committables {
			c, err := parseCommittable(stored)
			if err == nil {
				err = c.commit(ctx, server)
			}
			if err != nil {
				return err
			}
		}
		left, err := server.Query(ctx, "SELECT gid FROM pg_prepared_xacts WHERE database = current_database() AND starts_with(gid, $1)", p.owner+"-")
		for _, row := range left {
			if err := endPrepared(ctx, server, "ROLLBACK", row[0]); err != nil {
				return err
			}
		}
		return err
	})
}

func (p *twoPhase) Publish(stored []byte) error {
	c, err := parseCommittable(stored)
	if err != nil {
		return err
	}
	task := &connector.Task{Context: p.ctx}
	if found, ok := p.writers.LoadAndDelete(c.Name); ok {
		w := found.(*preparingWriter)
		task = w.task
		defer func() { w.unpublished-- }()
	}
	return p.run(task, c.commit)
}

func parseCommittable(stored []byte) (c committable, err error) {
	if err = json.Unmarshal(stored, &c); c.Version > committableVersion {
		return c, fmt.Errorf("the checkpoint's transaction has format %d, and this release reads up to %d; upgrade Millrace", c.Version, committableVersion)
	}
	if err != nil || c.Name == "" || c.XID == "" {
		return c, errors.New("the checkpoint has the output of another kind of sink; restore with the sink that wrote it")
	}
	return c, nil
}

// endPrepared commits or rolls back. It is busy while a session that was given up for lost is still at work on the transaction.
func endPrepared(ctx context.Context, server database.Postgres, verb, name string) error {
	const inUse = "55000"
	_, err := server.Run(ctx, verb+" PREPARED "+database.Literal(name))
	if database.Code(err) == inUse {
		return busyError{err}
	}
	return err
}

// commit succeeds too if the transaction has committed before.
func (c committable) commit(ctx context.Context, server database.Postgres) error {
	err := endPrepared(ctx, server, "COMMIT", c.Name)
	if database.Code(err) != unknownTransaction {
		return err
	}
	// A transaction so old that the server has forgotten it has no status. It ended long ago, and this sink never rolls back one of a checkpoint.
	status, err := server.Value(ctx, "SELECT txid_status($1)", c.XID)
	switch {
	case database.Transient(err):
		return err
	case err != nil:
		return fmt.Errorf("the server does not know the prepared transaction %s, so its rows are lost, or on another server: %w", c.Name, err)
	case status != "committed" && status != "":
		return fmt.Errorf("the prepared transaction %s is gone and its status is %q, so its rows are lost; restore an earlier savepoint, or start afresh", c.Name, status)
	}
	return nil
}

func (p *twoPhase) Prepare() error { return nil }
func (p *twoPhase) Commit() error  { return p.Abort() }

func (p *twoPhase) Abort() error {
	p.link.close()
	return nil
}
