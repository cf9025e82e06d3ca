//go:build !(linux || windows || darwin || dragonfly || freebsd || netbsd || openbsd)

package memory

func physicalMemory() int64 { return 0 }
