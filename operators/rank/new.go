package rank

import "github.com/millrace/millrace/internal/flow"

// NewTopN returns one subtask's operator.
func NewTopN(TopN) flow.Operator { return nil }

// NewDeduplicate returns one subtask's operator.
func NewDeduplicate(Deduplicate) flow.Operator { return nil }

// NewWindowTopN returns one subtask's operator.
func NewWindowTopN(WindowTopN) flow.Operator { return nil }

// NewTimeSort returns one subtask's operator.
func NewTimeSort(TimeSort) flow.Operator { return nil }

// NewLimit returns one subtask's operator.
func NewLimit(Limit) flow.Operator { return nil }
