package datagen

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/files/filestest"
	"github.com/millrace/millrace/vector"
)

func TestTheRateIsKeptInSmallSteps(t *testing.T) {
	for rate, step := range map[int64]int64{3: 1, 1500: 1, 100_000: 100, 50_000_000: 2048} {
		p, start := pacer{perSecond: rate}, time.Unix(1000, 0)
		var total int64
		for now := start; ; {
			rows, wait := p.deal(now, 2048)
			if now = now.Add(wait); now.Sub(start) >= time.Second {
				break
			}
			require.Equal(t, step, rows)
			total += rows
		}
		assert.InDelta(t, rate, total, float64(step))
	}
}

func TestNoFloodFollowsAStall(t *testing.T) {
	p, now := pacer{perSecond: 10_000}, time.Unix(1000, 0)
	p.deal(now, 2048)
	rows, wait := p.deal(now.Add(time.Hour), 2048)
	assert.Equal(t, []int64{1000, 0}, []int64{rows, int64(wait)})
	p.deal(now.Add(time.Hour), 2048)
	_, wait = p.deal(now.Add(time.Hour), 2048)
	assert.InDelta(t, time.Millisecond, wait, 1000)
}

func streamed(t *testing.T, options map[string]string) *source {
	s, err := newSource(&connector.Table{
		Schema: vector.Schema{{Name: "x", Type: vector.Int64.Type()}}, SQLTypes: []string{"BIGINT"}, Options: connector.NewOptions(options), Streaming: true,
	})
	require.NoError(t, err)
	return s.(*source)
}

func TestASequenceResumesWithTheNextValue(t *testing.T) {
	source := streamed(t, map[string]string{"fields.x.kind": "sequence", "fields.x.start": "1", "fields.x.end": "3000000"})
	before := filestest.Stream{T: t, Source: source, Parallelism: 7, BatchRows: 5}
	after := filestest.Stream{T: t, Source: source, Parallelism: 2, BatchRows: 1}
	require.Len(t, before.Splits(), 3)
	for i, split := range before.Splits() {
		reader, again := before.Open(split, nil), after.Splits()[i]
		reader.Next()
		assert.Equal(t, split.(connector.Resumable).ID(), again.(connector.Resumable).ID())
		assert.Equal(t, []string{"+I[" + strconv.Itoa(i<<20+6) + "]"}, after.Open(again, reader.Position()).Next())
	}
	before.Ordered = true
	assert.Len(t, before.Splits(), 1)
}

func TestAnEndlessTableHasFlinksRate(t *testing.T) {
	source := streamed(t, nil)
	assert.True(t, source.IsUnbounded())
	assert.EqualValues(t, 10_000, source.rowsPerSecond)
}
