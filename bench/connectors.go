package main

var connectorJobs = []job{{
	name: "kafka", title: "Kafka source", engineTime: true, digest: unorderedLines("result.txt", nil),
	contestants: []contestant{kafkaReader("franz-go, decoding nothing", "-bare"), kafkaReader("Millrace, decoding JSON")},
}, postgresJob}

func kafkaReader(name string, args ...string) contestant {
	return contestant{
		name: name, env: []string{"GOMAXPROCS=2"},
		build:   []string{"go", "build", "-o", "$BIN/kafka", "./bench/kafka"},
		command: append([]string{"$BIN/kafka"}, args...),
	}
}
