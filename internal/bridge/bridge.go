// Package bridge gives packages cluster and monitor the parts of package engine that are not public.
// The engine sets these functions as it is initialized. Its own types are `any` here, since it imports this package.
package bridge

import (
	"time"

	"github.com/millrace/millrace/internal/spread"
)

var (
	// OnCluster returns the engine.Option that makes each job a worker of a cluster, or else fails it with err.
	OnCluster func(cluster spread.Cluster, err error) (option any)
	// Trend returns a point for every two seconds that an *engine.Job has run, for the last five minutes.
	Trend func(job any) []TrendPoint
)

// TrendPoint is a running job's totals at one moment.
type TrendPoint struct {
	Time time.Time
	// ReadRate and WriteRate are the rows per second of all sources, and of all sinks.
	ReadRate, WriteRate float64
	// Lag is the greatest of any subtask.
	Lag time.Duration
	// Memory is what operators and their state hold, and StateOnDisk the rest of the state.
	Memory, StateOnDisk int64
}
