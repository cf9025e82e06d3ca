package memory

import (
	"bytes"
	"math/rand/v2"
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

func openAccount(t *testing.T, b *Budget, name string) *Account {
	a := b.NewAccount(name, AnyNode)
	t.Cleanup(a.Close)
	return a
}

func noise(seed uint8, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func TestGrowKeepsContentsAndChargesOnePage(t *testing.T) {
	want := noise(1, 9*mib)
	for name, a := range map[string]*Account{"managed": openAccount(t, NewBudget(64*mib), "a"), "heap": nil} {
		t.Run(name, func(t *testing.T) {
			var page []byte
			for i, n := range []int{1, 64, 65, 2 * kib, 4 * kib, 5 * kib, mib, 2 * mib, 2*mib + 1, 5 * mib, 9 * mib} {
				had, ok := len(page), true
				if i%3 == 0 {
					page, ok = a.TryGrow(page, n)
				} else {
					page = a.Grow(page, n)
				}
				require.True(t, ok)
				require.Len(t, page, n)
				require.True(t, bytes.Equal(want[:had], page[:had]), "at %d bytes", n)
				require.Zero(t, uintptr(unsafe.Pointer(&page[0]))%8)
				copy(page[:cap(page)], want)
				if a != nil {
					require.Equal(t, pageCost(cap(page)), a.Used())
				}
			}
			a.Free(page[:0])
			require.Zero(t, a.Used())
		})
	}
}

func TestRefusedGrowthLeavesThePage(t *testing.T) {
	a := openAccount(t, NewBudget(8*mib), "a")
	for _, size := range []int{kib, 2 * mib} {
		page, _ := a.TryAlloc(size)
		page[size-1] = 42
		used := a.Used()
		same, ok := a.TryGrow(page, 8*mib)
		require.False(t, ok)
		require.Equal(t, byte(42), same[size-1])
		require.Equal(t, used, a.Used())
	}
}

func TestMisusePanicsAndNamesTheAccount(t *testing.T) {
	b := NewBudget(mib)
	a, other := openAccount(t, b, "sorter"), openAccount(t, b, "other")
	const notHeld = "memory: account sorter does not hold this page; it was freed twice or belongs to another"
	page := a.Alloc(8 * kib)
	a.Free(page)
	require.PanicsWithValue(t, notHeld, func() { a.Free(page) })
	require.PanicsWithValue(t, notHeld, func() { a.Free(other.Alloc(10)) })
	a.Close()
	require.PanicsWithValue(t, "memory: account sorter is closed", func() { a.Alloc(1) })
}

func TestClosingFreesEverythingAndLeaksAreNamed(t *testing.T) {
	b := NewBudget(64 * mib)
	a := b.NewAccount("join", AnyNode)
	child := a.Child("probe")
	a.Alloc(4 * kib)
	a.TryAlloc(4 * mib)
	reservation := a.Reserve()
	reservation.Resize(2 * kib)
	require.EqualError(t, b.Leaks(), "memory: accounts left open: join (2 pages, 4.1MiB), probe (0 pages, 0B)")
	a.Close()
	a.Close()
	reservation.Resize(mib)
	child.Close()
	require.NoError(t, b.Leaks())
	require.Zero(t, b.Used())
	require.EqualValues(t, 4*mib+8*kib, b.Peak())
	require.Equal(t, b.Peak(), a.Peak())
}

func TestReservationsCostDouble(t *testing.T) {
	a := openAccount(t, NewBudget(mib), "a")
	r := a.Reserve()
	require.True(t, r.TryResize(100*kib))
	require.False(t, r.TryResize(500*kib))
	require.EqualValues(t, 200*kib, a.Used())
	a.Alloc(mib)
	require.True(t, r.TryResize(50*kib), "shrinking succeeds even when overdrawn")
	r.Resize(0)
	require.EqualValues(t, mib, a.Used())
}

func TestCheckedBuildsPoisonFreshAndFreedPages(t *testing.T) {
	if !checked {
		t.Skip("needs -race or -tags invariants")
	}
	a := openAccount(t, NewBudget(mib), "a")
	for _, size := range []int{64, 8 * kib} {
		poisoned := bytes.Repeat([]byte{poisonByte}, size)
		page := a.Alloc(size)
		require.Equal(t, poisoned, page)
		clear(page)
		a.Free(page)
		require.Equal(t, poisoned, page)
	}
}

func TestCachedPagesAreReusedAndGivenBack(t *testing.T) {
	if checked {
		t.Skip("checked builds cache nothing")
	}
	b := NewBudget(4 * mib)
	a, elsewhere := b.NewAccount("a", AnyNode), b.NewAccount("elsewhere", 0)
	first := a.Alloc(mib)
	a.Free(first)
	require.NotSame(t, &first[0], &elsewhere.Alloc(mib)[0], "a page stays with its node")
	require.Same(t, &first[0], &a.Alloc(mib)[0])
	a.Free(first)
	elsewhere.Close()
	require.EqualValues(t, 2*mib, b.arenas.cached)

	large := a.Alloc(4 * mib)
	require.Zero(t, b.arenas.cached, "cached pages count against the limit")
	a.Free(large)
	a.Alloc(mib)
	a.Close()
	require.Zero(t, b.arenas.cached, "an idle budget holds nothing")
}

func TestConcurrentAccountsNeverShareAPage(t *testing.T) {
	b := NewBudget(4 * mib)
	var workers sync.WaitGroup
	for id := range byte(4) {
		workers.Go(func() {
			a := b.NewAccount("worker", AnyNode)
			defer a.Close()
			a.ClaimShare()
			rng := rand.New(rand.NewPCG(uint64(id), 0))
			var pages [32][]byte
			for range 1000 {
				page := &pages[rng.IntN(len(pages))]
				assert.Equal(t, len(*page), bytes.Count(*page, []byte{id}))
				a.Free(*page)
				*page, _ = a.TryAlloc(1 << rng.IntN(19))
				copy(*page, bytes.Repeat([]byte{id}, len(*page)))
			}
		})
	}
	workers.Wait()
	require.LessOrEqual(t, b.Peak(), b.Limit())
	require.Zero(t, b.Used())
}
