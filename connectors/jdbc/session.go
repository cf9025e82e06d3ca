package jdbc

import (
	"cmp"
	"context"
	"errors"

	"github.com/millrace/millrace/connectors/internal/database"
)

var errLingering = busyError{errors.New("an earlier connection has not ended yet")}

// session is a process of PostgreSQL, which may outlive its connection, with its locks. The zero value is none.
type session struct {
	pid, start string // a pid alone may be reused
}

// beginIn starts a transaction, and returns its session and its number.
func beginIn(ctx context.Context, server database.Postgres) (s session, xid string, err error) {
	rows, err := server.Run(ctx, "BEGIN; SELECT pg_backend_pid(), (SELECT backend_start FROM pg_stat_get_activity(pg_backend_pid())), txid_current()")
	if err != nil {
		return s, "", err
	}
	return session{rows[0][0], rows[0][1]}, rows[0][2], nil
}

// end succeeds once the session is gone, and so can do no more.
func (s session) end(ctx context.Context, server database.Postgres) error {
	if s == (session{}) {
		return nil
	}
	return endSessions(ctx, server, "pid = $1 AND backend_start::text = $2", s.pid, s.start)
}

// endSessions asks the sessions that meet a condition to end, and is busy while there are any.
func endSessions(ctx context.Context, server database.Postgres, condition string, values ...string) error {
	asked, err := server.Query(ctx, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND "+condition, values...)
	if err != nil || len(asked) > 0 {
		return cmp.Or[error](err, errLingering)
	}
	return nil
}
