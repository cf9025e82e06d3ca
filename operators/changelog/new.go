package changelog

import "github.com/millrace/millrace/internal/flow"

// NewNormalize returns one subtask's operator.
func NewNormalize(Normalize) flow.Operator { return nil }

// NewMaterialize returns one subtask's operator.
func NewMaterialize(Materialize) flow.Operator { return nil }

// NewDropUpdateBefore returns one subtask's operator.
func NewDropUpdateBefore() flow.Operator { return nil }
