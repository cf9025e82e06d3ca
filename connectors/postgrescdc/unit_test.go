package postgrescdc

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connectors/internal/database"
	"github.com/millrace/millrace/connectors/internal/database/dbtest"
	"github.com/millrace/millrace/vector"
)

func TestWrongOptionsAreNamedBeforeAnyConnection(t *testing.T) {
	table := `CREATE TABLE t (id INT) WITH ('connector' = 'postgres-cdc', 'hostname' = '127.0.0.1', 'port' = '` + dbtest.SilentPort(t) + `', 'username' = 'ann',
'password' = 's3cret', 'database-name' = 'd', 'table-name' = 't'`
	for options, text := range map[string]string{
		"":                      "the option 'slot.name' is missing",
		", 'slot.name' = 'A b'": "lower-case letters",
		", 'slot.name' = 's', 'decoding.plugin.name' = 'decoderbufs'": "'pgoutput'",
		", 'slot.name' = 's', 'changelog-mode' = 'upsert'":            "needs a PRIMARY KEY",
		", 'slot.name' = 's', 'debezium.snapshot.mode' = 'never'":     "'debezium.snapshot.mode' is not supported",
	} {
		dbtest.Fails(t, dbtest.Streaming+table+options+"); SELECT * FROM t", text)
	}
}

func TestAChangeCountsOnlyAfterTheSnapshotOfItsKey(t *testing.T) {
	k := key{primary: true, columns: []*database.Column{{Field: vector.Field{Type: vector.Int32.Type()}}}}
	at := position{LSN: 100, Parts: []part{{LSN: 100, Last: [][]byte{[]byte("9")}}, {LSN: 200}}}
	isNew := func(id string, commit lsn) bool { return at.isNew(k, [][]byte{[]byte(id)}, commit) }
	assert.True(t, isNew("9", 100))
	assert.True(t, isNew("-10", 150))
	assert.False(t, isNew("10", 199))
	assert.True(t, isNew("10", 200))
	at.advance(200)
	assert.Empty(t, at.Parts)
}

func TestANewerPositionIsRefused(t *testing.T) {
	_, err := parsePosition([]byte(`{"version":2,"lsn":"x"}`))
	require.ErrorContains(t, err, "upgrade Millrace")
}

func FuzzMessages(f *testing.F) {
	f.Add([]byte("\x00\x03nut\x00\x00\x00\x02ab"))
	f.Add([]byte("public\x00t\x00f\x00\x01\x01id\x00\x00\x00\x00\x17\xff\xff\xff\xff"))
	f.Add([]byte("\x00\x01t\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		m := message{data: data}
		if cells := m.tuple(nil); m.err == nil {
			require.Len(t, cells, int(data[0])<<8|int(data[1]))
		}
		m = message{data: data}
		table := m.relation()
		require.Len(t, table.types, len(table.names))
	})
}
