package main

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
