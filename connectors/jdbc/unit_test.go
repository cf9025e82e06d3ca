package jdbc

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connectors/internal/database"
	"github.com/millrace/millrace/connectors/internal/database/dbtest"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/vector"
)

func TestWrongOptionsAreNamedBeforeAnyConnection(t *testing.T) {
	address := "://127.0.0.1:" + dbtest.SilentPort(t) + "/db"
	url := "'table-name' = 't', 'url' = 'jdbc:postgresql" + address
	for options, text := range map[string]string{
		"'table-name' = 't'": "the option 'url' is missing",
		"'table-name' = 't', 'url' = 'jdbc:db2" + address + "?password=s3cret'": "the supported databases are",
		url + "?password=s3cret&socketFactory=x'":                               "socketFactory is not supported",
		url + "', 'password' = 's3cret'":                                        "the option 'username' is missing",
		url + "', 'scan.partition.column' = 'id'":                               "'scan.partition.num' is missing",
		url + "', 'sink.max-retry' = '1'":                                       "sink.max-retries",
		url + "', 'sink.delivery-guarantee' = 'none'":                           "'exactly-once'",
	} {
		dbtest.Fails(t, "CREATE TABLE t (id INT) WITH ('connector' = 'jdbc', "+options+"); SELECT * FROM t", text)
	}
}

func TestSpansHoldEveryValueOnce(t *testing.T) {
	column := &database.Column{Field: vector.Field{Type: vector.Int64.Type()}}
	for _, c := range [][3]int64{{0, 9, 3}, {5, 5, 4}, {-2, 1, 100}, {math.MinInt64, math.MaxInt64, 7}} {
		spans := divide(column, c[0], c[1], uint64(c[2]))
		require.LessOrEqual(t, len(spans), int(c[2]))
		for _, value := range []int64{math.MinInt64, c[0], -1, 0, 1, 3, 4, 5, 6, 7, c[1], math.MaxInt64} {
			holders := 0
			for _, span := range spans {
				holds := true
				for _, bound := range span {
					holds = holds && (value < database.Number(string(bound.value))) == (bound.operator == "<")
				}
				if holds {
					holders++
				}
			}
			require.Equal(t, 1, holders, "%d in %v", value, c)
		}
	}
}

func TestBlocksHaveTheNetEffectOfEachKey(t *testing.T) {
	number := vector.Int64.Type()
	schema := vector.Schema{{Name: "value", Type: number}, {Name: "key", Type: number}}
	columns := []database.Binding{{Field: schema[1]}, {Field: schema[0]}}
	for _, flushRows := range []int{1, 7, 0} {
		random, got, want := rand.New(rand.NewPCG(3, 4)), map[string]string{}, map[string]string{}
		target := &target{settings: &settings{dialect: postgres{}, flushRows: flushRows}, columns: columns, inputs: []int{1, 0}, keys: 1}
		w := newWriter(flowtest.NewTask(t, flowtest.NewJob(t, 64<<20, 64), 0, 1), target, func(b block) error {
			for row := range rowsOf(b.rows) {
				got[string(row[0])] = string(row[1])
			}
			for row := range rowsOf(b.deletes) { // a key is in only one of the two, so their order is free
				delete(got, string(row[0]))
			}
			return nil
		})
		for value := range int64(500) {
			key, kind := random.Int64N(20), vector.RowKind(random.IntN(4))
			batch := flowtest.Batch(schema, []flowtest.Row{{{Type: number, Valid: true, Int: vector.Widen(value)}, {Type: number, Valid: true, Int: vector.Widen(key)}}})
			batch.Kinds = []vector.RowKind{kind}
			require.NoError(t, w.Write(batch))
			if want[fmt.Sprint(key)] = fmt.Sprint(value); kind == vector.Delete || kind == vector.UpdateBefore {
				delete(want, fmt.Sprint(key))
			}
		}
		require.NoError(t, w.Close())
		require.Equal(t, want, got)
	}
}

func TestNewerFormatsAreRefused(t *testing.T) {
	_, err := parseCommittable([]byte(`{"version":2}`))
	require.ErrorContains(t, err, "upgrade Millrace")
	_, err = resumableSplit{split{reading: &reading{table: &database.Table{}}}}.Resume(nil, []byte{positionVersion + 1})
	require.ErrorContains(t, err, "upgrade Millrace")
}
