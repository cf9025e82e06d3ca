//go:build !unix && !windows

package memory

func mapPage(size, _ int) []byte { return heapPage(size) }

// unmapPage leaves the page to the garbage collector.
func unmapPage([]byte) {}
