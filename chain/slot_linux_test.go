package chain

import (
	"os"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func affinityOf(thread int) (set unix.CPUSet, err error) {
	err = unix.SchedGetaffinity(thread, &set)
	return set, err
}

func TestPinningHoldsForTheTaskAndEndsWithIt(t *testing.T) {
	original, err := affinityOf(os.Getpid())
	require.NoError(t, err)
	if original.Count() < 2 || unix.SchedSetaffinity(os.Getpid(), &original) != nil {
		t.Skip("needs two CPUs and the right to set affinity")
	}
	// Of so many tasks, some start on the main thread.
	for range 100 {
		var tasks sync.WaitGroup
		for _, slot := range Slots(4, PinCore) {
			tasks.Go(func() {
				slot.Pin()
				runtime.Gosched()
				var want unix.CPUSet
				want.Set(slot.CPUs[0])
				got, err := affinityOf(0)
				assert.NoError(t, err)
				assert.Equal(t, want, got)
				assert.NotEqual(t, os.Getpid(), unix.Gettid())
			})
		}
		tasks.Wait()
	}
	// A thread ends a moment after its goroutine.
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		threads, err := os.ReadDir("/proc/self/task")
		require.NoError(t, err)
		for _, thread := range threads {
			id, _ := strconv.Atoi(thread.Name())
			if set, err := affinityOf(id); err == nil {
				assert.Equal(t, original, set, "thread %d", id)
			}
		}
	}, 10*time.Second, time.Millisecond)
}

func TestRefusedPinningRunsUnpinned(t *testing.T) {
	original, err := affinityOf(os.Getpid())
	require.NoError(t, err)
	var task sync.WaitGroup
	task.Go(func() {
		Slot{CPUs: []int{1 << 15}}.Pin()
		got, err := affinityOf(0)
		assert.NoError(t, err)
		assert.Equal(t, original, got)
	})
	task.Wait()
}
