package read

import (
	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/parquet/internal/meta"
	"github.com/millrace/millrace/vector"
)

// Estimate counts a file's rows and guesses the distinct values of the schema's columns.
func Estimate(footer *meta.Footer, schema vector.Schema) connector.Statistics {
	stats := connector.Statistics{Distinct: make([]int64, len(schema))}
	for _, group := range footer.Groups {
		stats.Rows += group.Rows
	}
	stored := footer.Fields()
	for i, f := range schema {
		if at, err := stored.Find(f.Name); err == nil && !stored[at].Type.Kind.IsNested() {
			stats.Distinct[i] = min(distinct(footer.Groups, footer.Columns[at]), stats.Rows)
		}
	}
	return stats
}

// distinct takes row groups whose bounds overlap to share their values, and
// limits integers to the span of their bounds. It returns 0 if it knows neither.
func distinct(groups []meta.RowGroup, leaf *meta.Node) int64 {
	var count int64
	var least, greatest vector.Value
	counted, bounded := true, len(groups) > 0
	for i, group := range groups {
		stats := &group.Chunks[leaf.Index].Stats
		low, high := chunkBounds(leaf, stats)
		counted, bounded = counted && stats.Distinct >= 0, bounded && low.Valid
		if low.Compare(greatest) > 0 || high.Valid && high.Compare(least) < 0 {
			count += stats.Distinct
		} else {
			count = max(count, stats.Distinct)
		}
		if i == 0 || low.Compare(least) < 0 {
			least = low
		}
		if high.Compare(greatest) > 0 {
			greatest = high
		}
	}
	if counted {
		return max(count, 0)
	}
	span := greatest.Int.Add(least.Int.Neg()).Add(vector.Widen(1))
	if kind := leaf.Type.Kind; !bounded || kind.IsFloat() || kind.IsView() || !span.IsInt64() {
		return 0
	}
	return max(int64(span.Lo), 0)
}
