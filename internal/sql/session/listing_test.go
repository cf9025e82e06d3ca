package session_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/millrace/millrace/connectors/blackhole"
	"github.com/millrace/millrace/internal/sql/session"
	"github.com/millrace/millrace/table"
)

func TestCatalogListsWhatANameWouldFind(t *testing.T) {
	env := table.NewEnv(nil)
	require.NoError(t, env.Exec(t.Context(), `CREATE DATABASE a; CREATE VIEW hidden AS SELECT 1 AS n; CREATE VIEW v AS SELECT 1 AS n;
		CREATE TABLE a.t (id INT PRIMARY KEY NOT ENFORCED, twice AS id * 2) WITH ('connector' = 'blackhole')`))
	require.NoError(t, env.CreateView("hidden", table.FromSlice(env, []string{"x"})))
	c := session.Of(env).List()
	assert.Equal(t, []string{"a", "default_database"}, c.Databases)
	require.Len(t, c.Entries, 3)
	assert.Equal(t, []string{"id", "twice"}, c.Entries[0].Schema.Names())
	assert.Equal(t, []string{"id"}, c.Entries[0].PrimaryKey)
	assert.Equal(t, []string{"value"}, c.Entries[1].Schema.Names())
	assert.Equal(t, []bool{false, true, true, false}, []bool{c.Entries[0].View, c.Entries[1].Fixed, c.Entries[2].View, c.Entries[2].Fixed})
}
