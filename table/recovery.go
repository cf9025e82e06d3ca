package table

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/sql/session"
)

var notInFolderNames = regexp.MustCompile(`[^\pL\pN_+-]`)

// jobName returns what names a statement's job in every run: the tables that it writes, or else its text.
func jobName(o *session.Outcome) string {
	const longest = 100
	if o.Explain {
		return ""
	}
	if len(o.Sinks) == 0 {
		return "query-" + o.Query
	}
	var tables []string
	for _, sink := range o.Sinks {
		tables = append(tables, sink.Name)
	}
	slices.Sort(tables)
	name := "insert-" + strings.Join(tables, "+")
	if len(name) > longest || notInFolderNames.MatchString(name) {
		return "insert-" + session.Fingerprint(name)
	}
	return name
}

// jobFolders gives each job a folder inside the checkpoint folder. A job that follows a finished one of its name gets another.
type jobFolders struct {
	mu       sync.Mutex
	finished map[string]int
}

func (j job) firstFolder() string {
	return strings.TrimRight(j.config.Recovery.Dir, "/") + "/" + j.name
}

func (f *jobFolders) of(j job) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if earlier := f.finished[j.firstFolder()]; earlier > 0 {
		return fmt.Sprintf("%s.%d", j.firstFolder(), earlier+1)
	}
	return j.firstFolder()
}

func (f *jobFolders) retire(j job) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.finished == nil {
		f.finished = map[string]int{}
	}
	if j.config.Recovery.Dir != "" {
		f.finished[j.firstFolder()]++
	}
}

// optionsOf returns what the session's settings add to the engine's for a job.
func (e *Env) optionsOf(j job) (options []engine.Option) {
	if name := cmp.Or(j.config.JobName, j.name); name != "" {
		options = append(options, engine.Name(name))
	}
	if !j.config.Streams(j.sinks...) {
		return options
	}
	r := j.config.Recovery
	if r.Backend != "" {
		options = append(options, engine.StateBackend(engine.Backend(r.Backend)))
	}
	if r.Restarts.Strategy != session.DefaultStrategy {
		options = append(options, engine.Restarts(strategyOf(r.Restarts)))
	}
	if j.name == "" {
		return options
	}
	if r.Dir != "" {
		options = append(options, engine.Checkpoints(e.folders.of(j), checkpointOptions(r)...))
	}
	if r.RestoreFrom != "" {
		options = append(options, engine.RestoreFrom(r.RestoreFrom))
	}
	if r.DropUnclaimed {
		options = append(options, engine.AllowDroppedState())
	}
	return options
}

func checkpointOptions(r session.Recovery) []engine.CheckpointOption {
	options := []engine.CheckpointOption{engine.MinPause(r.MinPause)}
	if r.Interval > 0 {
		options = append(options, engine.Interval(r.Interval))
	}
	if r.Timeout > 0 {
		options = append(options, engine.Timeout(r.Timeout))
	}
	if r.Retained > 0 {
		options = append(options, engine.Retain(r.Retained))
	}
	return options
}

func strategyOf(r session.Restarts) engine.RestartStrategy {
	switch r.Strategy {
	case session.FixedDelay:
		return engine.FixedDelay(r.Failures, r.Delay)
	case session.FailureRate:
		return engine.FailureRate(r.Failures, r.Period, r.Delay)
	case session.ExponentialDelay:
		return engine.ExponentialDelay(r.Delay, r.MaxDelay, r.Period)
	}
	return engine.RestartStrategy{}
}
