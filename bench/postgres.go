package main

var postgresJob = job{
	name: "postgres", title: "Connectors: appending to PostgreSQL", engineTime: true, digest: unorderedLines("result.txt", nil),
	contestants: []contestant{postgresLoader(`psql's \copy`, "copy"), postgresLoader("Millrace", "millrace")},
}

func postgresLoader(name, loader string) contestant {
	return contestant{
		name: name, env: []string{"GOMAXPROCS=2"},
		build: []string{"go", "build", "-o", "$BIN/postgres", "./bench/postgres"}, command: []string{"$BIN/postgres", loader},
	}
}
