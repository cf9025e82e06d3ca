// Package monitor shows and steers the jobs of a program: Flink's REST API, a
// dashboard, and metrics for Prometheus, StatsD and slog.
//
//	m := monitor.New(monitor.Config{})
//	env := engine.NewEnv(engine.OnStart(m.Watch))
//	mux.Handle("/millrace/", http.StripPrefix("/millrace", m))
//
// It opens no port and starts no goroutine by itself. docs/operations.md is the manual.
package monitor

import (
	"cmp"
	"net/http"
	"runtime"
	"slices"
	"sync"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/engine"
)

// endedJobs is how many of the jobs that have ended stay in view.
const endedJobs = 50

// Config is the settings of a [Monitor]. The zero value serves only this machine.
type Config struct {
	Access Access
	// SavepointDir is for the requests that name no folder.
	SavepointDir string
	// Files, unless nil, must allow the folders that requests name.
	Files *connector.Confinement
	// Slots is what this process reports as its own. The default is GOMAXPROCS, or those in use if they are more.
	Slots int
	// SQL, if set, gets the requests under /sql/ that Access admits, and the dashboard shows its SQL editor.
	// The command's serve sets it, with the routes in docs/operations.md.
	SQL http.Handler
}

// worker is a process that runs tasks: a task manager, in Flink's words.
type worker struct {
	ID, Address             string
	Slots, FreeSlots, CPUs  int
	MemoryLimit, MemoryUsed int64
}

// Monitor is an [http.Handler] and a prometheus.Collector for the jobs that it watches. It is safe for concurrent use.
type Monitor struct {
	config Config
	routes http.Handler

	mu       sync.Mutex
	jobs     []*engine.Job // oldest first
	triggers []*trigger
}

// New returns a monitor with no jobs.
func New(config Config) *Monitor {
	m := &Monitor{config: config}
	m.routes = m.newRoutes()
	return m
}

// Watch adds a job, in place of any with its id. Give it to [engine.OnStart].
func (m *Monitor) Watch(job *engine.Job) {
	m.mu.Lock()
	defer m.mu.Unlock()
	kept, ended := []*engine.Job{job}, 0
	for _, old := range slices.Backward(m.jobs) {
		if old.State().Ended() {
			if ended++; ended > endedJobs {
				continue
			}
		}
		if old.ID() != job.ID() {
			kept = append(kept, old)
		}
	}
	slices.Reverse(kept)
	m.jobs = kept
}

func (m *Monitor) watched() []*engine.Job {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.jobs
}

// statuses returns the newest job's first.
func (m *Monitor) statuses() (all []engine.Status) {
	for _, job := range slices.Backward(m.watched()) {
		all = append(all, statusOf(job))
	}
	return all
}

func (m *Monitor) workers(jobs []engine.Status) []worker {
	if len(jobs) > 0 && len(jobs[0].Workers) > 0 {
		return each(jobs[0].Workers, func(w engine.WorkerStatus) worker {
			one := worker{ID: w.ID, Address: w.Address, Slots: w.Slots, CPUs: w.Slots, MemoryLimit: w.MemoryLimit, MemoryUsed: w.MemoryUsed}
			if !w.Active || jobs[0].State.Ended() {
				one.FreeSlots = w.Slots
			}
			return one
		})
	}
	w, used := worker{ID: "local", Address: "this process", CPUs: runtime.GOMAXPROCS(0)}, 0
	for _, job := range jobs {
		w.MemoryLimit, w.MemoryUsed = max(w.MemoryLimit, job.MemoryLimit), max(w.MemoryUsed, job.MemoryUsed)
		if !job.State.Ended() {
			used += job.Slots
		}
	}
	w.Slots = max(cmp.Or(m.config.Slots, w.CPUs), used)
	w.FreeSlots = w.Slots - used
	return []worker{w}
}
