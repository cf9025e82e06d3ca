package read

import (
	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/formats/parquet/internal/meta"
	"github.com/millrace/millrace/vector"
)

// Estimate counts a file's rows and guesses the distinct values and the bounds of the schema's columns.
func Estimate(footer *meta.Footer, schema vector.Schema) connector.Statistics {
	n := len(schema)
	stats := connector.Statistics{Distinct: make([]int64, n), Min: make([]vector.Value, n), Max: make([]vector.Value, n)}
	for _, group := range footer.Groups {
		stats.Rows += group.Rows
	}
	stored := footer.Fields()
	for i, f := range schema {
		if at, err := stored.Find(f.Name); err == nil && !stored[at].Type.Kind.IsNested() {
			count, least, greatest := summarize(footer.Groups, footer.Columns[at])
			if stats.Distinct[i] = min(count, stats.Rows); keepsValues(stored[at].Type, f.Type) && least.Valid {
				least.Type, greatest.Type = f.Type, f.Type
				stats.Min[i], stats.Max[i] = least, greatest
			}
		}
	}
	return stats
}

// summarize returns a column's distinct values and its bounds, of which the least is NULL
// if they are unknown. It takes row groups whose bounds overlap to share their values, and
// limits integers to the span of their bounds. The count is 0 if it knows neither.
func summarize(groups []meta.RowGroup, leaf *meta.Node) (count int64, least, greatest vector.Value) {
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
		return max(count, 0), least, greatest
	}
	span := greatest.Int.Add(least.Int.Neg()).Add(vector.Widen(1))
	if kind := leaf.Type.Kind; !bounded || kind.IsFloat() || kind.IsView() || !span.IsInt64() {
		return 0, least, greatest
	}
	return max(int64(span.Lo), 0), least, greatest
}
