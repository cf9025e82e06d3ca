//go:build race || invariants

package memory

// checked builds keep pages on the Go heap, where the race detector sees them, and poison them.
const checked = true
