package main

import (
	"bytes"
	"embed"
	"encoding/csv"
	"regexp"
	"slices"
	"strings"
)

//go:embed peers/nexmark
var nexmarkFiles embed.FS

var nexmarkQueries = strings.Fields("q0 q1 q2 q3 q4 q5 q7 q8 q9 q10 q11 q12 q14 q15 q16 q17 q18 q19 q20 q21 q22")

const (
	nexmarkEvents = "$DATA/nexmark/split"
	streamingMode = "SET 'execution.runtime-mode' = 'streaming';\n"
)

// nexmarkScript returns the tables over a folder of events, and a query.
func nexmarkScript(query, events string) string {
	var script []byte
	for _, name := range []string{"tables", query} {
		text, err := nexmarkFiles.ReadFile("peers/nexmark/" + name + ".sql")
		if err != nil {
			panic(err) // the files are part of the program
		}
		script = append(script, text...)
	}
	return strings.ReplaceAll(string(script), "${DATA}", events)
}

func nexmarkJobs(contest func(query, script string) (title string, contestants []contestant)) (jobs []job) {
	for _, query := range nexmarkQueries {
		title, contestants := contest(query, nexmarkScript(query, nexmarkEvents))
		jobs = append(jobs, job{
			name: query, title: title + ": " + query, summary: title,
			data: []string{"nexmark"}, input: nexmarkEvents, engineTime: true, contestants: contestants,
		})
	}
	return jobs
}

func nexmarkSpeed(query, script string) (string, []contestant) {
	return "Nexmark", []contestant{streamingScript("Millrace", script), flinkScript(script, miniBatch(query))}
}

func nexmarkInLittleMemory(_, script string) (string, []contestant) {
	const checkpoints = "SET 'execution.checkpointing.interval' = '10s';\nSET 'execution.checkpointing.dir' = '$OUT/checkpoints';\n"
	return "Nexmark in 512 MiB, with checkpoints", []contestant{once(streamingScript("Millrace", checkpoints+script, "--memory", "512MiB"))}
}

// miniBatch returns Flink's settings for a query. Unwindowed aggregates then make fewer updates, with the same final result.
func miniBatch(query string) []string {
	if !slices.Contains([]string{"q4", "q15", "q16", "q17"}, query) {
		return nil
	}
	return []string{"table.exec.mini-batch.enabled=true", "table.exec.mini-batch.allow-latency=2s", "table.exec.mini-batch.size=50000"}
}

func streamingScript(name, script string, args ...string) contestant {
	c := millraceScript(name, streamingMode+script, "", args...)
	c.wallTime = true
	return c
}

func flinkScript(script string, settings []string) contestant {
	c := flink("Flink 2.2", settings, "Sql", "script.sql", "result.csv")
	c.script = script
	return c
}

var (
	insertLine = regexp.MustCompile(`(?m)^INSERT INTO.*$`)
	// settledColumns are those that do not depend on how ties fall.
	settledColumns = map[string][]int{"q18": {0, 1, 5}, "q19": {0, 2, 7}}
)

func nexmarkResults() (jobs []job) {
	for _, query := range nexmarkQueries {
		settings := miniBatch(query)
		switch query {
		case "q12": // its windows follow the clock
			continue
		case "q9": // Flink's streaming result is upserts, which cannot be applied without their key
			settings = []string{"execution.runtime-mode=batch"}
		}
		script := insertLine.ReplaceAllString(nexmarkScript(query, "$DATA/nexmark-small/split"), "")
		ours := once(streamingScript("Millrace", script, "--result", "final"))
		ours.command = []string{"sh", "-c", "exec " + strings.Join(ours.command, " ") + " >result.csv"}
		jobs = append(jobs, job{
			name: query, title: "Nexmark's results: " + query, summary: "Nexmark, with equal results", data: []string{"nexmark-small"}, engineTime: true,
			digest: unorderedLines("result.csv", valuesOf(settledColumns[query])), contestants: []contestant{ours, flinkScript(script, settings)},
		})
	}
	return jobs
}

// valuesOf is asValues for some columns, or all if there are none.
func valuesOf(columns []int) func(line []byte) ([]byte, error) {
	if columns == nil {
		return asValues
	}
	return func(line []byte) ([]byte, error) {
		fields, err := csv.NewReader(bytes.NewReader(line)).Read()
		if err != nil {
			return nil, err
		}
		var kept []string
		for _, column := range columns {
			kept = append(kept, fields[column])
		}
		return asValues([]byte(strings.Join(kept, ",")))
	}
}
