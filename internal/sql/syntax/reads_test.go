package syntax_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/sql/syntax"
)

func TestReadsAreToldFromEffects(t *testing.T) {
	statements, err := syntax.Parse("SELECT ?, '?', ?; SET; SET 'a' = 'b'; EXPLAIN SELECT 1; EXPLAIN ANALYZE SELECT 1; INSERT INTO t VALUES (?)")
	require.NoError(t, err)
	var reads []bool
	var marks []int
	for _, statement := range statements {
		reads, marks = append(reads, statement.Reads()), append(marks, statement.Params)
	}
	assert.Equal(t, []bool{true, true, false, true, false, false}, reads)
	assert.Equal(t, []int{2, 0, 0, 0, 0, 1}, marks)
}
