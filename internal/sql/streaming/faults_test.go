package streaming_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/internal/sql/sqltest"
)

// withFiles returns a streaming session with a table of each name, columns and content.
func withFiles(t *testing.T, tables ...[3]string) *sqltest.Session {
	s := sqltest.New(t, engine.Parallelism(3))
	for _, table := range tables {
		s.File(table[0]+".csv", table[2])
		s.Run(streamingMode + "CREATE TABLE " + table[0] + " (" + table[1] +
			") WITH ('connector' = 'filesystem', 'path' = '$DIR/" + table[0] + ".csv', 'format' = 'csv', 'csv.null-literal' = 'NULL')")
	}
	return s
}

const timed = "n BIGINT, ts AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR ts AS ts"

func TestBothZerosAndAllNaNsAreOneKeyOfAStream(t *testing.T) {
	s := withFiles(t, [3]string{"t", "x DOUBLE, sign DOUBLE", "0.0,1\n0.0,-1\nNaN,1\nNaN,-1\n"})
	assert.Equal(t, []string{"2", "2"}, s.Run("SELECT COUNT(*) FROM t GROUP BY CASE WHEN sign < 0 THEN -x ELSE x END"))
	assert.Equal(t, []string{"2"}, s.Run("SELECT COUNT(DISTINCT CASE WHEN sign < 0 THEN -x ELSE x END) FROM t"))
}

func TestNullKeysOfStreamsMatchNothing(t *testing.T) {
	s := withFiles(t, [3]string{"l", "k INT", "7\n8\nNULL\n"}, [3]string{"r", "k INT", "7\nNULL\n"})
	for join, rows := range map[string]int{"INNER": 1, "LEFT": 3, "FULL": 4} {
		assert.Len(t, s.Run("SELECT * FROM l "+join+" JOIN r ON l.k = r.k"), rows, join)
	}
	assert.Empty(t, s.Run("SELECT k FROM l WHERE k NOT IN (SELECT k FROM r)"))
	assert.ElementsMatch(t, []string{"8", "NULL"}, s.Run("SELECT k FROM l WHERE NOT EXISTS (SELECT 1 FROM r WHERE l.k = r.k)"))
}

func TestADecimalSumOfAStreamThatOverflowsIsAnError(t *testing.T) {
	const big = "90000000000000000000000000000000000000"
	s := withFiles(t, [3]string{"t", "d DECIMAL(38, 0), " + timed, big + ",1\n" + big + ",2\n5,3\n"})
	s.Fails("SELECT SUM(d) FROM t", "overflow")
	s.Fails("SELECT SUM(d) FROM t GROUP BY HOP(ts, INTERVAL '1' SECOND, INTERVAL '9' SECOND)", "overflow")
	s.Fails("SELECT SUM(d) OVER (ORDER BY ts) FROM t", "overflow")
}

func TestGuardedRowsOfAStreamAreNotEvaluated(t *testing.T) {
	s := withFiles(t, [3]string{"t", "d INT", "4\n0\nNULL\n"})
	assert.ElementsMatch(t, []string{"3", "-1", "-1"}, s.Run("SELECT MAX(CASE WHEN d <> 0 THEN 12 / d ELSE -1 END) FROM t GROUP BY d"))
}

func TestWhatIsLateInOneFileDoesNotDependOnTiming(t *testing.T) {
	s := withFiles(t, [3]string{"t", timed, "6\n12\n7\n"})
	for range 30 {
		assert.Equal(t, []string{"1", "3", "1"}, s.Run("SELECT COUNT(*) FROM t GROUP BY HOP(ts, INTERVAL '5' SECOND, INTERVAL '10' SECOND)"))
	}
}
