package streamagg

import (
	"errors"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/operators/over"
	"github.com/millrace/millrace/vector"
)

type pending struct{ flow.Stateless }

func (pending) Open(*flow.Context, flow.Output) error { return errors.New("streamagg: not built yet") }
func (pending) Push(*vector.Batch) error              { return nil }

// New returns one subtask's operator.
func (s Rolling) New() flow.Operator { return pending{} }

// New returns one subtask's operator.
func (s Window) New() flow.Operator { return pending{} }

// New returns one subtask's operator.
func (s Session) New() flow.Operator { return pending{} }

// New returns one subtask's operator.
func (s Over) New() flow.Operator { return pending{} }

// Schema validates s, and returns its output and which of those columns each call gives.
func (s Over) Schema() (schema vector.Schema, results [][]int, err error) { return over.Schema(s.Over) }
