package files

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/vector"
)

func TestStatisticsCoverSeveralFilesAndSkipPartitionColumns(t *testing.T) {
	pair := func(a, b int64) []vector.Value {
		t := vector.Int64.Type()
		return []vector.Value{{Type: t, Valid: true, Int: vector.Widen(a)}, {Type: t, Valid: true, Int: vector.Widen(b)}}
	}
	stats := connector.Statistics{Distinct: []int64{10, 3}, Min: pair(1, 5), Max: pair(10, 9)}
	widen(&stats, connector.Statistics{Distinct: []int64{10, 3}, Min: pair(11, 5), Max: pair(20, 9)})
	assert.Equal(t, connector.Statistics{Distinct: []int64{0, 3}, Min: pair(1, 5), Max: pair(20, 9)}, stats)
	assert.Equal(t, []int64{0, 0, 3}, (&layout{index: []int{0, -1, 1}}).spread(stats).Distinct)
}
