//go:build !race && !invariants

package memory

const checked = false
