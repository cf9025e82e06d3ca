//go:build !linux

package chain

// pinThread leaves placement to the system.
func pinThread([]int) {}
