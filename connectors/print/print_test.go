package print_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	_ "github.com/millrace/millrace/connectors/print"
	"github.com/millrace/millrace/internal/sql/sqltest"
)

func TestRowsPrintAsInFlink(t *testing.T) {
	s := sqltest.New(t)
	s.Run(`CREATE TABLE p WITH ('connector' = 'print', 'sink.parallelism' = '1') AS SELECT
		1, 'a b', TRUE, 2.50, 1e7, CAST(NULL AS INT), x'01ff', DATE '2024-01-02', TIME '10:00:00',
		TIMESTAMP '2024-01-02 03:04:00', TIMESTAMP '2024-01-02 03:04:00.1', ARRAY[1, NULL], MAP['k', 1], ROW(1, 'r')`)
	assert.Equal(t, "+I[1, a b, true, 2.50, 1.0E7, null, [1, -1], 2024-01-02, 10:00, 2024-01-02T03:04, 2024-01-02T03:04:00.100, [1, null], {k=1}, +I[1, r]]\n", s.Printed.String())
}

func TestThePrefixHasTheIdentifierAndTheSubtask(t *testing.T) {
	s := sqltest.New(t)
	s.Run("CREATE TABLE p WITH ('connector' = 'print', 'print-identifier' = 'out', 'sink.parallelism' = '2') AS SELECT 1")
	assert.Regexp(t, `^out:[12]> \+I\[1]\n$`, s.Printed.String())
}
