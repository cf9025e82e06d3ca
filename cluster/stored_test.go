package cluster

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/spread"
)

// etcd holds these keys and bytes, so they must never change.
func TestVersion1IsStillRead(t *testing.T) {
	assert.Equal(t, "millrace/orders/", address{name: "orders"}.prefix())

	var v view
	require.NoError(t, v.read("record", []byte(`{"version":1,"lineage":"5f1c","fingerprint":"9a07","epoch":4,`+
		`"workers":[{"ID":"a","Address":"10.0.0.1:7400","Slots":2},{"ID":"b","Address":"10.0.0.2:7400","Slots":8}],`+
		`"over":true,"cause":"no room","delay_ns":1500000000,"failures":["2026-01-02T03:04:05.000000006Z"],`+
		`"exposed":"rows were printed","outcome":"stopped","checkpoint":17,"reserved":80}`), 3, 9))
	require.NoError(t, v.read("workers/a", []byte(`{"worker":{"ID":"a","Address":"10.0.0.1:7400","Slots":2},`+
		`"fingerprint":"9a07","ran":4,"awaits":5,"reaches":["b"],"led":true}`), 2, 8))

	a, b := spread.Worker{ID: "a", Address: "10.0.0.1:7400", Slots: 2}, spread.Worker{ID: "b", Address: "10.0.0.2:7400", Slots: 8}
	assert.Equal(t, record{
		Version: 1, Lineage: "5f1c", Fingerprint: "9a07", Epoch: 4, Workers: []spread.Worker{a, b},
		Over: true, Cause: "no room", Delay: new(1500 * time.Millisecond), Failures: []time.Time{time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)},
		Exposed: "rows were printed", Outcome: spread.Stopped, Checkpoint: 17, Reserved: 80, revision: 9,
	}, v.record)
	assert.Equal(t, []entry{{Worker: a, Fingerprint: "9a07", Ran: 4, Awaits: 5, Reaches: []string{"b"}, Led: true, born: 2}}, v.entries)

	for stored, want := range map[string]spread.Outcome{"finished": spread.Finished, "failed": spread.Failed} {
		require.NoError(t, v.read("record", []byte(`{"version":1,"outcome":"`+stored+`"}`), 3, 10))
		assert.Equal(t, want, v.Outcome)
	}
}

func TestALaterOrDamagedRecordIsRefused(t *testing.T) {
	assert.ErrorContains(t, new(view).read("record", []byte(`{"version":2,"epoch":"another type"}`), 1, 1), "version 2")
	assert.Error(t, new(view).read("record", []byte(`{"vers`), 1, 1))
}
