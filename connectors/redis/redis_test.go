package redis_test

import (
	"context"
	"fmt"
	"log/slog"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/millrace/millrace/connectors/datagen"
	_ "github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/connectors/redis"
	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	_ "github.com/millrace/millrace/formats/debezium"
	_ "github.com/millrace/millrace/formats/json"
	"github.com/millrace/millrace/internal/servertest"
	"github.com/millrace/millrace/internal/sql/sqltest"
)

const (
	password  = "p@ss/word#1"
	streaming = "SET 'execution.runtime-mode' = 'streaming';"
	keyed     = "id INT, name STRING, PRIMARY KEY (id) NOT ENFORCED"
)

func TestBadTablesAreRefusedWithoutAServer(t *testing.T) {
	for _, c := range []struct{ columns, options, want string }{
		{keyed, "'port' = '1'", "'host' or 'uri' is missing"},
		{keyed, "'host' = 'localhost', 'tll' = '1 s'", "'ttl'"},
		{keyed, "'uri' = 'redis://localhost', 'password' = 'x'", "belongs in the 'uri'"},
		{keyed, "'uri' = 'redis://:%zz@localhost'", "not of the form"},
		{keyed, "'host' = 'localhost', 'format' = 'json'", "needs 'data-type' = 'string'"},
		{keyed, "'host' = 'localhost', 'data-type' = 'string', 'format' = 'debezium-json'", "cannot be a Redis value"},
		{"id INT, name STRING", "'host' = 'localhost'", "needs a primary key"},
		{"more INT, " + keyed, "'host' = 'localhost', 'data-type' = 'string'", "several and a format"},
		{"tags ARRAY<INT>, " + keyed, "'host' = 'localhost'", "column tags"},
		{keyed, "'host' = 'localhost'", "can only be looked up"},
	} {
		sqltest.New(t).Fails(fmt.Sprintf("CREATE TABLE t (%s) WITH ('connector' = 'redis', %s); SELECT * FROM t", c.columns, c.options), c.want)
	}
	assert.Equal(t, "u:* in Redis at localhost:6379", fmt.Sprint(redis.Sink("redis://:hunter2@localhost", "u:")))
}

type server struct {
	*servertest.Server
	client *goredis.Client
	secure string // the options of its TLS port
}

func TestWithAServer(t *testing.T) {
	servertest.Require(t)
	s, tlsPort := server{Server: servertest.New(t)}, strconv.Itoa(servertest.FreePort(t))
	cert, key := servertest.Certificate(t)
	s.secure = fmt.Sprintf(", 'port' = '%s', 'ssl.enabled' = 'true', 'ssl.ca-file' = '%s', 'ssl.cert-file' = '%[2]s', 'ssl.key-file' = '%s'", tlsPort, cert, key)
	s.Command = func() *exec.Cmd {
		return exec.Command(servertest.Program(t, "redis-server"), "--bind", "127.0.0.1", "--port", strconv.Itoa(s.Port), "--dir", s.Dir, "--appendonly", "yes",
			"--requirepass", password, "--tls-port", tlsPort, "--tls-cert-file", cert, "--tls-key-file", key, "--tls-ca-cert-file", cert)
	}
	s.Start()
	s.client = goredis.NewClient(&goredis.Options{Addr: s.Addr(), Password: password})
	t.Cleanup(func() { assert.NoError(t, s.client.Close()) })
	t.Run("a changelog leaves its last rows", s.changelog)
	t.Run("lookups find what was written", s.lookups)
	t.Run("mistakes are named", s.mistakes)
	t.Run("a writer outlasts a restart", s.restart)
}

func (s server) table(name, columns, options string) string {
	if !strings.Contains(options, "'port'") {
		options += fmt.Sprintf(", 'port' = '%d'", s.Port)
	}
	return fmt.Sprintf("CREATE TABLE %s (%s) WITH ('connector' = 'redis', 'host' = '127.0.0.1', 'password' = '%s', 'key-prefix' = '%[1]s:' %[4]s);",
		name, columns, password, options)
}

func (s server) changelog(t *testing.T) {
	ctx, q := t.Context(), sqltest.New(t)
	q.File("changes.json", `{"op":"c","after":{"id":1,"name":"ann"}}
{"op":"c","after":{"id":2,"name":"bo"}}
{"op":"c","after":{"id":3,"name":"cy"}}
{"op":"u","before":{"id":1,"name":"ann"},"after":{"id":1,"name":null}}
{"op":"d","before":{"id":2,"name":"bo"}}`)
	require.NoError(t, s.client.HSet(ctx, "h:1", "other", "kept").Err())
	q.Run(streaming + "CREATE TABLE c (" + keyed + ") WITH ('connector' = 'filesystem', 'path' = '$DIR/changes.json', 'format' = 'debezium-json');" +
		s.table("h", keyed, ", 'ttl' = '1 h'"+s.secure) + s.table("s", keyed, ", 'data-type' = 'string'") + s.table("j", keyed, ", 'data-type' = 'string', 'format' = 'json', 'ttl' = '1 h'") +
		"INSERT INTO h SELECT * FROM c; INSERT INTO s SELECT * FROM c; INSERT INTO j SELECT * FROM c")
	assert.ElementsMatch(t, []string{"h:1", "h:3", "s:3", "j:1", "j:3"}, s.client.Keys(ctx, "?:*").Val())
	assert.Equal(t, map[string]string{"id": "1", "other": "kept"}, s.client.HGetAll(ctx, "h:1").Val())
	assert.Equal(t, "cy", s.client.Get(ctx, "s:3").Val())
	assert.JSONEq(t, `{"name":"cy"}`, s.client.Get(ctx, "j:3").Val())
	assert.Greater(t, min(s.client.TTL(ctx, "h:3").Val(), s.client.TTL(ctx, "j:3").Val()), time.Minute)
	assert.NotContains(t, strings.Join(q.Run("EXPLAIN INSERT INTO h SELECT * FROM c"), ""), "word")
}

