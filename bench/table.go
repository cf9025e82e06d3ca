package main

import (
	"fmt"
	"slices"
	"strings"
)

// table returns a job's medians, and the highest peak RSS, as Markdown.
func table(j job, results []result) string {
	clock, seconds := "Wall", func(r result) float64 { return median(r.wall) }
	if j.engineTime {
		clock, seconds = "Engine", func(r result) float64 { return median(r.engine) }
	}
	var rows, skipped strings.Builder
	for _, r := range results {
		if len(r.wall) == 0 {
			fmt.Fprintf(&skipped, "\nSkipped %s; install it with `bench/peers/install %s`.\n", r.name, r.peer)
			continue
		}
		fmt.Fprintf(&rows, "| %s | %d | %.3f | %.2f | %.2f | %.0f |\n",
			r.name, len(r.wall), seconds(r), seconds(r)/seconds(results[0]), median(r.cpu), slices.Max(r.rss))
	}
	return fmt.Sprintf("### %s\n\n| Contestant | Runs | %s s | Ratio | Process CPU s | Peak RSS MiB |\n|---|--:|--:|--:|--:|--:|\n%s%s",
		j.title, clock, &rows, &skipped)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
