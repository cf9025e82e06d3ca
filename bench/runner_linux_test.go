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

func TestNamesPickSuitesJobsAndPatterns(t *testing.T) {
	for name, want := range map[string]int{"memory": 12, "memory/join-5m-int": 1, "memory/group-*": 6} {
		jobs, err := pick([]string{name})
		require.NoError(t, err)
		require.Len(t, jobs, want, name)
	}
	_, err := pick([]string{"spill/sorts"})
	require.ErrorContains(t, err, "sort, join, group")
}

func TestValuesCompareWhateverTheirSpelling(t *testing.T) {
	values := func(line string) string {
		text, err := asValues([]byte(line))
		require.NoError(t, err)
		return string(text)
	}
	require.Equal(t, values(`50.00,"a",2024-01-01 08:00:00.500`), values(`5e1,a,2024-01-01 08:00:00.5`))
	require.NotEqual(t, values("9007199254740993"), values("9007199254740992"))
}

func TestASummaryAddsUpItsJobs(t *testing.T) {
	timed := func(name string, wall float64) result {
		return result{contestant: contestant{name: name}, wall: []float64{wall}, cpu: []float64{2 * wall}, rss: []float64{10 * wall}}
	}
	text := summary("Both", []outcome{{"q1", []result{timed("a", 1), timed("b", 3)}}, {"q2", []result{timed("a", 3), timed("b", 3)}}})
	require.Contains(t, text, "| q1 | 1.000 | 1.00 | 2.00 | 10 | 3.000 | 3.00 | 6.00 | 30 |")
	require.Contains(t, text, "| Total | 4.000 | 1.00 | 8.00 | 30 | 6.000 | 1.50 | 12.00 | 30 |")
}

func TestAnAnswerMayDifferOnlyInRounding(t *testing.T) {
	for printed, want := range map[string]string{
		`a,b\n"x,y",25.522006\n`: "", `a,b\n"x,y",25.52201\n`: "row 1", `a,b\nx,25.522006\n`: "row 1", `a,b\n`: "0 rows",
	} {
		ours := contestant{name: "ours", script: printed, command: []string{"sh", "-c", "xargs -0 printf <script.sql"}}
		j := job{
			digest: matchesAnswer, contestants: []contestant{ours},
			inspect: []string{"sh", "-c", `printf 'a|b\nx,y|25.522005853\n' >answer.csv`},
		}
		if _, err := (&runner{cache: t.TempDir(), runs: 1}).run(t.Context(), j); want == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, want)
		}
	}
}
