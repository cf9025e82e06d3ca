package main

var formatJobs = []job{
	formatJob("max-csv", "max.sql", "groupby", "x.csv"),
	formatJob("max-json", "max.sql", "nexmark", "bid.jsonl"),
	formatJob("max-parquet", "max.sql", "tpch", "lineitem.parquet"),
	formatJob("copy-parquet", "copy.sql", "tpch", "lineitem.parquet"),
}

func formatJob(name, script, data, file string) job {
	input := "$DATA/" + data + "/" + file
	j := job{
		name: name, title: "Formats: " + name, needs: []string{"duckdb"}, data: []string{data}, input: input,
		digest:      unorderedLines("result.txt", asValues),
		contestants: []contestant{duckDB(script, input), millrace("Millrace", "formats/"+name)},
	}
	if data == "tpch" {
		j.needs = append(j.needs, "python")
	}
	if script == "copy.sql" {
		j.inspect = duckDB("inspect.sql", "copy.parquet").command
	}
	return j
}
