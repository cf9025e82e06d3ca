//go:build unix && !linux

package memory

func mapPage(size, _ int) []byte { return mapAnonymous(size) }
