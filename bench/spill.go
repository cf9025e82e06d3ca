package main

var spillJobs = []job{spillJob("sort"), spillJob("join"), spillJob("group")}

func spillJob(name string) job {
	return job{
		name: name, title: "Beyond memory: " + name, digest: unorderedLines("result.txt", nil),
		contestants: []contestant{
			millrace("Millrace, 12 GiB", "-memory", "12288", "spill/"+name),
			millrace("Millrace, 256 MiB", "-memory", "256", "spill/"+name),
		},
	}
}
