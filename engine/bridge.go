package engine

import (
	"slices"

	"github.com/millrace/millrace/internal/bridge"
	"github.com/millrace/millrace/internal/spread"
)

func init() {
	bridge.OnCluster = func(cluster spread.Cluster, err error) any {
		return Option{func(s *settings) error {
			s.cluster = cluster
			return err
		}}
	}
	bridge.Trend = func(job any) []bridge.TrendPoint {
		j := job.(*Job)
		j.mu.Lock()
		defer j.mu.Unlock()
		return slices.Clone(j.trend)
	}
}
