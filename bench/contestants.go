package main

import "strings"

// millrace runs a job of bench/jobs.
func millrace(name string, args ...string) contestant {
	return contestant{
		name: name, env: []string{"GOMAXPROCS=2"},
		build:   []string{"go", "build", "-o", "$BIN/jobs", "./bench/jobs"},
		command: append([]string{"$BIN/jobs", "-data", "$DATA"}, args...),
	}
}

// duckDB runs a script of peers/duckdb, with settings of the form NAME=TEXT.
func duckDB(script, data string, settings ...string) contestant {
	return contestant{name: "DuckDB 1.5", peer: "duckdb", command: append([]string{"$PEERS/run", "duckdb", script, data}, settings...)}
}

// millraceSQL runs the command `millrace sql`.
func millraceSQL(name string, args ...string) contestant {
	return contestant{
		name: name, env: []string{"GOMAXPROCS=2"},
		build:   []string{"go", "build", "-pgo=auto", "-o", "$BIN/millrace", "./cmd/millrace"},
		command: append([]string{"$BIN/millrace", "sql"}, args...),
	}
}

// millraceScript runs a script, and then the query in a file if one is named.
func millraceScript(name, script, query string, args ...string) contestant {
	c := millraceSQL(name, append([]string{"-f", "script.sql", "--format", "csv", "--parallelism", "2"}, args...)...)
	c.script, c.query = script, query
	return c
}

// flink runs a class of peers/flink on Flink 2.2, once, with settings of the form KEY=VALUE.
func flink(name string, settings []string, class string, args ...string) contestant {
	return contestant{
		name: name, peer: "flink-2.2", maxRuns: 1, env: []string{"FLINK_CONF=" + strings.Join(settings, " ")},
		build:   []string{"$PEERS/run", "javac", "flink-2.2", class},
		command: append([]string{"$PEERS/run", "flink-2.2", class}, args...),
	}
}
