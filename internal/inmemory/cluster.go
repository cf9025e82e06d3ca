package inmemory

import "github.com/millrace/millrace/internal/spread"

func (s *source) ClusterTraits() spread.Traits { return spread.Traits{Volatile: !s.computed} }

func (collector[E]) ClusterTraits() spread.Traits { return spread.Traits{Returns: true, Undoes: true} }
func (direct) ClusterTraits() spread.Traits       { return spread.Traits{Spreads: true} }

func (*gatherer) ClusterTraits() spread.Traits {
	return spread.Traits{Returns: true, Volatile: true}
}

// ClusterTraits is for the engine.
func (*Stream[E]) ClusterTraits() spread.Traits { return spread.Traits{Returns: true} }
