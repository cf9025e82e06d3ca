package chain

import (
	"runtime"

	"golang.org/x/sys/unix"
)

func pinThread(cpus []int) {
	if !lockDisposableThread() {
		return
	}
	var set unix.CPUSet
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	if unix.SchedSetaffinity(0, &set) != nil {
		runtime.UnlockOSThread()
	}
}

// lockDisposableThread locks the goroutine to a thread that will end with it:
// any but the main thread, which Go keeps for ever. To get off that one, the
// goroutine yields it to a stand-in, which holds it until the move is over.
func lockDisposableThread() bool {
	const attempts = 16 // another thread may take the stand-in first
	moved := make(chan struct{})
	defer close(moved)
	for range attempts {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			return true
		}
		runtime.UnlockOSThread()
		held := make(chan struct{})
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			close(held)
			<-moved
		}()
		<-held
	}
	return false
}
