package table_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/table"
	"github.com/millrace/millrace/vector"
)

type seat struct {
	Number int64
	Holder string
}

func TestChangesCrossBothBridges(t *testing.T) {
	engineEnv := engine.NewEnv(engine.Parallelism(2), engine.BatchSize(1))
	env := table.NewEnv(engineEnv)
	upserts := datastream.FromSlice(engineEnv, []table.Change[seat]{
		{Kind: vector.Insert, Row: seat{4, "ann"}}, {Kind: vector.UpdateAfter, Row: seat{4, "bo"}}, {Kind: vector.Delete, Row: seat{Number: 4}},
	}).SetParallelism(1)
	seats := table.FromChangelogStream(env, upserts, table.PrimaryKey("Number"))
	want := []table.Change[seat]{
		{Kind: vector.Insert, Row: seat{4, "ann"}}, {Kind: vector.UpdateBefore, Row: seat{4, "ann"}},
		{Kind: vector.UpdateAfter, Row: seat{4, "bo"}}, {Kind: vector.Delete, Row: seat{4, "bo"}},
	}
	got, err := table.ToChangelogStream[seat](seats).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, want, got)

	got = nil
	for change, err := range table.Changes[seat](t.Context(), seats) {
		require.NoError(t, err)
		got = append(got, change)
	}
	assert.Equal(t, want, got)
	assert.Empty(t, collected[seat](t, seats))
	assert.ErrorContains(t, table.ToDataStream[seat](seats).Err(), "use ToChangelogStream")
	assert.ErrorContains(t, table.ToDataSet[seat](seats).Err(), "use ToDataStream")
}

func TestEventTimeCrossesBothBridges(t *testing.T) {
	engineEnv := engine.NewEnv(engine.Parallelism(2))
	env := table.NewEnv(engineEnv)
	type tick struct{ Seen time.Time }
	ticks := datastream.FromSlice(engineEnv, []tick{{time.Unix(1, 0)}, {time.Unix(2, 0)}, {time.Unix(11, 0)}}).SetParallelism(1)
	require.ErrorContains(t, table.FromDataStream(env, ticks, table.RowTime("at")).Err(), "needs a stream with event times")

	there := table.FromDataStream(env, ticks.WithTimestamps("Seen"), table.RowTime("first"))
	require.NoError(t, env.CreateView("ticks", table.FromDataStream(env, table.ToDataStream[tick](there), table.RowTime("again"))))
	counts := env.Query("SELECT COUNT(*) FROM ticks GROUP BY TUMBLE(again, INTERVAL '10' SECOND)")
	got, err := table.ToDataStream[int64](counts).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []int64{2, 1}, got)
}
