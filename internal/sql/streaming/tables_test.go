package streaming_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/engine"
	_ "github.com/millrace/millrace/formats/debezium"
	"github.com/millrace/millrace/internal/direct"
	"github.com/millrace/millrace/internal/sql/sqltest"
	"github.com/millrace/millrace/vector"
)

// store is what the connector "upserts" has been told of rows with two columns, by the first.
var store = struct {
	sync.Mutex
	rows map[string]string
}{rows: map[string]string{}}

func upsert(batch *vector.Batch) error {
	store.Lock()
	defer store.Unlock()
	for _, row := range batch.Selected() {
		key := batch.Columns[0].Value(int(row)).String()
		store.rows[key] = key + "|" + batch.Columns[1].Value(int(row)).String()
		if batch.Kinds != nil && batch.Kinds[row] == vector.UpdateBefore {
			return fmt.Errorf("the key %s got an UpdateBefore", key)
		} else if batch.Kinds != nil && batch.Kinds[row] == vector.Delete {
			delete(store.rows, key)
		}
	}
	return nil
}

func takeStored() []string {
	defer clear(store.rows)
	return slices.Collect(maps.Values(store.rows))
}

// squares has a row (n, n²) for each even n.
type squares struct {
	schema  vector.Schema
	columns []int
}

func (s squares) Schema() (vector.Schema, error)                                  { return s.schema, nil }
func (squares) Splits(context.Context, connector.Scan) ([]connector.Split, error) { return nil, nil }
func (squares) Close() error                                                      { return nil }

func (s squares) NewSearcher(_ *connector.Task, _, columns []int) (connector.Searcher, error) {
	return squares{s.schema, columns}, nil
}

func (s squares) Search(keys *vector.Batch) (_ *vector.Batch, matched []int32, _ error) {
	rows := vector.NewBatchBuilder(nil, s.schema.Select(s.columns))
	for row := range keys.Len {
		if n := int32(keys.Columns[0].Value(row).Int.Lo); n%2 == 0 {
			matched = append(matched, int32(row))
			for i, c := range s.columns {
				vector.Append(rows.Columns[i], []int32{n, n * n}[c])
			}
		}
	}
	batch := rows.Batch()
	batch.Len = len(matched)
	return batch, matched, nil
}

func init() {
	connector.Register("upserts", connector.Driver{Sink: func(*connector.Table) (connector.Sink, error) {
		return direct.Sink{Accepts: connector.Upsert, Open: func(*connector.Task) func(*vector.Batch) error { return upsert }}, nil
	}})
	connector.Register("squares", connector.Driver{Source: func(t *connector.Table) (connector.Source, error) { return squares{schema: t.Schema}, nil }})
}

func TestAnUpsertSinkEndsWithTheBatchResult(t *testing.T) {
	s := newSession(t, engine.BatchSize(5))
	s.Run("CREATE TABLE u (k BIGINT PRIMARY KEY NOT ENFORCED, n BIGINT) WITH ('connector' = 'upserts', 'sink.parallelism' = '3')")
	for query, operator := range map[string]string{
		"SELECT id / 7, COUNT(*) FROM a GROUP BY id / 7":                           "DropUpdateBefore",
		"SELECT id / 7, COUNT(*) FROM a GROUP BY id / 7 HAVING COUNT(*) < 5":       "Materialize",
		"SELECT n, COUNT(*) FROM (SELECT COUNT(*) n FROM a GROUP BY v) GROUP BY n": "DropUpdateBefore",
		"SELECT a.id, b.v FROM a LEFT JOIN b ON a.id = b.id + 30":                  "Materialize",
	} {
		want := s.Run(batchMode + query)
		assert.Contains(t, s.Run(streamingMode + "EXPLAIN INSERT INTO u " + query)[0], operator, query)
		s.Run("INSERT INTO u " + query)
		assert.ElementsMatch(t, want, takeStored(), query)
	}
	s.Fails("CREATE TABLE w (k INT, n BIGINT) WITH ('connector' = 'upserts'); INSERT INTO w SELECT k, COUNT(*) FROM a GROUP BY k", "needs a PRIMARY KEY")
}

func TestASinkKeyThatIsNotTheChangelogsKeepsTheRowThatIsLeft(t *testing.T) {
	s := sqltest.New(t)
	s.File("changes.json", `{"op":"c","after":{"holder":"ann","seat":4}}
		{"op":"c","after":{"holder":"bo","seat":4}}
		{"op":"d","before":{"holder":"ann","seat":4}}`)
	s.Run(`CREATE TABLE holders (holder STRING PRIMARY KEY NOT ENFORCED, seat INT)
			WITH ('connector' = 'filesystem', 'path' = '$DIR/changes.json', 'format' = 'debezium-json');
		CREATE TABLE seats (seat INT PRIMARY KEY NOT ENFORCED, holder STRING) WITH ('connector' = 'upserts');
		INSERT INTO seats SELECT seat, holder FROM holders`)
	assert.Equal(t, []string{"4|bo"}, takeStored())
	s.Fails(batchMode+"SELECT * FROM holders", "batch mode")
}

func TestALookupJoinReadsComputedColumnsOnlyOfMatches(t *testing.T) {
	s := newSession(t)
	assert.ElementsMatch(t, []string{"0|NULL|NULL", "1|NULL|NULL", "2|4|found"}, s.Run(`
		CREATE TABLE squares (n INT, square INT, label AS 'found') WITH ('connector' = 'squares', 'lookup.cache' = 'PARTIAL', 'lookup.partial-cache.max-rows' = '9');
		SELECT id, square, label FROM a LEFT JOIN squares FOR SYSTEM_TIME AS OF a.pt ON n = CAST(id AS BIGINT) AND square > 0 WHERE id < 3`))
}

func TestAFilterHidesAVersionAndDoesNotReviveTheOneBefore(t *testing.T) {
	s := sqltest.New(t)
	s.File("rates.csv", "1,5,0\n1,0,10\n1,7,20\n")
	s.File("orders.csv", "1,5\n1,15\n1,25\n")
	const timed = "at BIGINT, ts AS TO_TIMESTAMP_LTZ(at, 0), WATERMARK FOR ts AS ts) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = "
	s.Run(`CREATE TABLE rates (k INT PRIMARY KEY NOT ENFORCED, rate INT, ` + timed + `'$DIR/rates.csv'); CREATE TABLE orders (k BIGINT, ` + timed + `'$DIR/orders.csv')`)
	assert.Equal(t, []string{"5|5", "25|7"}, s.Run("SELECT o.at, rate FROM orders o, rates FOR SYSTEM_TIME AS OF o.ts r WHERE o.k = r.k AND rate > 0"))
	s.Fails("SELECT 1 FROM orders o JOIN rates FOR SYSTEM_TIME AS OF o.ts r ON o.k = r.rate", "primary key [k]")
}