func (s server) lookups(t *testing.T) {
	const columns = "a STRING, b STRING, price DECIMAL(30, 2), since DATE, ok BOOLEAN, PRIMARY KEY (a, b) NOT ENFORCED"
	for name, options := range map[string]string{"hashes": "", "strings": ", 'data-type' = 'string', 'format' = 'json'"} {
		q := sqltest.New(t)
		q.Run(s.table(name, columns, options) + "INSERT INTO " + name + ` VALUES
			('x:y', 'z', 1.5, DATE '2024-02-29', TRUE), ('x', 'y:z', 2, CAST(NULL AS DATE), FALSE);` + streaming + `
			CREATE VIEW asked AS SELECT *, PROCTIME() AS at_time FROM (VALUES ('no', 'z', TRUE), ('x:y', 'z', FALSE), ('x', 'y:z', FALSE)) AS v (a, b, ok)`)
		join := " FROM asked LEFT JOIN " + name + " FOR SYSTEM_TIME AS OF at_time AS t ON t.b = asked.b"
		assert.ElementsMatch(t, []string{"no|NULL|NULL", "x:y|1.50|2024-02-29", "x|2.00|NULL"}, q.Run("SELECT asked.a, price, since"+join+" AND t.a = asked.a"))
		assert.ElementsMatch(t, []string{"NULL", "NULL", "x"}, q.Run("SELECT t.a"+join+" AND t.a = asked.a AND t.ok = asked.ok"))
		q.Fails("SELECT price"+join, "whole primary key: a, b")
	}

	q := sqltest.New(t)
	q.Run(`CREATE TABLE g (id INT, at_time AS PROCTIME()) WITH ('connector' = 'datagen', 'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '5000');` +
		s.table("many", "id INT, twice INT, PRIMARY KEY (id) NOT ENFORCED", ", 'data-type' = 'string', 'database' = '3'") + streaming +
		"INSERT INTO many SELECT id, 2 * id FROM g WHERE id % 2 = 0")
	assert.Equal(t, []string{"2500"}, q.Run("SELECT COUNT(*) FROM g JOIN many FOR SYSTEM_TIME AS OF at_time AS m ON g.id = m.id WHERE twice / 2 = g.id"))
}

func (s server) mistakes(t *testing.T) {
	const lookup = streaming + "SELECT t.* FROM (SELECT *, PROCTIME() AS p FROM (VALUES (1)) AS v (id)) AS v JOIN bad FOR SYSTEM_TIME AS OF p AS t ON t.id = v.id"
	const numbers = "id INT, n INT, PRIMARY KEY (id) NOT ENFORCED"
	require.NoError(t, s.client.Set(t.Context(), "bad:1", "seven", 0).Err())
	for _, statement := range []string{lookup, "INSERT INTO bad VALUES (1, 1)"} {
		sqltest.New(t).Fails(strings.Replace(s.table("bad", numbers, ""), password, "wrong", 1)+statement, "WRONGPASS")
		sqltest.New(t).Fails(s.table("bad", numbers, ", 'database' = '99'")+statement, "out of range")
		sqltest.New(t).Fails(s.table("bad", numbers, "")+statement, `key "bad:1": WRONGTYPE`)
	}
	sqltest.New(t).Fails(s.table("bad", numbers, strings.Split(s.secure, ", 'ssl.")[0])+lookup, "TLS")
	sqltest.New(t).Fails(s.table("bad", numbers, ", 'data-type' = 'string'")+lookup, `key "bad:1" does not hold a value of column n`)
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func (s server) restart(t *testing.T) {
	type count struct{ Word, Seen string }
	rows, logged := make(chan count), make(logLines, 100)
	env := engine.NewEnv(engine.Logger(slog.New(slog.NewTextHandler(logged, nil))))
	uri := "redis://:p%40ss%2Fword%231@" + s.Addr()
	datastream.FromChannel(env, rows).Write(redis.Sink(uri, "restart:", redis.Key("Word"), redis.Strings(nil)))
	job, err := env.Start(t.Context())
	require.NoError(t, err)
	rows <- count{"a", "1"}
	require.Eventually(t, func() bool { return s.client.Exists(context.Background(), "restart:a").Val() == 1 }, time.Minute, 10*time.Millisecond)
	s.Stop()
	rows <- count{"b", "2"}
	require.Eventually(t, func() bool { return strings.Contains(fmt.Sprint(job.Status().Operators), "retrying") }, time.Minute, 10*time.Millisecond)
	require.Eventually(t, func() bool { return len(logged) > 0 }, time.Minute, 10*time.Millisecond)
	assert.Contains(t, <-logged, "retrying")
	s.Start()
	close(rows)
	_, err = job.Wait()
	require.NoError(t, err)
	assert.Equal(t, []any{"1", "2"}, s.client.MGet(t.Context(), "restart:a", "restart:b").Val())
}
