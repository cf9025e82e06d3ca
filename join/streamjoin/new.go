package streamjoin

import "github.com/millrace/millrace/internal/flow"

// NewRegular returns one subtask's operator.
func NewRegular(Regular) flow.Operator { return nil }

// NewInterval returns one subtask's operator.
func NewInterval(Interval) flow.Operator { return nil }

// NewWindow returns one subtask's operator.
func NewWindow(Window) flow.Operator { return nil }

// NewTemporal returns one subtask's operator.
func NewTemporal(Temporal) flow.Operator { return nil }

// NewLookup returns one subtask's operator.
func NewLookup(Lookup) flow.Operator { return nil }
