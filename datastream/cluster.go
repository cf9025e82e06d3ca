package datastream

import "github.com/millrace/millrace/internal/spread"

func (transactions[T, C]) ClusterTraits() spread.Traits { return spread.Traits{Spreads: true} }
