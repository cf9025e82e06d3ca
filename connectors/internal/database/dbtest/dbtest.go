// Package dbtest starts PostgreSQL and MariaDB on loopback, for the integration tests of connectors.
package dbtest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connectors/internal/database"
	"github.com/millrace/millrace/internal/servertest"
)

// The login of both servers.
const (
	User     = "ann"
	Password = "s3cret pass"
)

// Patience is the longest that a test waits for anything.
const Patience = 2 * time.Minute

// Server is a running database server, which offers TLS.
type Server struct {
	*servertest.Server
	// URL has no login. Certificate is the file of the server's, which is its own authority.
	URL, Certificate string
	run              func(script string) ([][]string, error)
	t                testing.TB
}

func newServer(t testing.TB) *Server {
	servertest.Require(t)
	s := &Server{Server: servertest.New(t), t: t}
	certificate, key := servertest.Certificate(t)
	for name, from := range map[string]string{"cert.pem": certificate, "key.pem": key} {
		data, err := os.ReadFile(from)
		require.NoError(t, err)
		s.file(name, string(data))
	}
	s.Certificate = certificate
	s.Ready = func() error {
		_, err := s.run("SELECT 1")
		return err
	}
	return s
}

func (s *Server) path(name string) string { return filepath.Join(s.Dir, name) }

func (s *Server) file(name, text string) string {
	require.NoError(s.t, os.WriteFile(s.path(name), []byte(text), 0o600))
	return s.path(name)
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(servertest.Program(s.t, name, "/usr/lib/postgresql/*/bin", "/usr/sbin"), args...)
	require.NoError(s.t, unprivileged(cmd, s.Dir))
	return cmd
}

func (s *Server) install(name string, args ...string) {
	output, err := s.command(name, args...).CombinedOutput()
	require.NoError(s.t, err, "%s", output)
}

// Postgres starts PostgreSQL, with logical replication, prepared transactions and settings such as work_mem=1MB.
func Postgres(t testing.TB, settings ...string) *Server {
	s := newServer(t)
	s.URL, s.StopSignal = "jdbc:postgresql://"+s.Addr()+"/postgres", syscall.SIGINT
	s.install("initdb", "-D", s.path("data"), "-U", User, "--pwfile", s.file("password", Password), "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync")
	args := []string{"-D", s.path("data"), "-h", "127.0.0.1", "-p", strconv.Itoa(s.Port), "-k", ""}
	for _, setting := range append([]string{
		"fsync=off", "wal_level=logical", "max_prepared_transactions=16", "max_replication_slots=32", "timezone=Asia/Tokyo", "datestyle=German",
		"ssl=on", "ssl_cert_file=" + s.path("cert.pem"), "ssl_key_file=" + s.path("key.pem"),
	}, settings...) {
		args = append(args, "-c", setting)
	}
	s.Command = func() *exec.Cmd { return s.command("postgres", args...) }
	address := database.Address{Host: "127.0.0.1", Port: strconv.Itoa(s.Port), Database: "postgres", User: User, Password: Password, Parameters: map[string]string{"sslmode": "disable"}}
	s.run = func(script string) ([][]string, error) {
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		defer cancel()
		server, err := database.Connect(ctx, address)
		if err != nil {
			return nil, err
		}
		defer server.Disconnect()
		return server.Run(ctx, script)
	}
	s.Start()
	return s
}

// MariaDB starts MariaDB.
func MariaDB(t testing.TB) *Server {
	s := newServer(t)
	s.URL = "jdbc:mysql://" + s.Addr() + "/shop"
	options := []string{"--no-defaults", "--datadir=" + s.path("data"), "--innodb-log-file-size=16M", "--innodb-flush-method=nosync", "--innodb-use-native-aio=0"}
	s.install("mariadb-install-db", append(options, "--skip-test-db", "--skip-name-resolve")...)
	login := fmt.Sprintf("CREATE DATABASE IF NOT EXISTS shop;\nCREATE USER IF NOT EXISTS %s IDENTIFIED BY '%s';\nGRANT ALL ON *.* TO %[1]s;\n", User, Password)
	options = append(options, "--bind-address=127.0.0.1", "--port="+strconv.Itoa(s.Port), "--socket="+s.path("socket"), "--skip-name-resolve", "--feedback=OFF",
		"--init-file="+s.file("init.sql", login), "--character-set-server=utf8mb4", "--default-time-zone=+09:00", "--ssl-cert="+s.path("cert.pem"), "--ssl-key="+s.path("key.pem"))
	s.Command = func() *exec.Cmd { return s.command("mariadbd", options...) }
	config := mysql.NewConfig()
	config.User, config.Passwd, config.Addr, config.DBName, config.Logger = User, Password, s.Addr(), "shop", &mysql.NopLogger{}
	config.MultiStatements, config.Params = true, map[string]string{"time_zone": "'+00:00'"}
	dialer, err := mysql.NewConnector(config)
	require.NoError(t, err)
	pool := sql.OpenDB(dialer)
	t.Cleanup(func() { require.NoError(t, pool.Close()) })
	s.run = func(script string) ([][]string, error) { return runMySQL(pool, script) }
	s.Start()
	return s
}

func runMySQL(pool *sql.DB, script string) (all [][]string, err error) {
	if !strings.HasPrefix(script, "SELECT") {
		_, err := pool.Exec(script)
		return nil, err
	}
	rows, err := pool.Query(script)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Err(), rows.Close()) }()
	names, err := rows.Columns()
	for err == nil && rows.Next() {
		cells, targets := make([][]byte, len(names)), make([]any, len(names))
		for i := range cells {
			targets[i] = &cells[i]
		}
		err = rows.Scan(targets...)
		all = append(all, database.Strings(cells))
	}
	return all, err
}

// Run runs a script, and returns the rows of its last statement, with | between values. NULL is empty.
func (s *Server) Run(t testing.TB, script string) (lines []string) {
	t.Helper()
	rows, err := s.run(script)
	require.NoError(t, err, script)
	for _, row := range rows {
		lines = append(lines, strings.Join(row, "|"))
	}
	return lines
}

// Await waits until a query gives just one line.
func (s *Server) Await(t testing.TB, query, line string) {
	t.Helper()
	Await(t, query+" = "+line, func() bool { return slices.Equal(s.Run(t, query), []string{line}) })
}

// Await waits until something holds.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waiting for %s", what)
	}
}

// Crash restarts PostgreSQL with no clean shutdown.
func (s *Server) Crash() {
	s.StopSignal = syscall.SIGQUIT
	s.Restart()
	s.StopSignal = syscall.SIGINT
}

// With returns the WITH clause of a jdbc table, with further options as they are written there.
func (s *Server) With(table string, options ...string) string {
	return with(options, "connector", "jdbc", "url", s.URL, "table-name", table)
}

// WithChanges is With for postgres-cdc. The slot has the table's name.
func (s *Server) WithChanges(table string, options ...string) string {
	return with(options, "connector", "postgres-cdc", "hostname", "127.0.0.1", "port", strconv.Itoa(s.Port),
		"database-name", "postgres", "schema-name", "public", "table-name", table, "slot.name", table)
}

func with(options []string, pairs ...string) string {
	for pair := range slices.Chunk(append(pairs, "username", User, "password", Password), 2) {
		options = append(options, fmt.Sprintf("'%s' = '%s'", pair[0], strings.ReplaceAll(pair[1], "'", "''")))
	}
	return " WITH (" + strings.Join(options, ", ") + ");\n"
}
