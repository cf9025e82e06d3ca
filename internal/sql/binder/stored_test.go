package binder

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/vector"
)

// Checkpoints hold these bytes, so they must never change.
func TestVersion1OfAPositionInValuesIsStillRead(t *testing.T) {
	source := rowSource{schema: vector.Schema{{Name: "n", Type: vector.Int64.Type()}}}
	for n := range int64(1000) {
		source.rows = append(source.rows, []vector.Value{{Type: vector.Int64.Type(), Valid: true, Int: vector.Widen(n)}})
	}
	split, task := rowSplit{source, []int{0}}, &connector.Task{BatchRows: 2, BatchBytes: 1 << 10}
	assert.Equal(t, "values", split.ID())

	reader, err := split.Resume(task, []byte("\x01\xac\x02"))
	require.NoError(t, err)
	batch, err := reader.Read()
	require.NoError(t, err)
	assert.Equal(t, []int64{700, 701}, vector.Values[int64](batch.Columns[0]))
	require.NoError(t, reader.Close())

	_, err = split.Resume(task, []byte("\x02\xac\x02"))
	assert.ErrorContains(t, err, "newer release")
}
