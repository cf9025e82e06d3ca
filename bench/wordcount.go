package main

import (
	"bytes"
	"fmt"
	"strconv"
)

const textFile = "$DATA/text/text.txt"

var wordCount = []job{{
	name: "text", title: "WordCount", data: []string{"text", "text-x10"}, input: textFile, digest: unorderedLines("result.txt", nil),
	contestants: []contestant{
		wordCountExample("Millrace", 2, "--input", textFile),
		wordCountExample("Millrace, `--udf`", 2, "--input", textFile, "--udf"),
		withoutSIMD(wordCountExample("Millrace, `MILLRACE_SIMD=off`", 2, "--input", textFile)),
		tenfold(wordCountExample("Millrace, ten times the input", 2, "--input", "$DATA/text-x10/parts")),
		duckDB("wordcount.sql", "$DATA/text"),
		{
			name: "Flink 1.20, DataSet", peer: "flink-1.20", maxRuns: 2, digest: unorderedLines("result/*", nil),
			build:   []string{"$PEERS/run", "javac", "flink-1.20", "BatchWordCount"},
			command: []string{"$PEERS/run", "flink-1.20", "BatchWordCount", textFile, "$OUT/result"},
		},
		{
			name: "Plain Go, one goroutine", maxRuns: 2, env: []string{"GOMAXPROCS=2"},
			build:   []string{"go", "build", "-o", "$BIN/plain-wordcount", "$PEERS/go/wordcount.go"},
			command: []string{"$BIN/plain-wordcount", textFile, "result.txt"},
		},
	},
}, {
	// A job of its own, so that each run follows the other and not a peer that has just freed gigabytes.
	name: "threads", title: "WordCount by threads", data: []string{"text"}, input: textFile, digest: unorderedLines("result.txt", nil),
	contestants: []contestant{
		wordCountExample("Millrace, two threads", 2, "--input", textFile),
		wordCountExample("Millrace, one thread", 1, "--input", textFile),
	},
}, {
	name: "start-up", title: "WordCount start-up", digest: unorderedLines("result.txt", nil),
	contestants: []contestant{wordCountExample("Millrace, the built-in text", 2)},
}}

func wordCountExample(name string, threads int, args ...string) contestant {
	return contestant{
		name: name, env: []string{"GOMAXPROCS=" + strconv.Itoa(threads)},
		build:   []string{"go", "build", "-o", "$BIN/wordcount", "./examples/wordcount"},
		command: append([]string{"$BIN/wordcount", "--output", "result.txt", "--parallelism", strconv.Itoa(threads)}, args...),
	}
}

func withoutSIMD(c contestant) contestant {
	c.env = append(c.env, "MILLRACE_SIMD=off")
	return c
}

// tenfold expects every count to be ten times the others'.
func tenfold(c contestant) contestant {
	c.maxRuns = 3
	c.digest = unorderedLines("result.txt", func(line []byte) ([]byte, error) {
		tenth, ok := bytes.CutSuffix(line, []byte("0"))
		if !ok {
			return nil, fmt.Errorf("the count in %q is not a multiple of ten", line)
		}
		return tenth, nil
	})
	return c
}
