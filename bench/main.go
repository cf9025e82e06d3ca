// Bench runs Millrace beside the peers that are installed, checks that their
// results are equal, and prints Markdown tables of time and memory. Run it from
// the module's root, on Linux:
//
//	go run ./bench [-runs N] [-alone] [SUITE[/JOB]...]
//	go run ./bench -pgo
//
// README.md describes the cache, the columns, the chart and the profile.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

var suites = map[string][]job{
	"wordcount":       wordCount,
	"memory":          memoryJobs(),
	"spill":           spillJobs,
	"formats":         formatJobs,
	"tpch":            tpchJobs("TPC-H", "tpch", "", "256MiB"),
	"tpch-10":         tpchJobs("TPC-H at scale 10", "tpch-10", "2GiB"),
	"sort-256mib":     {sortInLittleMemory("int", "k"), sortInLittleMemory("string", "s, k")},
	"groupby":         groupByJobs(),
	"sort":            {sortJob("int", "k"), sortJob("string", "s, k")},
	"stream":          streamJobs,
	"nexmark":         nexmarkJobs(nexmarkSpeed),
	"nexmark-512mib":  nexmarkJobs(nexmarkInLittleMemory),
	"nexmark-results": nexmarkResults(),
	"cluster":         clusterJobs,
	"graph":           graphJobs,
	"ml":              mlJobs,
	"startup":         startUp,
	"connectors":      connectorJobs,
}

// job is one table: contestants that must all give the same result.
//
// Paths and commands may use $DATA (the generated data sets), $BIN (a folder
// for built programs), $PEERS (bench/peers) and $OUT (a run's empty working folder).
type job struct {
	name       string // within its suite
	title      string
	summary    string   // if set, the title of one table for all the jobs that share it, with their total
	needs      []string // peers without which there is no data
	data       []string // sets for peers/gen
	input      string   // a file or folder to read into the page cache before each round
	inspect    []string // a command that runs in $OUT after each run, untimed, before the digest
	digest     digester // nil if the result is discarded
	engineTime bool     // compare the seconds that each side prints as "engine_s N", not wall time
	figure     string   // if set, the heading of the number that each side prints as "figure N", compared in place of time
	// Ratios are to the first contestant.
	contestants []contestant
}

type contestant struct {
	name    string
	peer    string   // the name under which peers/install provides it, if it does
	build   []string // runs once, untimed, in the module's root
	command []string
	// script, followed by the file that query names, is written to $OUT/script.sql before each run.
	script, query string
	env           []string
	wallTime      bool     // it prints no engine time, so that of its whole process counts
	ownTime       bool     // the engine time that it prints counts as its wall time, which leaves out an interpreter's start
	maxRuns       int      // limits a slow contestant; 0 for no limit
	digest        digester // replaces the job's
}

func main() {
	log.SetFlags(0)
	runs := flag.Int("runs", 5, "runs of each contestant")
	alone := flag.Bool("alone", false, "skip the peers")
	pgo := flag.Bool("pgo", false, "write "+profileFile+" instead")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if *pgo {
		err = train(ctx)
	} else {
		err = runSuites(ctx, flag.Args(), *runs, *alone)
	}
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func runSuites(ctx context.Context, names []string, runs int, alone bool) error {
	if runs < 1 {
		return fmt.Errorf("-runs is %d; it must be at least 1", runs)
	}
	jobs, err := pick(names)
	if err != nil {
		return err
	}
	r, err := newRunner(runs)
	if err != nil {
		return err
	}
	r.alone = alone
	record, err := newRecorder(".")
	if err != nil {
		return err
	}
	return r.report(ctx, jobs, record)
}

// report runs jobs, prints their tables, and records those that the chart shows.
func (r *runner) report(ctx context.Context, jobs []job, record *recorder) error {
	var unrecorded error // it must not cost the tables
	var summed []outcome
	for i, j := range jobs {
		if slices.ContainsFunc(j.needs, func(peer string) bool { return !r.installed(peer) }) {
			fmt.Printf("Skipped %s; it needs `bench/peers/install %s`.\n\n", j.title, strings.Join(j.needs, " "))
			continue
		}
		results, err := r.run(ctx, j)
		if err != nil {
			return fmt.Errorf("%s: %w", j.title, err)
		}
		unrecorded = cmp.Or(record.add(j, results), unrecorded)
		if j.summary == "" {
			fmt.Println(table(j, results))
			continue
		}
		if summed = append(summed, outcome{j.name, results}); i+1 == len(jobs) || jobs[i+1].summary != j.summary {
			if j.engineTime {
				fmt.Println(ratios(j.summary, summed))
			} else {
				fmt.Println(summary(j.summary, summed))
			}
			summed = nil
		}
	}
	return unrecorded
}

// pick returns the jobs that the names select, or all if there are no names.
// A name is SUITE or SUITE/JOB, where JOB is a pattern of path.Match.
func pick(names []string) (jobs []job, err error) {
	known := slices.Sorted(maps.Keys(suites))
	if len(names) == 0 {
		names = known
	}
	for _, name := range names {
		suite, pattern, _ := strings.Cut(name, "/")
		if suites[suite] == nil {
			return nil, fmt.Errorf("no suite %q; the suites are %s", suite, strings.Join(known, ", "))
		}
		var others []string
		for _, j := range suites[suite] {
			if matches, _ := path.Match(cmp.Or(pattern, "*"), j.name); matches {
				jobs = append(jobs, j)
			} else {
				others = append(others, j.name)
			}
		}
		if len(others) == len(suites[suite]) {
			return nil, fmt.Errorf("no job %q; the jobs of %s are %s", pattern, suite, strings.Join(others, ", "))
		}
	}
	return jobs, nil
}

func newRunner(runs int) (*runner, error) {
	peers, err := filepath.Abs("bench/peers")
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(peers); err != nil {
		return nil, fmt.Errorf("%w; run from the module's root", err)
	}
	userCache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	cache, err := filepath.Abs(cmp.Or(os.Getenv("MILLRACE_PEERS"), filepath.Join(userCache, "millrace-peers")))
	return &runner{cache: cache, peers: peers, runs: runs}, err
}
