package jdbc

import "github.com/millrace/millrace/internal/spread"

// ClusterTraits keeps transactions on one worker.
func (s *sink) ClusterTraits() spread.Traits {
	return spread.Traits{Spreads: !s.exactlyOnce, Undoes: s.exactlyOnce}
}
