package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
)

func TestOnlyALargePaymentSoonAfterATinyOneAlerts(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0).UTC() }
	payments := []payment{
		{1, 0.5, at(0)}, {2, 0.5, at(0)}, {3, 0.5, at(1)}, {3, 20, at(2)},
		{4, 900, at(6)}, {4, 0.1, at(3)}, // out of order
		{3, 900, at(7)},  // another payment came between
		{1, 600, at(60)}, // just in time
		{2, 600, at(61)},
	}
	for _, rows := range []int{1, 2048} {
		env := engine.NewEnv(engine.Parallelism(2), engine.BatchSize(rows))
		found, err := alerts(datastream.FromSlice(env, payments)).Collect(t.Context())
		require.NoError(t, err)
		assert.ElementsMatch(t, []alert{{1, 0.5, 600, at(60)}, {4, 0.1, 900, at(6)}}, found)
	}
}

func TestMadeUpPaymentsAlertAsAPlainLoopDoes(t *testing.T) {
	const n = 20000
	var want []alert
	last := map[int64]payment{}
	for i := range int64(n) {
		p := madeUp(i)
		if test, found := last[p.Account]; found && test.Amount < tiny && p.Amount > large && p.Time.Sub(test.Time) <= within {
			want = append(want, alert{p.Account, test.Amount, p.Amount, p.Time})
		}
		last[p.Account] = p
	}
	require.NotEmpty(t, want)
	found, err := alerts(datastream.Generate(engine.NewEnv(), madeUp, datastream.Limit(n))).Collect(t.Context())
	require.NoError(t, err)
	assert.ElementsMatch(t, want, found)
}
