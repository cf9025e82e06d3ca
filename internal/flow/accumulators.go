package flow

import (
	"sync"
)

// Accumulators holds a job's named totals, whose types only their users know.
type Accumulators struct {
	mu     sync.Mutex
	totals map[string]any
}

// Accumulate merges one subtask's value into a total. It reports false if the name holds another type.
func Accumulate[T any](a *Accumulators, name string, value T, merge func(T, T) T) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.totals == nil {
		a.totals = map[string]any{}
	}
	if old, found := a.totals[name]; found {
		total, ok := old.(T)
		if !ok {
			return false
		}
		value = merge(total, value)
	}
	a.totals[name] = value
	return true
}

// Total returns a total, if there is one of that name and type.
func Total[T any](a *Accumulators, name string) (T, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	total, ok := a.totals[name].(T)
	return total, ok
}
