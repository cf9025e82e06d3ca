package pages

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/memory"
)

func TestGrowKeepsElementsWhetherRefusedOrForced(t *testing.T) {
	account := memory.NewBudget(64<<10).NewAccount("test", memory.AnyNode)
	defer account.Close()
	var s []int32
	copy(Resize(account, &s, 2), []int32{7, 8})
	require.False(t, Grow(account, &s, 1<<20, false))
	require.Equal(t, []int32{7, 8}, s)
	require.True(t, Grow(account, &s, 1<<20, true))
	require.Len(t, s, 1<<20)
	require.Equal(t, []int32{7, 8}, s[:2])
	Free(account, &s)
	require.Zero(t, account.Used())
}

func TestAHeapGoesOnWhenRefusedAndSaysSo(t *testing.T) {
	heap := Heap{Account: memory.NewBudget(64<<10).NewAccount("test", memory.AnyNode)}
	defer heap.Account.Close()
	value := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 1000) }
	var places []uint64
	for i := range 100 {
		space, place := heap.Alloc(1000)
		copy(space, value(i))
		places = append(places, place)
	}
	require.True(t, heap.Overdrawn)
	for i, place := range places {
		require.Equal(t, value(i), heap.From(place)[:1000])
	}
	heap.Free()
	require.False(t, heap.Overdrawn)
	require.Zero(t, heap.Account.Used())
}
