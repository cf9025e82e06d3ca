package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"
)

const (
	resultsFile = "bench/results.json"
	chartFile   = "docs/benchmarks.svg"
)

// headline is work that the chart shows, with a bar for each peer.
type headline struct {
	work      string
	jobs      string // as pick takes them
	geometric bool   // the jobs count by their geometric mean, not their total
	// These are names of contestants.
	ours  string
	peers []string
}

var headlines = []headline{
	{work: "WordCount", jobs: "wordcount/text", ours: "Millrace", peers: []string{"DuckDB 1.5", "Flink 1.20, DataSet"}},
	{work: "WordCount with Go functions", jobs: "wordcount/text", ours: "Millrace, `--udf`", peers: []string{"DuckDB 1.5", "Flink 1.20, DataSet"}},
	{
		work: "Streaming WordCount, checkpointed", jobs: "stream/wordcount",
		ours: "Millrace, a checkpoint every second", peers: []string{"Flink 2.2, a checkpoint every second"},
	},
	{work: "Nexmark, geometric mean", jobs: "nexmark", geometric: true, ours: "Millrace", peers: []string{"Flink 2.2"}},
	{work: "TPC-H, scale 1", jobs: "tpch", ours: "Millrace", peers: []string{"DuckDB 1.5"}},
	{work: "TPC-H, scale 10 in 2 GiB", jobs: "tpch-10", ours: "Millrace, 2GiB", peers: []string{"DuckDB 1.5"}},
	{work: "Group-by", jobs: "groupby", ours: "Millrace", peers: []string{"DuckDB 1.5", "Polars 1.44"}},
	{work: "Sort", jobs: "sort", ours: "Millrace", peers: []string{"DuckDB 1.5", "Polars 1.44"}},
	{work: "Sort in 256 MiB", jobs: "sort-256mib", ours: "Millrace", peers: []string{"DuckDB 1.5"}},
	{work: "PageRank", jobs: "graph/pagerank", ours: "Millrace", peers: []string{"Flink 1.20, DataSet"}},
}

// unusualSettings are the variables that make a run differ from the one that the chart describes.
var unusualSettings = []string{"SEED", "TEXT_MIB", "SF", "ROWS", "EVENTS", "EDGES", "MILLRACE_SIMD", "DUCKDB_MEMORY"}

// comparison is one bar. Both of its times come from the same run.
type comparison struct {
	Work        string  `json:"work"`
	Peer        string  `json:"peer"`
	Seconds     float64 `json:"seconds"`
	PeerSeconds float64 `json:"peerSeconds"`
}

func (c comparison) speedUp() float64 { return c.PeerSeconds / c.Seconds }

// entrant is a contestant in the job of some title.
type entrant struct{ title, name string }

// recorder keeps the results file and the chart current as jobs end, so that a job that fails loses no earlier suite.
type recorder struct {
	root     string
	disabled bool
	medians  map[entrant]float64
}

// newRecorder fails now, not after the jobs, if the results file cannot be read.
func newRecorder(root string) (*recorder, error) {
	r := &recorder{root: root, medians: map[entrant]float64{}}
	for _, name := range unusualSettings {
		if os.Getenv(name) != "" {
			log.Printf("%s is set, so this run leaves %s as it is", name, chartFile)
			r.disabled = true
		}
	}
	_, err := r.load()
	return r, err
}

func (r *recorder) load() (saved []comparison, err error) {
	text, err := os.ReadFile(filepath.Join(r.root, resultsFile))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &saved); err != nil {
		return nil, fmt.Errorf("%s: %w", resultsFile, err)
	}
	return saved, nil
}

// add takes a job's results, and saves each comparison that they complete.
func (r *recorder) add(j job, results []result) error {
	if r.disabled {
		return nil
	}
	for _, c := range results {
		if len(c.engine) > 0 {
			r.medians[entrant{j.title, c.name}] = median(c.engine)
		}
	}
	saved, err := r.load()
	if err != nil {
		return err
	}
	var all []comparison
	for _, h := range headlines {
		jobs, err := pick([]string{h.jobs})
		if err != nil {
			return err
		}
		for _, peer := range h.peers {
			fresh := comparison{h.work, peer, r.seconds(h, jobs, h.ours), r.seconds(h, jobs, peer)}
			if fresh.Seconds > 0 && fresh.PeerSeconds > 0 {
				all = append(all, fresh)
			} else if i := slices.IndexFunc(saved, func(c comparison) bool { return c.Work == h.work && c.Peer == peer }); i >= 0 {
				all = append(all, saved[i])
			}
		}
	}
	if slices.Equal(all, saved) {
		return nil
	}
	return r.save(all)
}

// seconds returns a contestant's time for a headline, to the millisecond, or 0 unless it ran all the jobs.
func (r *recorder) seconds(h headline, jobs []job, name string) float64 {
	total, mean := 0.0, 1.0
	for _, j := range jobs {
		seconds, ran := r.medians[entrant{j.title, name}]
		if !ran {
			return 0
		}
		total, mean = total+seconds, mean*math.Pow(seconds, 1/float64(len(jobs)))
	}
	if h.geometric {
		total = mean
	}
	return math.Round(total*1000) / 1000
}

func (r *recorder) save(all []comparison) error {
	text, err := json.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	log.Printf("saving %s and %s", resultsFile, chartFile)
	return errors.Join(
		os.WriteFile(filepath.Join(r.root, resultsFile), append(text, '\n'), 0o666),
		os.WriteFile(filepath.Join(r.root, chartFile), []byte(chart(all)), 0o666))
}
