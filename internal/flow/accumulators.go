package flow

import (
	"encoding/json"
	"fmt"
	"reflect"
	"sync"
)

// Accumulators holds a job's named totals, whose types only their users know.
type Accumulators struct {
	mu     sync.Mutex
	totals map[string]accumulator
}

type accumulator interface {
	encode() ([]byte, error)
	// replace makes it the total of the encoded parts.
	replace(parts [][]byte) error
}

type total[T any] struct {
	value T
	merge func(T, T) T
}

func (t *total[T]) encode() ([]byte, error) {
	var back T
	data, err := json.Marshal(t.value)
	if err != nil || json.Unmarshal(data, &back) != nil || !reflect.DeepEqual(back, t.value) {
		return nil, fmt.Errorf("its %T does not survive encoding/json, which carries it between workers", t.value)
	}
	return data, nil
}

func (t *total[T]) replace(parts [][]byte) error {
	for i, part := range parts {
		var value T
		if err := json.Unmarshal(part, &value); err != nil {
			return err
		}
		if i > 0 {
			value = t.merge(t.value, value)
		}
		t.value = value
	}
	return nil
}

// foreign is a total that only other workers added to.
type foreign struct{ data []byte }

func (f *foreign) encode() ([]byte, error) { return f.data, nil }
func (*foreign) replace([][]byte) error    { return nil }

// Accumulate merges one subtask's value into a total. It reports false if the name holds another type.
func Accumulate[T any](a *Accumulators, name string, value T, merge func(T, T) T) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.totals[name] == nil {
		a.set(name, &total[T]{value, merge})
		return true
	}
	t, ok := a.totals[name].(*total[T])
	if ok {
		t.value = merge(t.value, value)
	}
	return ok
}

func (a *Accumulators) set(name string, to accumulator) {
	if a.totals == nil {
		a.totals = map[string]accumulator{}
	}
	a.totals[name] = to
}

// Total returns a total, if there is one of that name and type.
func Total[T any](a *Accumulators, name string) (value T, found bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch t := a.totals[name].(type) {
	case *total[T]:
		return t.value, true
	case *foreign:
		found = json.Unmarshal(t.data, &value) == nil
	}
	return value, found
}

// Combine makes the totals those of all workers, once no task runs. Each worker's gather returns what every one passed to it.
func (a *Accumulators) Combine(gather func(round int, own map[string][]byte) ([]map[string][]byte, error)) error {
	// The first round merges, where the function is known. The second tells the workers that do not know it.
	for round := range 2 {
		own, parts := map[string][]byte{}, map[string][][]byte{}
		for name, t := range a.totals {
			var err error
			if own[name], err = t.encode(); err != nil {
				return fmt.Errorf("the accumulator %q: %w", name, err)
			}
		}
		all, err := gather(round, own)
		for _, worker := range all {
			for name, part := range worker {
				parts[name] = append(parts[name], part)
			}
		}
		if err != nil || len(parts) == 0 {
			return err
		}
		for name, encoded := range parts {
			if t := a.totals[name]; t == nil && round == 1 {
				a.set(name, &foreign{encoded[0]})
			} else if t != nil && round == 0 {
				if err := t.replace(encoded); err != nil {
					return fmt.Errorf("the accumulator %q: %w", name, err)
				}
			}
		}
	}
	return nil
}
