package streamagg

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/keys"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/streamtest"
	"github.com/millrace/millrace/internal/window"
	"github.com/millrace/millrace/vector"
)

func TestAWindowIsNotRepeatedWhenSubtasksThatFiredUnequallyMerge(t *testing.T) {
	schema := streamtest.Longs("k")
	c := newCounter(t, Window{Aggregation: Aggregation{Input: schema, Keys: []int{0}, Calls: counting.Calls}, Timing: inMillis, Windows: window.Spec{Size: 15, Slide: 5}}.New)
	column := vector.NewBuilder(nil, vector.Int64.Type())
	for k := range int64(20) {
		vector.Append(column, k)
	}
	b := &vector.Batch{Columns: columns{column.Vector()}, Len: 20, Times: fill(make([]int64, 20), 1)}
	c.Push(b)

	// The first of two subtasks had fired nothing, and the second the windows that end by 10.
	fired := func(end uint64) []byte { return binary.LittleEndian.AppendUint64([]byte{windowVersion}, end) }
	require.NoError(t, c.Operator.(flow.Snapshotter).Restore([][]byte{fired(0), fired(10)}))
	var want, got []string
	for k, hash := range keys.NewHasher(nil).Hash(b.Columns, nil, b.Len) {
		for end := 5 + 10*keys.Owner(keys.Group(hash), 2); end <= 15; end += 5 {
			want = append(want, fmt.Sprint(k, " ", end))
		}
	}
	c.Advance(4)
	c.Restart(state.Pebble)
	c.End()
	rows, _ := drain(c.Harness)
	for _, r := range rows {
		got = append(got, fmt.Sprintf("%s %s", r[0], r[3]))
	}
	require.ElementsMatch(t, want, got)

	var own bytes.Buffer
	require.NoError(t, c.Operator.(flow.Snapshotter).Snapshot(&own))
	require.Equal(t, len(fired(0)), own.Len(), "the difference is forgotten once it has passed")
}
