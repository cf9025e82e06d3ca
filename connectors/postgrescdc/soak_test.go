package postgrescdc_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	_ "github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/connectors/internal/database/dbtest"
	_ "github.com/millrace/millrace/connectors/jdbc"
	"github.com/millrace/millrace/datastream"
	_ "github.com/millrace/millrace/formats/parquet"
	"github.com/millrace/millrace/table"
	"github.com/millrace/millrace/vector"
)

const totals = "SELECT branch, COUNT(*) AS n, SUM(balance) AS total FROM %s GROUP BY branch"

func TestMain(m *testing.M) {
	dbtest.Play(aggregateChanges)
	os.Exit(m.Run())
}

// aggregateChanges keeps totals in a table. It also logs their changes, since an upsert would hide a repeated one.
func aggregateChanges(ctx context.Context, env *table.Env, args []string) error {
	type total struct{ Branch, N, Total int64 }
	if err := env.Exec(ctx, dbtest.Streaming+args[0]); err != nil {
		return err
	}
	steps := datastream.Map(table.ToChangelogStream[total](env.Query(fmt.Sprintf(totals, "accounts"))), func(c table.Change[total]) total {
		if c.Kind == vector.UpdateBefore || c.Kind == vector.Delete {
			return total{c.Row.Branch, -c.Row.N, -c.Row.Total}
		}
		return c.Row
	})
	if err := env.CreateView("steps", table.FromDataStream(env, steps)); err != nil {
		return err
	}
	return env.Exec(ctx, "EXECUTE STATEMENT SET BEGIN INSERT INTO files SELECT * FROM steps; INSERT INTO logged SELECT * FROM steps; INSERT INTO totals "+
		fmt.Sprintf(totals, "accounts /*+ OPTIONS('slot.name' = 'second') */")+"; END")
}

func TestSoakChangesThroughAnAggregate(t *testing.T) {
	s := dbtest.Postgres(t)
	s.Run(t, `CREATE TABLE accounts (id int PRIMARY KEY, branch bigint, balance bigint); ALTER TABLE accounts REPLICA IDENTITY FULL;
INSERT INTO accounts SELECT n, n % 50, n FROM generate_series(1, 30000) n;
CREATE TABLE totals (branch bigint PRIMARY KEY, n bigint, total bigint); CREATE TABLE logged (LIKE totals)`)
	const columns, exactly = "branch BIGINT, n BIGINT, total BIGINT", "'sink.delivery-guarantee' = 'exactly-once'"
	files := "CREATE TABLE files (" + columns + ") WITH ('connector' = 'filesystem', 'format' = 'parquet', 'path' = '" + t.TempDir() + "');\n"
	tables := files + "CREATE TABLE accounts (id INT, branch BIGINT, balance BIGINT)" + s.WithChanges("accounts") +
		"CREATE TABLE logged (" + columns + ")" + s.With("logged", exactly) +
		"CREATE TABLE totals (" + columns + ", PRIMARY KEY (branch) NOT ENFORCED)" + s.With("totals", exactly)
	const net = "SELECT branch, SUM(n), SUM(total) FROM %s GROUP BY branch HAVING SUM(n) <> 0 OR SUM(total) <> 0"
	rows := func(query, name string) []string {
		return slices.Sorted(slices.Values(s.Run(t, fmt.Sprintf(query, name))))
	}

	s.Soak(t, []string{tables}, func(run int) {
		before := s.Run(t, "SELECT txid_current()")[0]
		s.Run(t, fmt.Sprintf(`UPDATE accounts SET balance = balance + 1, branch = (branch + 1) %% 60 WHERE id %% 10 = %d %% 10;
DELETE FROM accounts WHERE branch = %[1]d %% 60; INSERT INTO accounts SELECT -n, n %% 50, n FROM generate_series(%[1]d * 600 + 1, %[1]d * 600 + 600) n`, run))
		// Rows that a restore publishes would not show that the job has started, and one that has not is never restarted.
		s.Await(t, "SELECT count(*) > 0 FROM logged WHERE xmin::text::bigint > "+before, "t")
	}, func() {
		want := rows(totals, "accounts")
		dbtest.Await(t, "the totals", func() bool {
			return slices.Equal(want, rows("SELECT * FROM %s", "totals")) && slices.Equal(want, rows(net, "logged"))
		})
	})
	want := rows(totals, "accounts")
	assert.Equal(t, want, rows("SELECT * FROM %s", "totals"))
	assert.Equal(t, want, rows(net, "logged"))
	assert.Equal(t, want, dbtest.Rows(t, files+fmt.Sprintf(net, "files")))
}
