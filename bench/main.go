// Bench runs Millrace beside the peers that are installed, checks that their
// results are equal, and prints Markdown tables of time and memory. Run it from
// the module's root, on Linux:
//
//	go run ./bench [-runs N] [SUITE...]
//
// README.md describes the cache and the columns.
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
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

var suites = map[string][]job{
	"wordcount": wordCount,
}

// job is one table: contestants that must all give the same result.
//
// Paths and commands may use $DATA (the generated data sets), $BIN (a folder
// for built programs), $PEERS (bench/peers) and $OUT (a run's empty working folder).
type job struct {
	title      string
	data       []string // sets for peers/gen
	input      string   // a file to read into the page cache before each round
	digest     digester
	engineTime bool // compare the seconds that each side prints as "engine_s N", not wall time
	// Ratios are to the first contestant.
	contestants []contestant
}

type contestant struct {
	name    string
	peer    string   // the name under which peers/install provides it, if it does
	build   []string // runs once, untimed, in the module's root
	command []string
	env     []string
	maxRuns int      // limits a slow contestant; 0 for no limit
	digest  digester // replaces the job's
}

func main() {
	log.SetFlags(0)
	runs := flag.Int("runs", 5, "runs of each contestant")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := runSuites(ctx, flag.Args(), *runs)
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func runSuites(ctx context.Context, names []string, runs int) error {
	if runs < 1 {
		return fmt.Errorf("-runs is %d; it must be at least 1", runs)
	}
	known := slices.Sorted(maps.Keys(suites))
	if len(names) == 0 {
		names = known
	}
	var jobs []job
	for _, name := range names {
		if suites[name] == nil {
			return fmt.Errorf("no suite %q; the suites are %s", name, strings.Join(known, ", "))
		}
		jobs = append(jobs, suites[name]...)
	}
	r, err := newRunner(runs)
	if err != nil {
		return err
	}
	for _, j := range jobs {
		results, err := r.run(ctx, j)
		if err != nil {
			return fmt.Errorf("%s: %w", j.title, err)
		}
		fmt.Println(table(j, results))
	}
	return nil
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
