package files

import (
	"context"
	"slices"

	"github.com/millrace/millrace/connector"
)

// Estimate scales what the format says of the largest file to the size of all.
// The bounds also cover the first file and the last, which suits sorted data.
func (s *source) Estimate() connector.Statistics {
	schema, err := s.Schema()
	if err != nil {
		return connector.Statistics{}
	}
	format := s.format
	if l, ok := format.(learned); ok {
		format = l.Format
	}
	estimator, ok := format.(connector.FormatEstimator)
	entries, err := s.list(context.Background())
	if !ok || err != nil || len(entries) == 0 || slices.ContainsFunc(entries, func(e entry) bool { return s.stream(e) != nil }) {
		return connector.Statistics{}
	}
	largest, total := entries[0], int64(0)
	for _, e := range entries {
		if total += e.info.Size(); e.info.Size() > largest.info.Size() {
			largest = e
		}
	}
	if total == 0 {
		return connector.Statistics{}
	}
	layout := newLayout(schema, entries, connector.Scan{})
	estimate := func(e entry) connector.Statistics {
		file, err := s.file(context.Background(), e)
		if err != nil {
			return connector.Statistics{}
		}
		return layout.spread(estimator.Estimate(context.Background(), file, layout.stored))
	}
	stats := estimate(largest)
	if len(entries) == 1 {
		return stats
	}
	stats.Rows = int64(float64(stats.Rows) * float64(total) / float64(largest.info.Size()))
	if stats.Min == nil {
		return connector.Statistics{Rows: stats.Rows}
	}
	widen(&stats, estimate(entries[0]))
	widen(&stats, estimate(entries[len(entries)-1]))
	return stats
}

// spread moves statistics of the stored columns to their places in the schema.
func (l *layout) spread(stats connector.Statistics) connector.Statistics {
	stats.Distinct, stats.Min, stats.Max = placed(stats.Distinct, l.index), placed(stats.Min, l.index), placed(stats.Max, l.index)
	return stats
}

func placed[T any](stored []T, index []int) []T {
	if stored == nil {
		return nil
	}
	all := make([]T, len(index))
	for column, at := range index {
		if at >= 0 && at < len(stored) {
			all[column] = stored[at]
		}
	}
	return all
}

// widen takes in another file's bounds. A count of distinct values stands only if the files agree in it and in those.
func widen(stats *connector.Statistics, other connector.Statistics) {
	for c := range min(len(stats.Min), len(stats.Max), len(other.Min), len(other.Max)) {
		lower, higher := other.Min[c].Compare(stats.Min[c]), other.Max[c].Compare(stats.Max[c])
		if lower < 0 {
			stats.Min[c] = other.Min[c]
		}
		if higher > 0 {
			stats.Max[c] = other.Max[c]
		}
		if c < min(len(stats.Distinct), len(other.Distinct)) && (lower != 0 || higher != 0 || other.Distinct[c] != stats.Distinct[c]) {
			stats.Distinct[c] = 0
		}
	}
}
