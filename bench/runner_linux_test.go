package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func scripted(name, lines, engineSeconds string) contestant {
	return contestant{name: name, command: []string{"sh", "-c", "printf '" + lines + "' >result.txt; echo engine_s " + engineSeconds}}
}

func TestTableHasRatiosRunCountsAndSkippedPeers(t *testing.T) {
	slow := scripted("slow", `b 2\na 1\n`, "6")
	slow.maxRuns = 1
	j := job{engineTime: true, digest: unorderedLines("result.txt", nil), contestants: []contestant{
		scripted("ours", `a 1\nb 2\n`, "2"), slow, tenfold(scripted("ten", `a 10\nb 20\n`, "1")), {name: "Absent", peer: "absent"},
	}}
	results, err := (&runner{cache: t.TempDir(), runs: 2}).run(t.Context(), j)
	require.NoError(t, err)
	for _, want := range []string{"| ours | 2 | 2.000 | 1.00 |", "| slow | 1 | 6.000 | 3.00 |", "| ten | 2 | 1.000 | 0.50 |", "`bench/peers/install absent`"} {
		require.Contains(t, table(j, results), want)
	}
	require.Equal(t, 2.5, median([]float64{9, 2, 1, 3}))
}

func TestAWrongOrMissingResultFails(t *testing.T) {
	for want, other := range map[string]contestant{
		"differs from the first of ours": scripted("other", `a 2\nb 1\n`, "1"),
		"not a multiple of ten":          tenfold(scripted("other", `a 10\nb 21\n`, "1")),
		"wrote no lines":                 scripted("other", "", "1"),
		"exit status 1":                  {name: "other", command: []string{"false"}},
		"printed no line":                {name: "other", command: []string{"true"}},
	} {
		j := job{engineTime: true, digest: unorderedLines("result.txt", nil), contestants: []contestant{scripted("ours", `a 1\nb 2\n`, "1"), other}}
		_, err := (&runner{cache: t.TempDir(), runs: 1}).run(t.Context(), j)
		require.ErrorContains(t, err, want)
	}
}
