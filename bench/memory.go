package main

func memoryJobs() (jobs []job) {
	add := func(name, data, script string, settings ...string) {
		jobs = append(jobs, job{
			name: name, title: "In memory: " + name, needs: []string{"duckdb"}, data: []string{data},
			engineTime: true, digest: unorderedLines("result.txt", nil),
			contestants: []contestant{duckDB(script, "$DATA/"+data, settings...), millrace("Millrace", "memory/"+name)},
		})
	}
	for _, shape := range [][2]string{{"join", "10k"}, {"join", "5m"}, {"group", "100"}, {"group", "200k"}, {"group", "20m"}} {
		operation, size := shape[0], shape[1]
		for _, key := range []string{"int", "string"} {
			add(operation+"-"+size+"-"+key, "memory", operation+".sql", "SIZE="+size, "TYPE="+key)
		}
	}
	add("sort-int", "sort", "sort.sql", "KEY=k")
	add("sort-string", "sort", "sort.sql", "KEY=s")
	return jobs
}
