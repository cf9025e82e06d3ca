package engine

import (
	"errors"

	"github.com/millrace/millrace/memory"
)

// Scratch returns room for what a library keeps from one job to the next: an account on the environment's
// budget, and a file in its spill folder. The caller closes both. Only this process can reach them, so
// an environment on a cluster refuses.
func (e *Env) Scratch(name string) (*memory.Account, *memory.SpillFile, error) {
	r, err := e.runner()
	switch {
	case err != nil:
		return nil, nil, err
	case r.err != nil:
		return nil, nil, r.err
	case r.cluster != nil:
		return nil, nil, errors.New("it works in the memory of one process; use an engine.Env that has not joined a cluster")
	}
	return r.budget.NewAccount(name, memory.AnyNode), memory.NewSpillFile(r.spillDir), nil
}
