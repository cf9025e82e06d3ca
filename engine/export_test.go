package engine

import (
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/memory"
)

// RingDepth caps the buffers in flight on each channel.
func RingDepth(depth int) Option {
	return Option{func(s *settings) error {
		s.ringDepth = depth
		return nil
	}}
}

// BudgetOf returns the budget of an environment.
func BudgetOf(env *Env) *memory.Budget { return (*plan.Program)(env).Runner().(*runner).budget.Budget }
