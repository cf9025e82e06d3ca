//go:build !linux

package memory

const canRemap = false

func remapPage([]byte, int) []byte { panic("memory: this system cannot remap pages") }
