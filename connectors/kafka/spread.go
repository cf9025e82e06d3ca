package kafka

import "github.com/millrace/millrace/internal/spread"

// ClusterTraits keeps transactions on one worker, whose committer knows the ids that it has recovered.
func (s *sink) ClusterTraits() spread.Traits {
	return spread.Traits{Spreads: s.guarantee != exactlyOnce}
}
