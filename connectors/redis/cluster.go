package redis

import "github.com/millrace/millrace/internal/spread"

func (sink) ClusterTraits() spread.Traits { return spread.Traits{Spreads: true} }
